package heap

import (
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/shadow"
)

// The shadow is written for instrumented code to read. Our own checks use the chunks, which are
// exact to the byte on both sides and cost nothing for a large buffer.

// A freed buffer also faults, so marking only its start loses detail but no finding.
const (
	freedPoisonUnread = 32 << 10
	freedPoisonRead   = 64 << 20
)

// ShadowIsRead says that instrumented code is present from now on.
func (h *Heap) ShadowIsRead() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shadowIsRead = true
}

func (h *Heap) poison(start, end mem.Address, value shadow.Poison) {
	h.shadow.Poison(shadow.Address(start), shadow.Address(end), value)
}

func (h *Heap) clearShadow(start, end mem.Address) {
	h.shadow.Clear(shadow.Address(start), shadow.Address(end))
}

func (h *Heap) poisonRedzones(c *record) {
	h.poison(c.Block.Start, c.User.Start, shadow.HeapRedzone)
	h.poison(c.User.End, c.Block.End, shadow.HeapRedzone)
	h.epoch.Add(1)
}

// markFreed poisons the start of a freed range, and returns how far it went.
func (h *Heap) markFreed(r mem.Span) mem.Address {
	most := uint64(freedPoisonUnread)
	if h.shadowIsRead {
		most = freedPoisonRead
	}
	end := mem.RoundUp(mem.SpanOf(r.Start, min(r.Size(), most)).End, shadow.Granule)
	h.poison(r.Start&^(shadow.Granule-1), end, shadow.HeapFreed)
	return end
}

func (h *Heap) poisonFreed(c *record) { c.poisonedFreed = h.markFreed(c.User) }

// shadowMapping allows a mapping in a reservation, and forbids the unmapped page on either side.
func (h *Heap) shadowMapping(r mem.Span) {
	h.clearShadow(r.Start, r.End)
	h.poison(r.End, r.Pages().End, shadow.HeapRedzone)
	for _, page := range []mem.Address{r.Start - mem.PageSize, r.Pages().End} {
		if h.subPoolAt(page) == h.subPoolAt(r.Start) && h.pieceAt(page) == nil {
			h.poison(page, page+mem.PageSize, shadow.HeapRedzone)
		}
	}
}

// unpoison clears all that was written for a chunk, as must happen before its pages are given up.
func (h *Heap) unpoison(c *record) {
	h.epoch.Add(1)
	if c.State == Freeing {
		return // that was done, and the pages may have a new owner
	}
	if h.shadowIsRead || c.Family == Reservation {
		h.clearShadow(c.User.Start, c.User.End) // instrumented code may have poisoned parts of it
	}
	h.clearShadow(c.Block.Start, max(c.User.Start, c.poisonedFreed))
	h.clearShadow(c.User.End, c.Block.End)
	c.poisonedFreed = 0
}
