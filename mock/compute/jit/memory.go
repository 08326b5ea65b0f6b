package jit

import (
	"fmt"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A vector memory instruction that has no shape calls a routine that all of its kind share.
// The routine checks every lane before it touches anything, and stops the code at resumeAt if one is out of bounds.
// These are its arguments.
const (
	offsets = x86.SI // points at each lane's offset; high dwords, if any, are in the next register
	data    = x86.DX // points at the first register to load or store
	base    = x86.R8 // is added to the offsets
	span    = x86.R9 // points at the instruction's Span, for global memory
)

// accessLanes is the mask of the lanes that take part, which is never empty.
func accessLanes() x86.Operand { return frame.At(lanesOffset) }

// addressing is what a routine takes its arguments to mean.
type addressing uint8

const (
	flatAddresses addressing = iota
	globalAddresses
	globalOffsets
	ldsOffsets
	scratchOffsets
	bufferOffsets
	droppedLanes // no access, but what follows a buffer load
	// The last step for all but scratch; see transfer.go.
	hostOffsets
	unsharedHostOffsets // in LDS, which no other core touches
)

// routine identifies a shared routine.
type routine struct {
	addressing
	direction  isa.Direction
	size       int
	signed     bool
	half       isa.Select
	generation target.Generation
	clears     bool // the other half
	uniform    bool // no register has offsets
	// bypassesCache is for a load, which may then be volatile or atomic.
	bypassesCache bool
	scattered     bool // it journals each lane's address
	// If it does, which part of the instruction it makes, and whether the other has been made, after which it should not stop.
	part    int
	follows bool

	// For an update, its operation, and how many registers past data its other operands are.
	atomic        string
	returns       bool
	result, extra int
}

func routineFor(in *isa.Inst, access isa.Access, part isa.Part) routine {
	r := routine{addressing: addressingOf(in), direction: access.Direction, size: int(access.Size), signed: access.Signed, half: access.Half, clears: access.ClearsOtherHalf, atomic: access.Atomic}
	r.generation, r.uniform = in.Target().Generation, !in.Has(isa.Addr)
	r.bypassesCache = r.direction == isa.Load && in.BypassesCache()
	if r.direction == isa.Update && part.Result.Kind != isa.Absent {
		r.returns, r.result = true, int(part.Result.Reg)-int(part.Value.Reg)
	}
	if r.atomic == "cmpswap" {
		r.extra = int(part.Extra.Reg) - int(part.Value.Reg)
	}
	return r
}

func addressingOf(in *isa.Inst) addressing {
	switch encoding := in.Encoding; {
	case encoding == isa.DS:
		return ldsOffsets
	case encoding == isa.Scratch:
		return scratchOffsets
	case encoding == isa.MUBUF:
		return bufferOffsets
	case encoding == isa.Global && !in.Has(isa.Base):
		return globalAddresses
	case encoding == isa.Global:
		return globalOffsets
	}
	return flatAddresses
}

func (r routine) String() string {
	space := [...]string{flatAddresses: "flat", globalAddresses: "global", globalOffsets: "global", ldsOffsets: "LDS", scratchOffsets: "scratch", bufferOffsets: "buffer", droppedLanes: "buffer"}
	return fmt.Sprintf("%s %s%s of %d", space[r.addressing], [...]string{isa.Load: "load", isa.Store: "store", isa.Update: ""}[r.direction], r.atomic, r.size)
}

func (r routine) canHaveShape() bool {
	return r.direction != isa.Update && r.addressing != scratchOffsets
}

// general returns the address of the routine for any addresses.
func (t *translator) general(r routine) uintptr {
	if b := t.owner.routines[r]; b != nil {
		return b.address
	}
	return t.addressOf(r, r.String(), func(t *translator) {
		if r.scattered && !r.follows {
			t.requireRoomToScatter(r)
		}
		t.Pop(returnTo)
		if r.addressing != droppedLanes {
			t.withExec(x86.Load, x86.AX)
			t.Do(x86.Store, x86.Quad, x86.AX, accessLanes())
			t.Do(x86.Test, x86.Quad, x86.AX, x86.AX.Direct())
			t.JumpIf(x86.Equal, t.outOfLine(t.finish))
		}
		if r.addressing != droppedLanes && r.canHaveShape() && !r.follows {
			t.Immediate(x86.Add, x86.Long, frame.At(unsampledOffset), 1)
			t.Immediate(x86.Compare, x86.Long, frame.At(unsampledOffset), samplePeriod)
			t.JumpIf(x86.GreaterOrEqual, t.exit())
		}
		t.emitRoutine(r)
	})
}

// step returns the label at which a routine goes on with other addressing.
func (t *translator) step(r routine, a addressing) x86.Label {
	r.addressing = a
	if t.routines[r] == 0 {
		t.routines[r] = t.outOfLine(func() { t.emitRoutine(r) })
	}
	return t.routines[r]
}

func (t *translator) emitRoutine(r routine) {
	switch a := r.addressing; {
	case r.scattered && a == scratchOffsets:
		t.Jump(t.exit())
	case a == flatAddresses, a == globalAddresses:
		t.splitAddresses(r)
	case a == globalOffsets:
		t.enterSpan(r)
	case a == bufferOffsets:
		t.enterBuffer(r)
	case a == droppedLanes:
		t.zeroLanes(r)
		t.finish()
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
		t.scalarLoad(i, access, plain)
		return true
	}
	t.callRoutine(t.vectorAccess(i, access, plain), true)
	if access.Direction == isa.Load && in.BypassesCache() {
		t.poll()
	}
	return true
}

// purpose tells apart the calls that one instruction may make.
type purpose uint8

const (
	plain purpose = iota
	ofMarks
	journaled
	purposes
)

// vectorAccess is one of those calls.
type vectorAccess struct {
	isa.Access
	index   int
	data    [2]x86.Operand // the first register of each part
	purpose purpose
}

func (t *translator) vectorAccess(i int, access isa.Access, p purpose) vectorAccess {
	a := vectorAccess{Access: access, index: i, purpose: p}
	for n, part := range access.Parts {
		if a.data[n] = vectorAt(part.Value.Reg); access.Direction == isa.Load {
			a.data[n] = vectorAt(part.Result.Reg)
		}
	}
	return a
}

func (t *translator) callRoutine(a vectorAccess, mayHaveShape bool) {
	t.Set(resumeAt, uint64(a.index))
	if r := routineFor(t.code[a.index].Inst, a.Access, a.Parts[0]); mayHaveShape && r.canHaveShape() {
		t.callSite(a, r)
	} else {
		t.callGeneral(a)
	}
}

// newChain is a chain that is yet to be pointed at a routine, or else at a stub in the section.
type newChain struct {
	chain   *chain
	routine uintptr
	stub    x86.Label
}

func (t *translator) callSite(a vectorAccess, r routine) {
	after, paired := t.NewLabel(), len(a.Parts) == 2
	if t.owner.sites[a.index] == nil {
		t.owner.sites[a.index] = &site{general: shape{routine: r, paired: paired}}
	}
	s := t.owner.sites[a.index]
	if s.chains[a.purpose] = &s.plain; a.purpose != plain {
		s.chains[a.purpose] = new(chain)
	}
	c := newChain{chain: s.chains[a.purpose]}
	t.setArguments(a, r, 0)
	if paired {
		t.Set(secondBase, uint64(a.Parts[1].Offset))
		t.Do(x86.LoadAddress, x86.Quad, secondData, a.data[1])
	}
	t.Set(link, uint64(address(c.chain)))
	t.Call(link.At(0))
	t.Bind(after)
	switch r.scattered = a.purpose == journaled; {
	case r.scattered && !r.canJournalScattered():
		c.routine = t.addressOf(unjournaled{}, "not journaled", func(t *translator) { t.leaveRoutine(Paused) })
	case paired || r.addressing == bufferOffsets && r.direction == isa.Load:
		c.stub = t.outOfLine(func() {
			t.Pop(returnTo)
			t.callGeneral(a)
			t.Do(x86.LoadAddress, x86.Quad, returnTo, after.At())
			t.finish()
		})
	default:
		c.routine = t.general(r)
	}
	t.chains = append(t.chains, c)
}

func (t *translator) callGeneral(a vectorAccess) {
	// A part that overwrites the address goes last, so that the instruction can still be handed back.
	in, order := t.code[a.index].Inst, []int{0, 1}[:len(a.Parts)]
	if first, addr := a.Parts[0].Result, in.Operands[isa.Addr].Reg; len(order) == 2 && addr >= first.Reg && addr < first.Reg+uint16(first.Regs) {
		order = []int{1, 0}
	}
	for _, part := range order {
		r := routineFor(in, a.Access, a.Parts[part])
		if a.purpose == journaled {
			r.scattered, r.part, r.follows = true, part, part != order[0]
		}
		t.setArguments(a, r, part)
		t.call(t.general(r))
		if r.addressing == bufferOffsets && r.direction == isa.Load {
			t.zeroDroppedLanes(r, a.data[part])
		}
	}
}

func (t *translator) poll() {
	t.Immediate(x86.Add, x86.Quad, frame.At(pollsOffset), 1)
	t.Immediate(x86.Sub, x86.Quad, frame.At(budgetOffset), PollCost)
}

func isTranslated(in *isa.Inst, access isa.Access) bool {
	switch {
	case in.Encoding == isa.SMEM:
		return access.Direction == isa.Load && in.Operands[isa.Base].Regs == 2 && !in.BypassesCache() && in.Has(isa.Data)
	case access.Transposes || in.IdxEn || in.ToLDS || (in.Encoding == isa.DS || in.Encoding == isa.Global) && !in.Has(isa.Addr) || !isPlain(in.Operands[isa.Offset]):
		return false
	case access.Direction == isa.Update:
		return combiners()[access.Atomic] != nil && len(access.Parts) == 1
	}
	return true
}

func (t *translator) setArguments(a vectorAccess, r routine, n int) {
	in, part := &t.code[a.index], a.Parts[n]
	addr, scalarBase := in.Inst.Operands[isa.Addr], in.Inst.Operands[isa.Base]
	switch r.addressing {
	case scratchOffsets:
		t.loadScalar(base, scalarBase)
		t.addOffset(base, part.Offset)
	case globalOffsets:
		t.loadAddress(base, scalarBase.Reg)
		t.addOffset(base, part.Offset)
	case bufferOffsets:
		t.Do(x86.LoadAddress, x86.Quad, descriptor, scalarAt(scalarBase.Reg))
		if t.loadScalar(scalarOffset, in.Inst.Operands[isa.Offset]); a.purpose == ofMarks { // the descriptor has the address of the scratch itself
			t.Do(x86.Add, x86.Quad, scalarOffset, frame.At(scratchOffset+segmentHost))
			t.Do(x86.Sub, x86.Quad, scalarOffset, frame.At(ownOffset+scratchInReach+segmentHost))
		}
		fallthrough
	default:
		t.Set(base, uint64(part.Offset))
	}
	if r.addressing != ldsOffsets && r.addressing != scratchOffsets {
		t.Do(x86.Load, x86.Quad, span, frame.At(spansOffset))
		t.addOffset(span, int32(spanOffset(in, r.direction)))
	}
	lanes := frame.At(zerosOffset)
	if addr.Kind == isa.Vector {
		lanes = vectorAt(addr.Reg)
	}
	t.Do(x86.LoadAddress, x86.Quad, offsets, lanes)
	t.Do(x86.LoadAddress, x86.Quad, data, a.data[n])
}

func (t *translator) addOffset(reg x86.Reg, offset int32) {
	if offset != 0 {
		t.Immediate(x86.Add, x86.Quad, reg.Direct(), offset)
	}
}

// spanOffset is where an instruction's Span is in Spans.
func spanOffset(in *Instruction, direction isa.Direction) int {
	if direction == isa.Load {
		return in.Slot * spanBytes
	}
	return (in.Slot + 1) * spanBytes
}

func (t *translator) scalarLoad(i int, access isa.Access, p purpose) {
	in, part := &t.code[i], access.Parts[0]
	t.loadAddress(base, in.Inst.Operands[isa.Base].Reg)
	if offset := in.Inst.Operands[isa.Offset]; offset.Kind != isa.Absent {
		t.loadScalar(x86.AX, offset)
		t.Do(x86.Add, x86.Quad, base, x86.AX.Direct())
	}
	t.addOffset(base, part.Offset)
	t.Immediate(x86.And, x86.Quad, base.Direct(), ^int32(in.Inst.IgnoredAddressBits()))
	t.Do(x86.Load, x86.Quad, span, frame.At(spansOffset))
	slot, outside := span.At(spanOffset(in, isa.Load)), t.handBack(i)
	t.Do(x86.Compare, x86.Quad, base, slot.Plus(spanStart))
	t.JumpIf(x86.Below, outside)
	t.Immediate(x86.Add, x86.Quad, base.Direct(), int32(access.Size))
	t.JumpIf(x86.Below, outside)
	t.Do(x86.Compare, x86.Quad, base, slot.Plus(spanEnd))
	if t.JumpIf(x86.Above, outside); p == journaled {
		t.journalScalarLoad(i, access.Size)
	}
	t.Do(x86.Add, x86.Quad, base, slot.Plus(spanToHost))
	from, to := base.At(-int(access.Size)), scalarAt(part.Result.Reg)
	if access.Size > 16 {
		t.copyBytes(to, from, int(access.Size))
		return
	}
	for offset := 0; offset < int(access.Size); offset += 8 {
		left := int(access.Size) - offset
		t.loadPart(routine{signed: access.Signed}, x86.AX, from.Plus(offset), left)
		t.Do(x86.Store, x86.Size(min(max(left, 4), 8)), x86.AX, to.Plus(offset))
	}
}

// forLanes emits some code twice: for a mask that has every lane, and for one that does not.
func (t *translator) forLanes(mask x86.Operand, build func(b *builder, active func(offset int) value)) {
	done := t.NewLabel()
	t.compareMask(mask, allLanes)
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.straight(func(b *builder) { build(b, func(offset int) value { return b.maskAt(mask, offset) }) })
		t.Jump(done)
	}))
	t.straight(func(b *builder) { build(b, func(int) value { return b.constant(allOnes) }) })
	t.Bind(done)
}

