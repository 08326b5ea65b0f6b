package alu

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// conversions serve sources of any class.
var conversions = sync.OnceValue(func() map[op.Code]evaluator {
	unsignedByte := func(n int) evaluator { return unary(func(a uint64) float64 { return float64(a >> (8 * n) & 0xff) }) }
	toByte := each(func(_ *work, a float64, n, into uint64) uint64 {
		shift := n & 3 * 8
		return into&^(0xff<<shift) | uint64(toInteger(math.RoundToEven(a), unsigned(8)))<<shift
	})
	return map[op.Code]evaluator{
		op.Cvt:        convert,
		op.CvtNearest: each(func(w *work, a, _, _ float64) int64 { return toInteger(math.Floor(a+0.5), w.result) }),
		op.CvtFloor:   each(func(w *work, a, _, _ float64) int64 { return toInteger(math.Floor(a), w.result) }),
		op.CvtOffset:  unary(func(a uint64) float64 { return float64(extend(a, signed(4))) / 16 }),

		op.CvtByte0: unsignedByte(0), op.CvtByte1: unsignedByte(1),
		op.CvtByte2: unsignedByte(2), op.CvtByte3: unsignedByte(3),
		op.CvtToByte: toByte,

		op.CvtNorm:         each(func(w *work, a, _, _ float64) int64 { return normalize(a, w.result) }),
		op.CvtPkNormSigned: packNormalized(signed(16)), op.CvtPkNormUnsigned: packNormalized(unsigned(16)),
		op.CvtPkTowardZero:   pack(16, func(a float64) int64 { return int64(Half.Encode(a, TowardZero)) }),
		op.CvtPkHalves:       pack(16, func(a float64) int64 { return int64(Half.Encode(a, ToNearest)) }),
		op.CvtPkBrains:       pack(16, func(a float64) int64 { return int64(Brain.Encode(a, ToNearest)) }),
		op.CvtStochasticHalf: each(Half.encodeStochastic), op.CvtStochasticBrain: each(Brain.encodeStochastic),
		op.CvtPkSigned:   pack(16, func(a float64) int64 { return toInteger(a, signed(16)) }),
		op.CvtPkUnsigned: pack(16, func(a float64) int64 { return toInteger(a, unsigned(16)) }),
		op.CvtPkSaturated: each(func(w *work, a, b, _ int64) int64 {
			half := isa.Type{Class: w.source.Class, Bits: 16}
			return saturate(a, half)&0xffff | saturate(b, half)<<16
		}),
		op.SatPk: unary(func(a int64) int64 {
			return saturate(int64(int16(a)), unsigned(8)) | saturate(int64(int16(a>>16)), unsigned(8))<<8
		}),
	}
})

// convert serves every plain v_cvt; rounding to a float is left to the store.
func convert(w *work) {
	for i := range EachLane(w.active) {
		switch value := w.src[0][i]; {
		case !w.source.IsFloat():
			w.out[i] = math.Float64bits(float64(int64(value)))
		case !w.result.IsFloat():
			w.out[i] = uint64(toInteger(math.Float64frombits(value), w.result))
		default:
			w.out[i] = value
		}
	}
}

// toInteger truncates and saturates, and turns a NaN into zero.
func toInteger(a float64, t isa.Type) int64 {
	if math.IsNaN(a) {
		return 0
	}
	return saturate(int64(min(max(a, -1<<40), 1<<40)), t)
}

// normalize maps 1 to the type's largest value.
func normalize(a float64, t isa.Type) int64 {
	return toInteger(math.RoundToEven(max(a, -1)*float64(saturate(math.MaxInt64, t))), t)
}

func packNormalized(t isa.Type) evaluator {
	return pack(16, func(a float64) int64 { return normalize(a, t) })
}

// pack converts two sources and puts them side by side.
func pack[T number](bits int, f func(T) int64) evaluator {
	return each(func(_ *work, a, b, _ T) int64 { return f(a)&(1<<bits-1) | f(b)<<bits })
}

// encodeStochastic adds the top bits of noise below the last place, and truncates.
func (f Format) encodeStochastic(_ *work, x float64, noise, _ uint64) uint64 {
	truncated := f.Encode(x, TowardZero)
	if truncated&f.infinity() == f.infinity() {
		return truncated
	}
	lastPlace := powerOfTwo(max(int(truncated&f.infinity()>>f.fractionBits), 1) - f.bias() - f.fractionBits)
	return truncated + bit[uint64](math.Abs(x-f.Decode(truncated))/lastPlace+float64(noise)/(1<<32) >= 1)
}
