package precheck

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// A GPU's page table cannot be read, so what it holds is pieced together from our records and the runtime's.

// areaAt implements source.
func (t *trial) areaAt(a mem.Address) (area, bool) {
	c := t.check.core
	if a >= mem.MaxSize {
		return area{}, false
	}
	if chunk, ok := c.Heap.At(a); ok {
		return t.areaOfChunk(&chunk, a)
	}
	object, between := c.Code.Around(a)
	if object != nil {
		return area{Span: object.Pages, watched: object.Pages, place: t.dispatch.GPU}, true
	}
	found, ok := t.untrackedArea(a)
	if gap, access := c.Heap.Extent(a, t.dispatch.AsOf); ok && access == heap.Untracked {
		found.Span = found.Within(gap).Within(between)
	}
	return found, ok
}

func (t *trial) areaOfChunk(chunk *heap.Chunk, a mem.Address) (area, bool) {
	found := area{Span: chunk.Block, watched: chunk.User, place: chunk.Place}
	switch {
	case chunk.State == heap.Freeing:
		t.giveUp(errChanged)
		return area{}, false
	case !chunk.Backed():
		return area{}, false
	case chunk.Family == heap.Reservation:
		mapped, access := t.check.core.Heap.Extent(a, t.dispatch.AsOf)
		found.Span = mapped.Pages()
		return found, access == heap.Allowed
	case chunk.Block.Has(t.held.Packet.Kernarg) && (chunk.Owner != stack.Program || t.rt.Pools[chunk.Pool].Kernarg):
		found.watched, found.byPage = t.arguments(), true // the arguments of later launches are being written beside them
	case chunk.MappedByHIP():
		found.Span = chunk.User.Pages() // only the runtime knows how much more there is
	}
	return found, true
}

// untrackedArea is for the runtime's own memory and the host's.
func (t *trial) untrackedArea(a mem.Address) (area, bool) {
	page := mem.SpanOf(mem.PageOf(a), mem.PageSize)
	if !sys.IsMapped(a) || t.overrunPin(a) != nil {
		return area{}, false
	}
	for _, p := range t.check.core.Pins.Overlapping(mem.SpanOf(a, 1)) {
		if p.Alias == p.Start {
			return area{Span: p.Span, watched: p.Span, place: mem.Host}, true
		}
	}
	if info := t.rt.PointerInfo(a); info.Type != hsabind.PointerUnknown {
		if whole := mem.SpanOf(info.AgentBase, info.SizeInBytes).Pages(); whole.Has(a) {
			// Signals, for one, change all the time.
			found := area{Span: whole, byPage: true, place: t.rt.PlaceOf(info.Owner)}
			if info.Type != pointerAllocated {
				found.watched = whole
			}
			return found, true
		}
	}
	const block = 2 << 20 // any size would do, as only the pages that are touched are read
	around := page
	switch {
	case !readDirectly(a, make([]byte, 1)):
		return area{}, false
	case mem.PageOf(t.mailbox()) == page.Start:
		return area{Span: page, place: mem.Host}, true
	case t.rt.XNACK:
		around = mem.SpanOf(a&^(block-1), block)
	case !t.rt.SVM || !t.rt.MayShare(page.Start, t.dispatch.GPU):
		t.unregistered.Store(page.Start, true)
		return area{}, false
	}
	return area{Span: around, watched: around, byPage: true, place: mem.Host}, true
}

// pointerAllocated is HSA_EXT_POINTER_TYPE_HSA.
const pointerAllocated hsabind.PointerType = 1

// overrunPin returns the pin that an address is just outside, if the kernel was given that pin and nothing else there.
// With shared virtual memory a pin has no addresses of its own, and a GPU reaches the rest of its pages.
func (t *trial) overrunPin(a mem.Address) *pin.Pin {
	pins := t.check.core.Pins.Overlapping(mem.SpanOf(a, 1).Pages())
	pinned := func(a mem.Address) bool {
		return slices.ContainsFunc(pins, func(p *pin.Pin) bool { return p.Start <= a && a <= p.End })
	}
	givenAnother := slices.ContainsFunc(t.dispatch.Pointers, func(p mem.Address) bool { return mem.PageOf(p) == mem.PageOf(a) && !pinned(p) })
	if t.rt.XNACK || givenAnother || slices.ContainsFunc(pins, func(p *pin.Pin) bool { return p.Has(a) }) {
		return nil
	}
	for _, p := range pins {
		if p.IsPrograms() && p.Alias == p.Start && t.dispatch.Given(p.Span) {
			return p
		}
	}
	return nil
}

// read implements source.
func (t *trial) read(from *area, at mem.Address, into []byte, latest bool) bool {
	return t.check.reader.read(from.place, t.dispatch.GPU, at, into, latest)
}
