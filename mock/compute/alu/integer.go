package alu

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// integerOps are for sources that are not floats. Results are cut to the destination's
// width afterwards, or saturated if the instruction clamps.
var integerOps = sync.OnceValue(func() map[op.Code]evaluator {
	move := evaluator(func(w *work) { w.out = w.src[0] })
	multiply := ints(func(a, b, _ int64) int64 { return a * b })
	multiplyAdd := ints(func(a, b, c int64) int64 { return a*b + c })
	return map[op.Code]evaluator{
		op.Mov: move, op.MovRelS: move, op.MovRelD: move, op.MovRelSD: move, op.MovRelSD2: move,
		op.CndMask: ints(func(a, b, c int64) int64 { return a ^ (a^b)&-c }),

		op.Add:        ints(func(a, b, _ int64) int64 { return a + b }),
		op.Sub:        ints(func(a, b, _ int64) int64 { return a - b }),
		op.SubRev:     ints(func(a, b, _ int64) int64 { return b - a }),
		op.AddCo:      withCarry(func(a, b, _ int64) int64 { return a + b }),
		op.SubCo:      withCarry(func(a, b, _ int64) int64 { return a - b }),
		op.SubRevCo:   withCarry(func(a, b, _ int64) int64 { return b - a }),
		op.AddCoCi:    withCarry(func(a, b, c int64) int64 { return a + b + c }),
		op.SubCoCi:    withCarry(func(a, b, c int64) int64 { return a - b - c }),
		op.SubRevCoCi: withCarry(func(a, b, c int64) int64 { return b - a - c }),
		op.Add3:       ints(func(a, b, c int64) int64 { return a + b + c }),
		op.Xad:        ints(func(a, b, c int64) int64 { return a ^ b + c }),
		op.LshlAdd:    ints(func(a, b, c int64) int64 { return a<<(b&31) + c }),
		op.AddLshl:    ints(func(a, b, c int64) int64 { return (a + b) << (c & 31) }),
		op.Mul:        multiply,
		op.MulHi:      ints(func(a, b, _ int64) int64 { return a * b >> 32 }),
		op.Mad:        multiplyAdd,

		op.LshlAddWide: ints(func(a, b, c int64) int64 { return a<<(b&7) + c }),
		op.MadWide:     wideMultiplyAdd,

		op.Min:    ints(func(a, b, _ int64) int64 { return min(a, b) }),
		op.Max:    ints(func(a, b, _ int64) int64 { return max(a, b) }),
		op.Min3:   ints(func(a, b, c int64) int64 { return min(a, b, c) }),
		op.Max3:   ints(func(a, b, c int64) int64 { return max(a, b, c) }),
		op.MinMax: ints(func(a, b, c int64) int64 { return max(min(a, b), c) }),
		op.MaxMin: ints(func(a, b, c int64) int64 { return min(max(a, b), c) }),
		op.Med3:   ints(func(a, b, c int64) int64 { return max(min(a, b), min(max(a, b), c)) }),

		op.Not:     ints(func(a, _, _ int64) int64 { return ^a }),
		op.And:     ints(func(a, b, _ int64) int64 { return a & b }),
		op.Or:      ints(func(a, b, _ int64) int64 { return a | b }),
		op.Xor:     ints(func(a, b, _ int64) int64 { return a ^ b }),
		op.Xnor:    ints(func(a, b, _ int64) int64 { return ^(a ^ b) }),
		op.Or3:     ints(func(a, b, c int64) int64 { return a | b | c }),
		op.Xor3:    ints(func(a, b, c int64) int64 { return a ^ b ^ c }),
		op.AndOr:   ints(func(a, b, c int64) int64 { return a&b | c }),
		op.LshlOr:  ints(func(a, b, c int64) int64 { return a<<(b&31) | c }),
		op.LshlRev: each(func(w *work, n, a, _ uint64) uint64 { return a << w.shiftCount(n) }),
		op.LshrRev: each(func(w *work, n, a, _ uint64) uint64 { return a >> w.shiftCount(n) }),
		op.AshrRev: each(func(w *work, n uint64, a, _ int64) int64 { return a >> w.shiftCount(n) }),

		op.Bfe:          each(func(w *work, a, b, c int64) int64 { return bitField(a, b&31, c&31, w.source.Class) }),
		op.Bfi:          ints(func(a, b, c int64) int64 { return a&b | ^a&c }),
		op.Bfm:          ints(func(a, b, _ int64) int64 { return (1<<(a&31) - 1) << (b & 31) }),
		op.AlignBit:     ints(func(a, b, c int64) int64 { return (a<<32 | b) >> (c & 31) }),
		op.AlignByte:    ints(func(a, b, c int64) int64 { return (a<<32 | b) >> (c & 3 * 8) }),
		op.Perm:         ints(permuteBytes),
		op.Pack:         ints(func(a, b, _ int64) int64 { return a | b<<16 }),
		op.Prng:         unary(nextRandom),
		op.AshrPkSigned: shiftAndPack(signed(8)), op.AshrPkUnsigned: shiftAndPack(unsigned(8)),
		op.BitReverse:   unary(func(a uint64) uint64 { return uint64(bits.Reverse32(uint32(a))) }),
		op.LeadingZeros: unary(func(a int64) int64 { return highestBit(a, 32) }),
		op.LeadingSigns: unary(func(a int64) int64 { return highestBit(a^a>>63, 32) }),
		op.LowestOne:    unary(func(a int64) int64 { return lowestBit(a, 32) }),
		op.CountOnesAdd: ints(func(a, b, _ int64) int64 { return onesCount(a) + b }),
		op.MbcntLo:      countBelowLane(0),
		op.MbcntHi:      countBelowLane(32),

		op.Class: test(isInClass),

		op.Lerp:    ints(averageBytes),
		op.Sad8:    accumulate(unsigned(8), distance),
		op.Sad16:   accumulate(unsigned(16), distance),
		op.Sad32:   accumulate(unsigned(32), distance),
		op.Msad:    accumulate(unsigned(8), maskedDistance),
		op.SadHi:   accumulate(unsigned(8), func(x, y int64) int64 { return distance(x, y) << 16 }),
		op.QsadPk:  slidingSums(distance),
		op.MqsadPk: slidingSums(maskedDistance),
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

func shiftAndPack(t isa.Type) evaluator {
	return ints(func(a, b, c int64) int64 { return saturate(a>>(c&31), t)&0xff | saturate(b>>(c&31), t)<<8 })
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
