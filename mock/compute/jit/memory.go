package jit

import (
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A vector memory instruction jumps to a routine that all of its kind share. The routine checks
// every lane before it touches anything, and stops the code at resumeAt if one is out of bounds.
// These are its arguments.
const (
	offsets  = x86.SI  // points at each lane's offset; high dwords, if any, are in the next register
	data     = x86.DX  // points at the first register to load or store
	base     = x86.R8  // is added to the offsets
	span     = x86.R9  // points at the instruction's Span, for global memory
	returnTo = x86.R13 // where to go afterwards; a call would upset the stack that Go sees
)

// addressing is what a routine takes its arguments to mean.
type addressing uint8

const (
	flatAddresses addressing = iota
	globalAddresses
	globalOffsets
	ldsOffsets
	scratchOffsets
	// The last step for all but scratch; see transfer.go.
	hostOffsets
	unsharedHostOffsets // in LDS, which no other core touches
)

// routine identifies a shared routine.
type routine struct {
	addressing
	direction isa.Direction
	size      int
	signed    bool
	half      isa.Select

	// For an update, its operation, and how many registers past data its other operands are.
	atomic        string
	returns       bool
	result, extra int
}

func routineFor(access isa.Access, part isa.Part) routine {
	r := routine{direction: access.Direction, size: int(access.Size), signed: access.Signed, half: access.Half, atomic: access.Atomic}
	if r.direction == isa.Update && part.Result.Kind != isa.Absent {
		r.returns, r.result = true, int(part.Result.Reg)-int(part.Value.Reg)
	}
	if r.atomic == "cmpswap" {
		r.extra = int(part.Extra.Reg) - int(part.Value.Reg)
	}
	return r
}

func (t *translator) routine(r routine, a addressing) x86.Label {
	r.addressing = a
	if t.routines[r] == 0 {
		t.routines[r] = t.outOfLine(func() { t.emitRoutine(r) })
	}
	return t.routines[r]
}

func (t *translator) emitRoutine(r routine) {
	switch a := r.addressing; {
	case a == flatAddresses, a == globalAddresses:
		t.splitAddresses(r)
	case a == globalOffsets:
		t.enterSpan(r)
	case a == ldsOffsets:
		t.enterSegment(r, ldsOffset)
		r.addressing = unsharedHostOffsets
		t.emitRoutine(r)
	case a == scratchOffsets:
		t.enterSegment(r, scratchOffset)
		t.transferScratch(r)
	case r.direction == isa.Update:
		t.update(r)
	default:
		t.transfer(r)
	}
}

func (t *translator) memory(i int) bool {
	in := t.code[i].Inst
	access, ok := in.Access()
	switch {
	case !ok || !isTranslated(in, access):
		return false
	case in.Encoding == isa.SMEM:
		t.scalarLoad(i, access)
		return true
	}
	// A part that overwrites the address goes last, so that the instruction can still be handed back.
	parts, addr := access.Parts, in.Operands[isa.Addr].Reg
	if first := parts[0].Result; len(parts) == 2 && addr >= first.Reg && addr < first.Reg+uint16(first.Regs) {
		parts = []isa.Part{parts[1], parts[0]}
	}
	t.Set(resumeAt, uint64(i))
	for _, part := range parts {
		t.callRoutine(&t.code[i], access, part)
	}
	if access.Direction == isa.Load && in.BypassesCache() {
		t.poll()
	}
	return true
}

func (t *translator) poll() {
	t.Immediate(x86.Add, x86.Quad, frame.At(pollsOffset), 1)
	t.Immediate(x86.Sub, x86.Quad, frame.At(budgetOffset), PollCost)
}

func isTranslated(in *isa.Inst, access isa.Access) bool {
	switch {
	case in.Encoding == isa.SMEM:
		return access.Direction == isa.Load && in.Operands[isa.Base].Regs == 2 && !in.GLC
	case in.IdxEn || in.ToLDS || in.Encoding == isa.DS && !in.Has(isa.Addr) || !isPlain(in.Operands[isa.Offset]):
		return false
	case access.Direction == isa.Update:
		return combiners()[access.Atomic] != nil && len(access.Parts) == 1
	}
	return true
}

func (t *translator) callRoutine(in *Instruction, access isa.Access, part isa.Part) {
	addr, scalarBase := in.Inst.Operands[isa.Addr], in.Inst.Operands[isa.Base]
	a := flatAddresses
	t.Set(base, 0)
	switch encoding := in.Inst.Encoding; {
	case encoding == isa.DS:
		a = ldsOffsets
	case encoding == isa.Scratch:
		a = scratchOffsets
		t.loadScalar(base, scalarBase)
	case encoding == isa.MUBUF:
		a = scratchOffsets
		t.scratchBufferBase(in.Inst)
	case encoding == isa.Global && scalarBase.Kind == isa.Absent:
		a = globalAddresses
	case encoding == isa.Global:
		a = globalOffsets
		t.loadAddress(base, scalarBase.Reg)
	}
	if part.Offset != 0 {
		t.Immediate(x86.Add, x86.Quad, base.Direct(), part.Offset)
	}
	if a <= globalOffsets {
		t.loadSpan(in, access)
	}
	lanes, register := frame.At(zerosOffset), part.Value
	if addr.Kind == isa.Vector {
		lanes = vectorAt(addr.Reg)
	}
	if access.Direction == isa.Load {
		register = part.Result
	}
	t.Do(x86.LoadAddress, x86.Quad, offsets, lanes)
	t.Do(x86.LoadAddress, x86.Quad, data, vectorAt(register.Reg))
	after := t.NewLabel()
	t.Immediate(x86.Compare, x86.Quad, scalarAt(isa.EXEC), 0)
	t.Do(x86.LoadAddress, x86.Quad, returnTo, after.At())
	t.JumpIf(x86.NotEqual, t.routine(routineFor(access, part), a))
	t.Bind(after)
}

func (t *translator) loadSpan(in *Instruction, access isa.Access) {
	slot := in.Slot
	if access.Direction != isa.Load {
		slot++
	}
	t.Do(x86.Load, x86.Quad, span, frame.At(spansOffset))
	t.Immediate(x86.Add, x86.Quad, span.Direct(), int32(slot*spanBytes))
}

// scratchBufferBase stops at a buffer that is not scratch.
func (t *translator) scratchBufferBase(in *isa.Inst) {
	descriptor := in.Operands[isa.Base].Reg
	t.Do(x86.Load, x86.Long, x86.AX, scalarAt(descriptor+3))
	t.Immediate(x86.And, x86.Long, x86.AX.Direct(), isa.BufferAddsLane>>32)
	t.JumpIf(x86.Equal, t.exit)
	t.loadAddress(base, descriptor)
	t.JumpIf(x86.Negative.Not(), t.exit) // isa.BufferSwizzled is the sign
	t.loadScalar(x86.AX, in.Operands[isa.Offset])
	t.Do(x86.Add, x86.Quad, base, x86.AX.Direct())
	t.Do(x86.Sub, x86.Quad, base, frame.At(scratchOffset+segmentHost)) // only the low bits will matter
	t.Shift(x86.Right, x86.Quad, base, 6)                              // these count the bytes of all lanes
}

func (t *translator) scalarLoad(i int, access isa.Access) {
	in, part := &t.code[i], access.Parts[0]
	t.loadAddress(base, in.Inst.Operands[isa.Base].Reg)
	t.loadScalar(x86.AX, in.Inst.Operands[isa.Offset])
	t.Do(x86.LoadAddress, x86.Quad, base, base.At(int(part.Offset)).Indexed(x86.AX, 1))
	t.Immediate(x86.And, x86.Quad, base.Direct(), ^3)
	t.loadSpan(in, access)
	outside := t.handBack(i)
	t.Do(x86.Compare, x86.Quad, base, span.At(spanStart))
	t.JumpIf(x86.Below, outside)
	t.Do(x86.Load, x86.Quad, x86.AX, span.At(spanEnd))
	t.Do(x86.Sub, x86.Quad, x86.AX, base.Direct())
	t.JumpIf(x86.Below, outside)
	t.Immediate(x86.Compare, x86.Quad, x86.AX.Direct(), int32(access.Size))
	t.JumpIf(x86.Below, outside)
	t.Do(x86.Add, x86.Quad, base, span.At(spanToHost))
	size := x86.Size(min(access.Size, 8))
	for offset := 0; offset < int(access.Size); offset += int(size) {
		t.Do(x86.Load, size, x86.AX, base.At(offset))
		t.Do(x86.Store, size, x86.AX, scalarAt(part.Result.Reg).Plus(offset))
	}
}

// forActiveLanes emits a check twice: for a full wave, and for one whose inactive lanes must be ignored.
func (t *translator) forActiveLanes(check func(b *builder, active func(offset int) value)) {
	done := t.NewLabel()
	t.Immediate(x86.Compare, x86.Quad, scalarAt(isa.EXEC), -1)
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.straight(func(b *builder) { check(b, b.activeAt) })
		t.Jump(done)
	}))
	t.straight(func(b *builder) { check(b, func(int) value { return b.constant(allOnes) }) })
	t.Bind(done)
}

