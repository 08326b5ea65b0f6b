package alu

import (
	"math"
	"math/big"

	"github.com/hsasan/hsasan/mock/isa"
)

// Format is a binary floating-point format.
type Format struct{ exponentBits, fractionBits int }

// The formats.
var (
	Half   = Format{5, 10}
	Brain  = Format{8, 7}
	Single = Format{8, 23}
	Double = Format{11, 52}
)

// Rounding is a rounding mode, numbered as in the MODE register.
type Rounding uint8

// The rounding modes.
const (
	ToNearest Rounding = iota
	Upward
	Downward
	TowardZero
)

func formatOf(bits uint16) Format {
	switch bits {
	case 16:
		return Half
	case 32:
		return Single
	}
	return Double
}

func formatFor(t isa.Type) Format {
	if t.Class == isa.Brain {
		return Brain
	}
	return formatOf(t.Bits)
}

func (m Mode) rounding(f Format) Rounding {
	if f == Single {
		return Rounding(m & 3)
	}
	return Rounding(m >> 2 & 3)
}

// flushes reports whether denormal inputs and outputs become zero.
func (m Mode) flushes(f Format) (inputs, outputs bool) {
	if f != Single {
		m >>= 2
	}
	return m&(1<<4) == 0, m&(1<<5) == 0
}

func (f Format) bias() int               { return 1<<(f.exponentBits-1) - 1 }
func (f Format) signBit() uint64         { return 1 << (f.exponentBits + f.fractionBits) }
func (f Format) infinity() uint64        { return f.signBit() - 1<<f.fractionBits }
func (f Format) quietBit() uint64        { return 1 << (f.fractionBits - 1) }
func (f Format) smallestNormal() float64 { return powerOfTwo(1 - f.bias()) }

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// exponent returns the biased exponent of a value that the format can hold.
func (f Format) exponent(x float64) int {
	return int(f.Encode(x, ToNearest) & f.infinity() >> f.fractionBits)
}

func (f Format) flush(x float64) float64 {
	if math.Abs(x) < f.smallestNormal() {
		return math.Copysign(0, x)
	}
	return x
}

func (f Format) round(x float64) float64 { return f.Decode(f.Encode(x, ToNearest)) }

// Decode returns the value of the low bits of raw.
func (f Format) Decode(raw uint64) float64 {
	switch f {
	case Double:
		return math.Float64frombits(raw)
	case Single:
		return float64(math.Float32frombits(uint32(raw)))
	}
	return f.decodeSmall(raw)
}

func (f Format) decodeSmall(raw uint64) float64 {
	sign, magnitude := bit[uint64](raw&f.signBit() != 0)<<63, raw&(f.signBit()-1)
	aligned := magnitude << (Double.fractionBits - f.fractionBits)
	switch {
	case magnitude >= f.infinity():
		aligned |= Double.infinity()
	case magnitude>>f.fractionBits == 0:
		aligned = math.Float64bits(float64(magnitude) * powerOfTwo(1-f.bias()-f.fractionBits))
	default:
		aligned += uint64(Double.bias()-f.bias()) << Double.fractionBits
	}
	return math.Float64frombits(sign | aligned)
}

// Encode rounds x to the format.
func (f Format) Encode(x float64, mode Rounding) uint64 {
	switch {
	case f == Double:
		return math.Float64bits(x)
	case f == Single && mode == ToNearest:
		return uint64(math.Float32bits(float32(x)))
	}
	return f.encodeSmall(x, mode)
}

func (f Format) encodeSmall(x float64, mode Rounding) uint64 {
	negative := math.Signbit(x)
	sign := bit[uint64](negative) * f.signBit()
	switch {
	case math.IsNaN(x):
		payload := math.Float64bits(x) >> (Double.fractionBits - f.fractionBits) & (f.quietBit() - 1)
		return sign | f.infinity() | f.quietBit() | payload
	case math.IsInf(x, 0):
		return sign | f.infinity()
	}
	exponent := max(int(math.Float64bits(x)<<1>>53)-Double.bias(), 1-f.bias())
	units, limit := math.Abs(x)*powerOfTwo(f.fractionBits-exponent), f.infinity()
	switch {
	case mode == ToNearest:
		units = math.RoundToEven(units)
	case mode.awayFromZero(negative):
		units = math.Ceil(units)
	default:
		limit--
	}
	// A normal number's leading one adds itself to the exponent field.
	return sign | min(uint64(exponent+f.bias()-1)<<f.fractionBits+uint64(units), limit)
}

func (mode Rounding) awayFromZero(negative bool) bool {
	return mode == Upward && !negative || mode == Downward && negative
}

// fusedToOdd returns a×b+c for narrow inputs, rounded so that rounding it again
// to a narrow format gives what rounding the exact result would.
func fusedToOdd(a, b, c float64) float64 {
	product := float64(a * b) // exact
	sum := product + c
	virtual := sum - product
	lost := (product - (sum - virtual)) + (c - virtual)
	raw := math.Float64bits(sum)
	switch {
	case lost == 0 || math.IsNaN(lost) || raw&1 != 0:
		return sum
	case lost > 0 == (sum > 0):
		return math.Float64frombits(raw + 1)
	}
	return math.Float64frombits(raw - 1)
}

// fusedExactly returns (a×b+c)×2^scale rounded once to a double. It is slow.
func fusedExactly(a, b, c float64, scale int, mode Rounding) float64 {
	const enoughBits = 4400 // from the largest product to the smallest
	if finite := a*0 + b*0 + c*0; math.IsNaN(finite) {
		return math.FMA(a, b, c)
	}
	exact := new(big.Float).SetPrec(enoughBits).Mul(big.NewFloat(a), big.NewFloat(b))
	exact.Add(exact, big.NewFloat(c))
	if exact.Sign() == 0 && mode == Downward {
		return -math.FMA(-a, b, -c)
	}
	nearest, accuracy := exact.SetMantExp(exact, scale).Float64()
	negative := exact.Signbit()
	switch up := mode == Upward || mode == TowardZero && negative; {
	case mode == ToNearest:
	case up && accuracy == big.Below:
		return math.Nextafter(nearest, math.Inf(1))
	case !up && accuracy == big.Above:
		return math.Nextafter(nearest, math.Inf(-1))
	}
	return nearest
}
