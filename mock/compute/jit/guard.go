package jit

import (
	"math"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// guardFor returns, for an instruction whose translation covers only ordinary operands,
// what finds the lanes that have others.
func guardFor(in *isa.Inst) func(o *operation) value {
	switch in.Name {
	case "v_div_scale_f32", "v_div_scale_f64", "v_div_fixup_f32", "v_div_fixup_f64":
		return func(o *operation) value { return o.holds(floats.needsScaling) }
	case "v_div_fmas_f32", "v_div_fmas_f64":
		return func(o *operation) value { return o.mask(isa.Operand{Kind: isa.Scalar, Reg: isa.VCC}) }
	case "v_ldexp_f64":
		return func(o *operation) value { return o.below(o.constant(2045), o.add(o.b, o.constant(1022))) }
	case "v_frexp_mant_f32", "v_frexp_mant_f64", "v_frexp_exp_i32_f32", "v_frexp_exp_i32_f64":
		return func(o *operation) value { return o.holds(floats.isNeitherNormalNorZero) }
	}
	return nil
}

// isOutside reports where a magnitude is a NaN, or not from low up to before high.
func (f floats) isOutside(x value, low, high float64) value {
	return f.or(f.relates(f.abs(x), f.constant(low), alu.Less|alu.Unordered),
		f.relates(f.abs(x), f.constant(high), alu.Equal|alu.Greater))
}

func (f floats) needsScaling(_, denominator, numerator value) value {
	limit := 0x1p47
	if f.bits == 64 {
		limit = 0x1p380
	}
	isZero := f.relates(numerator, f.constant(0), alu.Equal)
	return f.or(f.isOutside(denominator, 1/limit, limit), f.andNot(f.isOutside(numerator, 1/limit, limit), isZero))
}

func (f floats) isNeitherNormalNorZero(x, _, _ value) value {
	smallest := 0x1p-126
	if f.bits == 64 {
		smallest = 0x1p-1022
	}
	return f.andNot(f.isOutside(x, smallest, math.Inf(1)), f.relates(x, f.constant(0), alu.Equal))
}
