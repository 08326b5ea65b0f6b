package alu

import (
	"encoding/binary"
	"math"
	"math/big"
	"sync"
)

// A division is compiled to v_div_scale on both operands, Newton steps from v_rcp,
// v_div_fmas to undo the scaling, and v_div_fixup for the special cases.

// divideStep is the power of two by which operands near the ends of the range are scaled.
func divideStep(f Format) int {
	if f == Double {
		return 128
	}
	return 64
}

// divideScale scales its first source, which is one of the other two: the denominator
// and the numerator. It flags the lanes in which the quotient is scaled as a result.
func divideScale(w *work) {
	f := w.format
	up, tiny := powerOfTwo(divideStep(f)), f.smallestNormal()
	values, denominators, numerators := as[float64](&w.src[0]), as[float64](&w.src[1]), as[float64](&w.src[2])
	for i := range EachLane(w.active) {
		value, d, n := values[i], denominators[i], numerators[i]
		hugeDenominator, tinyQuotient := math.Abs(d) > 1/tiny, math.Abs(n)/tiny < math.Abs(d)
		scaleD, scaleN := 1.0, 1.0
		switch {
		case d == 0 || n == 0:
			value = math.NaN()
		case f.exponent(n)-f.exponent(d) >= (f.bias()+1)*3/4:
			scaleD = up
		case math.Abs(d) < tiny:
			scaleD, scaleN = up, up
		case hugeDenominator && tinyQuotient:
			scaleD = 1 / up
		case hugeDenominator:
			scaleD, scaleN = 1/up, 1/up
		case tinyQuotient:
			scaleN = up
		case f.exponent(n) <= f.fractionBits+1:
			scaleD, scaleN = up, up
		}
		if value != d {
			as[float64](&w.out)[i] = value * scaleN
		} else {
			as[float64](&w.out)[i] = value * scaleD
		}
		w.flags |= bit[uint64](scaleD != scaleN) << i
	}
}

// divideFused is a fused multiply-add that, in the lanes flagged in VCC, moves
// the quotient back toward the end of the range that it came from.
func divideFused(w *work) {
	a, b, c, out := as[float64](&w.src[0]), as[float64](&w.src[1]), as[float64](&w.src[2]), as[float64](&w.out)
	for i := range EachLane(w.active) {
		step := divideStep(w.format)
		if math.Abs(c[i]) < 1 {
			step = -step
		}
		switch {
		case w.vcc>>i&1 == 0:
			out[i] = w.fused(a[i], b[i], c[i])
		case w.format == Double:
			out[i] = fusedExactly(a[i], b[i], c[i], step, w.rounding)
		default:
			out[i] = w.fused(a[i], b[i], c[i]) * powerOfTwo(step)
		}
	}
}

func divideFixup(w *work, quotient, d, n float64) float64 {
	f := w.format
	switch {
	case math.IsNaN(n):
		return n
	case math.IsNaN(d):
		return d
	case d == 0 || n == 0 || math.IsInf(d, 0) || math.IsInf(n, 0):
		return n / d
	case f != Half && f.exponent(n)-f.exponent(d) < -f.bias()-f.fractionBits:
		quotient = 0
	case math.IsNaN(quotient): // an overflow on the way
		quotient = math.Inf(1)
	}
	if math.Signbit(n) != math.Signbit(d) {
		return -math.Abs(quotient)
	}
	return math.Abs(quotient)
}

const twoOverPiBits = 1200

// twoOverPi is the first bits of 2/π and then zeros, the highest first, from Machin's formula.
var twoOverPi = sync.OnceValue(func() []byte {
	const precision = twoOverPiBits + 64
	arccot := func(x int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(1), precision)
		power.Quo(power, big.NewInt(x))
		for n := int64(1); power.Sign() != 0; n += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(n)))
			power.Quo(power, big.NewInt(-x*x))
		}
		return sum
	}
	quarterPi := new(big.Int).Lsh(arccot(5), 2)
	quarterPi.Sub(quarterPi, arccot(239))
	half := new(big.Int).Lsh(big.NewInt(1), precision+twoOverPiBits-1)
	return append(half.Quo(half, quarterPi).FillBytes(make([]byte, twoOverPiBits/8)), make([]byte, 8)...)
})

// twoOverPiSegment is v_trig_preop: 53 bits of 2/π, from where they matter for reducing x.
func twoOverPiSegment(_ *work, x float64, segment, _ int64) float64 {
	const firstShifted, firstScaled = 1077, 1968
	exponent := Double.exponent(x)
	shift := int(segment&31)*53 + max(exponent-firstShifted, 0)
	digits := binary.BigEndian.Uint64(twoOverPi()[min(shift, twoOverPiBits)/8:]) << (shift % 8) >> (64 - 53)
	if exponent >= firstScaled {
		shift -= 128
	}
	return math.Ldexp(float64(digits), -53-shift)
}
