package jit

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// floats builds arithmetic at one precision. Halves are computed as singles.
type floats struct {
	*builder
	bits    uint16
	vectors int // in a number
}

func (b *builder) floats(bits uint16) floats { return floats{b, bits, int(bits/64) + 1} }

// computes makes a lowering of a formula that holds at every precision.
func computes(formula func(f floats, a, b, c value) value) lowering {
	return func(o *operation) { o.result = o.apply(formula) }
}

func (o *operation) apply(formula func(f floats, a, b, c value) value) (n number) {
	f := o.floats(o.source.Bits)
	for i := range f.vectors {
		n[i] = formula(f, o.src[0][i], o.src[1][i], o.src[2][i])
	}
	return n
}

// holds returns the lanes in which a condition on the sources holds.
func (o *operation) holds(condition func(f floats, a, b, c value) value) value {
	n := o.apply(condition)
	if o.source.Bits == 64 {
		return o.joinDoubles(n)[0]
	}
	return n[0]
}

// The immediates of ROUNDPS, with exceptions suppressed.
const (
	toNearest = 8 + iota
	downward
	upward
	towardZero
)

// floatLowerings is keyed by mnemonic or by stem, like the definitions in package alu.
var floatLowerings = sync.OnceValue(func() map[string]lowering {
	fused, unfused := computes(floats.fused), computes(floats.unfused)
	reciprocal := computes(func(f floats, a, _, _ value) value { return f.op(x86.DIVPS, f.constant(1), a) })
	rounds := func(mode int) lowering {
		return computes(func(f floats, a, _, _ value) value { return f.round(a, mode) })
	}
	return map[string]lowering{
		"add":    computes(func(f floats, a, b, _ value) value { return f.op(x86.ADDPS, a, b) }),
		"sub":    computes(func(f floats, a, b, _ value) value { return f.op(x86.SUBPS, a, b) }),
		"subrev": computes(func(f floats, a, b, _ value) value { return f.op(x86.SUBPS, b, a) }),
		"mul":    computes(func(f floats, a, b, _ value) value { return f.op(x86.MULPS, a, b) }),

		"fma": fused, "fmac": fused, "fmaak": fused, "fmamk": fused, "fma_legacy": fused,
		"v_mad_f32": unfused, "v_mac_f32": unfused, "v_madak_f32": unfused, "v_madmk_f32": unfused,
		"fma_mix": gives(func(o *operation) value { return o.floats(32).fused(o.a, o.b, o.c) }),

		"min":  computes(func(f floats, a, b, _ value) value { return f.least(a, b) }),
		"max":  computes(func(f floats, a, b, _ value) value { return f.most(a, b) }),
		"min3": computes(func(f floats, a, b, c value) value { return f.least(f.least(a, b), c) }),
		"max3": computes(func(f floats, a, b, c value) value { return f.most(f.most(a, b), c) }),
		"med3": computes(floats.median),

		"trunc": rounds(towardZero), "ceil": rounds(upward), "floor": rounds(downward), "rndne": rounds(toNearest),
		"v_fract_f32": computes(floats.fraction), "v_fract_f64": computes(floats.fraction),
		"v_ldexp_f32": scaleSingles, "v_ldexp_f64": scaleDoubles,
		"v_frexp_mant_f32": mantissa, "v_frexp_mant_f64": mantissa,
		"v_frexp_exp_i32_f32": exponent, "v_frexp_exp_i32_f64": exponent,

		"rcp": reciprocal, "rcp_iflag": reciprocal,
		"sqrt":      computes(func(f floats, a, _, _ value) value { return f.op(x86.SQRTPS, 0, a) }),
		"v_rsq_f64": computes(func(f floats, a, _, _ value) value { return f.reciprocalRoot(a) }),
		"v_rsq_f32": transcendental(floats.reciprocalRoot),

		"v_exp_f32": transcendental(floats.exp2), "v_log_f32": transcendental(floats.log2),
		"v_sin_f32": transcendental(floats.sine), "v_cos_f32": transcendental(floats.cosine),

		"div_scale":       divideScale,
		"div_fmas":        fused,
		"v_div_fixup_f32": computes(floats.divideFixup), "v_div_fixup_f64": computes(floats.divideFixup),

		"cvt": convertFloat,
	}
})

