package compute

import (
	"math/bits"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// addresses holds a flat address for each lane. LDS and scratch offsets are put in their apertures.
type addresses [alu.WaveSize]uint64

func memoryHandler(in *isa.Inst, access isa.Access) handler {
	transfers := make([]transfer, len(access.Parts))
	for i, part := range access.Parts {
		transfers[i] = transfer{access, part, combinerFor(access), in.Encoding == isa.SMEM}
		if access.Direction == isa.Update && transfers[i].combine == nil {
			return nil
		}
	}
	switch t := &transfers[0]; {
	case in.Encoding == isa.SMEM:
		return scalarMemoryHandler(in, t)
	case in.ToLDS:
		return loadToLDSHandler(t)
	case len(transfers) == 2:
		return func(w *wave, o *op) {
			var first, second addresses // both, before a result can overwrite the address
			w.laneAddresses(in, t.Offset, &first)
			w.laneAddresses(in, transfers[1].Offset, &second)
			w.access(o, t, w.Exec(), &first)
			w.access(o, &transfers[1], w.Exec(), &second)
		}
	default:
		return func(w *wave, o *op) { w.accessVector(o, t) }
	}
}

func (w *wave) accessVector(o *op, t *transfer) {
	if o.Inst.Encoding == isa.MUBUF {
		w.accessBuffer(o, t)
		return
	}
	var at addresses
	w.laneAddresses(o.Inst, t.Offset, &at)
	w.access(o, t, w.Exec(), &at)
}

func scalarMemoryHandler(in *isa.Inst, t *transfer) handler {
	base, offset := in.Operands[isa.Base].Reg, &in.Operands[isa.Offset]
	if in.Operands[isa.Base].Regs == 4 {
		return func(w *wave, o *op) {
			b, at := w.buffer(base), (w.Scalar(offset)+uint64(t.Offset))&^3
			w.accessWithin(o, *t, w.FirstLane(), b.base+at, b.size()-min(b.size(), at))
		}
	}
	return func(w *wave, o *op) {
		addr := (w.Pair(base) + w.Scalar(offset) + uint64(t.Offset)) &^ 3
		w.accessGlobal(o, t, w.FirstLane(), addr)
		if in.GLC {
			w.poll()
		}
	}
}

func (w *wave) laneAddresses(in *isa.Inst, offset int32, at *addresses) {
	addr := &in.Operands[isa.Addr]
	base := w.Scalar(&in.Operands[isa.Base]) + uint64(offset)
	for lane := range alu.EachLane(w.Exec()) {
		at[lane] = base + w.Lane(addr, lane)
		switch in.Encoding {
		case isa.DS:
			at[lane] = inAperture(LDSAperture, at[lane])
		case isa.Scratch:
			at[lane] = inAperture(ScratchAperture, at[lane])
		}
	}
}

// access makes a transfer for each of lanes, lowest first.
func (w *wave) access(o *op, t *transfer, lanes uint64, at *addresses) {
	w.changed = false
	hasApertures := o.Inst.Encoding != isa.Global
	for ; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes) % alu.WaveSize
		switch addr := at[lane]; {
		case hasApertures && isNear(LDSAperture, addr):
			w.accessLDS(o, t, lane, uint32(addr))
		case hasApertures && isNear(ScratchAperture, addr):
			w.accessScratch(o, t, lane, uint32(addr))
		default:
			w.accessGlobal(o, t, lane, addr)
		}
	}
	switch {
	case w.changed:
		w.Polls, w.slept = 0, false
	case t.Direction == isa.Update && t.Result.Kind != isa.Absent, t.Direction == isa.Load && o.Inst.BypassesCache():
		w.poll()
	}
}

// inAperture returns the flat address of an offset, which wraps at 32 bits.
func inAperture(aperture Address, offset uint64) uint64 {
	return uint64(aperture) + uint64(uint32(offset))
}

// isNear reports whether addr is in an aperture or, by a negative index, just below it.
func isNear(aperture Address, addr uint64) bool { return addr-uint64(aperture)+1<<31 < 1<<32+1<<31 }

// bounce holds one lane's bytes where they are not contiguous in this process.
type bounce struct {
	_     [0]uint64
	bytes [64]byte
}

func (w *wave) accessGlobal(o *op, t *transfer, lane int, addr uint64) {
	cache, slot := &w.group.memory, o.Slot
	if t.writes() {
		slot++
	}
	if span := &cache.spans[slot]; span.Holds(addr, uint64(t.Size)) || cache.refill(slot, addr, uint64(t.Size)) {
		w.move(t, lane, hostPointer(uintptr(addr+span.ToHost)))
	} else {
		w.accessIrregular(o, t, lane, Address(addr))
	}
}

func (w *wave) accessLDS(o *op, t *transfer, lane int, offset uint32) {
	if w.fitsSegment(o, t, lane, LDS, offset, w.LDS.Size) {
		w.move(t, lane, unsafe.Add(unsafe.Pointer(unsafe.SliceData(w.group.lds)), offset))
	}
}

func (w *wave) accessScratch(o *op, t *transfer, lane int, offset uint32) {
	if !w.fitsSegment(o, t, lane, Scratch, offset, w.Scratch.Size) {
		return
	}
	column := w.scratch.words[int(offset/4)*alu.WaveSize+lane:]
	if offset%4+t.Size <= 4 {
		w.move(t, lane, unsafe.Add(unsafe.Pointer(&column[0]), offset%4))
		return
	}
	var b bounce
	words := (*[len(b.bytes) / 4]uint32)(unsafe.Pointer(&b))[:(offset%4+t.Size+3)/4]
	for i := range words {
		words[i] = column[i*alu.WaveSize]
	}
	w.move(t, lane, unsafe.Pointer(&b.bytes[offset%4]))
	for i, word := range words {
		column[i*alu.WaveSize] = word
	}
}

// fitsSegment reports whether an access to LDS or scratch is to be made. If not, it has been dealt with.
func (w *wave) fitsSegment(o *op, t *transfer, lane int, space Space, offset uint32, limit uint64) bool {
	end := uint64(offset) + uint64(t.Size)
	if end <= limit {
		return true
	}
	// Segments are laid out to the byte, but a compiler may read or update a whole dword of them.
	if t.Direction != isa.Store && t.Size >= 4 && offset%4 == 0 && end < limit+4 {
		return true
	}
	if w.group.Checker != nil {
		w.report(o, lane, Violation{Space: space, Address: Address(offset), Size: t.Size, Write: t.writes(), Limit: uint32(limit)})
	}
	var nothing bounce
	t.move(&w.Registers, lane, unsafe.Pointer(&nothing))
	return false
}

func (w *wave) move(t *transfer, lane int, p unsafe.Pointer) {
	if t.move(&w.Registers, lane, p) {
		w.changed = true
	}
}
