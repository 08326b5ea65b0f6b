package compute

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// accessScratchpad holds the event that a worker is announcing, and an access's addresses if they are in no register.
type accessScratchpad struct {
	gpuevent.Access
	low, high alu.Lanes
	arrival   gpuevent.Arrival
}

// Offsets that do not come from a register.
var (
	noOffsets          alu.Lanes
	consecutiveOffsets = func() (offsets alu.Lanes) {
		for lane := range offsets {
			offsets[lane] = 4 * uint32(lane)
		}
		return offsets
	}()
)

// spacesOf returns the kinds of access that an instruction may make.
func spacesOf(in *isa.Inst) (spaces gpuevent.Events) {
	if _, ok := in.Access(); !ok {
		return 0
	}
	if in.ToLDS {
		spaces = gpuevent.LDSAccesses
	}
	return spaces | jit.SpacesOf(in)
}

func accessAnnouncer(in *isa.Inst) announcer {
	access, _ := in.Access()
	return announcerOf(in, &access)
}

func announcerOf(in *isa.Inst, access *isa.Access) announcer {
	announce := announcerOfParts(in, access)
	if !in.ToLDS {
		return announce
	}
	intoLDS := &isa.Access{Direction: isa.Store, Size: 4, Parts: make([]isa.Part, 1)}
	return func(w *wave, o *instruction) {
		announce(w, o)
		a := w.newAccess(intoLDS, &intoLDS.Parts[0], &consecutiveOffsets, &noOffsets)
		a.Base = uint64(w.m0Offset(in))
		w.announceAccess(a, gpuevent.LDS, w.Exec())
	}
}

// announcerOfParts settles at decoding all that it can, as announcing costs as much as the access.
func announcerOfParts(in *isa.Inst, access *isa.Access) announcer {
	part, addr, base := &access.Parts[0], &in.Operands[isa.Addr], &in.Operands[isa.Base]
	switch {
	case in.Encoding == isa.SMEM:
		return func(w *wave, _ *instruction) {
			a := w.newAccess(access, part, &noOffsets, &noOffsets)
			var room uint64
			a.Base, room = w.scalarAddress(in, part.Offset)
			if a.Size = within(access, room); a.Size > 0 {
				w.announceAccess(a, gpuevent.Global, 1<<w.FirstLane())
			}
		}
	case in.Encoding == isa.DS && !in.Has(isa.Addr):
		return func(w *wave, _ *instruction) {
			a := w.newAccess(access, part, &consecutiveOffsets, &noOffsets)
			a.Base = uint64(w.m0Offset(in))
			w.announceAccess(a, gpuevent.LDS, w.Exec())
		}
	case in.Encoding == isa.DS:
		return func(w *wave, _ *instruction) {
			a := w.newAccess(access, part, &w.V[addr.Reg], &noOffsets)
			for i := range access.Parts {
				a.Part, a.Base = &access.Parts[i], uint64(access.Parts[i].Offset)
				w.announceAccess(a, gpuevent.LDS, w.Exec())
			}
		}
	}
	encoding, hasBase, unaddressed := in.Encoding, in.Has(isa.Base), &noOffsets
	if encoding == isa.Global {
		unaddressed = &consecutiveOffsets
	}
	return func(w *wave, _ *instruction) {
		low, high := unaddressed, &noOffsets
		if addr.Kind == isa.Vector {
			if low = &w.V[addr.Reg]; addr.Regs == 2 {
				high = &w.V[addr.Reg+1]
			}
		}
		a := w.newAccess(access, part, low, high)
		if a.Base = uint64(part.Offset); hasBase {
			a.Base += w.Scalar(base)
		}
		switch encoding {
		case isa.Global:
			w.announceAccess(a, gpuevent.Global, w.Exec())
		case isa.Scratch:
			w.announceAccess(a, gpuevent.Scratch, w.Exec())
		case isa.Flat:
			w.announceFlat(a, w.Exec())
		default:
			w.announceBuffer(in, a)
		}
	}
}

