// Package transferstats counts the bytes copied between host and device, by the kind of host memory.
package transferstats

import (
	"maps"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// hostKind is what the host's side of a copy to or from a device is.
type hostKind uint8

const (
	pinned hostKind = iota
	mlocked
	pageable
	hostKinds
	staging = hostKinds // a runtime's buffer, which it copies other memory through
)

// Stats is the counts of a process.
type Stats struct {
	core      *core.Core
	handedOut sync.Map // whether each of an offload runtime's allocation stacks gave the buffer to the program

	mu       sync.Mutex
	byStack  map[stack.ID]totals
	pinnings uint64 // by a runtime, for its own copies
	stagings uint64
	aliases  map[mem.Address]mem.Span // the host memory behind the pins that are not the program's
}

var _ interface {
	observe.Transfers
	observe.RuntimePins
	observe.Unloading
	observe.Exit
} = (*Stats)(nil)

// New returns empty counts.
func New(c *core.Core) *Stats {
	return &Stats{core: c, byStack: map[stack.ID]totals{}, aliases: map[mem.Address]mem.Span{}}
}

// Pinned implements observe.RuntimePins.
func (s *Stats) Pinned(host mem.Span, alias mem.Address, forCopy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.aliases[alias] = host; forCopy {
		s.pinnings++
	}
}

// Unpinned implements observe.RuntimePins.
func (s *Stats) Unpinned(host mem.Address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.aliases, func(_ mem.Address, r mem.Span) bool { return r.Start == host })
}

// Unloading implements observe.Unloading.
func (s *Stats) Unloading() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.aliases)
}

// Transferring implements observe.Transfers, and counts a copy if it is between host and device.
func (s *Stats) Transferring(c call.Call, t observe.Transfer) {
	onDevice := func(side mem.Box) bool {
		if side.Empty() {
			return t.OfSymbol
		}
		return s.core.Bounds.OnDevice(side.Start)
	}
	switch to, from := onDevice(t.To), onDevice(t.From); {
	case to && !from && !t.From.Empty():
		s.count(c, t.From)
	case from && !to && !t.To.Empty():
		s.count(c, t.To)
	}
}

// Transferred implements observe.Transfers.
func (*Stats) Transferred(call.Call, observe.Transfer, bool) {}

func (s *Stats) count(c call.Call, host mem.Box) {
	byHIP := c.Hook().Library == call.LibraryHSA && c.Owner() == stack.HIP
	if byHIP && (!c.Nested() || c.Outer().Notes().Unpinned.Size() == 0) {
		return
	}
	kind, site := s.classify(host.Hull()), c.Stack().Stack
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case kind == staging:
		s.stagings++
		kind = pageable // where the data came from is hidden
	case kind != pinned && c.Hook().Is(call.PinsAsNeeded):
		s.pinnings++
	}
	if byHIP {
		return // its bytes were counted at the HIP function
	}
	if kind != pinned {
		c.Notes().Unpinned = host.Hull()
	}
	sum := s.byStack[site]
	sum.bytes[kind] += host.Bytes()
	sum.copies++
	s.byStack[site] = sum
}

func (s *Stats) classify(r mem.Span) hostKind {
	if c, ok := s.core.Heap.Backed(r.Start); ok {
		if c.Owner == stack.Program || c.Owner == stack.Offload && s.isHandedOut(c.Allocated.Stack) {
			return pinned
		}
		return staging
	}
	switch r = s.onHost(r); {
	case slices.ContainsFunc(s.core.Pins.Overlapping(r), func(p *pin.Pin) bool { return p.Covers(r) }):
		return pinned
	case sys.IsMlocked(r):
		return mlocked
	}
	return pageable
}

// onHost translates a range that is in an alias.
func (s *Stats) onHost(r mem.Span) mem.Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	for alias, host := range s.aliases {
		if mem.SpanOf(alias, host.Size()).Has(r.Start) {
			return mem.SpanOf(host.Start+r.Start-alias, r.Size())
		}
	}
	return r
}

func (s *Stats) isHandedOut(allocation stack.ID) bool {
	known, ok := s.handedOut.Load(allocation)
	if !ok {
		known = stack.HandsOut(s.core.Verdict.Symbols.Host(allocation), stack.HostHandout)
		s.handedOut.Store(allocation, known)
	}
	return known == true
}
