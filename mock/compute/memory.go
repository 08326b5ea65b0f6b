package compute

import (
	"math"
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
	case access.Transposes:
		return func(w *wave, o *instruction) { w.accessVector(o, t); w.transpose(in.Transposition(), t.Result) }
	case in.ToLDS:
		return loadToLDSHandler(t)
	case len(transfers) == 2:
		return func(w *wave, o *instruction) {
			var first, second addresses // both, before a result can overwrite the address
			w.laneAddresses(in, t.Offset, &first)
			w.laneAddresses(in, transfers[1].Offset, &second)
			w.access(o, t, w.Exec(), &first)
			w.access(o, &transfers[1], w.Exec(), &second)
		}
	default:
		return func(w *wave, o *instruction) { w.accessVector(o, t) }
	}
}

func (w *wave) accessVector(o *instruction, t *transfer) {
	if o.Inst.Encoding == isa.MUBUF {
		w.accessBuffer(o, t)
		return
	}
	var at addresses
	w.laneAddresses(o.Inst, t.Offset, &at)
	w.access(o, t, w.Exec(), &at)
}

func scalarMemoryHandler(in *isa.Inst, t *transfer) handler {
	return func(w *wave, o *instruction) {
		addr, room := w.scalarAddress(in, t.Offset)
		if in.BypassesCache() {
			fence(w, o)
			w.poll()
		}
		w.accessWithin(o, t, w.FirstLane(), addr, room)
	}
}

// scalarAddress also returns how many bytes a buffer descriptor leaves there.
func (w *wave) scalarAddress(in *isa.Inst, immediate int32) (addr, room uint64) {
	base, offset := &in.Operands[isa.Base], w.Scalar(&in.Operands[isa.Offset])+uint64(immediate)
	ignored := in.IgnoredAddressBits()
	if base.Regs == 2 {
		return (w.Pair(base.Reg) + offset) &^ ignored, math.MaxUint32
	}
	b, at := w.buffer(base.Reg), offset&^ignored
	return b.base + at, b.size() - min(b.size(), at)
}

func (w *wave) laneAddresses(in *isa.Inst, offset int32, at *addresses) {
	addr := &in.Operands[isa.Addr]
	base := w.Scalar(&in.Operands[isa.Base]) + uint64(offset)
	for lane := range alu.EachLane(w.Exec()) {
		at[lane] = base + w.Lane(addr, lane)
		switch {
		case in.Encoding == isa.Global && addr.Kind == isa.Absent:
			at[lane] += 4 * uint64(lane)
		case in.Encoding == isa.DS:
			at[lane] = inAperture(LDSAperture, at[lane])
		case in.Encoding == isa.Scratch:
			at[lane] = inAperture(ScratchAperture, at[lane])
		}
	}
}

// access makes a transfer for each of lanes, lowest first.
func (w *wave) access(o *instruction, t *transfer, lanes uint64, at *addresses) {
	w.changed = false
	hasApertures := o.Inst.Encoding != isa.Global
	isAtomicLoad := t.Direction == isa.Load && o.Inst.BypassesCache()
	if isAtomicLoad {
		fence(w, o)
	}
	for lanes != 0 {
		lane := bits.TrailingZeros64(lanes) % alu.WaveSize
		done := uint64(1) << lane
		if t.Direction == isa.Update && at[lane]%uint64(t.Size) != 0 {
			w.reportMisaligned(o, t, lane, at[lane])
		}
		switch addr := at[lane]; {
		case hasApertures && spaceOf(addr) == LDS:
			w.accessLDS(o, t, lane, uint32(addr))
		case hasApertures && spaceOf(addr) == Scratch:
			w.accessScratch(o, t, lane, uint32(addr))
		default:
			if run := at.leadingRun(lanes); run != done && t.Direction != isa.Update && w.coalesce(o, t, run, addr) {
				done = run
			} else {
				w.accessGlobal(o, t, lane, addr)
			}
		}
		lanes &^= done
	}
	switch {
	case w.changed:
		w.Polls, w.slept = 0, false
	case t.Direction == isa.Update && t.Result.Kind != isa.Absent, isAtomicLoad:
		w.poll()
	}
}

