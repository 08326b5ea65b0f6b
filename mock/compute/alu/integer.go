package alu

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/mock/isa"
)

// integerOps is keyed by mnemonic or by stem. Results are cut to the destination's
// width afterwards, or saturated if the instruction clamps.
var integerOps = sync.OnceValue(func() map[string]evaluator {
	move := evaluator(func(w *work) { w.out = w.src[0] })
	multiply := ints(func(a, b, _ int64) int64 { return a * b })
	multiplyAdd := ints(func(a, b, c int64) int64 { return a*b + c })
	return map[string]evaluator{
		"mov": move, "accvgpr_mov": move, "accvgpr_read": move, "accvgpr_write": move,
		"cndmask": ints(func(a, b, c int64) int64 { return a ^ (a^b)&-c }),

		"add":        ints(func(a, b, _ int64) int64 { return a + b }),
		"sub":        ints(func(a, b, _ int64) int64 { return a - b }),
		"subrev":     ints(func(a, b, _ int64) int64 { return b - a }),
		"add_co":     withCarry(func(a, b, _ int64) int64 { return a + b }),
		"sub_co":     withCarry(func(a, b, _ int64) int64 { return a - b }),
		"subrev_co":  withCarry(func(a, b, _ int64) int64 { return b - a }),
		"addc_co":    withCarry(func(a, b, c int64) int64 { return a + b + c }),
		"subb_co":    withCarry(func(a, b, c int64) int64 { return a - b - c }),
		"subbrev_co": withCarry(func(a, b, c int64) int64 { return b - a - c }),
		"add3":       ints(func(a, b, c int64) int64 { return a + b + c }),
		"xad":        ints(func(a, b, c int64) int64 { return a ^ b + c }),
		"lshl_add":   ints(func(a, b, c int64) int64 { return a<<(b&31) + c }),
		"add_lshl":   ints(func(a, b, c int64) int64 { return (a + b) << (c & 31) }),
		"mul":        multiply, "mul_lo": multiply,
		"mul_hi": ints(func(a, b, _ int64) int64 { return a * b >> 32 }),
		"mad":    multiplyAdd, "mad_legacy": multiplyAdd,

		"v_lshl_add_u64": ints(func(a, b, c int64) int64 { return a<<(b&7) + c }),
		"v_mad_u64_u32":  wideMultiplyAdd,
		"v_mad_i64_i32":  wideMultiplyAdd,

		"min":  ints(func(a, b, _ int64) int64 { return min(a, b) }),
		"max":  ints(func(a, b, _ int64) int64 { return max(a, b) }),
		"min3": ints(func(a, b, c int64) int64 { return min(a, b, c) }),
		"max3": ints(func(a, b, c int64) int64 { return max(a, b, c) }),
		"med3": ints(func(a, b, c int64) int64 { return max(min(a, b), min(max(a, b), c)) }),

		"not":     ints(func(a, _, _ int64) int64 { return ^a }),
		"and":     ints(func(a, b, _ int64) int64 { return a & b }),
		"or":      ints(func(a, b, _ int64) int64 { return a | b }),
		"xor":     ints(func(a, b, _ int64) int64 { return a ^ b }),
		"xnor":    ints(func(a, b, _ int64) int64 { return ^(a ^ b) }),
		"or3":     ints(func(a, b, c int64) int64 { return a | b | c }),
		"and_or":  ints(func(a, b, c int64) int64 { return a&b | c }),
		"lshl_or": ints(func(a, b, c int64) int64 { return a<<(b&31) | c }),
		"lshlrev": each(func(w *work, n, a, _ uint64) uint64 { return a << w.shiftCount(n) }),
		"lshrrev": each(func(w *work, n, a, _ uint64) uint64 { return a >> w.shiftCount(n) }),
		"ashrrev": each(func(w *work, n uint64, a, _ int64) int64 { return a >> w.shiftCount(n) }),

		"bfe":       each(func(w *work, a, b, c int64) int64 { return bitField(a, b&31, c&31, w.source.Class) }),
		"bfi":       ints(func(a, b, c int64) int64 { return a&b | ^a&c }),
		"bfm":       ints(func(a, b, _ int64) int64 { return (1<<(a&31) - 1) << (b & 31) }),
		"alignbit":  ints(func(a, b, c int64) int64 { return (a<<32 | b) >> (c & 31) }),
		"alignbyte": ints(func(a, b, c int64) int64 { return (a<<32 | b) >> (c & 3 * 8) }),
		"perm":      ints(permuteBytes),
		"pack":      ints(func(a, b, _ int64) int64 { return a | b<<16 }),
		"bfrev":     unary(func(a uint64) uint64 { return uint64(bits.Reverse32(uint32(a))) }),
		"ffbh":      unary(func(a int64) int64 { return highestBit(a^a>>63, 32) }),
		"ffbl":      unary(func(a int64) int64 { return lowestBit(a, 32) }),
		"bcnt":      ints(func(a, b, _ int64) int64 { return onesCount(a) + b }),
		"mbcnt_lo":  countBelowLane(0),
		"mbcnt_hi":  countBelowLane(32),

		"cmp_class": test(isInClass), "cmpx_class": test(isInClass),

		"lerp":      ints(averageBytes),
		"v_sad_u8":  accumulate(unsigned(8), distance),
		"v_sad_u16": accumulate(unsigned(16), distance),
		"v_sad_u32": accumulate(unsigned(32), distance),
		"msad":      accumulate(unsigned(8), maskedDistance),
		"sad_hi":    accumulate(unsigned(8), func(x, y int64) int64 { return distance(x, y) << 16 }),
		"qsad_pk":   slidingSums(distance),
		"mqsad_pk":  slidingSums(maskedDistance),
		"dot2":      dotProduct(16), "dot2c": dotProduct(16),
		"dot4": dotProduct(8), "dot4c": dotProduct(8),
		"dot8": dotProduct(4), "dot8c": dotProduct(4),
	}
})

