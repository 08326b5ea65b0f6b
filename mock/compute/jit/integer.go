package jit

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// gives makes a lowering of a formula for a result of up to 32 bits.
func gives(f func(o *operation) value) lowering { return func(o *operation) { o.result[0] = f(o) } }

// integerLowerings follow the definitions in package alu.
var integerLowerings = sync.OnceValue(func() map[op.Code]lowering {
	move := func(o *operation) { o.result = o.src[0] }
	multiply := gives(func(o *operation) value { return o.op(x86.PMULLD, o.a, o.b) })
	multiplyAdd := gives(func(o *operation) value { return o.add(o.op(x86.PMULLD, o.a, o.b), o.c) })
	return map[op.Code]lowering{
		op.Mov:     move,
		op.CndMask: gives(func(o *operation) value { return o.choose(o.c, o.b, o.a) }),

		op.Add:        gives(func(o *operation) value { return o.add(o.a, o.b) }),
		op.Sub:        gives(func(o *operation) value { return o.sub(o.a, o.b) }),
		op.SubRev:     gives(func(o *operation) value { return o.sub(o.b, o.a) }),
		op.AddCo:      func(o *operation) { o.result[0], o.flags = o.addCarrying(o.a, o.b, 0) },
		op.AddCoCi:    func(o *operation) { o.result[0], o.flags = o.addCarrying(o.a, o.b, o.c) },
		op.SubCo:      func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.a, o.b, 0) },
		op.SubCoCi:    func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.a, o.b, o.c) },
		op.SubRevCo:   func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.b, o.a, 0) },
		op.SubRevCoCi: func(o *operation) { o.result[0], o.flags = o.subBorrowing(o.b, o.a, o.c) },
		op.Add3:       gives(func(o *operation) value { return o.add(o.add(o.a, o.b), o.c) }),
		op.Xad:        gives(func(o *operation) value { return o.add(o.xor(o.a, o.b), o.c) }),
		op.LshlAdd:    gives(func(o *operation) value { return o.add(o.shift(x86.Left, o.a, o.low(o.b, 5)), o.c) }),
		op.AddLshl:    gives(func(o *operation) value { return o.shift(x86.Left, o.add(o.a, o.b), o.low(o.c, 5)) }),
		op.Mul:        multiply, op.Mad: multiplyAdd,
		op.MulHi: gives(func(o *operation) value { return o.wideProduct()[1] }),

		op.LshlAddWide: func(o *operation) { o.result, _ = o.addWide(o.shiftWide(x86.Left, o.src[0], o.low(o.b, 3)), o.src[2]) },
		op.MadWide: func(o *operation) {
			product := o.wideProduct()
			if o.result, o.flags = o.addWide(product, o.src[2]); o.isSigned() {
				o.flags = o.xor(o.flags, o.signs(o.xor(product[1], o.src[2][1])))
			}
		},

		op.Min:    gives(func(o *operation) value { return o.least(o.a, o.b) }),
		op.Max:    gives(func(o *operation) value { return o.most(o.a, o.b) }),
		op.Min3:   gives(func(o *operation) value { return o.least(o.least(o.a, o.b), o.c) }),
		op.Max3:   gives(func(o *operation) value { return o.most(o.most(o.a, o.b), o.c) }),
		op.MinMax: gives(func(o *operation) value { return o.most(o.least(o.a, o.b), o.c) }),
		op.MaxMin: gives(func(o *operation) value { return o.least(o.most(o.a, o.b), o.c) }),
		op.Med3:   gives(func(o *operation) value { return o.most(o.least(o.a, o.b), o.least(o.most(o.a, o.b), o.c)) }),

		op.Not:     gives(func(o *operation) value { return o.not(o.a) }),
		op.And:     gives(func(o *operation) value { return o.and(o.a, o.b) }),
		op.Or:      gives(func(o *operation) value { return o.or(o.a, o.b) }),
		op.Xor:     gives(func(o *operation) value { return o.xor(o.a, o.b) }),
		op.Xnor:    gives(func(o *operation) value { return o.not(o.xor(o.a, o.b)) }),
		op.Or3:     gives(func(o *operation) value { return o.or(o.or(o.a, o.b), o.c) }),
		op.Xor3:    gives(func(o *operation) value { return o.xor(o.xor(o.a, o.b), o.c) }),
		op.BitOp3:  gives(applyTable),
		op.AndOr:   gives(func(o *operation) value { return o.or(o.and(o.a, o.b), o.c) }),
		op.LshlOr:  gives(func(o *operation) value { return o.or(o.shift(x86.Left, o.a, o.low(o.b, 5)), o.c) }),
		op.LshlRev: shiftSecond(x86.Left), op.LshrRev: shiftSecond(x86.Right), op.AshrRev: shiftSecond(x86.RightSigned),

		op.Bfe:      gives(extractField),
		op.Bfi:      gives(func(o *operation) value { return o.or(o.and(o.a, o.b), o.andNot(o.c, o.a)) }),
		op.Bfm:      gives(func(o *operation) value { return o.shift(x86.Left, o.lowOnes(o.low(o.a, 5)), o.low(o.b, 5)) }),
		op.AlignBit: gives(func(o *operation) value { return o.shiftWide(x86.Right, number{o.b, o.a}, o.low(o.c, 5))[0] }),
		op.AlignByte: gives(func(o *operation) value {
			return o.shiftWide(x86.Right, number{o.b, o.a}, o.shiftBy(x86.Left, o.low(o.c, 2), 3))[0]
		}),
		op.Perm:         gives(permuteBytes),
		op.Pack:         gives(func(o *operation) value { return o.or(o.a, o.shiftBy(x86.Left, o.b, 16)) }),
		op.BitReverse:   gives(reverseBits),
		op.CountOnesAdd: gives(func(o *operation) value { return o.add(o.countOnes(o.a), o.b) }),
		op.LeadingZeros: gives(highestBit), op.LeadingSigns: gives(highestBit),
		op.LowestOne: gives(func(o *operation) value {
			return o.or(o.countOnes(o.andNot(o.add(o.a, o.constant(allOnes)), o.a)), o.isZero(o.a))
		}),
		op.MbcntLo: countBelowLane(0), op.MbcntHi: countBelowLane(32),

		op.Dot2: integerDotProduct, op.Dot4: integerDotProduct, op.Dot8: integerDotProduct, op.Dot2Half: halfDotProduct,

		op.Sad8: sumOver(8, (*builder).distance), op.Sad16: sumOver(16, (*builder).distance), op.Sad32: sumOver(32, (*builder).distance),
		op.SadHi: sumOver(8, func(b *builder, x, y value) value { return b.shiftBy(x86.Left, b.distance(x, y), 16) }),
		op.Msad:  sumOver(8, func(b *builder, x, y value) value { return b.andNot(b.distance(x, y), b.isZero(y)) }),
		op.Lerp:  gives(averageBytes),

		op.CvtPkSaturated: gives(func(o *operation) value {
			return o.joinWords(o.toSixteenBits(o.a, o.isSigned()), o.toSixteenBits(o.b, o.isSigned()))
		}),

		op.Class: isInClass, op.Cvt: integerToFloat,
		op.CvtByte0: byteToFloat(0), op.CvtByte1: byteToFloat(1),
		op.CvtByte2: byteToFloat(2), op.CvtByte3: byteToFloat(3),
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
	if carry == 0 || b.is(carry, 0) {
		return sum, b.below(sum, x)
	}
	sum = b.sub(sum, carry)
	return sum, b.signs(b.or(b.and(x, y), b.andNot(b.or(x, y), sum)))
}

