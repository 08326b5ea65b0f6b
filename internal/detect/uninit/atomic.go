package uninit

import (
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// update follows an atomic operation, in which some lanes may find undefined bytes.
func (w *wave) update(a *gpuevent.Access, in space, suspects uint64) {
	if a.Atomic == "swap" {
		w.load(a, in, suspects)
		in.define(a, a.Lanes)
		w.store(a, in, a.Lanes)
		return
	}
	if w.isTraced {
		suspects |= a.Lanes & (w.suspects(&a.Value) | w.suspects(&a.Extra))
	}
	r := reading{Access: a, w: w, in: in}
	var first taint
	var guilty uint64
	for lane := range alu.EachLane(suspects) {
		if t := w.updateLane(&r, lane); t.bits != 0 {
			first, guilty = t.join(first), guilty|1<<lane
		}
	}
	if guilty != 0 {
		w.report(isUpdated, first, guilty)
	}
	for _, guess := range r.guesses {
		guess.settled = true
	}
}

// updateLane returns the taint that goes into a result in global memory, or decides a compare-and-swap.
func (w *wave) updateLane(r *reading, lane int) taint {
	var old dwords
	var operand, expected taint
	r.read(lane, &old)
	if w.isTraced {
		operand, expected = w.first(&r.Value, lane), w.first(&r.Extra, lane)
	}
	if strings.HasPrefix(r.Atomic, "cmpswap") {
		return compareAndSwap(r, lane, old[0], operand, expected)
	}
	if old[0].bits|old[1].bits != 0 {
		w.deliver(r.Access, lane, &old)
	}
	needed := bytesNeeded(r.Atomic, w.state.Lane(&r.Value, lane), r.Size)
	spoiled := operand.join(old[0].with(old[0].bits & needed.bits())).join(old[1].with(old[1].bits & (needed >> 4).bits()))
	if spoiled.bits == 0 && r.Atomic == "add" && needed == 0 {
		return taint{} // it adds zero
	}
	r.in.define(r.Access, 1<<lane)
	if spoiled.bits == 0 || r.Space == gpuevent.Global {
		return spoiled
	}
	for offset := Address(0); offset < Address(r.Size); offset += 4 {
		r.in.keep(r.Address(lane)+offset, lane, asResultOf(spoiled), 0)
	}
	return taint{}
}

// compareAndSwap allows for narrow atomics, which loop on a whole dword and put its other bytes back as they were.
// Such a loop compares those bytes with themselves, so the load of its first guess is settled.
func compareAndSwap(r *reading, lane int, old, operand, expected taint) taint {
	r.in.define(r.Access, 1<<lane)
	switch {
	case operand.computed:
		return operand
	case expected.bits != 0:
		r.guesses = append(r.guesses, expected.load)
	case old.bits == allBits:
		return old
	}
	return taint{}
}

// bytesNeeded returns the bytes of memory that an operand computes with.
// It leaves out those that it keeps or replaces, as an 8- or 16-bit atomic does.
func bytesNeeded(atomic string, operand uint64, size uint32) byteSet {
	switch atomic {
	case "and", "mskor": // they clear a field, to set it
		return 0
	case "or":
		return bytesWithAny(operand) & bytesWithAny(^operand)
	case "xor":
		return bytesWithAny(operand)
	case "add", "sub":
		return bytesWithAny(operand & -operand)
	case "pk_add_f16", "pk_add_bf16":
		return when(operand&0x7fff != 0, byteSet(0b0011)) | when(operand&0x7fff0000 != 0, byteSet(0b1100))
	}
	return firstBytes(size)
}
