package jit

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// gives makes a lowering of a formula for a result of up to 32 bits.
func gives(f func(o *operation) value) lowering { return func(o *operation) { o.result[0] = f(o) } }

// integerLowerings is keyed by mnemonic or by stem, like the definitions in package alu.
var integerLowerings = sync.OnceValue(func() map[string]lowering {
	move := func(o *operation) { o.result = o.src[0] }
	multiply := gives(func(o *operation) value { return o.op(x86.PMULLD, o.a, o.b) })
	multiplyAdd := gives(func(o *operation) value { return o.add(o.op(x86.PMULLD, o.a, o.b), o.c) })
	return map[string]lowering{
		"mov": move, "accvgpr_mov": move, "accvgpr_read": move, "accvgpr_write": move,
		"cndmask": gives(func(o *operation) value { return o.choose(o.c, o.b, o.a) }),

		"add":        gives(func(o *operation) value { return o.add(o.a, o.b) }),
		"sub":        gives(func(o *operation) value { return o.sub(o.a, o.b) }),
		"subrev":     gives(func(o *operation) value { return o.sub(o.b, o.a) }),
		"add_co":     func(o *operation) { o.result[0], o.flags = o.addCarrying(o.a, o.b, 0) },
		"addc_co":    func(o *operation) { o.result[0], o.flags = o.addCarrying(o.a, o.b, o.c) },
		"sub_co":     func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.a, o.b, 0) },
		"subb_co":    func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.a, o.b, o.c) },
		"subrev_co":  func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.b, o.a, 0) },
		"subbrev_co": func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.b, o.a, o.c) },
		"add3":       gives(func(o *operation) value { return o.add(o.add(o.a, o.b), o.c) }),
		"xad":        gives(func(o *operation) value { return o.add(o.xor(o.a, o.b), o.c) }),
		"lshl_add":   gives(func(o *operation) value { return o.add(o.shift(x86.Left, o.a, o.low(o.b, 5)), o.c) }),
		"add_lshl":   gives(func(o *operation) value { return o.shift(x86.Left, o.add(o.a, o.b), o.low(o.c, 5)) }),
		"mul":        multiply, "mul_lo": multiply, "mad": multiplyAdd, "mad_legacy": multiplyAdd,
		"mul_hi": gives(func(o *operation) value { return o.wideProduct()[1] }),

		"v_lshl_add_u64": func(o *operation) { o.result, _ = o.addWide(o.shiftWide(x86.Left, o.src[0], o.low(o.b, 3)), o.src[2]) },
		"v_mad_u64_u32":  func(o *operation) { o.result, o.flags = o.addWide(o.wideProduct(), o.src[2]) },
		"v_mad_i64_i32": func(o *operation) {
			product := o.wideProduct()
			o.result, o.flags = o.addWide(product, o.src[2])
			o.flags = o.xor(o.flags, o.signs(o.xor(product[1], o.src[2][1])))
		},

		"min":  gives(func(o *operation) value { return o.least(o.a, o.b) }),
		"max":  gives(func(o *operation) value { return o.most(o.a, o.b) }),
		"min3": gives(func(o *operation) value { return o.least(o.least(o.a, o.b), o.c) }),
		"max3": gives(func(o *operation) value { return o.most(o.most(o.a, o.b), o.c) }),
		"med3": gives(func(o *operation) value { return o.most(o.least(o.a, o.b), o.least(o.most(o.a, o.b), o.c)) }),

		"not":     gives(func(o *operation) value { return o.not(o.a) }),
		"and":     gives(func(o *operation) value { return o.and(o.a, o.b) }),
		"or":      gives(func(o *operation) value { return o.or(o.a, o.b) }),
		"xor":     gives(func(o *operation) value { return o.xor(o.a, o.b) }),
		"xnor":    gives(func(o *operation) value { return o.not(o.xor(o.a, o.b)) }),
		"or3":     gives(func(o *operation) value { return o.or(o.or(o.a, o.b), o.c) }),
		"and_or":  gives(func(o *operation) value { return o.or(o.and(o.a, o.b), o.c) }),
		"lshl_or": gives(func(o *operation) value { return o.or(o.shift(x86.Left, o.a, o.low(o.b, 5)), o.c) }),
		"lshlrev": shiftSecond(x86.Left), "lshrrev": shiftSecond(x86.Right), "ashrrev": shiftSecond(x86.RightSigned),

		"bfe":      gives(extractField),
		"bfi":      gives(func(o *operation) value { return o.or(o.and(o.a, o.b), o.andNot(o.c, o.a)) }),
		"bfm":      gives(func(o *operation) value { return o.shift(x86.Left, o.lowOnes(o.low(o.a, 5)), o.low(o.b, 5)) }),
		"alignbit": gives(func(o *operation) value { return o.shiftWide(x86.Right, number{o.b, o.a}, o.low(o.c, 5))[0] }),
		"perm":     gives(permuteBytes),
		"pack":     gives(func(o *operation) value { return o.or(o.a, o.shiftBy(x86.Left, o.b, 16)) }),
		"bfrev":    gives(reverseBits),
		"bcnt":     gives(func(o *operation) value { return o.add(o.countOnes(o.a), o.b) }),
		"ffbh":     gives(highestBit),
		"ffbl": gives(func(o *operation) value {
			return o.or(o.countOnes(o.andNot(o.add(o.a, o.constant(allOnes)), o.a)), o.isZero(o.a))
		}),
		"mbcnt_lo": countBelowLane(0), "mbcnt_hi": countBelowLane(32),

		"cmp_class": isInClass, "cvt": integerToFloat,
		"cvt_f32_ubyte0": byteToFloat(0), "cvt_f32_ubyte1": byteToFloat(1),
		"cvt_f32_ubyte2": byteToFloat(2), "cvt_f32_ubyte3": byteToFloat(3),
	}
})