// newAccess sets fields one by one, since copying a structure that was just built stalls the processor.
func (w *wave) newAccess(access *isa.Access, part *isa.Part, low, high *alu.Lanes) *gpuevent.Access {
	a := &w.group.announced.Access
	w.introduce(&a.Actor)
	a.Access, a.Part, a.Size, a.Low, a.High = access, part, access.Size, low, high
	return a
}

func (w *wave) announceFlat(a *gpuevent.Access, lanes uint64) {
	if lanes == 0 {
		return
	}
	a.Space = gpuevent.Global
	// Mostly, the lanes share their high dword, and all of those 4 GiB are in one space.
	high := a.High[bits.TrailingZeros64(lanes)]
	space := spaceOf(uint64(high) << 32)
	if lanes&^lanewise.Matching(a.Low, a.High, a.Low, 0, high) == 0 && space == spaceOf(uint64(high)<<32|math.MaxUint32) {
		w.announceAccess(a, gpuevent.Space(space), lanes)
		return
	}
	var lanesIn [Scratch + 1]uint64
	for lane := range alu.EachLane(lanes) {
		lanesIn[spaceOf(uint64(a.Address(lane)))] |= 1 << lane
	}
	for space, lanes := range lanesIn {
		w.announceAccess(a, gpuevent.Space(space), lanes)
	}
}

func (w *wave) announceBuffer(in *isa.Inst, a *gpuevent.Access) {
	b, lanes := w.buffer(in.Operands[isa.Base].Reg), w.Exec()
	scalarOffset, immediate := uint64(uint32(w.Scalar(&in.Operands[isa.Offset]))), uint64(uint32(in.Imm))
	switch {
	case in.IdxEn:
	case b.isScratch:
		a.Base = (b.base+scalarOffset-w.scratchAddress())/uint64(in.WaveSize) + immediate
		w.announceAccess(a, gpuevent.Scratch, lanes)
		return
	case !b.addsLane && (b.rule == asGFX9 || b.rule == byBytes) && b.records >= scalarOffset+immediate+uint64(a.Size) && b.base+b.records < stackWindow:
		// Lanes that are wholly in range need no look of their own, nor do those that are wholly out of it.
		room := b.records - scalarOffset - immediate
		whole := lanes & lanewise.AtMost(a.Low, uint32(room)-a.Size)
		if whole == lanes || (lanes&^whole)&(lanewise.AtMost(a.Low, uint32(room)-1)|^lanewise.AtMost(a.Low, math.MaxUint32-uint32(immediate))) == 0 {
			a.Base = b.base + scalarOffset + immediate
			w.announceAccess(a, gpuevent.Global, whole)
			return
		}
	}
	w.announceEachLaneOfBuffer(in, a)
}

func (w *wave) announceEachLaneOfBuffer(in *isa.Inst, a *gpuevent.Access) {
	var at addresses
	pad := &w.group.announced
	whole, rooms := w.bufferAddresses(in, a.Size, &at)
	for lane := range alu.EachLane(w.Exec()) {
		pad.low[lane], pad.high[lane] = uint32(at[lane]), uint32(at[lane]>>32)
	}
	a.Base, a.Low, a.High = 0, &pad.low, &pad.high
	w.announceFlat(a, whole)
	for lane := range alu.EachLane(w.Exec() &^ whole) {
		if a.Size = within(a.Access, uint64(rooms[lane])); a.Size > 0 {
			w.announceAccess(a, gpuevent.Global, 1<<lane)
		}
	}
}

func (w *wave) announceAccess(a *gpuevent.Access, space gpuevent.Space, lanes uint64) {
	if lanes == 0 {
		return
	}
	if a.Space, a.Lanes = space, lanes; w.group.subscribers.isScreened {
		w.beforeUnrecorded(a)
	}
	for _, s := range w.group.subscribers.accesses[space] {
		s.Access(a)
	}
}