func (f floats) sized(op x86.VectorOp) x86.VectorOp {
	if f.bits == 64 {
		return op.Double()
	}
	return op
}

func (f floats) op(op x86.VectorOp, x, y value) value { return f.builder.op(f.sized(op), x, y) }
func (f floats) round(x value, mode int) value        { return f.opWith(f.sized(x86.ROUNDPS), 0, x, mode) }
func (f floats) signBit() value                       { return f.constant(math.Copysign(0, -1)) }
func (f floats) abs(x value) value                    { return f.andNot(x, f.signBit()) }
func (f floats) isNaN(x value) value                  { return f.relates(x, x, alu.Unordered) }

func (f floats) constant(x float64) value {
	if f.bits < 64 {
		return f.builder.constant(math.Float32bits(float32(x)))
	}
	return f.table(func(i uint32) uint32 { return uint32(math.Float64bits(x) >> (i % 2 * 32)) })
}

func (f floats) relates(x, y value, holds alu.Relation) value {
	// The predicates of CMPPS, in the order of the relations' numbers.
	predicates := [...]int{11, 1, 0, 2, 14, 12, 13, 7, 3, 9, 8, 10, 6, 4, 5, 15}
	return f.compare(f.sized(x86.CMPPS), x, y, predicates[holds])
}

func compareFloats(holds alu.Relation) lowering {
	return func(o *operation) {
		o.flags = o.holds(func(f floats, a, b, _ value) value { return f.relates(a, b, holds) })
	}
}

func (f floats) fused(a, b, c value) value {
	if f.bits == 16 {
		return f.sumToOdd(f.op(x86.MULPS, a, b), c)
	}
	op := f.sized(x86.FMADD231PS)
	return f.once(expression{op: op, args: [3]value{c, a, b}}, true, func(dst x86.Vec, args [3]x86.Vec) {
		f.Vector(op, f.width, dst, args[1], args[2].Direct(), x86.NoImmediate)
	})
}

// sumToOdd rounds so that rounding again, to a half, gives what rounding once would.
func (f floats) sumToOdd(x, y value) value {
	sum := f.op(x86.ADDPS, x, y)
	virtual := f.op(x86.SUBPS, sum, x)
	lost := f.op(x86.ADDPS, f.op(x86.SUBPS, x, f.op(x86.SUBPS, sum, virtual)), f.op(x86.SUBPS, y, virtual))
	truncated := f.add(sum, f.signs(f.xor(sum, lost)))
	return f.choose(f.relates(lost, f.constant(0), alu.Less|alu.Greater), f.or(truncated, f.builder.constant(1)), sum)
}

func (f floats) unfused(a, b, c value) value {
	return f.flush(f.op(x86.ADDPS, f.flush(f.op(x86.MULPS, f.flush(a), f.flush(b))), f.flush(c)))
}

// flush turns denormal singles into zeros.
func (b *builder) flush(x value) value {
	return b.andNot(x, b.shiftBy(x86.Right, b.isZero(b.and(x, b.constant(0x7f800000))), 1))
}

func (b *builder) flushInMode(x value) value {
	if b.FlushSingles {
		return b.flush(x)
	}
	return x
}

// least ignores a NaN, and takes -0 before +0. MINPS gives its second operand in both cases.
func (f floats) least(x, y value) value {
	return f.choose(f.isNaN(y), x, f.choose(f.relates(x, y, alu.Equal), f.or(x, y), f.op(x86.MINPS, x, y)))
}

func (f floats) most(x, y value) value {
	return f.choose(f.isNaN(y), x, f.choose(f.relates(x, y, alu.Equal), f.and(x, y), f.op(x86.MAXPS, x, y)))
}

func (f floats) median(a, b, c value) value {
	anyNaN := f.or(f.relates(a, b, alu.Unordered), f.isNaN(c))
	return f.choose(anyNaN, f.least(f.least(a, b), c), f.most(f.least(a, b), f.least(f.most(a, b), c)))
}