func (w *work) shiftCount(n uint64) uint64 { return n & uint64(w.result.Bits-1) }

// withCarry flags the lanes whose result leaves the range of uint32.
//
//go:noinline
func withCarry(f func(a, b, c int64) int64) evaluator {
	evaluate := ints(f)
	return func(w *work) {
		evaluate(w)
		for i := range EachLane(w.active) {
			w.flags |= bit[uint64](w.out[i]>>32 != 0) << i
		}
	}
}

// wideMultiplyAdd flags bit 64 of the exact result.
func wideMultiplyAdd(w *work) {
	for i := range EachLane(w.active) {
		product, addend := w.src[0][i]*w.src[1][i], w.src[2][i]
		sum, carry := bits.Add64(product, addend, 0)
		if w.result.Class == isa.Signed {
			carry ^= (product ^ addend) >> 63
		}
		w.out[i] = sum
		w.flags |= carry << i
	}
}

// countBelowLane counts the bits that stand for lower lanes, in a mask of the 32 lanes from first.
//
//go:noinline
func countBelowLane(first int) evaluator {
	return func(w *work) {
		for i := range EachLane(w.active) {
			w.out[i] = uint64(bits.OnesCount64(w.src[0][i]<<first&(1<<i-1))) + w.src[1][i]
		}
	}
}

func accumulate(element isa.Type, f func(x, y int64) int64) evaluator {
	return ints(func(a, b, c int64) int64 { return sumOver(a, b, element, f) + c })
}

// slidingSums makes four 16-bit sums, moving along the first source a byte at a time.
func slidingSums(f func(x, y int64) int64) evaluator {
	return ints(func(a, b, c int64) (sums int64) {
		for i := range 4 {
			sums |= (sumOver(a>>(8*i), b, unsigned(8), f) + c>>(16*i)) & 0xffff << (16 * i)
		}
		return sums
	})
}

func dotProduct(elementBits uint16) evaluator {
	return each(func(w *work, a, b, c int64) int64 {
		element := isa.Type{Class: w.result.Class, Bits: elementBits}
		return sumOver(a, b, element, func(x, y int64) int64 { return x * y }) + c
	})
}
