package uninit

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// A run that goes on after a finding, or suppresses it, would trace every wave only to find the same again.

// loadSite is an instruction, reached through some calls.
type loadSite struct {
	pc    Address
	calls uint64
}

// spentLoads knows the loads of a dispatch that are no longer followed. It is safe for concurrent use.
type spentLoads struct {
	list atomic.Pointer[[]loadSite]

	mu      sync.Mutex
	repeats map[loadSite]int
}

// enoughRepeats is how often a load may lead to a use that has been judged.
const enoughRepeats = 64

func (s *spentLoads) noteRepeat(site loadSite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repeats == nil {
		s.repeats = map[loadSite]int{}
	}
	if s.repeats[site]++; s.repeats[site] == enoughRepeats {
		list := []loadSite{site}
		if others := s.list.Load(); others != nil {
			list = append(list, *others...)
		}
		s.list.Store(&list)
	}
}

func (s *spentLoads) has(a *gpuevent.Access) bool {
	list := s.list.Load()
	return list != nil && slices.Contains(*list, loadSite{a.Wave.PC(), a.Calls})
}