func (o *operation) isSigned() bool { return o.source.Class == isa.Signed }

func (o *operation) bySign(signed, unsigned x86.VectorOp, x, y value) value {
	if o.isSigned() {
		return o.op(signed, x, y)
	}
	return o.op(unsigned, x, y)
}

func (o *operation) least(x, y value) value { return o.bySign(x86.PMINSD, x86.PMINUD, x, y) }
func (o *operation) most(x, y value) value  { return o.bySign(x86.PMAXSD, x86.PMAXUD, x, y) }

// addCarrying takes and gives its carry as a mask, which as a number is -1. It may take none.
func (b *builder) addCarrying(x, y, carry value) (sum, carryOut value) {
	sum = b.add(x, y)
	if carry != 0 {
		sum = b.sub(sum, carry)
	}
	return sum, b.signs(b.or(b.and(x, y), b.andNot(b.or(x, y), sum)))
}

func (b *builder) subBorrowing(x, y, borrow value) (difference, borrowOut value) {
	difference = b.sub(x, y)
	if borrow == 0 {
		return difference, b.below(x, y)
	}
	return b.add(difference, borrow), b.or(b.below(x, y), b.and(b.equal(x, y), borrow))
}

func (b *builder) addWide(x, y number) (sum number, carry value) {
	sum[0], carry = b.addCarrying(x[0], y[0], 0)
	sum[1], carry = b.addCarrying(x[1], y[1], carry)
	return sum, carry
}

// wideProduct multiplies the even and the odd lanes apart, as x86 widens only the even ones.
func (o *operation) wideProduct() number {
	odd := func(x value) value { return o.opWith(x86.PSHUFD, 0, x, 0xf5) }
	evens, odds := o.bySign(x86.PMULDQ, x86.PMULUDQ, o.a, o.b), o.bySign(x86.PMULDQ, x86.PMULUDQ, odd(o.a), odd(o.b))
	first, second := o.op(x86.PUNPCKLDQ, evens, odds), o.op(x86.PUNPCKHDQ, evens, odds)
	return number{o.opWith(x86.SHUFPS, first, second, 0x44), o.opWith(x86.SHUFPS, first, second, 0xee)}
}

// shiftWide relies on a negative count being a huge one, which shifts everything out.
func (b *builder) shiftWide(kind x86.Shift, x number, count value) number {
	under, over := b.sub(b.constant(32), count), b.sub(count, b.constant(32))
	switch kind {
	case x86.Left:
		carried := b.or(b.shift(x86.Right, x[0], under), b.shift(x86.Left, x[0], over))
		return number{b.shift(kind, x[0], count), b.or(b.shift(kind, x[1], count), carried)}
	case x86.Right:
		carried := b.or(b.shift(x86.Left, x[1], under), b.shift(x86.Right, x[1], over))
		return number{b.or(b.shift(kind, x[0], count), carried), b.shift(kind, x[1], count)}
	}
	signs := b.signs(x[1])
	shifted := b.shiftWide(x86.Right, number{b.xor(x[0], signs), b.xor(x[1], signs)}, count)
	return number{b.xor(shifted[0], signs), b.xor(shifted[1], signs)}
}

// shiftSecond shifts the second source by the first.
func shiftSecond(kind x86.Shift) lowering {
	return func(o *operation) {
		count := o.and(o.a, o.constant(uint32(o.form.Dst.Type.Bits-1)))
		if o.form.Dst.Regs == 2 {
			o.result = o.shiftWide(kind, o.src[1], count)
		} else {
			o.result[0] = o.shift(kind, o.b, count)
		}
	}
}

