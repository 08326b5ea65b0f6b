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

// markedFreed is the part of a freed range that the shadow says so of.
func (h *heap) markedFreed(r span) span {
	most := uint64(freedPoisonUnread)
	if h.shadowIsRead {
		most = freedPoisonRead
	}
	return span{r.start &^ (shadow.Granule - 1), roundUp(spanOf(r.start, min(r.size(), most)).end, shadow.Granule)}
}

func (h *heap) poisonFreed(c *chunk) {
	marked := h.markedFreed(c.user)
	c.poisonedFreed = marked.end
	h.poison(marked, shadow.HeapFreed)
}

// shadowMapping allows a mapping in a reservation, and forbids the unmapped page on either side.
func (h *heap) shadowMapping(r span) {
	h.clearShadow(r)
	h.poison(span{r.end, r.pages().end}, shadow.HeapRedzone)
	for _, page := range []span{{r.start - pageSize, r.start}, spanOf(r.pages().end, pageSize)} {
		if h.subPoolAt(page.start) == h.subPoolAt(r.start) && h.pieceAt(page.start) == nil {
			h.poison(page, shadow.HeapRedzone)
		}
	}
}

// unpoison clears all that was written for a chunk, as must happen before its pages are given up.
func (h *heap) unpoison(c *chunk) {
	h.epoch.Add(1)
	if c.state == stateFreeing {
		return // that was done, and the pages may have a new owner
	}
	if h.shadowIsRead || c.family == familyReservation {
		h.clearShadow(c.user) // instrumented code may have poisoned parts of it
	}
	h.clearShadow(span{c.block.start, max(c.user.start, c.poisonedFreed)})
	h.clearShadow(span{c.user.end, c.block.end})
	c.poisonedFreed = 0
}
