package alu

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
)

// floatOps are for sources that are floats. Results are rounded to the destination's format afterwards.
var floatOps = sync.OnceValue(func() map[op.Code]evaluator {
	fused := each((*work).fused)
	unfused := each(func(w *work, a, b, c float64) float64 { return unfused(w.format, a, b, c) })
	reciprocal := unary(func(a float64) float64 { return 1 / a })
	return map[op.Code]evaluator{
		op.Add:    each(func(w *work, a, b, _ float64) float64 { return w.add(a, b) }),
		op.Sub:    each(func(w *work, a, b, _ float64) float64 { return w.add(a, -b) }),
		op.SubRev: each(func(w *work, a, b, _ float64) float64 { return w.add(b, -a) }),
		op.Mul:    each(func(w *work, a, b, _ float64) float64 { return w.multiply(a, b) }),

		op.Fma:       fused,
		op.Mad:       unfused,
		op.FmaMix:    each(func(_ *work, a, b, c float64) float64 { return Single.round(fusedToOdd(a, b, c)) }),
		op.MadMix:    each(mixedUnfused),
		op.MulLegacy: each(func(_ *work, a, b, _ float64) float64 { return legacyProduct(a, b) }),
		op.FmaLegacy: each(func(w *work, a, b, c float64) float64 {
			if a == 0 || b == 0 {
				return c
			}
			return w.fused(a, b, c)
		}),
		op.MadLegacy: each(legacyUnfused),

		op.Min: ordering(minNumber, nil), op.Max: ordering(maxNumber, nil),
		op.Min3: ordering(minNumber, minNumber), op.Max3: ordering(maxNumber, maxNumber),
		op.MinMax: ordering(minNumber, maxNumber), op.MaxMin: ordering(maxNumber, minNumber),
		op.Minimum: ordering(minimum, nil), op.Maximum: ordering(maximum, nil),
		op.Minimum3: ordering(minimum, minimum), op.Maximum3: ordering(maximum, maximum),
		op.MinimumMaximum: ordering(minimum, maximum), op.MaximumMinimum: ordering(maximum, minimum),
		op.Med3: each(median),

		op.Trunc:       unary(math.Trunc),
		op.Ceil:        unary(math.Ceil),
		op.Floor:       unary(math.Floor),
		op.RoundToEven: unary(math.RoundToEven),
		op.Fract: each(func(w *work, a, _, _ float64) float64 {
			return min(a-math.Floor(a), 1-powerOfTwo(-w.format.fractionBits-1))
		}),
		op.FrexpMant: unary(func(a float64) float64 { fraction, _ := math.Frexp(a); return fraction }),
		op.FrexpExp:  unary(func(a float64) int64 { _, exponent := math.Frexp(a); return int64(exponent) }),
		op.Ldexp:     each(scale),

		op.Rcp:  reciprocal,
		op.Sqrt: unary(math.Sqrt),
		op.Rsq:  unary(func(a float64) float64 { return 1 / math.Sqrt(a) }),
		op.Exp:  unary(exp2),
		op.Log:  unary(log2),
		op.Sin:  unary(sine),
		op.Cos:  unary(cosine),

		op.DivScale:  divideScale,
		op.DivFmas:   divideFused,
		op.DivFixup:  each(divideFixup),
		op.TrigPreop: each(twoOverPiSegment),

		op.CubeID: cube(0), op.CubeSC: cube(1), op.CubeTC: cube(2), op.CubeMA: cube(3),
	}
})

func (w *work) fused(a, b, c float64) float64 {
	switch {
	case w.format != Double && w.rounding == Downward:
		return -fusedToOdd(-a, b, -c) // an exact zero is negative in this mode
	case w.format != Double:
		return fusedToOdd(a, b, c)
	case w.rounding == ToNearest:
		return math.FMA(a, b, c)
	}
	return fusedExactly(a, b, c, 0, w.rounding)
}

func (w *work) add(a, b float64) float64 {
	if w.rounding == ToNearest {
		return a + b // rounding a sum twice is harmless at these widths
	}
	return w.fused(a, 1, b)
}

