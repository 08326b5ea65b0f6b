package heap

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// An index that is far out of range jumps any redzone, so each live buffer gets a plot of its own in a part of the
// address space that is otherwise unused. The gaps are not mapped, and so count against no limit.
//
// Plot n lies at n times the golden ratio, modulo the estate. Any number of plots are then spread evenly, and
// never by a power of two, which is how far a wrapped index jumps. A plot's next buffer goes beside the freed ones
// that are there, as page tables and shadow cost some 20 KiB for each place that is in use. For the same reason,
// small buffers beyond the first few thousand share one range, the crowd, with gaps that shrink as they multiply.

const (
	// The estate is above the shadow and below executables, ASan's heap and where mmap starts.
	estateStart, estateEnd = 0x1800_0000_0000, 0x4e00_0000_0000
	crowdStart, crowdEnd   = 0x4f00_0000_0000, 0x5000_0000_0000

	crowdFrom    = 4096    // live buffers
	crowdedBelow = 1 << 20 // bytes
	// farReach is how far a wrapped 32-bit index goes, with elements of up to 64 bytes.
	farReach = 64<<32 + 1<<30
)

// spread is where buffers are, and may go.
type spread struct {
	plots   []plot
	vacant  []int     // plots without a live buffer
	tenants []tenancy // in address order
	crowd   plot
}

// plot is filled upwards, and from its start again once that is free.
type plot struct {
	start, next mem.Address
	filled      int // since then
}

type tenancy struct {
	mem.Span
	plot  int
	chunk Ref // zero until the runtime has answered
}

// Spread reports whether the chunk was placed away from the others.
func (c *Chunk) Spread() bool { return mem.Between(estateStart, crowdEnd).Has(c.Block.Start) }

// ReachesFar reports whether an address that is in no mapping may be a long jump from the chunk.
func (c *Chunk) ReachesFar(a mem.Address) bool {
	return c.Reaches(a) || c.Spread() && c.Block.Distance(a) <= farReach
}

// Reserve returns where the runtime should map a new block, or 0 to leave that to it. Settle must follow.
func (h *Heap) Reserve(size uint64) mem.Address {
	const largest = 1 << 40
	if size > largest {
		return 0
	}
	room := mem.RoundUp(size+min(size, 1<<30), mem.PageSize) + 4*mem.PageSize // the runtime adds alignment and guard pages
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.spread.tenants) >= crowdFrom && size < crowdedBelow {
		return h.joinCrowd(room)
	}
	return h.takePlot(room)
}

// Settle gives back a reserved place, unless a chunk has been inserted there.
func (h *Heap) Settle(reserved mem.Address) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spread.leave(reserved, Ref{})
}

func (h *Heap) takePlot(room uint64) mem.Address {
	const tries, spare = 8, 64
	s := &h.spread
	for i := len(s.vacant) - 1; i >= max(len(s.vacant)-tries, 0); i-- {
		if start := h.tryPlot(i, room); start != 0 {
			return start
		}
	}
	for range min(tries, 2*len(s.tenants)+spare-len(s.plots)) {
		s.openPlot()
		if start := h.tryPlot(len(s.vacant)-1, room); start != 0 {
			return start
		}
	}
	return 0
}

func (s *spread) openPlot() {
	const goldenFraction = 0x9e3779b97f4a7c15
	offset, _ := bits.Mul64(uint64(len(s.plots)+1)*goldenFraction, estateEnd-estateStart)
	start := mem.PageOf(estateStart + mem.Address(offset))
	s.vacant, s.plots = append(s.vacant, len(s.plots)), append(s.plots, plot{start: start, next: start})
}

// tryPlot takes the nth vacant plot, unless a large buffer would come too close to a neighbour there.
func (h *Heap) tryPlot(n int, room uint64) mem.Address {
	s := &h.spread
	number := s.vacant[n]
	wanted := h.nextFit(&s.plots[number], room)
	gap := mem.Address((estateEnd - estateStart) / 8 / len(s.plots)) // about a third of the least between plots
	i := s.firstEndingAfter(wanted.Start - gap)
	if wanted.End > estateEnd || i < len(s.tenants) && s.tenants[i].Start < wanted.End+gap {
		return 0
	}
	s.vacant, s.tenants = slices.Delete(s.vacant, n, n+1), slices.Insert(s.tenants, i, tenancy{Span: wanted, plot: number})
	return wanted.Start
}

func (h *Heap) joinCrowd(room uint64) mem.Address {
	const widestGap = 2 << 20
	crowd, gap := &h.spread.crowd, uint64(widestGap)>>(h.mappings/crowdFrom)&^(mem.PageSize-1)
	crowd.start = crowdStart
	wanted := h.nextFit(crowd, gap+room+gap)
	if wanted.End > crowdEnd {
		return 0
	}
	crowd.next = wanted.End - mem.Address(gap+gap)
	return wanted.Start + mem.Address(gap)
}

// nextFit finds room between a plot's chunks.
func (h *Heap) nextFit(p *plot, room uint64) mem.Span {
	const lap = 1 << 14 // for a plot whose first buffer stays
	obstacle := func(start mem.Address) *record {
		if c := h.above(start); c != nil && c.Block.Start < start+mem.Address(room) {
			return c
		}
		return nil
	}
	if p.filled++; p.filled > lap || obstacle(p.start) == nil {
		p.next, p.filled = p.start, 0
	}
	for c := obstacle(p.next); c != nil; c = obstacle(p.next) {
		p.next = c.Block.End
	}
	return mem.SpanOf(p.next, room)
}

func (s *spread) firstEndingAfter(a mem.Address) int {
	return sort.Search(len(s.tenants), func(i int) bool { return s.tenants[i].End > a })
}

// moveIn makes a chunk the tenant of the place that it is in, if that was reserved.
func (s *spread) moveIn(block mem.Span, chunk Ref) {
	if i := s.firstEndingAfter(block.Start); i < len(s.tenants) && s.tenants[i].Has(block.Start) {
		s.tenants[i].chunk = chunk
	}
}

// leave makes the plot around an address vacant, if a chunk is its tenant.
func (s *spread) leave(a mem.Address, chunk Ref) {
	if i := s.firstEndingAfter(a); i < len(s.tenants) && s.tenants[i].Has(a) && s.tenants[i].chunk == chunk {
		s.vacant, s.tenants = append(s.vacant, s.tenants[i].plot), slices.Delete(s.tenants, i, i+1)
	}
}
