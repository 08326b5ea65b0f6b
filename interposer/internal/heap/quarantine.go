package heap

import (
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/shadow"
)

// A freed buffer really goes back to the runtime, and we keep its addresses with a mapping that
// allows nothing. Any use then faults, on the CPU and on a GPU, and nothing else can land there.

// quarantine is the freed chunks that are remembered, in the order of their frees.
type quarantine struct {
	oldest, newest  shadow.ID
	bytes, maxBytes uint64
	count, maxCount int
}

// charge is a chunk's real size, capped so that one huge buffer does not push out all the others:
// it holds addresses, not memory.
func (q *quarantine) charge(c *record) uint64 { return min(c.Block.Size(), q.maxBytes/4) }

func (q *quarantine) overfull() bool {
	return q.bytes > q.maxBytes || q.count > q.maxCount || q.count > 0 && q.maxBytes == 0
}

// BeginRelease takes a chunk out of use before the runtime frees it, and returns the addresses that
// should be held afterwards, if any. It fails if another release has begun.
func (h *Heap) BeginRelease(ref Ref, by stack.Trace) (hold mem.Span, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.find(ref)
	if c == nil || !c.Backed() {
		return mem.Span{}, false
	}
	if c.State == Live {
		c.Freed, c.FreedAt = by, h.clock.Tick()
	}
	if c.Slab == 0 && h.quarantine.maxBytes > 0 {
		hold = c.Block
	}
	h.unpoison(c)
	if c.Family != Reservation {
		h.dropSubPools(c, c.Block)
	}
	c.State = Freeing
	return hold, true
}

// FinishRelease quarantines a chunk that the runtime has freed, or revives one that it has not.
// Held is the addresses that are now ours to give up, if any.
func (h *Heap) FinishRelease(ref Ref, freed bool, held mem.Span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch c, holds := h.find(ref), held.Size() > 0; {
	case c == nil:
		if holds {
			sys.Unmap(held)
		}
	case !freed && !holds:
		c.State, c.Freed = Live, stack.Trace{}
		h.poisonRedzones(c)
	case holds || c.Slab != 0:
		h.dropSubPools(c, c.Block)
		h.enterQuarantine(c)
		for h.quarantine.overfull() {
			h.evict(h.get(h.quarantine.oldest))
		}
	default:
		h.remove(c)
	}
}

// Drain empties the quarantine.
func (h *Heap) Drain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.drain()
}

// Vacate gives up the freed addresses that we hold in r.
func (h *Heap) Vacate(r mem.Span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.overlapping(r) {
		if c.State == Quarantined {
			h.evict(c)
		}
	}
}

func (h *Heap) drain() {
	for h.quarantine.count > 0 {
		h.evict(h.get(h.quarantine.oldest))
	}
}

// evict forgets a quarantined chunk and gives up its addresses.
func (h *Heap) evict(c *record) {
	block, slab := c.Block, c.Slab
	h.remove(c)
	if slab != 0 {
		h.slabs.put(slab, block.Start)
	} else {
		sys.Unmap(block)
	}
}

func (h *Heap) enterQuarantine(c *record) {
	q := &h.quarantine
	c.State, c.older, c.newer = Quarantined, q.newest, 0
	if older := h.get(c.older); older != nil {
		older.newer = c.Ref.ID
	} else {
		q.oldest = c.Ref.ID
	}
	q.newest, q.count, q.bytes = c.Ref.ID, q.count+1, q.bytes+q.charge(c)
	h.poisonRedzones(c)
	h.poisonFreed(c)
	h.spread.leave(c.Block.Start, c.Ref)
}

func (h *Heap) leaveQuarantine(c *record) {
	q := &h.quarantine
	if older := h.get(c.older); older != nil {
		older.newer = c.newer
	} else {
		q.oldest = c.newer
	}
	if newer := h.get(c.newer); newer != nil {
		newer.older = c.older
	} else {
		q.newest = c.older
	}
	q.count, q.bytes = q.count-1, q.bytes-q.charge(c)
}