// jumpUnlessUniform leaves in AX the first active lane's dword of a register.
func (t *translator) jumpUnlessUniform(register x86.Operand, otherwise x86.Label) {
	t.Do(x86.TrailingZeros, x86.Quad, x86.CX, accessLanes())
	t.Do(x86.Load, x86.Long, x86.AX, register.Indexed(x86.CX, 4))
	t.forLanes(accessLanes(), func(b *builder, active func(int) value) {
		first, differences := b.broadcast(register.Indexed(x86.CX, 4)), b.constant(0)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			differences = b.or(differences, b.and(b.xor(b.load(register.Plus(offset)), first), active(offset)))
		}
		b.jumpIfAny(differences, otherwise)
	})
}

// splitAddresses turns 64-bit addresses that share their high dword into a base and offsets.
func (t *translator) splitAddresses(r routine) {
	t.jumpUnlessUniform(offsets.At(lanesBytes), t.exit())
	if r.addressing == flatAddresses {
		t.Immediate(x86.Compare, x86.Long, x86.AX.Direct(), alu.SharedBase>>32)
		t.JumpIf(x86.Equal, t.step(r, ldsOffsets))
		t.Immediate(x86.Compare, x86.Long, x86.AX.Direct(), alu.PrivateBase>>32)
		t.JumpIf(x86.Equal, t.step(r, scratchOffsets))
	}
	t.Shift(x86.Left, x86.Quad, x86.AX, 32)
	t.Do(x86.Add, x86.Quad, base, x86.AX.Direct())
	t.Jump(t.step(r, globalOffsets))
}