func (f floats) fraction(a, _, _ value) value {
	belowOne := 1 - 0x1p-24
	if f.bits == 64 {
		belowOne = 1 - 0x1p-53
	}
	return f.op(x86.MINPS, f.constant(belowOne), f.op(x86.SUBPS, a, f.round(a, downward)))
}

func (f floats) reciprocalRoot(x value) value {
	return f.op(x86.DIVPS, f.constant(1), f.op(x86.SQRTPS, 0, x))
}

// powersOfTwo takes exponents within the range of normal doubles.
func (b *builder) powersOfTwo(n value) number {
	return b.splitDoubles(number{b.constant(0), b.shiftBy(x86.Left, b.add(n, b.constant(1023)), 20)})
}

func (b *builder) multiplyDoubles(x, y number) number {
	return number{b.op(x86.MULPS.Double(), x[0], y[0]), b.op(x86.MULPS.Double(), x[1], y[1])}
}

func scaleSingles(o *operation) {
	const enough = 508
	n := o.op(x86.PMAXSD, o.op(x86.PMINSD, o.b, o.constant(enough)), o.constant(1<<32-enough))
	o.result[0] = o.fromDoubles(x86.CVTPD2PS, o.multiplyDoubles(o.toDoubles(x86.CVTPS2PD, o.a), o.powersOfTwo(n)))
}

func scaleDoubles(o *operation) { o.result = o.multiplyDoubles(o.src[0], o.powersOfTwo(o.b)) }

func mantissa(o *operation) {
	o.result = o.apply(func(f floats, a, _, _ value) value {
		scaled := f.or(f.andNot(a, f.constant(math.Inf(1))), f.constant(0.5))
		return f.choose(f.relates(a, f.constant(0), alu.Equal), a, scaled)
	})
}

func exponent(o *operation) {
	top, field, bias := o.a, isa.Field{Shift: 23, Bits: 8}, uint32(126)
	if o.source.Bits == 64 {
		top, field, bias = o.joinDoubles(o.src[0])[1], isa.Field{Shift: 20, Bits: 11}, 1022
	}
	biased := o.field(top, field, false)
	o.result[0] = o.andNot(o.sub(biased, o.constant(bias)), o.isZero(biased))
}

func divideScale(o *operation) {
	o.flags = o.constant(0)
	o.result = o.apply(func(f floats, a, _, n value) value { return f.or(a, f.relates(n, f.constant(0), alu.Equal)) })
}

func (f floats) divideFixup(quotient, d, n value) value {
	magnitude := f.choose(f.isNaN(quotient), f.constant(math.Inf(1)), f.abs(quotient))
	return f.or(f.andNot(magnitude, f.relates(n, f.constant(0), alu.Equal)), f.and(f.xor(n, d), f.signBit()))
}

// isInClass works on the top dword of the magnitude, with any lower bits gathered into its last.
func isInClass(o *operation) {
	top, smallestNormal, infinity := o.a, uint32(1<<23), uint32(0xff<<23)
	switch o.source.Bits {
	case 16:
		top, smallestNormal, infinity = o.shiftBy(x86.Left, o.a, 16), 1<<26, 0x1f<<26
	case 64:
		top, smallestNormal, infinity = o.or(o.src[0][1], o.op(x86.PMINUD, o.a, o.constant(1))), 1<<20, 0x7ff<<20
	}
	magnitude := o.low(top, 31)
	reaches := func(limit uint32) value { return o.less(o.constant(limit-1), magnitude) }
	// Classes run outward from the zeros, 5 and 6. A mask counts as -1.
	outward := o.add(o.add(reaches(1), reaches(smallestNormal)), reaches(infinity))
	class := o.choose(o.signs(top), o.add(o.constant(5), outward), o.sub(o.constant(6), outward))
	class = o.choose(reaches(infinity+1), o.low(reaches(infinity+smallestNormal/2), 1), class)
	o.flags = o.field(o.shift(x86.Right, o.b, class), isa.Field{Bits: 1}, true)
}
