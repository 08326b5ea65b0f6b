package interposer

import (
	"iter"
	"sync/atomic"

	"github.com/hsasan/hsasan/shadow"
)

// heap is every chunk that we know, by address.
type heap struct {
	chunks   shadow.Arena[chunk]
	pages    shadow.PageMap
	stacks   shadow.Depot
	lists    [listCount]chunkList
	subPools subPools
	shadow   shadow.Memory
	// shadowIsRead says that instrumented code is present.
	shadowIsRead bool

	clock tick
	// epoch changes when what is addressable does. It alone may be read without mu.
	epoch atomic.Uint64

	quarantine quarantine
	mappings   int // chunks that cost the process a mapping
	maxMapping int
}

func (h *heap) init(memory shadow.Memory, quarantineBytes uint64, mappingLimit int) {
	h.shadow = memory
	h.subPools.init()
	// The program keeps half of the mappings, and the quarantine takes a quarter of ours.
	h.maxMapping = mappingLimit / 2
	h.quarantine = quarantine{maxBytes: quarantineBytes, maxCount: min(mappingLimit/8, 8192)}
}

func (h *heap) tick() tick {
	h.clock++
	return h.clock
}

func (h *heap) get(id shadow.ID) *chunk {
	if id == 0 {
		return nil
	}
	return h.chunks.Get(id)
}

func (h *heap) find(ref chunkRef) *chunk {
	if c := h.get(ref.id); c != nil && c.born == ref.born {
		return c
	}
	return nil
}

func (h *heap) at(a Address) *chunk    { return h.get(h.pages.At(shadow.Address(a))) }
func (h *heap) above(a Address) *chunk { return h.get(h.pages.Next(shadow.Address(a))) }
func (h *heap) below(a Address) *chunk { return h.get(h.pages.Previous(shadow.Address(a))) }

// live returns the chunk at an address if the HSA runtime still has it.
func (h *heap) live(a Address) *chunk {
	if c := h.at(a); c != nil && c.state <= stateCached {
		return c
	}
	return nil
}

// overlapping yields the chunks with pages in r, any of which may be removed meanwhile.
func (h *heap) overlapping(r span) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		for c := h.above(r.start); c != nil && c.block.start < r.end; c = h.above(r.start) {
			r.start = c.block.end
			if !yield(c) {
				return
			}
		}
	}
}

func (h *heap) all() iter.Seq[*chunk] { return h.overlapping(span{0, maxAddress}) }

// insert adds a live chunk. The runtime has just given out its addresses,
// so whatever we still had there is gone.
func (h *heap) insert(template chunk) *chunk {
	for stale := range h.overlapping(template.block) {
		h.remove(stale)
	}
	id, c := h.chunks.New()
	*c = template
	c.id, c.born = id, h.tick()
	c.requested = c.user.size()
	h.pages.Set(shadow.Address(c.block.start), shadow.Address(c.block.end), id)
	if c.slab == 0 {
		h.mappings++
	}
	h.poisonRedzones(c)
	return c
}

func (h *heap) remove(c *chunk) {
	if c.state == stateQuarantined {
		h.quarantine.bytes -= h.quarantine.charge(c)
	}
	if c.slab == 0 {
		h.mappings--
	}
	h.unpoison(c)
	h.dropSubPools(c, c.block)
	h.enlist(c, listNone)
	h.pages.Set(shadow.Address(c.block.start), shadow.Address(c.block.end), 0)
	h.chunks.Release(c.id)
}