// jumpUnlessUniform leaves in AX the first active lane's dword of a register.
func (t *translator) jumpUnlessUniform(register x86.Operand, otherwise x86.Label) {
	t.Do(x86.TrailingZeros, x86.Quad, x86.CX, scalarAt(isa.EXEC))
	t.Do(x86.Load, x86.Long, x86.AX, register.Indexed(x86.CX, 4))
	t.forActiveLanes(func(b *builder, active func(int) value) {
		first, differences := b.broadcast(register.Indexed(x86.CX, 4)), b.constant(0)
		for offset := 0; offset < lanesBytes; offset += int(b.width) {
			differences = b.or(differences, b.and(b.xor(b.load(register.Plus(offset)), first), active(offset)))
		}
		b.jumpIfAny(differences, otherwise)
	})
}

// splitAddresses turns 64-bit addresses that share their high dword into a base and offsets.
func (t *translator) splitAddresses(r routine) {
	t.jumpUnlessUniform(offsets.At(lanesBytes), t.exit)
	if r.addressing == flatAddresses {
		t.Immediate(x86.Compare, x86.Long, x86.AX.Direct(), alu.SharedBase>>32)
		t.JumpIf(x86.Equal, t.routine(r, ldsOffsets))
		t.Immediate(x86.Compare, x86.Long, x86.AX.Direct(), alu.PrivateBase>>32)
		t.JumpIf(x86.Equal, t.routine(r, scratchOffsets))
	}
	t.Shift(x86.Left, x86.Quad, x86.AX, 32)
	t.Do(x86.Add, x86.Quad, base, x86.AX.Direct())
	t.Jump(t.routine(r, globalOffsets))
}

