package compute

import (
	"math"
	"unsafe"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// buffer is a buffer descriptor. It stands for the wave's scratch, or for a range that is
// checked as hardware does it: loads beyond its end give zero, and stores there are dropped.
type buffer struct {
	base, stride, records uint64
	addsLane, isScratch   bool
	rule                  rangeRule
}

// rangeRule is how a descriptor limits an access. RDNA's descriptors choose among the first four.
type rangeRule uint8

const (
	byIndexAndOffset rangeRule = iota // the offset is held to the stride
	byIndex
	byExistence // any access is in range, if there is a record
	byBytes
	unbound
	asGFX9 // by index if there is one and a stride, and otherwise by bytes
)

func (w *wave) buffer(reg uint16) buffer {
	low, high := w.Pair(reg), w.Pair(reg+2)
	b := buffer{base: low & (1<<48 - 1), stride: low >> 48 & 0x3fff, records: high & math.MaxUint32, addsLane: high&isa.BufferAddsLane != 0}
	b.isScratch = b.addsLane && low&isa.BufferSwizzled != 0
	switch {
	case w.group.target.Generation == target.GFX9:
		b.rule = asGFX9
	case high&isa.BufferFormat == 0:
		b.rule = unbound
	default:
		b.rule = rangeRule(high & isa.BufferRangeRule >> 60)
	}
	return b
}

func (b buffer) size() uint64 { return b.records * max(b.stride, 1) }

// room returns how many bytes a lane may access.
func (b buffer) room(indexed bool, index, offset, scalarOffset uint64) uint64 {
	const plenty = math.MaxUint32
	switch {
	case b.rule == unbound:
		return 0
	case b.rule == byIndexAndOffset && b.stride != 0:
		return choose(index < b.records, b.stride-min(b.stride, offset), 0)
	case b.rule == byIndex, b.rule == asGFX9 && indexed && b.stride != 0:
		return choose(index < b.records, plenty, 0)
	case b.rule == byExistence:
		return choose(b.records != 0, plenty, 0)
	case b.rule == asGFX9 && b.addsLane && !indexed:
		return plenty
	}
	return b.records - min(b.records, offset+scalarOffset)
}

// bufferAddresses returns the lanes that have room for size bytes, and how much room each of the others has.
func (w *wave) bufferAddresses(in *isa.Inst, size uint32, at *addresses) (whole uint64, rooms [alu.WaveSize]uint8) {
	b := w.buffer(in.Operands[isa.Base].Reg)
	scalarOffset := uint64(uint32(w.Scalar(&in.Operands[isa.Offset])))
	whole = w.Exec()
	for lane := range alu.EachLane(whole) {
		index, offset := w.bufferAddress(in, lane)
		if b.isScratch { // the scalar parts count the bytes of all lanes
			at[lane] = inAperture(ScratchAperture, (b.base+scalarOffset-w.scratchAddress())/uint64(in.WaveSize)+offset)
			continue
		}
		if b.addsLane && !in.IdxEn {
			index = uint64(lane)
		}
		at[lane] = b.base + index*b.stride + offset + scalarOffset
		if room := b.room(in.IdxEn, index, offset, scalarOffset); room < uint64(size) {
			whole, rooms[lane] = whole&^(1<<lane), uint8(room)
		}
	}
	return whole, rooms
}

func (w *wave) accessBuffer(o *instruction, t *transfer) {
	var at addresses
	whole, rooms := w.bufferAddresses(o.Inst, t.Size, &at)
	for lane := range alu.EachLane(w.Exec() &^ whole) {
		w.accessWithin(o, t, lane, at[lane], uint64(rooms[lane]))
	}
	w.access(o, t, whole, &at)
}

func (w *wave) bufferAddress(in *isa.Inst, lane int) (index, offset uint64) {
	parts := w.Lane(&in.Operands[isa.Addr], lane)
	if in.IdxEn {
		index, parts = uint64(uint32(parts)), parts>>32
	}
	return index, uint64(uint32(parts) + uint32(in.Imm))
}

// within returns how much of an access is made if there is only so much room: whole dwords, and all or none of an update.
func within(a *isa.Access, room uint64) uint32 {
	switch {
	case room >= uint64(a.Size):
		return a.Size
	case a.Direction == isa.Update:
		return 0
	}
	return uint32(room) &^ 3
}

// accessWithin makes the part of an access that fits in room.
func (w *wave) accessWithin(o *instruction, t *transfer, lane int, addr, room uint64) {
	if size := within(&t.Access, room); size < t.Size {
		var nothing staging
		if t.move(&w.Registers, lane, unsafe.Pointer(&nothing)); size == 0 {
			return
		}
		t = new(*t)
		t.Size = size
	}
	w.accessGlobal(o, t, lane, addr)
}
