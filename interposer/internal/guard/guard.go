// Package guard hears of the host's accesses to memory that unfinished GPU work uses, by protecting its pages.
// The mock is not disturbed, as it is given a second mapping of them.
//
// An access opens its page until more work claims that. cbridge/guard.c has the other half: it catches the faults,
// opens pages before the system calls that are given them, and opens whole regions where Go cannot be asked.
package guard

import (
	"slices"
	"sort"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/hostview"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// Kind is what a region holds.
type Kind uint8

// The kinds.
const (
	Pinned     Kind = iota // a new buffer of the runtime's, which a forked child does not get
	Managed                // a new buffer too
	Variable               // a __managed__ variable
	Registered             // the program's own memory, which it gets back as it was
)

// Set is the regions of a process. It is not safe for concurrent use.
type Set struct {
	Shared *call.Shared
	Graph  *hazard.Graph

	regions []*Region // in order
	managed []*Region // buffers and variables
	claimed []*Region
	spare   []uint32 // slots of Shared
	forced  uint32   // as Shared last had it
}

// Add makes whole pages of readable and writable memory a region, if it can.
func (s *Set) Add(pages mem.Span, kind Kind) {
	if pages.Start >= pages.End || len(s.Overlapping(pages)) > 0 || len(s.regions) == call.MaxGuards {
		return
	}
	r := &Region{Span: pages, Kind: kind, set: s, slot: s.Shared.GuardCount}
	if n := len(s.spare); n > 0 {
		r.slot, s.spare = s.spare[n-1], s.spare[:n-1]
	} else {
		atomic.AddUint32(&s.Shared.GuardCount, 1)
	}
	s.Shared.Guards[r.slot] = [2]mem.Address{pages.Start, pages.End}
	atomic.StoreUint32(r.state(), cabi.GuardLive)
	if !r.mapAgain() {
		s.vacate(r)
		return
	}
	r.levels = make([]Level, pages.Size()/mem.PageSize)
	hostview.Add(hostview.View{Start: uintptr(pages.Start), End: uintptr(pages.End), Shift: uintptr(r.view - pages.Start)})
	s.regions = slices.Insert(s.regions, s.search(pages.Start), r)
	if kind == Managed || kind == Variable {
		s.managed = append(s.managed, r)
	}
}

// Managed lists the regions of managed memory.
func (s *Set) Managed() []*Region { return s.managed }

// mapAgain gives a region its view. Private memory has to become shared for that.
func (r *Region) mapAgain() bool {
	if r.view = remap(r.Start, 0, mem.SpanOf(0, r.Size())); r.view != 0 {
		return true
	}
	if r.view = fresh(r.Size(), unix.MAP_SHARED); r.view == 0 {
		return false
	}
	keepFromChildren(r.second())
	if r.Kind >= Variable {
		protect(r.Span, unix.PROT_READ) // another thread's write then waits in the fault handler
		copyPages(r.view, r.Span)
	} else { // only these can have a canary
		copyPages(r.view, mem.SpanOf(r.Start, mem.PageSize))
		copyPages(r.second().End-mem.PageSize, mem.SpanOf(r.End-mem.PageSize, mem.PageSize))
	}
	if remap(r.view, 0, r.Span) == 0 {
		protect(r.Span, unix.PROT_READ|unix.PROT_WRITE)
		sys.Unmap(r.second())
		return false
	}
	if r.wasPrivate = true; r.Kind != Pinned {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(r.Start), uintptr(r.Size()), unix.MADV_DOFORK)
		atomic.OrUint32(r.state(), cabi.GuardPrivate)
	}
	return true
}

func (r *Region) second() mem.Span { return mem.SpanOf(r.view, r.Size()) }

func (r *Region) state() *uint32 { return &r.set.Shared.GuardStates[r.slot] }

func (s *Set) vacate(r *Region) {
	atomic.StoreUint32(r.state(), 0)
	s.spare = append(s.spare, r.slot)
}

// Remove ends the regions that overlap a range. It returns their views, for the
// caller to unmap once the work that was under way is over.
func (s *Set) Remove(span mem.Span) (views []mem.Span) {
	for _, r := range slices.Clone(s.Overlapping(span)) {
		r.OpenAll()
		r.claims = nil
		hostview.Remove(uintptr(r.Start))
		if r.Kind == Registered && r.wasPrivate {
			r.makePrivate()
		}
		s.vacate(r)
		isIt := func(other *Region) bool { return other == r }
		s.regions, s.managed = slices.DeleteFunc(s.regions, isIt), slices.DeleteFunc(s.managed, isIt)
		views = append(views, r.second())
	}
	s.Release()
	return views
}

func (r *Region) makePrivate() {
	if private := fresh(r.Size(), unix.MAP_PRIVATE); private != 0 {
		protect(r.Span, unix.PROT_READ)
		copyPages(private, r.second())
		if remap(private, r.Size(), r.Span) == 0 {
			protect(r.Span, unix.PROT_READ|unix.PROT_WRITE)
			sys.Unmap(mem.SpanOf(private, r.Size()))
		}
	}
}

func (s *Set) search(a mem.Address) int {
	return sort.Search(len(s.regions), func(i int) bool { return s.regions[i].End > a })
}

// Overlapping lists the regions that have a byte of a range. The list is valid until the set changes.
func (s *Set) Overlapping(span mem.Span) []*Region {
	first := s.search(span.Start)
	last := first
	for last < len(s.regions) && s.regions[last].Start < span.End {
		last++
	}
	return s.regions[first:last]
}

// Release opens the pages of the work that the host knows to be over.
func (s *Set) Release() {
	if len(s.claimed) == 0 {
		return
	}
	s.claimed = slices.DeleteFunc(s.claimed, func(r *Region) bool {
		r.release()
		return len(r.claims) == 0
	})
	atomic.StoreUint32(&s.Shared.GuardsClaimed, uint32(len(s.claimed)))
}

// Refresh catches up with the regions that C has opened.
func (s *Set) Refresh() {
	forced := atomic.LoadUint32(&s.Shared.GuardsForced)
	if forced == s.forced {
		return
	}
	s.forced = forced
	for _, r := range s.regions {
		if atomic.AndUint32(r.state(), ^uint32(cabi.GuardForced))&cabi.GuardForced != 0 {
			r.OpenAll()
		}
	}
}
