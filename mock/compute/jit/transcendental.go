package jit

import (
	"math"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// These follow the definitions in package alu step by step.

// transcendental applies a formula to singles or halves at double precision.
func transcendental(formula func(f floats, x value) value) lowering {
	lower := gives(func(o *operation) value {
		n := o.toDoubles(x86.CVTPS2PD, o.a)
		for i := range n {
			if n[i] = formula(o.floats(64), n[i]); o.source.Bits == 16 {
				n[i] = o.floats(64).toOddSingle(n[i])
			}
		}
		return o.fromDoubles(x86.CVTPD2PS, n)
	})
	return byWidth(lower, lower, nil)
}

// toOddSingle cuts a double to the digits of a single, in a way that does not change which half is nearest.
func (f floats) toOddSingle(x value) value {
	const dropped = 29
	lost := f.table(func(i uint32) uint32 { return (1 - i%2) * (1<<dropped - 1) })
	return f.andNot(f.or(x, f.add(f.and(x, lost), lost)), lost)
}

func (f floats) polynomial(x value, coefficients []float64) value {
	sum := f.constant(coefficients[0])
	for _, c := range coefficients[1:] {
		sum = f.fused(sum, x, f.constant(c))
	}
	return sum
}

// Adding integerShifter to a whole number leaves that number in the low dword of the double.
const integerShifter = 0x1.8p52

func (f floats) exp2(x value) value {
	x = f.op(x86.MINPS, f.constant(alu.ExponentLimit), f.op(x86.MAXPS, f.constant(-alu.ExponentLimit), x))
	whole := f.round(x, toNearest)
	biased := f.shiftBy(x86.Left, f.op(x86.ADDPS, whole, f.constant(integerShifter+1023)), 20)
	power := f.and(f.opWith(x86.PSHUFD, 0, biased, 0xa0), f.constant(math.Inf(1)))
	return f.op(x86.MULPS, f.polynomial(f.op(x86.SUBPS, x, whole), alu.Coefficients().Exp2), power)
}

func (f floats) log2(x value) value {
	infinity, one := f.constant(math.Inf(1)), f.constant(1)
	power := f.and(f.op(x86.MULPS, x, f.constant(math.Sqrt2)), infinity)
	biased := f.or(f.opWith(x86.PSHUFD, 0, f.shiftBy(x86.Right, power, 20), 0xb1), f.constant(integerShifter))
	nearOne := f.op(x86.MULPS, x, f.sub(f.constant(0x1p1023), power))
	s := f.op(x86.DIVPS, f.op(x86.SUBPS, nearOne, one), f.op(x86.ADDPS, nearOne, one))
	result := f.fused(f.polynomial(f.op(x86.MULPS, s, s), alu.Coefficients().Log2), s, f.op(x86.SUBPS, biased, f.constant(integerShifter+1023)))
	result = f.choose(f.relates(x, f.constant(0), alu.Equal), f.constant(math.Inf(-1)), result)
	result = f.choose(f.relates(x, infinity, alu.Equal), infinity, result)
	return f.or(result, f.relates(x, f.constant(0), alu.Less|alu.Unordered))
}

func (f floats) sine(turns value) value {
	x := f.op(x86.SUBPS, f.abs(turns), f.round(f.abs(turns), toNearest))
	reflected := f.op(x86.SUBPS, f.or(f.constant(0.5), f.and(x, f.signBit())), x)
	x = f.choose(f.relates(f.abs(x), f.constant(0.25), alu.Greater), reflected, x)
	return f.xor(f.quarterSine(x), f.and(turns, f.signBit()))
}

func (f floats) cosine(turns value) value {
	return f.quarterSine(f.op(x86.SUBPS, f.constant(0.25), f.abs(f.op(x86.SUBPS, turns, f.round(turns, toNearest)))))
}

func (f floats) quarterSine(x value) value {
	return f.op(x86.MULPS, f.polynomial(f.op(x86.MULPS, x, x), alu.Coefficients().Sine), x)
}