func (b *builder) subBorrowing(x, y, borrow value) (difference, borrowOut value) {
	difference = b.sub(x, y)
	if borrow == 0 {
		return difference, b.below(x, y)
	}
	return b.add(difference, borrow), b.or(b.below(x, y), b.and(b.equal(x, y), borrow))
}

// addSaturating is for signed numbers.
func (b *builder) addSaturating(x, y value) value {
	sum := b.add(x, y)
	return b.choose(b.signs(b.and(b.xor(sum, x), b.xor(sum, y))), b.flipSign(b.signs(sum)), sum)
}

func (b *builder) addWide(x, y number) (sum number, carry value) {
	sum[0], carry = b.addCarrying(x[0], y[0], 0)
	sum[1], carry = b.addCarrying(x[1], y[1], carry)
	return sum, carry
}

func (b *builder) distance(x, y value) value {
	return b.sub(b.op(x86.PMAXUD, x, y), b.op(x86.PMINUD, x, y))
}

// sumOver adds a function of the first two sources' corresponding parts to the third.
func sumOver(bits uint8, f func(b *builder, x, y value) value) lowering {
	return gives(func(o *operation) value {
		sum := o.c
		for part := (isa.Field{Bits: bits}); part.Shift < 32; part.Shift += bits {
			sum = o.add(sum, f(o.builder, o.field(o.a, part, false), o.field(o.b, part, false)))
		}
		return sum
	})
}

func averageBytes(o *operation) value {
	differences := o.xor(o.a, o.b)
	roundedDown := o.add(o.and(o.a, o.b), o.and(o.shiftBy(x86.Right, differences, 1), o.constant(0x7f7f7f7f)))
	return o.add(roundedDown, o.and(o.and(differences, o.c), o.constant(0x01010101)))
}

