package precheck

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Sampling may take a share of the time since the start. What is most likely to be new may draw on an advance of that.
const (
	share = 0.03

	// The first few grids of a kernel have an advance, which mostly pays for decoding its code.
	firstGrids  = 3
	gridAdvance = time.Second
	// Its first launches and its new arguments have a smaller one.
	firstLaunches   = 2
	argumentAdvance = 60 * time.Millisecond

	leastLimit = 20 * time.Millisecond
	holdCost   = 200 * time.Microsecond // of stopping a queue at all
	usualCost  = time.Millisecond
)

// account is time that trials may take beyond the share.
type account struct{ advance, spent, promised time.Duration }

// schedule chooses the launches to hold. It is safe for concurrent use.
//
// A program may be thousands of launches ahead of its GPU. So a launch's likely cost is set aside
// when it is chosen, and it is let go unchecked if there turns out to be no time left for it.
type schedule struct {
	samples bool
	began   time.Time

	mu                    sync.Mutex
	kernels               map[string]*history
	all, grids, arguments account
}

func newSchedule(samples bool, now time.Time) *schedule {
	return &schedule{
		samples: samples, began: now, kernels: map[string]*history{},
		grids: account{advance: gridAdvance}, arguments: account{advance: argumentAdvance},
	}
}

// history is that of one kernel.
type history struct {
	launches, trials uint64
	grids            []shape         // the first few
	seen             map[uint64]bool // the shapes and arguments that have had a turn
	last             time.Duration   // what its last trial cost
	waits            int             // trials in a row that were given up for making no progress
}

type shape struct {
	grid      [3]uint32
	workgroup [3]uint16
	lds       uint32
}

// turn is a launch's claim to a trial.
type turn struct {
	kernel   *history
	number   uint64   // among the kernel's
	account  *account // nil if it has only the share
	promised time.Duration

	window uint64
	limit  time.Duration // 0 for none
	// How long workgroups may do nothing but poll, and how long they may go without one ending or touching new memory.
	patience, endurance time.Duration
}

func (s *schedule) admit(d *work.Dispatch, now time.Time) (turn, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.kernels[d.Kernel.Name]
	if h == nil {
		h = &history{seen: map[uint64]bool{}}
		s.kernels[d.Kernel.Name] = h
	}
	h.launches++
	t := turn{kernel: h, number: h.trials}
	if s.samples && !s.choose(&t, d, now) {
		return turn{}, false
	}
	h.trials++
	s.charge(t, 0, t.promised)
	return t, true
}

func (s *schedule) choose(t *turn, d *work.Dispatch, now time.Time) bool {
	const mostSeen = 4096
	type launch struct {
		shape
		arguments uint64
	}
	h, l := t.kernel, launch{shape{d.Grid, d.Workgroup, d.LDSSize}, d.ArgumentDigest}
	signature := maphash.Comparable(digestSeed, l)
	switch {
	case len(h.grids) < firstGrids && !slices.Contains(h.grids, l.shape):
		t.account = &s.grids
	case h.launches <= firstLaunches || !h.seen[signature]:
		t.account = &s.arguments
	case h.launches&(h.launches-1) != 0: // the same launch is tried again ever more rarely, as its data may have changed
		return false
	}
	if s.left(t, now, true) <= 0 {
		return false
	}
	if t.account == &s.grids {
		h.grids = append(h.grids, l.shape)
	}
	if len(h.seen) == mostSeen {
		clear(h.seen)
	}
	h.seen[signature], t.promised = true, max(h.last, usualCost)
	return true
}

// left is the time that a turn may take, before or after what has been promised to others.
func (s *schedule) left(t *turn, now time.Time, afterPromises bool) time.Duration {
	balance := func(a *account) time.Duration {
		if afterPromises {
			return a.advance - a.spent - a.promised
		}
		return a.advance - a.spent
	}
	left := time.Duration(share*float64(now.Sub(s.began))) + balance(&s.all)
	if t.account != nil {
		return max(left, balance(t.account))
	}
	return left
}

func (s *schedule) charge(t turn, spent, promised time.Duration) {
	for _, a := range [...]*account{&s.all, t.account} {
		if a != nil {
			a.spent, a.promised = a.spent+spent, a.promised+promised
		}
	}
}

// start settles a turn's terms. It returns false if no time is left for it.
func (s *schedule) start(t *turn, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Running a whole grid, the executor takes its time to let in the workgroups that others wait for.
	t.window, t.patience, t.endurance = largestWindow, 500*time.Millisecond, 5*time.Second
	if s.samples {
		t.patience, t.endurance = 2*time.Millisecond, 200*time.Millisecond
	}
	// A kernel that keeps waiting, as those of collective operations do, is given up ever sooner.
	sooner := 2 * min(t.kernel.waits, 5)
	t.patience, t.endurance = max(t.patience>>sooner, time.Millisecond), max(t.endurance>>sooner, time.Millisecond)
	if !s.samples {
		return true
	}
	left := s.left(t, now, false)
	t.window, t.limit = 64<<10, max(left/2, leastLimit) // half, so that one slow kernel leaves something for the next
	return left > 0
}

func (s *schedule) noteWait(t turn, waited bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.kernel.waits++; !waited {
		t.kernel.waits = 0
	}
}

func (s *schedule) end(t turn, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.kernel.last = took + holdCost
	s.charge(t, t.kernel.last, -t.promised)
}

func (s *schedule) total() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all.spent
}
