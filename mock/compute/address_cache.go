package compute

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// addressCache remembers where the page table and the checker agree, so that
// checking costs no more than translating does. Each worker has its own.
type addressCache struct {
	worker *worker
	epochs [2]uint64

	spans  jit.Spans
	filled []int // the slots of spans that are not empty

	quiet, deferred quietSpans
	defers          bool // in this dispatch

	recent [32]region
	found  int // how many regions have been put in recent
}

type region struct {
	jit.Span
	writable bool
}

func (c *addressCache) bind(w *worker) {
	c.worker, c.defers = w, false
	c.forget(c.currentEpochs())
}

// revalidate forgets everything if an earlier answer may have become wrong.
func (c *addressCache) revalidate() {
	if now := c.currentEpochs(); now != c.epochs {
		c.forget(now)
	}
}

func (c *addressCache) currentEpochs() [2]uint64 {
	epochs := [2]uint64{c.worker.Pages.Epoch()}
	if c.worker.Checker != nil {
		epochs[1] = c.worker.Checker.Epoch()
	}
	return epochs
}

func (c *addressCache) forget(epochs [2]uint64) {
	for _, slot := range c.filled {
		c.spans[slot] = jit.Span{}
	}
	c.quiet.forget()
	c.deferred.forget()
	c.epochs, c.filled, c.found = epochs, c.filled[:0], 0
}

// refill puts the span around addr in a slot, and reports whether size bytes may be accessed there.
func (c *addressCache) refill(slot int, addr, size uint64) bool {
	r, ok := c.regionAt(addr)
	if write := slot%2 != 0; !ok || write && !r.writable {
		return false
	}
	if c.spans[slot].End == 0 {
		c.filled = append(c.filled, slot)
	}
	c.spans[slot] = r.Span
	return r.Holds(addr, size)
}

func (c *addressCache) regionAt(addr uint64) (region, bool) {
	for i := range min(c.found, len(c.recent)) {
		if c.recent[i].Holds(addr, 1) {
			return c.recent[i], true
		}
	}
	if addr >= stackWindow {
		return c.worker.stackAt(addr)
	}
	m, ok := c.worker.Pages.Lookup(Address(addr))
	if !ok {
		return region{}, false
	}
	start, end, ok := c.worker.extent(Address(addr))
	if !ok {
		return region{}, false
	}
	span := jit.Span{Start: uint64(max(start, m.Start)), End: uint64(min(end, m.End)), ToHost: uint64(m.Host) - uint64(m.Start)}
	r := region{span, m.Writable}
	c.recent[c.found%len(c.recent)] = r
	c.found++
	return r, true
}

// extent is Checker.Extent, except that the kernel's arguments are always within bounds.
func (l *launch) extent(addr Address) (start, end Address, ok bool) {
	switch {
	case l.Checker == nil:
		return 0, LDSAperture, true
	case l.isArgument(addr):
		return l.Kernarg, l.Kernarg + Address(l.kernel.kernargSize()), true
	}
	return l.Checker.Extent(addr)
}

func (l *launch) isArgument(addr Address) bool {
	return addr-l.Kernarg < Address(l.kernel.kernargSize())
}

// refillSpan reports whether it gave an instruction a span that holds its first lane, in place of one that did not.
// That is why most accesses are handed back, and translated code can then make them after all.
func (w *wave) refillSpan(o *instruction) bool {
	if !jit.MayAccessGlobal(o.Inst) || o.Inst.Encoding != isa.SMEM && w.Exec() == 0 {
		return false
	}
	addr, slot, cache := w.firstAddress(o.Inst), o.Slot, &w.group.memory
	if o.Inst.Op != op.Load {
		slot++
	}
	refilled := spaceOf(addr) == Global && !cache.spans[slot].Holds(addr, 1) && cache.refill(slot, addr, 1)
	if o.Inst.Encoding == isa.SMEM && o.Inst.Op == op.Load && w.group.isArgument(Address(addr)) {
		return w.group.widenForArguments(&cache.spans[slot], addr, 4*uint64(o.Inst.Operands[isa.Data].Regs)) || refilled
	}
	return refilled
}

// widenForArguments reports whether it made room for a scalar load that starts in the kernel's arguments and runs past them,
// as compilers' do. No later load of that size can then fit the span without starting in them too.
func (l *launch) widenForArguments(span *jit.Span, addr, size uint64) bool {
	if !span.Holds(addr, 1) || span.Holds(addr, size) {
		return false
	}
	m, ok := l.Pages.Lookup(Address(addr))
	if !ok || Address(addr+size) > m.End || uint64(m.Host)-uint64(m.Start) != span.ToHost {
		return false
	}
	span.End = addr + size
	return true
}

// firstAddress returns the flat address of the first active lane's access, or one in an aperture if that is not global.
func (w *wave) firstAddress(in *isa.Inst) uint64 {
	switch in.Encoding {
	case isa.SMEM:
		if addr, room := w.scalarAddress(in, in.Imm); room > 0 {
			return addr
		}
	case isa.MUBUF:
		b, scalarOffset := w.buffer(in.Operands[isa.Base].Reg), uint64(uint32(w.Scalar(&in.Operands[isa.Offset])))
		if _, offset := w.bufferAddress(in, w.FirstLane()); !b.addsLane && !in.IdxEn && b.room(false, 0, offset, scalarOffset) > 0 {
			return b.base + offset + scalarOffset
		}
	default:
		return w.Scalar(&in.Operands[isa.Base]) + uint64(in.Imm) + w.Lane(&in.Operands[isa.Addr], w.FirstLane())
	}
	return uint64(ScratchAperture)
}
