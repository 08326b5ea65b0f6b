package alu

import (
	"math"

	"github.com/hsasan/hsasan/internal/op"
)

// Minifloat is a floating-point format of eight bits or fewer.
type Minifloat struct {
	ExponentBits, FractionBits, Bias int
	Specials                         Specials
}

// Specials is which of a Minifloat's patterns are not numbers.
type Specials uint8

// The ways to give up patterns.
const (
	NaNForNegativeZero Specials = iota // and there is no infinity
	NaNAtTop                           // the largest magnitude is a NaN, and there is no infinity
	LikeIEEE
	NoSpecials // so conversions saturate
)

// EightBitFormats returns fp8 and bf8, as the Open Compute Project has them or as gfx942 does.
func EightBitFormats(ocp bool) (fp8, bf8 Minifloat) {
	if ocp {
		return Minifloat{4, 3, 7, NaNAtTop}, Minifloat{5, 2, 15, LikeIEEE}
	}
	return Minifloat{4, 3, 8, NaNForNegativeZero}, Minifloat{5, 2, 16, NaNForNegativeZero}
}

func (f Minifloat) signBit() uint64 { return 1 << (f.ExponentBits + f.FractionBits) }

// Largest returns the bits of the largest finite value.
func (f Minifloat) Largest() uint64 {
	switch f.Specials {
	case NaNAtTop:
		return f.signBit() - 2
	case LikeIEEE:
		return f.signBit() - 1<<f.FractionBits - 1
	}
	return f.signBit() - 1
}

// decode reads the low bits of raw.
func (f Minifloat) decode(raw uint64) float64 {
	sign, magnitude := 1-2*float64(bit[int64](raw&f.signBit() != 0)), raw&(f.signBit()-1)
	switch {
	case f.Specials == LikeIEEE && magnitude == f.Largest()+1:
		return sign * math.Inf(1)
	case magnitude > f.Largest(), f.Specials == NaNForNegativeZero && magnitude == 0 && sign < 0:
		return math.NaN()
	}
	exponent, units := int(magnitude>>f.FractionBits), magnitude&(1<<f.FractionBits-1)
	if exponent > 0 {
		units += 1 << f.FractionBits
	}
	return sign * float64(units) * powerOfTwo(max(exponent, 1)-f.Bias-f.FractionBits)
}

func (f Minifloat) decodePair(raw uint64) uint64 {
	return Single.Encode(f.decode(raw), ToNearest) | Single.Encode(f.decode(raw>>8), ToNearest)<<32
}

func (f Minifloat) encode(x float64, round func(units float64) float64) uint64 {
	sign, magnitude := bit[uint64](math.Signbit(x))*f.signBit(), f.Largest()+1
	if math.Abs(x) < 2*f.decode(f.Largest()) {
		exponent := max(Double.exponent(x)-Double.bias(), 1-f.Bias)
		magnitude = uint64(exponent+f.Bias-1)<<f.FractionBits + uint64(round(math.Abs(x)*powerOfTwo(f.FractionBits-exponent)))
	}
	switch overflows := magnitude > f.Largest(); {
	case f.Specials == NaNForNegativeZero && overflows:
		return f.signBit()
	case f.Specials == NaNForNegativeZero && magnitude == 0:
		return 0
	case math.IsNaN(x), f.Specials == NoSpecials && overflows:
		return sign | (f.signBit() - 1)
	}
	return sign | min(magnitude, f.Largest()+1)
}

func (f Minifloat) encodeNearest(x float64) int64 { return int64(f.encode(x, math.RoundToEven)) }

// encodeStochastic adds the top bits of noise below the last place, and truncates.
func (f Minifloat) encodeStochastic(x float64, noise uint64) uint64 {
	return f.encode(x, func(units float64) float64 { return units + float64(noise)/(1<<32) })
}

// eightBitEvaluator returns nil for an operation that has no 8-bit floats.
func eightBitEvaluator(operation op.Code, ocp bool) evaluator {
	fp8, bf8 := EightBitFormats(ocp)
	f := fp8
	switch operation {
	case op.CvtFromBF8, op.CvtPkFromBF8, op.CvtPkToBF8, op.CvtStochasticBF8, op.Dot4BF8FP8, op.Dot4BF8BF8:
		f = bf8
	}
	switch operation {
	case op.CvtFromFP8, op.CvtFromBF8:
		return unary(f.decode)
	case op.CvtPkFromFP8, op.CvtPkFromBF8:
		return unary(f.decodePair)
	case op.CvtPkToFP8, op.CvtPkToBF8:
		return pack(8, f.encodeNearest)
	case op.CvtStochasticFP8, op.CvtStochasticBF8:
		return each(func(_ *work, x float64, noise, _ uint64) uint64 { return f.encodeStochastic(x, noise) })
	case op.Dot4FP8FP8, op.Dot4BF8FP8:
		return eightBitDotProduct(f, fp8)
	case op.Dot4FP8BF8, op.Dot4BF8BF8:
		return eightBitDotProduct(f, bf8)
	}
	return nil
}