// enterSegment sets up a transfer in LDS or scratch, whose offsets wrap at 32 bits.
func (t *translator) enterSegment(r routine, segment int) {
	t.Do(x86.Load, x86.Long, bias, base.Direct())
	t.Do(x86.Load, x86.Quad, host, frame.At(segment+segmentHost))
	t.Do(x86.Load, x86.Quad, limit, frame.At(segment+segmentSize))
	t.Immediate(x86.Sub, x86.Quad, limit.Direct(), int32(r.size))
	t.JumpIf(x86.Below, t.exit)
}

// enterSpan sets up a transfer in the part of the span that 32-bit offsets from base can reach.
func (t *translator) enterSpan(r routine) {
	const lowest, reach = x86.AX, x86.CX
	t.Do(x86.Load, x86.Quad, lowest, span.At(spanStart))
	t.Do(x86.Compare, x86.Quad, lowest, base.Direct())
	t.Do(x86.MoveIf(x86.Below), x86.Quad, lowest, base.Direct())
	t.Do(x86.Load, x86.Quad, limit, span.At(spanEnd))
	t.Do(x86.Sub, x86.Quad, limit, lowest.Direct())
	t.JumpIf(x86.Below, t.exit)
	t.Immediate(x86.Sub, x86.Quad, limit.Direct(), int32(r.size))
	t.JumpIf(x86.Below, t.exit)
	t.Do(x86.Load, x86.Quad, bias, base.Direct())
	t.Do(x86.Sub, x86.Quad, bias, lowest.Direct())
	t.Do(x86.Load, x86.Quad, reach, lowest.Direct())
	t.Do(x86.Sub, x86.Quad, reach, base.Direct())
	t.Set(x86.BX, allOnes)
	t.Do(x86.Sub, x86.Quad, x86.BX, reach.Direct())
	t.JumpIf(x86.Below, t.exit)
	t.Do(x86.Compare, x86.Quad, limit, x86.BX.Direct())
	t.Do(x86.MoveIf(x86.Above), x86.Quad, limit, x86.BX.Direct())
	t.Do(x86.Add, x86.Quad, lowest, span.At(spanToHost))
	t.Do(x86.Load, x86.Quad, host, lowest.Direct())
	r.addressing = hostOffsets
	t.emitRoutine(r)
}
