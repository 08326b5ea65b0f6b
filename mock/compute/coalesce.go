package compute

import (
	"math/bits"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// leadingRun returns the first of some lanes, and those that follow it with the same address.
func (at *addresses) leadingRun(lanes uint64) (run uint64) {
	first := at[bits.TrailingZeros64(lanes)%alu.WaveSize]
	for lane := range alu.EachLane(lanes) {
		if at[lane] != first {
			break
		}
		run |= 1 << lane
	}
	return run
}

// coalesce makes one load or store for a run of lanes at one global address, so that
// no other core comes between them. It declines an address that is not plainly in bounds.
func (w *wave) coalesce(o *instruction, t *transfer, run, addr uint64) bool {
	p := w.locate(o, t, addr)
	switch {
	case p == nil:
		return false
	case t.Direction == isa.Store:
		w.move(t, bits.Len64(run)-1, p)
		return true
	}
	var loaded staging
	t.snapshot(&loaded, p)
	for lane := range alu.EachLane(run) {
		w.move(t, lane, unsafe.Pointer(&loaded))
	}
	return true
}

// snapshot reads what one lane would, in as few pieces.
//
//go:nocheckptr
func (t *transfer) snapshot(b *staging, p unsafe.Pointer) {
	switch to := unsafe.Pointer(b); t.Size {
	case 1, 2:
		*(*uint32)(to) = t.loadShort(p)
	case 4:
		*(*uint32)(to) = *(*uint32)(p)
	case 8:
		*(*uint64)(to) = *(*uint64)(p)
	case 12:
		*(*[3]uint32)(to) = *(*[3]uint32)(p)
	default:
		copy16((*[4]uint32)(to), (*[4]uint32)(p))
	}
}
