// Package heap keeps every buffer that we know of, by address: its bounds, its state, its sub-pools and its shadow.
//
// A Heap is safe for concurrent use. It answers with copies, calls no runtime, and takes no other lock.
package heap

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/shadow"
)

// Config is what a heap starts with.
type Config struct {
	Clock           *order.Clock
	Shadow          shadow.Memory
	QuarantineBytes uint64
	MappingLimit    int // vm.max_map_count
}

// Heap is the chunks of one process.
type Heap struct {
	clock      *order.Clock
	shadow     shadow.Memory
	maxMapping int
	epoch      atomic.Uint64
	hasHeaders atomic.Bool

	mu           sync.Mutex
	records      shadow.Arena[record]
	pages        shadow.PageMap
	subPools     subPools
	quarantine   quarantine
	slabs        slabs
	spread       spread
	symbols      map[Ref]string // of the chunks that are __managed__ variables
	mappings     int            // chunks that cost the process a mapping
	shadowIsRead bool
}

type record struct {
	Chunk
	poisonedFreed mem.Address // the end of the part that is marked freed in the shadow
	older, newer  shadow.ID   // in the quarantine
}

// New returns an empty heap.
func New(config Config) *Heap {
	const mostQuarantined = 8192
	// The program keeps half of the mappings, and the quarantine takes a quarter of ours.
	return &Heap{
		clock: config.Clock, shadow: config.Shadow, maxMapping: config.MappingLimit / 2,
		subPools: newSubPools(), symbols: map[Ref]string{},
		quarantine: quarantine{maxBytes: config.QuarantineBytes, maxCount: min(config.MappingLimit/8, mostQuarantined)},
	}
}

// Epoch changes when what is addressable does. It takes no lock.
func (h *Heap) Epoch() uint64 { return h.epoch.Load() }

// At returns the chunk whose block has an address.
func (h *Heap) At(a mem.Address) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.at(a).chunk()
}

// Backed is At for a chunk whose memory the HSA runtime still has.
func (h *Heap) Backed(a mem.Address) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.backed(a).chunk()
}

// Find returns a chunk as it is now, unless it has gone.
func (h *Heap) Find(ref Ref) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.find(ref).chunk()
}

// Nearest returns the chunk that an address is in or closest to.
func (h *Heap) Nearest(a mem.Address) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.nearest(a).chunk()
}

// First returns the lowest chunk with pages in r.
func (h *Heap) First(r mem.Span) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.overlapping(r) {
		return c.Chunk, true
	}
	return Chunk{}, false
}

// Allocations lists the buffers that are allocated and not freed.
func (h *Heap) Allocations() (live []Chunk) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.overlapping(mem.Everything()) {
		if c.State == Live && c.Family.IsAllocation() {
			live = append(live, c.Chunk)
		}
	}
	return live
}

// Insert adds a live chunk. The runtime has just given out its addresses, so whatever we still had there is gone.
func (h *Heap) Insert(template Chunk) Chunk {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spread.moveIn(template.Block, Ref{}) // or a stale chunk would take the plot with it
	for stale := range h.overlapping(template.Block) {
		h.remove(stale)
	}
	id, c := h.records.New()
	c.Chunk = template
	c.Ref, c.Requested = Ref{id, h.clock.Tick()}, c.User.Size()
	h.pages.Set(shadow.Address(c.Block.Start), shadow.Address(c.Block.End), id)
	h.spread.moveIn(c.Block, c.Ref)
	if c.Slab == 0 {
		h.mappings++
	}
	h.poisonRedzones(c)
	return c.Chunk
}

// Forget stops checking a chunk that is not in the quarantine.
func (h *Heap) Forget(ref Ref) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.find(ref); c != nil {
		h.remove(c)
	}
}

// ForgetAliases stops checking aliases in a range that the runtime has handed to someone else too.
func (h *Heap) ForgetAliases(r mem.Span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.overlapping(r) {
		if c.Family == Alias && c.State == Live {
			h.remove(c)
		}
	}
}

// MarkExported notes that another process may use a chunk from now on.
func (h *Heap) MarkExported(ref Ref) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.find(ref); c != nil {
		c.Exported = true
	}
}

// Clear forgets everything, as the runtime that had it is going.
func (h *Heap) Clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drain()
	for c := range h.overlapping(mem.Everything()) {
		h.remove(c)
	}
	h.slabs = slabs{}
}

// The methods from here on, like all unexported ones, need the lock.

func (c *record) chunk() (Chunk, bool) {
	if c == nil {
		return Chunk{}, false
	}
	return c.Chunk, true
}

func (h *Heap) get(id shadow.ID) *record {
	if id == 0 {
		return nil
	}
	return h.records.Get(id)
}

func (h *Heap) find(ref Ref) *record {
	if c := h.get(ref.ID); c != nil && c.Ref == ref {
		return c
	}
	return nil
}

func (h *Heap) at(a mem.Address) *record    { return h.get(h.pages.At(shadow.Address(a))) }
func (h *Heap) above(a mem.Address) *record { return h.get(h.pages.Next(shadow.Address(a))) }
func (h *Heap) below(a mem.Address) *record { return h.get(h.pages.Previous(shadow.Address(a))) }

func (h *Heap) backed(a mem.Address) *record {
	if c := h.at(a); c != nil && c.Backed() {
		return c
	}
	return nil
}

func (h *Heap) nearest(a mem.Address) *record {
	below, above := h.below(a), h.above(a)
	if below == nil || above != nil && above.User.Distance(a) < below.User.Distance(a) {
		return above
	}
	return below
}

// overlapping yields the chunks with pages in r, any of which may be removed meanwhile.
func (h *Heap) overlapping(r mem.Span) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for c := h.above(r.Start); c != nil && c.Block.Start < r.End; c = h.above(r.Start) {
			r.Start = c.Block.End
			if !yield(c) {
				return
			}
		}
	}
}

func (h *Heap) remove(c *record) {
	if c.State == Quarantined {
		h.leaveQuarantine(c)
	} else {
		h.spread.leave(c.Block.Start, c.Ref)
	}
	if c.Slab == 0 {
		h.mappings--
	}
	h.unpoison(c)
	h.dropSubPools(c, c.Block)
	delete(h.symbols, c.Ref)
	h.pages.Set(shadow.Address(c.Block.Start), shadow.Address(c.Block.End), 0)
	h.records.Release(c.Ref.ID)
}
