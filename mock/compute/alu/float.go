package alu

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/mock/isa"
)

// floatOps is keyed by stem. Results are rounded to the destination's format afterwards.
var floatOps = sync.OnceValue(func() map[string]evaluator {
	fused := each((*work).fused)
	unfused := each(func(w *work, a, b, c float64) float64 { return unfused(w.format, a, b, c) })
	reciprocal := unary(func(a float64) float64 { return 1 / a })
	return map[string]evaluator{
		"add":    each(func(w *work, a, b, _ float64) float64 { return w.add(a, b) }),
		"sub":    each(func(w *work, a, b, _ float64) float64 { return w.add(a, -b) }),
		"subrev": each(func(w *work, a, b, _ float64) float64 { return w.add(b, -a) }),
		"mul":    each(func(w *work, a, b, _ float64) float64 { return w.multiply(a, b) }),

		"fma": fused, "fmac": fused, "fmaak": fused, "fmamk": fused, "fma_legacy": fused,
		"mad": unfused, "mac": unfused, "madak": unfused, "madmk": unfused,
		"fma_mix":    each(func(_ *work, a, b, c float64) float64 { return Single.round(fusedToOdd(a, b, c)) }),
		"mad_mix":    each(mixedUnfused),
		"mul_legacy": each(func(_ *work, a, b, _ float64) float64 { return legacyProduct(a, b) }),
		"mad_legacy": each(legacyUnfused),

		"min":  each(func(_ *work, a, b, _ float64) float64 { return minNumber(a, b) }),
		"max":  each(func(_ *work, a, b, _ float64) float64 { return maxNumber(a, b) }),
		"min3": each(func(_ *work, a, b, c float64) float64 { return minNumber(minNumber(a, b), c) }),
		"max3": each(func(_ *work, a, b, c float64) float64 { return maxNumber(maxNumber(a, b), c) }),
		"med3": each(median),

		"trunc": unary(math.Trunc),
		"ceil":  unary(math.Ceil),
		"floor": unary(math.Floor),
		"rndne": unary(math.RoundToEven),
		"fract": each(func(w *work, a, _, _ float64) float64 {
			return min(a-math.Floor(a), 1-powerOfTwo(-w.format.fractionBits-1))
		}),
		"frexp_mant": unary(func(a float64) float64 { fraction, _ := math.Frexp(a); return fraction }),
		"frexp_exp":  unary(func(a float64) int64 { _, exponent := math.Frexp(a); return int64(exponent) }),
		"ldexp":      each(scale),

		"rcp": reciprocal, "rcp_iflag": reciprocal,
		"sqrt": unary(math.Sqrt),
		"rsq":  unary(func(a float64) float64 { return 1 / math.Sqrt(a) }),
		"exp":  unary(exp2), "exp_legacy": unary(exp2),
		"log": unary(log2), "log_legacy": unary(log2),
		"sin": unary(sine),
		"cos": unary(cosine),

		"div_scale": divideScale,
		"div_fmas":  divideFused,
		"div_fixup": each(divideFixup), "div_fixup_legacy": each(divideFixup),
		"trig_preop": each(twoOverPiSegment),

		"cubeid": cube(0), "cubesc": cube(1), "cubetc": cube(2), "cubema": cube(3),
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
	if w.format == Single && (a == 0 || b == 0) {
		a, b = 0, 0
	}
	return unfused(w.format, a, b, c)
}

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

func halfDotProduct(in *isa.Inst) evaluator {
	low, high := in.OpSel, in.OpSelHi
	if in.Encoding == isa.VOP2 {
		high = 3
	}
	element := func(raw uint64, source int, selects, negations uint8) float64 {
		return Half.Decode(raw>>(16*(selects>>source&1)) ^ uint64(negations>>source&1)<<15)
	}
	return each(func(_ *work, a, b uint64, c float64) float64 {
		return element(a, 0, low, in.NegLo)*element(b, 1, low, in.NegLo) +
			element(a, 0, high, in.NegHi)*element(b, 1, high, in.NegHi) + c
	})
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
