package jit

import (
	"math"
	"slices"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// guardFor returns, for an instruction whose translation covers only ordinary operands,
// what finds the lanes that have others.
func guardFor(in *isa.Inst) func(o *operation) value {
	switch {
	case in.Op == op.DivScale, in.Op == op.DivFixup:
		return func(o *operation) value { return o.holds(floats.needsScaling) }
	case in.Op == op.DivFmas:
		return func(o *operation) value {
			if i := o.pendingMask(isa.VCC); i >= 0 {
				return o.masks[i].value
			}
			return o.scalarMask(isa.VCC)
		}
	case in.Op == op.Ldexp && in.Operands[isa.Dst].Regs == 2:
		return func(o *operation) value { return o.below(o.constant(2045), o.add(o.b, o.constant(1022))) }
	case in.Op == op.FrexpMant, in.Op == op.FrexpExp:
		return func(o *operation) value { return o.holds(floats.isNeitherNormalNorZero) }
	}
	return nil
}

// isOutside reports where a magnitude is a NaN, or not from low up to before high.
func (f floats) isOutside(magnitude value, low, high float64) value {
	return f.or(f.relates(magnitude, f.constant(low), alu.Less|alu.Unordered),
		f.relates(magnitude, f.constant(high), alu.Equal|alu.Greater))
}

func (f floats) isNeitherNormalNorZero(x, _, _ value) value {
	smallest := 0x1p-126
	if f.bits == 64 {
		smallest = 0x1p-1022
	}
	return f.andNot(f.isOutside(f.abs(x), smallest, math.Inf(1)), f.relates(x, f.constant(0), alu.Equal))
}

// guard notes what an operation needs checked. All of a run's checks come before it, and so may
// read only what it has not changed. A run that is hopeful counts on a division not needing any.
func (o *operation) guard(in *isa.Inst) {
	isUnusual := guardFor(in)
	if isUnusual == nil || in.Op == op.DivFixup && o.endsDivision() {
		return
	}
	divides := in.Op == op.DivScale || in.Op == op.DivFmas || in.Op == op.DivFixup
	o.mustCheck = o.mustCheck || !divides || in.Op == op.DivFmas && o.pendingMask(isa.VCC) < 0
	unusual := isUnusual(o)
	if o.is(unusual, 0) || slices.Contains(o.guards, unusual) {
		return
	}
	isLate := len(o.before) > 0 || in.Op == op.DivFmas && o.pendingMask(isa.VCC) >= 0
	for _, s := range o.form.Src {
		for reg := s.Reg; s.Kind == isa.Vector && reg < s.Reg+uint16(s.Regs) && in.Op != op.DivFmas; reg++ {
			isLate = isLate || o.state(reg).stored != 0
		}
	}
	switch o.unusual = unusual; {
	case !isLate:
	case o.isHopeful && in.Op == op.DivScale:
		o.cannotCheck = true
	default:
		o.refuse()
	}
}

// unsureMark is in the expression of a value that is right only if the guards have been checked.
const unsureMark = 1 << 20

func (b *builder) unsure(v value) value {
	return b.once(expression{args: arguments{v}, immediate: unsureMark}, true, func(x86.Vec, registers) {})
}

// needsGuards reports whether anything that is kept comes from an unsure value or mask.
func (r *run) needsGuards() bool {
	if len(r.guards) == 0 || r.mustCheck || slices.ContainsFunc(r.masks, func(m laneMask) bool { return m.isUnsure }) {
		return len(r.guards) > 0
	}
	needed := make([]bool, len(r.nodes))
	for _, m := range r.masks {
		needed[m.value] = true
	}
	for _, s := range r.vectors {
		needed[s.stored] = r.isKept(s)
	}
	for v := len(r.nodes) - 1; v > 0; v-- {
		if n := &r.nodes[v]; needed[v] {
			if n.origin.immediate == unsureMark {
				return true
			}
			needed[n.args[0]], needed[n.args[1]], needed[n.args[2]], needed[n.args[3]] = true, true, true, true
		}
	}
	return false
}

// checkGuards hands the run back if an active lane has operands that its translation does not cover.
func (r *run) checkGuards(first int) {
	check := &run{builder: r.builder, masks: []laneMask{{value: r.constant(0)}}}
	for _, unusual := range r.guards {
		check.masks[0].value = r.or(check.masks[0].value, unusual)
	}
	check.loop()
	r.nodes[len(r.nodes)-1].hasEffect = false // what collected the mask
	r.JumpIf(x86.NotEqual, r.handBack(first))
}
