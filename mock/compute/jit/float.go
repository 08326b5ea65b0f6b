package jit

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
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

// byWidth makes a lowering of those for halves, singles and doubles. It refuses a width that has none.
func byWidth(halves, singles, doubles lowering) lowering {
	return func(o *operation) {
		if lower := [...]lowering{halves, singles, doubles}[o.source.Bits/32]; lower != nil {
			lower(o)
		} else {
			o.result = number{o.refuse(), o.refuse()}
		}
	}
}

// The immediates of ROUNDPS, with exceptions suppressed.
const (
	toNearest = 8 + iota
	downward
	upward
	towardZero
)

// floatLowerings follow the definitions in package alu.
var floatLowerings = sync.OnceValue(func() map[op.Code]lowering {
	fused, unfused := computes(floats.fused), computes(floats.unfused)
	reciprocal := computes(func(f floats, a, _, _ value) value { return f.op(x86.DIVPS, f.constant(1), a) })
	rounds := func(mode int) lowering {
		return computes(func(f floats, a, _, _ value) value { return f.round(a, mode) })
	}
	return map[op.Code]lowering{
		op.Add:    computes(func(f floats, a, b, _ value) value { return f.op(x86.ADDPS, a, b) }),
		op.Sub:    computes(func(f floats, a, b, _ value) value { return f.op(x86.SUBPS, a, b) }),
		op.SubRev: computes(func(f floats, a, b, _ value) value { return f.op(x86.SUBPS, b, a) }),
		op.Mul:    computes(func(f floats, a, b, _ value) value { return f.product(a, b) }),

		op.Fma:       fused,
		op.Mad:       byWidth(nil, unfused, nil),
		op.MulLegacy: computes(func(f floats, a, b, _ value) value { return f.andNot(f.op(x86.MULPS, a, b), f.eitherIsZero(a, b)) }),
		op.FmaLegacy: computes(func(f floats, a, b, c value) value { return f.choose(f.eitherIsZero(a, b), c, f.fused(a, b, c)) }),
		op.FmaMix:    gives(func(o *operation) value { return o.floats(32).fused(o.a, o.b, o.c) }),

		op.Min: ordering(floats.least, nil), op.Max: ordering(floats.most, nil),
		op.Min3: ordering(floats.least, floats.least), op.Max3: ordering(floats.most, floats.most),
		op.MinMax: ordering(floats.least, floats.most), op.MaxMin: ordering(floats.most, floats.least),
		op.Minimum: ordering(floats.minimum, nil), op.Maximum: ordering(floats.maximum, nil),
		op.Minimum3: ordering(floats.minimum, floats.minimum), op.Maximum3: ordering(floats.maximum, floats.maximum),
		op.MinimumMaximum: ordering(floats.minimum, floats.maximum), op.MaximumMinimum: ordering(floats.maximum, floats.minimum),
		op.Med3: computes(floats.median),

		op.Trunc: rounds(towardZero), op.Ceil: rounds(upward), op.Floor: rounds(downward), op.RoundToEven: rounds(toNearest),
		op.Fract:     computes(floats.fraction),
		op.Ldexp:     byWidth(scaleHalves, scaleSingles, scaleDoubles),
		op.FrexpMant: mantissa,
		op.FrexpExp:  exponent,

		op.Rcp:  reciprocal,
		op.Sqrt: computes(func(f floats, a, _, _ value) value { return f.op(x86.SQRTPS, 0, a) }),
		op.Rsq:  byWidth(transcendental(floats.reciprocalRoot), transcendental(floats.reciprocalRoot), computes(func(f floats, a, _, _ value) value { return f.reciprocalRoot(a) })),

		op.Exp: transcendental(floats.exp2), op.Log: transcendental(floats.log2),
		op.Sin: transcendental(floats.sine), op.Cos: transcendental(floats.cosine),

		op.DivScale: divideScale,
		op.DivFmas:  divideFused,
		op.DivFixup: divideFixup,

		op.Cvt:             convertFloat,
		op.CvtFloor:        roundsToInteger(false),
		op.CvtNearest:      roundsToInteger(true),
		op.CvtToByte:       gives(insertAsByte),
		op.CvtPkSigned:     packs(func(b *builder, x value) value { return b.singlesToWords(x, true) }),
		op.CvtPkUnsigned:   packs(func(b *builder, x value) value { return b.singlesToWords(x, false) }),
		op.CvtPkHalves:     packs(func(b *builder, x value) value { return b.toHalves(x, toNearest) }),
		op.CvtPkBrains:     packs((*builder).toBrains),
		op.CvtPkTowardZero: packs(func(b *builder, x value) value { return b.toHalves(x, towardZero) }),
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
	if cx, ok := f.asConstant(x); ok && f.bits < 64 {
		if cy, ok := f.asConstant(y); ok {
			return f.constantMask(holds&relation(math.Float32frombits(cx), math.Float32frombits(cy)) != 0)
		}
	}
	return f.compare(f.sized(x86.CMPPS), x, y, predicates[holds])
}

func relation(x, y float32) alu.Relation {
	switch {
	case x < y:
		return alu.Less
	case x == y:
		return alu.Equal
	case x > y:
		return alu.Greater
	}
	return alu.Unordered
}

func compareFloats(holds alu.Relation) lowering {
	return func(o *operation) {
		o.flags = o.holds(func(f floats, a, b, _ value) value { return f.relates(a, b, holds) })
	}
}

// product and fused give one value for either order of the factors.
func (f floats) product(a, b value) value { return f.op(x86.MULPS, min(a, b), max(a, b)) }

func (f floats) fused(a, b, c value) value {
	if f.bits == 16 {
		return f.fusedHalves(a, b, c)
	}
	return f.accumulate(f.sized(x86.FMADD231PS), c, min(a, b), max(a, b))
}

func (f floats) unfused(a, b, c value) value {
	return f.flush(f.op(x86.ADDPS, f.flush(f.op(x86.MULPS, f.flush(a), f.flush(b))), f.flush(c)))
}

// flush turns denormal singles into zeros.
func (b *builder) flush(x value) value {
	const exponent, flushedMark = 0x7f800000, 1 << 21
	if c, ok := b.asConstant(x); ok && (c&exponent != 0 || c == 0) || b.known[expression{args: arguments{x}, immediate: flushedMark}] != 0 {
		return x
	}
	flushed := b.andNot(x, b.shiftBy(x86.Right, b.isZero(b.and(x, b.constant(exponent))), 1))
	b.known[expression{args: arguments{flushed}, immediate: flushedMark}] = flushed
	return flushed
}

func (b *builder) flushInMode(x value) value {
	if b.FlushSingles {
		return b.flush(x)
	}
	return x
}

func (f floats) eitherIsZero(x, y value) value {
	return f.or(f.relates(x, f.constant(0), alu.Equal), f.relates(y, f.constant(0), alu.Equal))
}

// ordering picks from the first two sources, and then, if there is a second step, from that and the third.
func ordering(first, second func(f floats, x, y value) value) lowering {
	return computes(func(f floats, a, b, c value) value {
		if second == nil {
			return first(f, a, b)
		}
		return second(f, first(f, a, b), c)
	})
}

func (f floats) minimum(x, y value) value { return f.or(f.least(x, y), f.relates(x, y, alu.Unordered)) }
func (f floats) maximum(x, y value) value { return f.or(f.most(x, y), f.relates(x, y, alu.Unordered)) }

// least ignores a NaN, and takes -0 before +0. MINPS gives its second operand in both cases.
func (f floats) least(x, y value) value {
	if x == y { // compilers make a NaN quiet so
		return x
	}
	return f.choose(f.isNaN(y), x, f.choose(f.relates(x, y, alu.Equal), f.or(x, y), f.op(x86.MINPS, x, y)))
}

func (f floats) most(x, y value) value {
	if x == y {
		return x
	}
	return f.choose(f.isNaN(y), x, f.choose(f.relates(x, y, alu.Equal), f.and(x, y), f.op(x86.MAXPS, x, y)))
}

func (f floats) median(a, b, c value) value {
	anyNaN := f.or(f.relates(a, b, alu.Unordered), f.isNaN(c))
	return f.choose(anyNaN, f.least(f.least(a, b), c), f.most(f.least(a, b), f.least(f.most(a, b), c)))
}

func (f floats) fraction(a, _, _ value) value {
	belowOne := [...]float64{1 - 0x1p-11, 1 - 0x1p-24, 1 - 0x1p-53}[f.bits/32]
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

// scaleHalves is exact, as singles have the range.
func scaleHalves(o *operation) {
	const enough = 60
	n := o.op(x86.PMAXSD, o.op(x86.PMINSD, o.b, o.constant(enough)), o.constant(1<<32-enough))
	o.result[0] = o.op(x86.MULPS, o.a, o.shiftBy(x86.Left, o.add(n, o.constant(127)), 23))
}

func scaleSingles(o *operation) {
	const enough = 508
	if o.width == 64 { // any exponent is a large enough single, and the instruction rounds once
		o.result[0] = o.op(x86.SCALEFPS, o.a, o.unary(x86.CVTDQ2PS, o.b))
		return
	}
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