// lowOnes returns a mask of count bits.
func (b *builder) lowOnes(count value) value {
	return b.not(b.shift(x86.Left, b.constant(allOnes), count))
}

func extractField(o *operation) value {
	offset, count := o.low(o.b, 5), o.low(o.c, 5)
	if !o.isSigned() {
		return o.and(o.shift(x86.Right, o.a, offset), o.lowOnes(count))
	}
	spare := o.sub(o.constant(32), count)
	return o.shift(x86.RightSigned, o.shift(x86.Left, o.shift(x86.RightSigned, o.a, offset), spare), spare)
}

// mapNibbles looks up the low and the high nibble of each byte.
func (b *builder) mapNibbles(x value, f func(nibble uint8) uint8) (low, high value) {
	var entries [16]byte
	for i := range entries {
		entries[i] = f(uint8(i))
	}
	table, nibbles := b.byteTable(entries), b.constant(0x0f0f0f0f)
	return b.op(x86.PSHUFB, table, b.and(x, nibbles)), b.op(x86.PSHUFB, table, b.and(b.shiftBy(x86.Right, x, 4), nibbles))
}

func (b *builder) countOnes(x value) value {
	perByte := b.add(b.mapNibbles(x, func(n uint8) uint8 { return uint8(bits.OnesCount8(n)) }))
	return b.shiftBy(x86.Right, b.op(x86.PMULLD, perByte, b.constant(0x01010101)), 24)
}

func reverseBits(o *operation) value {
	low, high := o.mapNibbles(o.a, func(n uint8) uint8 { return bits.Reverse8(n) >> 4 })
	reversedBytes := o.byteTable([16]byte{3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12})
	return o.op(x86.PSHUFB, o.or(o.shiftBy(x86.Left, low, 4), high), reversedBytes)
}

func highestBit(o *operation) value {
	x := o.a
	if o.isSigned() {
		x = o.xor(x, o.signs(x))
	}
	smeared := x
	for count := 1; count < 32; count *= 2 {
		smeared = o.or(smeared, o.shiftBy(x86.Right, smeared, count))
	}
	return o.or(o.countOnes(o.not(smeared)), o.isZero(x))
}

func countBelowLane(first int) lowering {
	return gives(func(o *operation) value {
		lower := o.perLane(func(lane int) uint32 { return uint32((uint64(1)<<lane - 1) >> first) })
		return o.add(o.countOnes(o.and(o.a, lower)), o.b)
	})
}

// permuteBytes picks from four sources of four bytes each: the second operand, the
// first, their halves' signs, and constants.
func permuteBytes(o *operation) value {
	selectors := o.op(x86.PMINUB, o.c, o.constant(0x0d0d0d0d))
	within := o.or(o.and(selectors, o.constant(0x03030303)), o.table(func(i uint32) uint32 { return i % 4 * 0x04040404 }))
	signBytes := func(x value) value {
		return o.or(o.low(o.signs(o.shiftBy(x86.Left, x, 16)), 8), o.and(o.signs(x), o.constant(0xff00)))
	}
	signs := o.or(signBytes(o.b), o.shiftBy(x86.Left, signBytes(o.a), 16))
	result := o.constant(0)
	for n, source := range []value{o.b, o.a, signs, o.constant(0xff00)} {
		var isFromSource [16]byte
		copy(isFromSource[4*n:], "\xff\xff\xff\xff")
		result = o.or(result, o.and(o.op(x86.PSHUFB, source, within), o.op(x86.PSHUFB, o.byteTable(isFromSource), selectors)))
	}
	return result
}

func compareIntegers(holds alu.Relation) lowering {
	return func(o *operation) {
		x, y := o.src[0], o.src[1]
		equal := o.equal(x[0], y[0])
		if o.source.Bits == 64 {
			equal = o.and(equal, o.equal(x[1], y[1]))
		}
		// A relation of two or three outcomes is the opposite of a smaller one.
		outcome := holds & (alu.Less | alu.Equal | alu.Greater)
		inverts := outcome&(outcome-1) != 0
		if inverts {
			outcome ^= alu.Less | alu.Equal | alu.Greater
		}
		o.flags = [...]value{0: o.constant(0), alu.Less: o.precedes(x, y), alu.Equal: equal, alu.Greater: o.precedes(y, x)}[outcome]
		if inverts {
			o.flags = o.not(o.flags)
		}
	}
}

func (o *operation) precedes(x, y number) value {
	less := o.below
	if o.isSigned() {
		less = o.less
	}
	if o.source.Bits < 64 {
		return less(x[0], y[0])
	}
	return o.or(less(x[1], y[1]), o.and(o.equal(x[1], y[1]), o.below(x[0], y[0])))
}
