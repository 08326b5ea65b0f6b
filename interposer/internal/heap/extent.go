package heap

import (
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Access says what is known of an address.
type Access uint8

// The answers.
const (
	Allowed Access = iota
	Forbidden
	// Untracked is memory that we know nothing of. Its extent reaches to what we do know.
	Untracked
	// Leaving is untracked too: a chunk that the runtime is freeing.
	Leaving
)

// Extent returns the addressable bytes around an address, as work launched at a given time sees them.
func (h *Heap) Extent(a mem.Address, asOf order.Tick) (mem.Span, Access) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.at(a)
	if c == nil {
		return h.gap(a), Untracked
	}
	whole := c.User
	switch {
	case c.State == Freeing:
		return c.Block, Leaving
	case c.State == Quarantined, c.State == Cached && asOf >= c.FreedAt:
		return mem.Span{}, Forbidden
	case asOf < c.Reused:
		whole = c.AsRequested()
	}
	if !whole.Has(a) {
		return mem.Span{}, Forbidden
	}
	if c.Divided {
		return h.extentInSubPools(whole, a, asOf)
	}
	return whole, Allowed
}

// gap returns the addresses around one that no chunk has.
func (h *Heap) gap(a mem.Address) mem.Span {
	gap := mem.Everything()
	if c := h.below(a); c != nil {
		gap.Start = c.Block.End
	}
	if c := h.above(a); c != nil {
		gap.End = c.Block.Start
	}
	return gap
}

// Dangling is a kernel's argument that had been freed at the launch. Passing one is no error, but a good clue.
type Dangling struct {
	Pointer mem.Address
	Freed   stack.Trace
}

// AppendPointers appends those of some words that point into a chunk.
func (h *Heap) AppendPointers(pointers, words []mem.Address) []mem.Address {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, word := range words {
		if h.at(word) != nil {
			pointers = append(pointers, word)
		}
	}
	return pointers
}

// Dangling lists those of some pointers whose buffers had been freed at a given time.
func (h *Heap) Dangling(pointers []mem.Address, asOf order.Tick) (dangling []Dangling) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pointer := range pointers {
		if c := h.at(pointer); c != nil && c.State != Live && asOf >= c.FreedAt {
			dangling = append(dangling, Dangling{pointer, c.Freed})
		}
	}
	return dangling
}

// AppendRefs appends the backed chunks that some pointers point into.
func (h *Heap) AppendRefs(refs []Ref, pointers []mem.Address) []Ref {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, pointer := range pointers {
		if c := h.backed(pointer); c != nil {
			refs = append(refs, c.Ref)
		}
	}
	return refs
}
