package alu

import (
	"math"
	"sync"

	"github.com/hsasan/hsasan/mock/isa"
)

// conversions is keyed by mnemonic or by stem.
var conversions = sync.OnceValue(func() map[string]evaluator {
	unsignedByte := func(n int) evaluator { return unary(func(a uint64) float64 { return float64(a >> (8 * n) & 0xff) }) }
	toByte := each(func(_ *work, a float64, n, into uint64) uint64 {
		shift := n & 3 * 8
		return into&^(0xff<<shift) | uint64(toInteger(math.RoundToEven(a), unsigned(8)))<<shift
	})
	return map[string]evaluator{
		"cvt":     convert,
		"cvt_rpi": each(func(w *work, a, _, _ float64) int64 { return toInteger(math.Floor(a+0.5), w.result) }),
		"cvt_flr": each(func(w *work, a, _, _ float64) int64 { return toInteger(math.Floor(a), w.result) }),
		"cvt_off": unary(func(a uint64) float64 { return float64(extend(a, signed(4))) / 16 }),

		"cvt_f32_ubyte0": unsignedByte(0), "cvt_f32_ubyte1": unsignedByte(1),
		"cvt_f32_ubyte2": unsignedByte(2), "cvt_f32_ubyte3": unsignedByte(3),
		"v_cvt_pk_u8_f32": toByte, "cvt_pkaccum": toByte,

		"cvt_norm":             each(func(w *work, a, _, _ float64) int64 { return normalize(a, w.result) }),
		"v_cvt_pknorm_i16_f32": packNormalized(signed(16)), "v_cvt_pknorm_u16_f32": packNormalized(unsigned(16)),
		"v_cvt_pknorm_i16_f16": packNormalized(signed(16)), "v_cvt_pknorm_u16_f16": packNormalized(unsigned(16)),
		"cvt_pkrtz":        pack(16, func(a float64) int64 { return int64(Half.Encode(a, TowardZero)) }),
		"v_cvt_pk_u16_u32": pack(16, func(a int64) int64 { return saturate(a, unsigned(16)) }),
		"v_cvt_pk_i16_i32": pack(16, func(a int64) int64 { return saturate(a, signed(16)) }),
		"sat_pk": unary(func(a int64) int64 {
			return saturate(int64(int16(a)), unsigned(8)) | saturate(int64(int16(a>>16)), unsigned(8))<<8
		}),

		"cvt_f32_fp8": unary(fp8.decode), "cvt_f32_bf8": unary(bf8.decode),
		"cvt_pk_f32_fp8": unary(fp8.decodePair), "cvt_pk_f32_bf8": unary(bf8.decodePair),
		"cvt_pk_fp8": pack(8, fp8.encodeNearest), "cvt_pk_bf8": pack(8, bf8.encodeNearest),
		"cvt_sr_fp8": each(fp8.encodeStochastic), "cvt_sr_bf8": each(bf8.encodeStochastic),
	}
})

// convert serves every plain v_cvt; rounding to a float is left to the store.
func convert(w *work) {
	for i := range EachLane(w.active) {
		switch value := w.src[0][i]; {
		case w.source.Class != isa.Float:
			w.out[i] = math.Float64bits(float64(int64(value)))
		case w.result.Class != isa.Float:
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

// eightBit is one of gfx942's 8-bit float formats. They have no infinity and no
// negative zero, whose pattern is their only NaN.
type eightBit struct{ fractionBits, bias int }

var fp8, bf8 = eightBit{3, 8}, eightBit{2, 16}

const eightBitNaN = 0x80

func (f eightBit) decode(raw uint64) float64 {
	if raw&0xff == eightBitNaN {
		return math.NaN()
	}
	exponent, units := int(raw&0x7f>>f.fractionBits), raw&(1<<f.fractionBits-1)
	if exponent > 0 {
		units += 1 << f.fractionBits
	}
	sign := 1 - 2*float64(raw>>7&1)
	return sign * float64(units) * powerOfTwo(max(exponent, 1)-f.bias-f.fractionBits)
}

func (f eightBit) decodePair(raw uint64) uint64 {
	return Single.Encode(f.decode(raw), ToNearest) | Single.Encode(f.decode(raw>>8), ToNearest)<<32
}

func (f eightBit) encode(x float64, round func(units float64) float64) int64 {
	if !(math.Abs(x) < 2*f.decode(0x7f)) {
		return eightBitNaN
	}
	exponent := max(Double.exponent(x)-Double.bias(), 1-f.bias)
	magnitude := int64(exponent+f.bias-1)<<f.fractionBits + int64(round(math.Abs(x)*powerOfTwo(f.fractionBits-exponent)))
	if magnitude > 0x7f {
		return eightBitNaN
	}
	return magnitude | bit[int64](x < 0 && magnitude != 0)<<7
}

func (f eightBit) encodeNearest(x float64) int64 { return f.encode(x, math.RoundToEven) }

// encodeStochastic adds the top bits of noise below the last place, and truncates.
func (f eightBit) encodeStochastic(_ *work, x float64, noise, _ uint64) int64 {
	return f.encode(x, func(units float64) float64 { return units + float64(noise)/(1<<32) })
}
