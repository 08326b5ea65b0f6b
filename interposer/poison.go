package interposer

import "github.com/hsasan/hsasan/shadow"

// The shadow is written for instrumented code to read. Our own checks use the chunks, which are
// exact to the byte on both sides and cost nothing for a large buffer.

// A freed buffer also faults, so marking only its start loses detail but no finding.
const (
	freedPoisonUnread = 32 << 10
	freedPoisonRead   = 64 << 20
)

func (h *heap) poison(r span, value shadow.Poison) {
	h.shadow.Poison(shadow.Address(r.start), shadow.Address(r.end), value)
}

func (h *heap) clearShadow(r span) { h.shadow.Clear(shadow.Address(r.start), shadow.Address(r.end)) }

func (h *heap) poisonRedzones(c *chunk) {
	h.poison(span{c.block.start, c.user.start}, shadow.HeapRedzone)
	h.poison(span{c.user.end, c.block.end}, shadow.HeapRedzone)
	h.epoch.Add(1)
}

func (h *heap) poisonFreed(c *chunk) {
	most := uint64(freedPoisonUnread)
	if h.shadowIsRead {
		most = freedPoisonRead
	}
	start := c.user.start &^ (shadow.Granule - 1)
	c.poisonedFreed = roundUp(spanOf(c.user.start, min(c.user.size(), most)).end, shadow.Granule)
	h.poison(span{start, c.poisonedFreed}, shadow.HeapFreed)
}

// unpoison clears all that was written for a chunk, as must happen before its pages are given up.
func (h *heap) unpoison(c *chunk) {
	h.epoch.Add(1)
	if c.state == stateFreeing {
		return // that was done, and the pages may have a new owner
	}
	if h.shadowIsRead && c.family != familyReservation {
		h.clearShadow(c.user) // instrumented code may have poisoned parts of it
	}
	h.clearShadow(span{c.block.start, max(c.user.start, c.poisonedFreed)})
	h.clearShadow(span{c.user.end, c.block.end})
	c.poisonedFreed = 0
}
