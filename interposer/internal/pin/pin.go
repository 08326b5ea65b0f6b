// Package pin keeps the host memory that is registered with the device.
package pin

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Kind says who took a pin, and from which runtime.
type Kind uint8

// The kinds.
const (
	HSA        Kind = iota // the program's hsa_amd_memory_lock
	HIP                    // the program's hipHostRegister
	MlockedHSA             // ours, for pin_mlocked
	MlockedHIP
)

// Pin is a range of host memory that is registered with the device. It does not change.
// The pins that a runtime takes and caches for itself are not listed.
type Pin struct {
	mem.Span
	Kind  Kind
	Alias mem.Address // the device's address for its start, if known
	By    stack.Trace
}

// IsPrograms is false of the pins that are ours.
func (p *Pin) IsPrograms() bool { return p.Kind == HSA || p.Kind == HIP }

// OnDevice is the range at the device's addresses.
func (p *Pin) OnDevice() mem.Span { return mem.SpanOf(p.Alias, p.Size()) }

// TakenFor reports whether a heap block is what the pin was taken for. Programs round pins out to
// an alignment, which takes in the block's neighbours, and allocators carve blocks from pinned arenas.
func (p *Pin) TakenFor(block mem.Span) bool {
	const leastRounding = 64
	if block.Covers(p.Span) || block.Has(p.Start) && p.Start%leastRounding != 0 {
		return true
	}
	// A neighbour is only in the pin's first page or only in its last.
	pages := p.Pages()
	return pages.Size() > mem.PageSize && block.Pages().Covers(pages)
}

// Set is the pins of a process. It is safe for concurrent use.
type Set struct {
	Heap   *heap.Heap
	Shared *call.Shared

	mu            sync.Mutex
	list          []*Pin // by start, and then by age
	longest       uint64
	registrations map[mem.Address][]registration
}

// Add lists a pin.
func (s *Set) Add(p *Pin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := sort.Search(len(s.list), func(i int) bool { return s.list[i].Start > p.Start })
	s.list, s.longest = slices.Insert(s.list, i, p), max(s.longest, p.Size())
	s.publish()
}

// Drop takes pins off the list, and returns them, the last first. The condition must take no lock.
func (s *Set) Drop(r mem.Span, which func(*Pin) bool) []*Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := slices.DeleteFunc(s.overlapping(r), func(p *Pin) bool { return !which(p) })
	if len(dropped) > 0 {
		s.list = slices.DeleteFunc(s.list, func(p *Pin) bool { return p.Overlaps(r) && which(p) })
		s.publish()
	}
	return dropped
}

// Remove takes one pin off the list.
func (s *Set) Remove(p *Pin) { s.Drop(p.Span, func(other *Pin) bool { return other == p }) }

// Clear forgets everything, as the runtime is going.
func (s *Set) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list, s.longest, s.registrations = nil, 0, nil
	s.publish()
}

// Overlapping lists the pins that share a byte with r, the last first.
func (s *Set) Overlapping(r mem.Span) []*Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overlapping(r)
}

// At returns the newest pin of a kind that starts at an address, or nil.
func (s *Set) At(start mem.Address, kind Kind) *Pin {
	for _, p := range s.Overlapping(mem.SpanOf(start, 1)) {
		if p.Start == start && p.Kind == kind {
			return p
		}
	}
	return nil
}

// Last returns the last pin that meets a condition, which must take no lock, or nil.
func (s *Set) Last(which func(*Pin) bool) *Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.list) {
		if which(p) {
			return p
		}
	}
	return nil
}

// Reach returns where the pinned memory from an address on ends, across pins that adjoin.
func (s *Set) Reach(a mem.Address) mem.Address {
	s.mu.Lock()
	defer s.mu.Unlock()
	for found := s.overlapping(mem.SpanOf(a, 1)); found != nil; found = s.overlapping(mem.SpanOf(a, 1)) {
		a = found[0].End
	}
	return a
}

func (s *Set) overlapping(r mem.Span) (found []*Pin) {
	i := sort.Search(len(s.list), func(i int) bool { return s.list[i].Start >= r.End })
	for i--; i >= 0 && mem.SpanOf(s.list[i].Start, s.longest).End > r.Start; i-- {
		if s.list[i].Overlaps(r) {
			found = append(found, s.list[i])
		}
	}
	return found
}

// publish tells free and munmap, which must not enter Go for nothing, which ranges matter.
func (s *Set) publish() {
	shared, count := s.Shared, 0
	atomic.AddUint32(&shared.WatchedVersion, 1)
	for _, p := range s.list {
		if count > 0 && (p.Start <= shared.Watched[count-1][1] || count == call.MaxWatched) {
			shared.Watched[count-1][1] = max(shared.Watched[count-1][1], p.End)
			continue
		}
		shared.Watched[count] = [2]mem.Address{p.Start, p.End}
		count++
	}
	atomic.StoreUint32(&shared.WatchedCount, uint32(count))
	atomic.AddUint32(&shared.WatchedVersion, 1)
}