// enterSegment sets up a transfer in LDS or scratch, whose offsets wrap at 32 bits.
func (t *translator) enterSegment(r routine, segment int) {
	t.Do(x86.Load, x86.Long, bias, base.Direct())
	t.Do(x86.Load, x86.Quad, host, frame.At(segment+segmentHost))
	t.Do(x86.Load, x86.Quad, limit, frame.At(segment+segmentSize))
	t.Immediate(x86.Sub, x86.Quad, limit.Direct(), int32(r.size))
	t.JumpIf(x86.Below, t.exit())
}

// enterSpan sets up a transfer in the part of the span that 32-bit offsets from base can reach.
func (t *translator) enterSpan(r routine) {
	const reach = x86.CX
	t.Do(x86.Load, x86.Quad, lowest, span.At(spanStart))
	t.Do(x86.Compare, x86.Quad, lowest, base.Direct())
	t.Do(x86.MoveIf(x86.Below), x86.Quad, lowest, base.Direct())
	t.Do(x86.Load, x86.Quad, limit, span.At(spanEnd))
	t.Do(x86.Sub, x86.Quad, limit, lowest.Direct())
	t.JumpIf(x86.Below, t.exit())
	t.Immediate(x86.Sub, x86.Quad, limit.Direct(), int32(r.size))
	t.JumpIf(x86.Below, t.exit())
	t.Do(x86.Load, x86.Quad, bias, base.Direct())
	t.Do(x86.Sub, x86.Quad, bias, lowest.Direct())
	t.Do(x86.Load, x86.Quad, reach, lowest.Direct())
	t.Do(x86.Sub, x86.Quad, reach, base.Direct())
	t.Set(x86.BX, allOnes)
	t.Do(x86.Sub, x86.Quad, x86.BX, reach.Direct())
	t.JumpIf(x86.Below, t.exit())
	t.Do(x86.Compare, x86.Quad, limit, x86.BX.Direct())
	t.Do(x86.MoveIf(x86.Above), x86.Quad, limit, x86.BX.Direct())
	t.Do(x86.Add, x86.Quad, lowest, span.At(spanToHost))
	t.Do(x86.Load, x86.Quad, host, lowest.Direct())
	if r.direction == isa.Update { // so that aligned offsets mean aligned addresses
		t.Immediate(x86.And, x86.Long, lowest.Direct(), int32(r.size-1))
		t.JumpIf(x86.NotEqual, t.exit())
	}
	r.addressing = hostOffsets
	t.emitRoutine(r)
}