// inAperture returns the flat address of an offset, which wraps at 32 bits.
func inAperture(aperture Address, offset uint64) uint64 {
	return uint64(aperture) + uint64(uint32(offset))
}

// spaceOf returns what a flat address resolves to. One that a negative index put just below an aperture counts as in it.
func spaceOf(addr uint64) Space {
	const margin, apertureSize = 1 << 31, 1 << 32
	switch {
	case addr-(uint64(LDSAperture)-margin) < margin+apertureSize:
		return LDS
	case addr-(uint64(ScratchAperture)-margin) < margin+apertureSize:
		return Scratch
	}
	return Global
}

// staging holds one lane's bytes where they are not contiguous in this process.
type staging struct {
	_     [0]uint64
	bytes [64]byte
}

func (w *wave) accessGlobal(o *instruction, t *transfer, lane int, addr uint64) {
	if p := w.locate(o, t, addr); p != nil {
		w.move(t, lane, p)
	} else {
		w.accessByBytes(o, t, lane, Address(addr))
	}
}

// locate returns where a global access is in this process, or nil if no one span holds it.
func (w *wave) locate(o *instruction, t *transfer, addr uint64) unsafe.Pointer {
	cache, slot := &w.group.memory, o.Slot
	if t.writes() {
		slot++
	}
	if span := &cache.spans[slot]; span.Holds(addr, uint64(t.Size)) || cache.refill(slot, addr, uint64(t.Size)) {
		return hostPointer(uintptr(addr + span.ToHost))
	}
	return nil
}

func (w *wave) accessLDS(o *instruction, t *transfer, lane int, offset uint32) {
	lds := bytesOf(w.group.lds)
	if fitsSegment(t, offset, w.LDS.Size) {
		w.move(t, lane, unsafe.Pointer(&lds[offset]))
		return
	}
	if offset-alu.DroppedLDS >= alu.DroppedLDSSize {
		w.reportSegment(o, t, lane, LDS, offset, w.LDS.Size)
	}
	// Hardware reads zeros beyond the end, and drops what is written there.
	var b staging
	inside := lds[min(uint64(offset), w.LDS.Size):w.LDS.Size]
	copy(b.bytes[:t.Size], inside)
	if t.move(&w.Registers, lane, unsafe.Pointer(&b)); t.Direction == isa.Store {
		copy(inside, b.bytes[:t.Size])
	}
}

func (w *wave) accessScratch(o *instruction, t *transfer, lane int, offset uint32) {
	if !fitsSegment(t, offset, w.Scratch.Size) {
		w.reportSegment(o, t, lane, Scratch, offset, w.Scratch.Size)
		t.move(&w.Registers, lane, unsafe.Pointer(new(staging)))
		return
	}
	column := w.scratch.words[int(offset/4)*alu.WaveSize+lane:]
	if offset%4+t.Size <= 4 {
		w.move(t, lane, unsafe.Add(unsafe.Pointer(&column[0]), offset%4))
		return
	}
	var b staging
	words := (*[len(b.bytes) / 4]uint32)(unsafe.Pointer(&b))[:(offset%4+t.Size+3)/4]
	for i := range words {
		words[i] = column[i*alu.WaveSize]
	}
	w.move(t, lane, unsafe.Pointer(&b.bytes[offset%4]))
	for i, word := range words {
		column[i*alu.WaveSize] = word
	}
}

// fitsSegment reports whether an access is within LDS or scratch.
func fitsSegment(t *transfer, offset uint32, limit uint64) bool {
	end := uint64(offset) + uint64(t.Size)
	// Segments are laid out to the byte, but a compiler may read or update a whole dword of them.
	return end <= limit || t.Direction != isa.Store && t.Size >= 4 && offset%4 == 0 && end < limit+4
}

func (w *wave) reportSegment(o *instruction, t *transfer, lane int, space Space, offset uint32, limit uint64) {
	if w.group.Checker != nil {
		w.report(o, lane, Violation{Space: space, Address: Address(offset), Size: t.Size, Write: t.writes(), Limit: uint32(limit)})
	}
}

func (w *wave) move(t *transfer, lane int, p unsafe.Pointer) {
	if t.move(&w.Registers, lane, p) {
		w.changed = true
	}
}