// toSixteenBits saturates.
func (b *builder) toSixteenBits(x value, signed bool) value {
	if signed {
		return b.op(x86.PMINSD, b.op(x86.PMAXSD, x, b.constant(0xffff8000)), b.constant(0x7fff))
	}
	return b.op(x86.PMINUD, x, b.constant(0xffff))
}

func (b *builder) joinWords(low, high value) value {
	return b.or(b.low(low, 16), b.shiftBy(x86.Left, high, 16))
}

// wideProduct gets the high dwords of the even and the odd lanes apart, as x86 widens only the even ones.
func (o *operation) wideProduct() number {
	odd := func(x value) value {
		if o.isUniform(x) {
			return x
		}
		return o.opWith(x86.PSHUFD, 0, x, 0xf5)
	}
	low := o.op(x86.PMULLD, o.a, o.b)
	evens, odds := o.bySign(x86.PMULDQ, x86.PMULUDQ, o.a, o.b), o.bySign(x86.PMULDQ, x86.PMULUDQ, odd(o.a), odd(o.b))
	if o.width == 64 {
		return number{low, o.accumulate(x86.PERMT2D, evens, o.table(func(i uint32) uint32 { return (i | 1) + i%2*16 }), odds)}
	}
	return number{low, o.blend(odd(evens), odds, 0xaa)}
}

// shiftWide relies on a negative count being a huge one, which shifts everything out.
func (b *builder) shiftWide(kind x86.Shift, x number, count value) number {
	under, over := b.sub(b.constant(32), count), b.sub(count, b.constant(32))
	switch kind {
	case x86.Left:
		if n, ok := b.asConstant(count); ok && n < 32 && b.nodes[x[1]].origin == shiftExpression(x86.RightSigned, x[0], 31) { // a signed index
			return number{b.shiftBy(kind, x[0], int(n)), b.shiftBy(x86.RightSigned, x[0], int(min(32-n, 31)))}
		}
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

// applyTable splits the truth table on each source in turn.
func applyTable(o *operation) value {
	var results []value
	for row := range 8 {
		results = append(results, o.constant(-uint32(o.form.Table>>row&1)))
	}
	for _, source := range []value{o.c, o.b, o.a} {
		for i := range len(results) / 2 {
			unset, set := results[2*i], results[2*i+1]
			if results[i] = unset; set != unset {
				results[i] = o.xor(unset, o.and(o.xor(unset, set), source))
			}
		}
		results = results[:len(results)/2]
	}
	return results[0]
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
	if o.width == 64 {
		return o.or(o.unary(x86.PLZCNTD, x), o.isZero(x))
	}
	smeared := x
	for count := 1; count < 32; count *= 2 {
		smeared = o.or(smeared, o.shiftBy(x86.Right, smeared, count))
	}
	return o.or(o.countOnes(o.not(smeared)), o.isZero(x))
}

func countBelowLane(first int) lowering {
	return gives(func(o *operation) value {
		lower := func(lane int) uint32 { return uint32((uint64(1)<<lane - 1) >> first) }
		if mask, ok := o.asConstant(o.a); ok { // as when a work-item asks for its lane
			return o.add(o.perLane(func(lane int) uint32 { return uint32(bits.OnesCount32(mask & lower(lane))) }), o.b)
		}
		return o.add(o.countOnes(o.and(o.a, o.perLane(lower))), o.b)
	})
}

// permuteBytes picks from four sources of four bytes each: the second operand, the
// first, their halves' signs, and constants.
func permuteBytes(o *operation) value {
	if selectors, ok := o.asConstant(o.c); ok && selectors&0x08080808&^(selectors<<1) == 0 { // none asks for a sign
		return o.permuteKnownBytes(selectors)
	}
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

func (o *operation) permuteKnownBytes(selectors uint32) value {
	const nothing, zero = 0x80, 12
	var orders [2][16]byte
	var used [2]bool
	var ones uint32
	for i := range 16 {
		orders[0][i], orders[1][i] = nothing, nothing
		switch selector := byte(selectors >> (i % 4 * 8)); {
		case selector < 8:
			orders[selector/4][i], used[selector/4] = byte(i&^3)+selector%4, true
		case selector > zero:
			ones |= 0xff << (i % 4 * 8)
		}
	}
	result := o.constant(ones)
	for n, source := range [...]value{o.b, o.a} {
		if used[n] {
			result = o.or(result, o.op(x86.PSHUFB, source, o.byteTable(orders[n])))
		}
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