func (w *work) multiply(a, b float64) float64 {
	if w.rounding == ToNearest || w.format != Double {
		return a * b
	}
	return fusedExactly(a, b, math.Copysign(0, a*b), 0, w.rounding)
}

// unfused is v_mad: it rounds the product, and has no denormals whatever the mode.
func unfused(f Format, a, b, c float64) float64 {
	product := f.flush(f.round(f.flush(a) * f.flush(b)))
	return f.flush(f.round(product + f.flush(c)))
}

func mixedUnfused(_ *work, a, b, c float64) float64 { return unfused(Single, a, b, c) }

// legacyProduct is zero if either factor is, even against an infinity or a NaN.
func legacyProduct(a, b float64) float64 {
	if a == 0 || b == 0 {
		return 0
	}
	return a * b
}

func legacyUnfused(w *work, a, b, c float64) float64 {
	if a == 0 || b == 0 {
		a, b = 0, 0
	}
	return unfused(w.format, a, b, c)
}

// ordering picks from the first two sources, and then, if there is a second step, from that and the third.
func ordering(first, second func(a, b float64) float64) evaluator {
	return each(func(_ *work, a, b, c float64) float64 {
		if second == nil {
			return first(a, b)
		}
		return second(first(a, b), c)
	})
}

func minimum(a, b float64) float64 { return min(a, b) }
func maximum(a, b float64) float64 { return max(a, b) }

func minNumber(a, b float64) float64 {
	switch {
	case math.IsNaN(a):
		return b
	case math.IsNaN(b):
		return a
	}
	return min(a, b)
}

func maxNumber(a, b float64) float64 { return -minNumber(-a, -b) }

func median(_ *work, a, b, c float64) float64 {
	if math.IsNaN(a) || math.IsNaN(b) || math.IsNaN(c) {
		return minNumber(minNumber(a, b), c)
	}
	return max(min(a, b), min(max(a, b), c))
}

// scale keeps a narrow result within the range of doubles, so that it is rounded only once.
func scale(w *work, a float64, n, _ int64) float64 {
	limit := int64(4 * w.format.bias())
	if w.format != Double {
		return a * powerOfTwo(int(min(max(n, -limit), limit)))
	}
	scaled := math.Ldexp(a, int(min(max(n, -limit), limit)))
	if w.rounding != ToNearest && a != 0 {
		return fusedExactly(a, 1, 0, int(min(max(n, -limit), limit)), w.rounding)
	}
	return scaled
}

// isInClass tests the bit of classes that stands for the kind of float in raw.
func isInClass(w *work, raw, classes uint64) bool {
	const signalling, quiet, negativeZero, positiveZero = 0, 1, 5, 6
	f := w.format
	magnitude := raw & (f.signBit() - 1)
	// Classes run outward from the zeros: denormal, normal, infinite.
	rank := bit[uint64](magnitude != 0) + bit[uint64](magnitude>>f.fractionBits != 0) + bit[uint64](magnitude == f.infinity())
	class := positiveZero + rank
	switch {
	case magnitude > f.infinity() && raw&f.quietBit() != 0:
		class = quiet
	case magnitude > f.infinity():
		class = signalling
	case raw&f.signBit() != 0:
		class = negativeZero - rank
	}
	return classes>>class&1 != 0
}

// cube returns one of a direction's cube-map face, two coordinates on it, and doubled major axis.
func cube(part int) evaluator {
	return each(func(_ *work, x, y, z float64) float64 {
		negative := func(v float64) float64 { return float64(bit[int64](v < 0)) }
		sign := func(v float64) float64 { return 1 - 2*negative(v) }
		switch {
		case math.Abs(z) >= math.Abs(x) && math.Abs(z) >= math.Abs(y):
			return [...]float64{4 + negative(z), sign(z) * x, -y, 2 * z}[part]
		case math.Abs(y) >= math.Abs(x):
			return [...]float64{2 + negative(y), x, sign(y) * z, 2 * y}[part]
		}
		return [...]float64{negative(x), -sign(x) * z, -y, 2 * x}[part]
	})
}
