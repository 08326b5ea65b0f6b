package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// buffer is a buffer descriptor. It stands for the wave's scratch, or for a range that is
// checked as hardware does it: loads beyond its end give zero, and stores there are dropped.
type buffer struct {
	base, stride, records uint64
	isScratch             bool
}

func (w *wave) buffer(reg uint16) buffer {
	low, high := w.Pair(reg), w.Pair(reg+2)
	return buffer{low & (1<<48 - 1), low >> 48 & 0x3fff, high & (1<<32 - 1), low&isa.BufferSwizzled != 0 && high&isa.BufferAddsLane != 0}
}

func (b buffer) size() uint64 { return b.records * max(b.stride, 1) }

func (w *wave) accessBuffer(o *op, t *transfer) {
	in := o.Inst
	b := w.buffer(in.Operands[isa.Base].Reg)
	base := b.base + uint64(uint32(w.Scalar(&in.Operands[isa.Offset])))
	var at addresses
	lanes := w.Exec()
	for lane := range alu.EachLane(lanes) {
		index, offset := w.bufferAddress(in, lane)
		if b.isScratch { // the scalar parts count the bytes of all lanes
			at[lane] = inAperture(ScratchAperture, (base-w.scratchAddress())/alu.WaveSize+offset)
			continue
		}
		offset += index * b.stride
		at[lane] = base + offset
		if room := b.size() - min(b.size(), offset); room < uint64(t.Size) {
			lanes &^= 1 << lane
			w.accessWithin(o, *t, lane, at[lane], room)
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

// accessWithin makes the part of an access that fits in room, in whole dwords.
func (w *wave) accessWithin(o *op, t transfer, lane int, addr, room uint64) {
	if room < uint64(t.Size) {
		var nothing bounce
		t.move(&w.Registers, lane, unsafe.Pointer(&nothing))
		if t.Size = uint32(room) &^ 3; t.Size == 0 || t.Direction == isa.Update {
			return
		}
	}
	w.accessGlobal(o, &t, lane, addr)
}
