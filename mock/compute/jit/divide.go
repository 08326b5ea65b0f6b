package jit

import (
	"math"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// A division is compiled to ten or so steps, which give the correctly rounded quotient. Each step is translated
// for ordinary operands. But where a run has them all, the quotient is the CPU's own, for any operands.

func divideScale(o *operation) {
	o.flags = o.constant(0)
	o.result = o.apply(func(f floats, a, _, n value) value { return f.scaled(a, n) })
}

func (f floats) scaled(x, numerator value) value {
	return f.unsure(f.or(x, f.relates(numerator, f.constant(0), alu.Equal)))
}

func divideFused(o *operation) {
	o.result = o.apply(func(f floats, a, b, c value) value { return f.unsure(f.fused(a, b, c)) })
}

func divideFixup(o *operation) {
	if o.endsDivision() {
		o.result = o.apply(func(f floats, _, d, n value) value { return f.op(x86.DIVPS, n, d) })
		return
	}
	o.result = o.apply(func(f floats, quotient, d, n value) value {
		magnitude := f.choose(f.isNaN(quotient), f.constant(math.Inf(1)), f.abs(quotient))
		signed := f.or(f.andNot(magnitude, f.relates(n, f.constant(0), alu.Equal)), f.and(f.xor(n, d), f.signBit()))
		return f.unsure(f.choose(f.isNaN(d), f.choose(f.isNaN(n), n, d), signed))
	})
}

// endsDivision reports whether a fix-up's quotient comes from its other two sources by the usual steps.
// Values are computed once, so taking those steps again gives the very same one if it does.
func (o *operation) endsDivision() bool {
	return o.source.Bits != 16 && !o.FlushSingles && o.nodes[o.a].origin.immediate == unsureMark && o.src[0] == o.apply(floats.quotient)
}

func (f floats) quotient(_, denominator, numerator value) value {
	d, n := f.scaled(denominator, numerator), f.scaled(numerator, numerator)
	lacking := func(x, of value) value { return f.fused(f.xor(d, f.signBit()), x, of) }
	r := f.op(x86.DIVPS, f.constant(1), d)
	for range f.vectors {
		r = f.fused(lacking(r, f.constant(1)), r, r)
	}
	q := f.product(n, r)
	if f.bits == 32 {
		q = f.fused(lacking(q, n), r, q)
	}
	return f.unsure(f.fused(lacking(q, n), r, q))
}

func (f floats) needsScaling(_, denominator, numerator value) value {
	limit := 0x1p47
	if f.bits == 64 {
		limit = 0x1p380
	}
	d, n := f.abs(denominator), f.abs(numerator)
	isTiny := f.andNot(f.relates(n, f.constant(1/limit), alu.Less), f.relates(n, f.constant(0), alu.Equal))
	isExtreme := f.or(f.isOutside(d, 1/limit, limit), f.relates(n, f.constant(limit), alu.Equal|alu.Greater|alu.Unordered))
	return f.or(isTiny, f.andNot(isExtreme, f.isNaN(d))) // solvers that have failed go on dividing NaNs
}
