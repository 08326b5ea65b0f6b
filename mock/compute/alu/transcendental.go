package alu

import (
	"math"
	"sync"
)

// The transcendental instructions have single or half precision. They are defined by series in
// doubles, good to about 2^-36, which translated code can follow step by step to the same result.

// Series holds the coefficients of three power series, highest first.
type Series struct {
	Exp2 []float64 // 2^x, for |x| ≤ ½
	Log2 []float64 // log2((1+s)/(1-s))/s in s², for s ≤ 0.172
	Sine []float64 // sin(2πx)/x in x², for |x| ≤ ¼
}

// Coefficients returns the series.
var Coefficients = sync.OnceValue(func() (s Series) {
	taylor := func(x float64, n int) float64 { return math.Pow(x, float64(n)) / math.Gamma(float64(n+1)) }
	for n := 9; n >= 0; n-- {
		s.Exp2 = append(s.Exp2, taylor(math.Ln2, n))
	}
	for n := 7; n >= 0; n-- {
		s.Log2 = append(s.Log2, 2*math.Log2E/float64(2*n+1))
		s.Sine = append(s.Sine, float64(1-n%2*2)*taylor(2*math.Pi, 2*n+1))
	}
	return s
})

// ExponentLimit is beyond the exponent of any single.
const ExponentLimit = 200

func polynomial(x float64, coefficients []float64) float64 {
	sum := coefficients[0]
	for _, c := range coefficients[1:] {
		sum = math.FMA(sum, x, c)
	}
	return sum
}

func exp2(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	x = min(max(x, -ExponentLimit), ExponentLimit)
	whole := math.RoundToEven(x)
	return polynomial(x-whole, Coefficients().Exp2) * powerOfTwo(int(whole))
}

func log2(x float64) float64 {
	if !(x > 0 && x < math.Inf(1)) {
		return math.Log(x)
	}
	exponent := int(math.Float64bits(x*math.Sqrt2)>>Double.fractionBits) - Double.bias()
	nearOne := x * powerOfTwo(-exponent)
	s := (nearOne - 1) / (nearOne + 1)
	return math.FMA(polynomial(s*s, Coefficients().Log2), s, float64(exponent))
}

// sine and cosine take turns, and reduce them exactly.
func sine(turns float64) float64 {
	x := math.Abs(turns) - math.RoundToEven(math.Abs(turns))
	if math.Abs(x) > 0.25 {
		x = math.Copysign(0.5, x) - x
	}
	return quarterSine(x) * math.Copysign(1, turns)
}

func cosine(turns float64) float64 {
	return quarterSine(0.25 - math.Abs(turns-math.RoundToEven(turns)))
}

func quarterSine(x float64) float64 { return polynomial(x*x, Coefficients().Sine) * x }
