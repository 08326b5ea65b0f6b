package alu

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// The ways in which M0 chooses among vector registers.

// indexed returns the instruction with M0's index added to its vector registers.
func (form vectorForm) indexed(m0 uint32) *vectorForm {
	index, roles := uint16(indexField.Get(uint64(m0))), indexedRolesField.Get(uint64(m0))
	move := func(o *isa.Operand, role int) {
		if o.Kind == isa.Vector && roles>>role&1 != 0 && o.Reg+index+uint16(o.Regs) <= isa.FirstAGPR {
			o.Reg += index
		}
	}
	form.Src = append([]isa.Operand(nil), form.Src...)
	for i := range form.Src {
		move(&form.Src[i], i)
	}
	move(&form.Dst, 3)
	return &form
}

// relativeRoles has, for each of RDNA's indexed moves, the bits of M0 that are added to its source and to its destination.
var relativeRoles = map[op.Code]*[2]isa.Field{
	op.MovRelS: {{Bits: 32}, {}}, op.MovRelD: {{}, {Bits: 32}}, op.MovRelSD: {{Bits: 32}, {Bits: 32}},
	op.MovRelSD2: splitIndex,
}

var splitIndex = &[2]isa.Field{{Bits: 10}, {Shift: 16, Bits: 10}}

// relative returns an operand with part of M0 added to its register, and whether it is still in its file.
func (r *Registers) relative(o isa.Operand, part isa.Field) (isa.Operand, bool) {
	reg, size := uint64(o.Reg)+uint64(part.Get(uint64(r.S[isa.M0]))), uint64(isa.FirstAGPR)
	if o.Kind == isa.Scalar {
		size = isa.NumScalars
	}
	if o.Kind != isa.Scalar && o.Kind != isa.Vector || reg+uint64(o.Regs) > size {
		return o, part.Bits == 0
	}
	o.Reg = uint16(reg)
	return o, true
}

// moveRelative does nothing out of range.
func (form vectorForm) moveRelative(r *Registers, roles *[2]isa.Field) {
	src, hasSource := r.relative(form.Src[0], roles[0])
	dst, hasRoom := r.relative(form.Dst, roles[1])
	if form.Src, form.Dst = []isa.Operand{src}, dst; hasSource && hasRoom {
		form.compute(r)
		form.store(r, &r.work.out)
	}
}

func scalarRelativeMove(in *isa.Inst, roles *[2]isa.Field) Func {
	return func(r *Registers) {
		src, hasSource := r.relative(in.Operands[isa.Src0], roles[0])
		if dst, hasRoom := r.relative(in.Operands[isa.Dst], roles[1]); hasSource && hasRoom {
			r.SetLane(&dst, 0, r.Scalar(&src))
		}
	}
}
