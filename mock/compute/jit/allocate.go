package jit

import (
	"slices"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// Values get the registers below fewRegisters. On AVX-512 they get all below manyRegisters.
const (
	fewRegisters  = 14
	temporary     = x86.Vec(14) // on AVX2, and outside builders
	activeLanes   = x86.Vec(15) // on AVX2
	manyRegisters = 28          // a register that is read across lanes is in the other four
)

// maxSpills is room for every register and mask that a run can keep alive, and its temporaries.
const maxSpills = 8 * maxRun

// allocator gives values registers as their code is emitted, spilling the one needed last.
// What can be had from memory is not loaded until it is needed, and then perhaps by the instruction itself.
type allocator struct {
	*builder
	states  []valueState
	holds   [manyRegisters]value
	spilled []value // by slot
	hoisted []value // in the registers from builder.registers up
}

type valueState struct {
	nextUse, lastUse value     // zero once there is none
	thenUsed         arguments // for each argument, its next use after this one
	register, slot   int16     // each plus one, or zero
}

// plan finds what matters, and returns how many nodes that is.
func (b *builder) plan() (count int) {
	a := &b.allocator
	a.builder, a.holds, a.spilled = b, [manyRegisters]value{}, a.spilled[:0]
	a.states = append(a.states[:0], make([]valueState, len(b.nodes))...)
	for v := value(len(b.nodes) - 1); v > 0; v-- {
		if !a.matters(v) {
			continue
		}
		count++
		args := &b.nodes[v].args
		for i, arg := range args {
			a.states[v].thenUsed[i] = a.states[arg].nextUse
		}
		for _, arg := range args {
			if s := &a.states[arg]; arg != 0 {
				s.nextUse, s.lastUse = v, max(s.lastUse, v)
			}
		}
	}
	return count
}

// emit writes the machine code for the nodes that matter. It may be called again.
func (b *builder) emit() {
	b.plan()
	for i, v := range b.allocator.hoisted {
		b.allocator.states[v].register = int16(b.registers + len(b.allocator.hoisted) - i)
	}
	for a, v := &b.allocator, value(1); int(v) < len(b.nodes); v++ {
		if a.matters(v) && !a.staysInMemory(v) {
			a.emitNode(v)
		}
	}
}

// hoist loads up to some values that are the same in every chunk. They keep their registers until the result is called.
func (b *builder) hoist(most int) (release func()) {
	a := &b.allocator
	b.plan()
	for v := value(1); int(v) < len(b.nodes) && len(a.hoisted) < most; v++ {
		if n := &b.nodes[v]; a.isLive(v) && n.stableUntil == forever && n.stride == fixed {
			b.registers, a.hoisted = b.registers-1, append(a.hoisted, v)
			a.encode(n, x86.Vec(b.registers), registers{}, x86.Operand{})
		}
	}
	return func() { b.registers, a.hoisted = b.registers+len(a.hoisted), a.hoisted[:0] }
}

func (a *allocator) matters(v value) bool { return a.nodes[v].hasEffect || a.isLive(v) }
func (a *allocator) isLive(v value) bool  { return a.states[v].nextUse != 0 }

// staysInMemory reports whether a value can be loaded whenever it is needed.
func (a *allocator) staysInMemory(v value) bool {
	until := a.nodes[v].stableUntil
	return until != 0 && (until == forever || a.states[v].lastUse <= until || !a.nodes[until].hasEffect)
}

// inMemory returns where an instruction can read a value by itself, if that beats loading it.
func (a *allocator) inMemory(v, user value, op x86.VectorOp) (x86.Operand, bool) {
	n, repeats := &a.nodes[v], a.width == 64 && op.TakesRepeated()
	switch {
	case a.states[v].register != 0 || !a.staysInMemory(v) || n.width != a.nodes[user].width:
	case n.form == constant && repeats:
		return a.Dword(n.bits).At().Repeated(), true
	case a.states[v].lastUse != user && a.width == 64:
	case n.form == constant && a.width != 64:
		return a.repeated(n.bits), true
	case n.op == x86.MOVUPS:
		return a.at(n.from, n.stride), true
	case n.op == x86.BROADCASTD && repeats, n.op == x86.BROADCASTQ && a.width == 64 && op == x86.FMADD231PS.Double():
		return n.from.Repeated(), true
	}
	return x86.Operand{}, false
}

// memoryArgument returns which argument of a node may be in memory, or -1.
func (n *node) memoryArgument() int {
	switch n.form {
	case binary, comparing, selecting, collecting:
		return 1
	case accumulating:
		return 2
	}
	return -1
}

func (a *allocator) emitNode(v value) {
	n := &a.nodes[v]
	args, last := n.args, n.memoryArgument()
	var operand x86.Operand
	var folded bool
	if last >= 0 {
		if operand, folded = a.inMemory(args[last], v, n.op); !folded && n.op.Commutes() {
			if operand, folded = a.inMemory(args[last-1], v, n.op); folded {
				args[last-1], args[last] = args[last], args[last-1]
			}
		}
	}
	var regs registers
	for i, arg := range args {
		if arg != 0 && (i != last || !folded) {
			regs[i] = a.fetch(arg, args)
		}
	}
	if last >= 0 && !folded {
		operand = regs[last].Direct()
	}
	for i, arg := range n.args {
		if arg != 0 {
			a.states[arg].nextUse = a.states[v].thenUsed[i]
		}
	}
	dst := regs[0]
	if !n.hasEffect {
		if args[0] == 0 || a.isLive(args[0]) || int(dst) >= a.registers {
			if dst = a.vacate(args); n.overwrites {
				a.LoadVector(n.width, dst, regs[0].Direct())
			}
		}
		a.assign(dst, v)
	}
	a.encode(n, dst, regs, operand)
}

func (a *allocator) encode(n *node, dst x86.Vec, regs registers, last x86.Operand) {
	switch n.form {
	case custom:
		n.emit(dst, regs)
	case binary:
		a.Vector(n.op, n.width, dst, regs[0], last, n.immediate)
	case accumulating:
		a.Vector(n.op, n.width, dst, regs[1], last, n.immediate)
	case comparing:
		a.VectorCompare(n.op, n.width, dst, regs[0], last, n.immediate)
	case selecting:
		a.Vector(n.op, n.width, passingMask.AsResult(), regs[0], last, n.immediate)
		a.Merging(x86.PBLENDMD, passingMask, dst, regs[3], regs[2].Direct())
	case collecting:
		a.Vector(n.op, n.width, passingMask.AsResult(), regs[0], last, n.immediate)
		a.MaskToGeneral(x86.AX, passingMask)
		n.emit(0, regs)
	case loading:
		a.Vector(n.op, n.width, dst, 0, a.at(n.from, n.stride), x86.NoImmediate)
	case constant:
		if n.bits == 0 {
			a.Vector(x86.PXOR, 16, dst, dst, dst.Direct(), x86.NoImmediate)
		} else {
			a.Vector(x86.BROADCASTD, n.width, dst, 0, a.Dword(n.bits).At(), x86.NoImmediate)
		}
	}
}

func (a *allocator) assign(reg x86.Vec, v value) {
	a.states[a.holds[reg]].register = 0
	a.holds[reg], a.states[v].register = v, int16(reg)+1
}

// fetch returns the register that holds v, loading it without disturbing keep.
func (a *allocator) fetch(v value, keep arguments) x86.Vec {
	if reg := a.states[v].register; reg != 0 {
		return x86.Vec(reg - 1)
	}
	reg := a.vacate(keep)
	if a.assign(reg, v); a.staysInMemory(v) {
		a.encode(&a.nodes[v], reg, registers{}, x86.Operand{})
	} else {
		a.LoadVector(a.width, reg, spillAt(int(a.states[v].slot-1)))
	}
	return reg
}

// vacate returns a free register that holds none of keep.
func (a *allocator) vacate(keep arguments) x86.Vec {
	victim, furthest := 0, value(0)
	for reg, v := range a.holds[:a.registers] {
		switch next := a.states[v].nextUse; {
		case next != 0 && next <= furthest, v != 0 && slices.Contains(keep[:], v):
		case next == 0:
			return x86.Vec(reg)
		default:
			victim, furthest = reg, next
		}
	}
	if v := a.holds[victim]; a.states[v].slot == 0 && !a.staysInMemory(v) {
		slot := slices.IndexFunc(a.spilled, func(old value) bool { return !a.isLive(old) })
		if slot < 0 {
			slot, a.spilled = len(a.spilled), append(a.spilled, 0)
		}
		a.spilled[slot], a.states[v].slot = v, int16(slot)+1
		a.StoreVector(a.width, spillAt(slot), x86.Vec(victim))
	}
	return x86.Vec(victim)
}

func spillAt(slot int) x86.Operand {
	if slot >= maxSpills {
		panic("jit: too many values are alive")
	}
	return frame.At(spillsOffset + 64*slot)
}
