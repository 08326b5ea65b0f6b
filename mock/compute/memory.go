package compute

import (
	"math/bits"
	"strings"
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
	case in.Encoding == isa.MUBUF:
		return func(w *wave, o *op) { w.accessBuffer(o, t) }
	case len(transfers) == 2:
		return func(w *wave, o *op) {
			var first, second addresses // both, before a result can overwrite the address
			w.laneAddresses(in, t.Offset, &first)
			w.laneAddresses(in, transfers[1].Offset, &second)
			w.access(o, t, w.Exec(), &first)
			w.access(o, &transfers[1], w.Exec(), &second)
		}
	default:
		return func(w *wave, o *op) {
			var at addresses
			w.laneAddresses(in, t.Offset, &at)
			w.access(o, t, w.Exec(), &at)
		}
	}
}

func scalarMemoryHandler(in *isa.Inst, t *transfer) handler {
	base, offset := in.Operands[isa.Base].Reg, &in.Operands[isa.Offset]
	if strings.HasPrefix(in.Name, "s_buffer_") {
		return nil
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
			at[lane] = uint64(LDSAperture) + uint64(uint32(at[lane]))
		case isa.Scratch:
			at[lane] = uint64(ScratchAperture) + uint64(uint32(at[lane]))
		}
	}
}

// accessBuffer addresses through a descriptor: the wave's scratch, or a range that is checked
// as hardware does it, with loads beyond its end giving zero and stores being dropped.
func (w *wave) accessBuffer(o *op, t *transfer) {
	in := o.Inst
	low, high := w.Pair(in.Operands[isa.Base].Reg), w.Pair(in.Operands[isa.Base].Reg+2)
	stride, records := low>>48&0x3fff, high&(1<<32-1)
	base := low&(1<<48-1) + uint64(uint32(w.Scalar(&in.Operands[isa.Offset])))
	var at addresses
	lanes := w.Exec()
	for lane := range alu.EachLane(lanes) {
		index, offset := w.bufferAddress(in, lane)
		if low&isa.BufferSwizzled != 0 && high&isa.BufferAddsLane != 0 {
			// The scalar offset counts the bytes of all lanes.
			at[lane] = uint64(ScratchAperture) + uint64(uint32((base-w.scratchAddress())/alu.WaveSize+offset))
			continue
		}
		at[lane] = base + index*stride + offset
		room := records - min(records, offset)
		if stride != 0 && in.IdxEn {
			room = min(records-min(records, index), 1) * uint64(t.Size)
		}
		if room < uint64(t.Size) {
			lanes &^= 1 << lane
			w.accessClipped(o, *t, lane, at[lane], uint32(room))
		}
	}
	w.access(o, t, lanes, &at)
}

func (w *wave) bufferAddress(in *isa.Inst, lane int) (index, offset uint64) {
	parts := w.Lane(&in.Operands[isa.Addr], lane)
	if in.IdxEn {
		index, parts = uint64(uint32(parts)), parts>>32
	}
	return index, uint64(uint32(parts) + uint32(in.Imm))
}

// accessClipped makes the part of an access that fits in room, in whole dwords.
func (w *wave) accessClipped(o *op, t transfer, lane int, addr uint64, room uint32) {
	var nothing bounce
	if t.Result.Kind != isa.Absent {
		t.move(&w.Registers, lane, unsafe.Pointer(&nothing))
	}
	if t.Size = room &^ 3; t.Size > 0 && t.Direction != isa.Update {
		w.accessGlobal(o, &t, lane, addr)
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
