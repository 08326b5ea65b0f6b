package uninit

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// rule says which bits of an operation's result are undefined. Missing sources are defined zeros.
type rule func(a, b, c value) value

// operation is what a rule is chosen by.
type operation struct {
	code     op.Code
	source   isa.Type // the first
	width    uint64   // of the result
	relation alu.Relation
	scalar   bool
}

// rule returns nil for an operation that is not understood.
func (o operation) rule() rule {
	for _, family := range [...]func() rule{o.logicRule, o.shiftRule, o.fieldRule, o.conversionRule} {
		if f := family(); f != nil {
			return f
		}
	}
	if f := o.integerRule(); f != nil && !o.source.IsFloat() {
		return f
	}
	if o.code == op.MulLegacy || o.code == op.MadLegacy || o.code == op.FmaLegacy { // in which zero times anything is zero
		return func(a, b, c value) value {
			if a.low(31).isZero() || b.low(31).isZero() {
				return spoiled(c, c, c)
			}
			return spoiled(a, b, c)
		}
	}
	if o.isOpaque() {
		return spoiled
	}
	return nil
}

// isOpaque reports whether any undefined bit of a source spoils all of the result.
func (o operation) isOpaque() bool {
	switch o.code {
	case op.Add, op.Sub, op.SubRev, op.Mul, op.Mad, op.Compare:
		return o.source.IsFloat()
	case op.Fma, op.MadMix, op.FmaMix, op.Dot2Half, op.Class,
		op.MinMax, op.MaxMin, op.Minimum, op.Maximum, op.Minimum3, op.Maximum3, op.MinimumMaximum, op.MaximumMinimum,
		op.Dot4FP8FP8, op.Dot4FP8BF8, op.Dot4BF8FP8, op.Dot4BF8BF8,
		op.Min, op.Max, op.Min3, op.Max3, op.Med3, op.Abs, op.AbsDiff, op.Lerp, op.Sad8, op.Sad16, op.Sad32, op.SadHi,
		op.Trunc, op.Ceil, op.Floor, op.RoundToEven, op.Fract, op.FrexpMant, op.FrexpExp, op.Ldexp,
		op.Rcp, op.Sqrt, op.Rsq, op.Exp, op.Log, op.Sin, op.Cos, op.DivScale, op.DivFmas, op.DivFixup, op.TrigPreop,
		op.CubeID, op.CubeSC, op.CubeTC, op.CubeMA, op.Cvt, op.CvtNearest, op.CvtFloor, op.CvtNorm,
		op.CountZeros, op.CountOnes, op.CountOnesAdd:
		return true
	}
	return false
}

// carries reports whether the operation's flag is bit 32 of its result. Any other flag says that the result is not zero.
func (o operation) carries() bool {
	switch o.code {
	case op.AddCo, op.SubCo, op.SubRevCo, op.AddCoCi, op.SubCoCi, op.SubRevCoCi, op.Lshl1Add, op.Lshl2Add, op.Lshl3Add, op.Lshl4Add:
		return true
	}
	return false
}

func ofTwo(f func(a, b value) value) rule { return func(a, b, _ value) value { return f(a, b) } }

func (o operation) logicRule() rule {
	switch o.code {
	case op.Mov:
		return func(a, _, _ value) value { return a }
	case op.CndMask:
		return func(a, b, c value) value { return choose(c, b, a) }
	case op.Not:
		return func(a, _, _ value) value { return not(a).asComputed() }
	case op.And:
		return ofTwo(and)
	case op.Or:
		return ofTwo(or)
	case op.Xor:
		return ofTwo(xor)
	case op.Xnor:
		return func(a, b, _ value) value { return not(xor(a, b)) }
	case op.Nand:
		return func(a, b, _ value) value { return not(and(a, b)).asComputed() }
	case op.Nor:
		return func(a, b, _ value) value { return not(or(a, b)).asComputed() }
	case op.AndN1:
		return func(a, b, _ value) value { return and(not(a), b) }
	case op.AndN2:
		return func(a, b, _ value) value { return and(a, not(b)) }
	case op.OrN1:
		return func(a, b, _ value) value { return or(not(a), b) }
	case op.OrN2:
		return func(a, b, _ value) value { return or(a, not(b)) }
	case op.Or3:
		return func(a, b, c value) value { return or(or(a, b), c) }
	case op.Xor3:
		return func(a, b, c value) value { return xor(xor(a, b), c) }
	case op.AndOr:
		return func(a, b, c value) value { return or(and(a, b), c) }
	case op.Bfi:
		return func(mask, b, c value) value { return or(and(mask, b), and(not(mask), c)) }
	}
	return nil
}

// byCount applies f if the bits of count that matter, those below limit, are defined.
// Whole bytes are moved when structures are copied. Any other distance is arithmetic.
func byCount(count value, limit uint64, f func(n uint64) value) value {
	if count.undefined&(limit-1) != 0 {
		return unknown
	}
	n := count.bits & (limit - 1)
	if n%8 != 0 {
		return f(n).asComputed()
	}
	return f(n)
}

func (o operation) shiftLeft(a, count value) value { return byCount(count, o.width, a.shifted) }

func (o operation) shiftRight(a, count value, signed bool) value {
	return byCount(count, o.width, func(n uint64) value { return a.field(n, o.width-n, signed) })
}

func (o operation) shiftRule() rule {
	joined := func(high, low value) value { return or(high.shifted(32), low.low(32)) }
	switch signed := o.code == op.Ashr || o.code == op.AshrRev; o.code {
	case op.Lshl:
		return ofTwo(o.shiftLeft)
	case op.LshlRev:
		return func(count, a, _ value) value { return o.shiftLeft(a, count) }
	case op.Lshr, op.Ashr:
		return func(a, count, _ value) value { return o.shiftRight(a, count, signed) }
	case op.LshrRev, op.AshrRev:
		return func(count, a, _ value) value { return o.shiftRight(a, count, signed) }
	case op.LshlOr:
		return func(a, count, c value) value { return or(o.shiftLeft(a, count), c) }
	case op.AlignBit:
		return func(a, b, count value) value {
			return byCount(count, 32, func(n uint64) value { return joined(a, b).field(n, 32, false) })
		}
	case op.AlignByte:
		return func(a, b, count value) value {
			return byCount(count.shifted(3), 32, func(n uint64) value { return joined(a, b).field(n, 32, false) })
		}
	case op.Perm:
		return func(a, b, selectors value) value { return permute(joined(a, b), selectors) }
	case op.BitReverse:
		return func(a, _, _ value) value {
			return a.apply(func(x uint64) uint64 { return bits.Reverse64(x) >> (64 - o.width) }).asComputed()
		}
	}
	return nil
}

// permute makes each byte from a byte, a sign or a constant.
func permute(source, selectors value) (result value) {
	for shift := uint64(0); shift < 32; shift += 8 {
		var picked value
		switch selector := selectors.field(shift, 8, false); {
		case selector.undefined != 0:
			picked = unknown
		case selector.bits < 8:
			picked = source.field(8*selector.bits, 8, false)
		case selector.bits < 12:
			picked = source.field(16*(selector.bits-8)+15, 1, true)
		case selector.bits > 12:
			picked = constant(0xff)
		}
		result = or(result, picked.low(8).shifted(shift))
	}
	return result
}

func (o operation) extract(a, offset, width value, widthLimit uint64) value {
	if width.undefined&(widthLimit-1) != 0 {
		return unknown
	}
	return byCount(offset, o.width, func(n uint64) value {
		return a.field(n, min(width.bits&(widthLimit-1), o.width-n), o.source.Class == isa.Signed)
	})
}

func (o operation) fieldRule() rule {
	halves := func(low, high uint64) rule {
		return func(a, b, _ value) value { return or(a.field(low, 16, false), b.field(high, 16, false).shifted(16)) }
	}
	switch o.code {
	case op.Bfe:
		if o.scalar {
			return func(a, b, _ value) value { return o.extract(a, b, b.field(16, 16, false), 128) }
		}
		return func(a, offset, width value) value { return o.extract(a, offset, width, 32) }
	case op.Bfm:
		return func(a, b, _ value) value { return o.shiftLeft(subtract(o.shiftLeft(constant(1), a), constant(1)), b) }
	case op.Pack:
		return halves(0, 0)
	case op.PackLH:
		return halves(0, 16)
	case op.PackHL:
		return halves(16, 0)
	case op.PackHH:
		return halves(16, 16)
	case op.Sext8:
		return func(a, _, _ value) value { return a.field(0, 8, true) }
	case op.Sext16:
		return func(a, _, _ value) value { return a.field(0, 16, true) }
	case op.BitSet0:
		return func(index, old, _ value) value { return and(old, not(o.shiftLeft(constant(1), index))) }
	case op.BitSet1:
		return func(index, old, _ value) value { return or(old, o.shiftLeft(constant(1), index)) }
	case op.BitCmp0, op.BitCmp1:
		return func(a, index, _ value) value { return value{undefined: o.shiftRight(a, index, false).undefined & 1} }
	case op.LowestOne:
		return func(a, _, _ value) value { return firstOne(a) }
	case op.LowestZero:
		return func(a, _, _ value) value { return firstOne(not(a)) }
	case op.LeadingZeros:
		return func(a, _, _ value) value { return firstOne(a.apply(bits.Reverse64)) }
	case op.LeadingSigns:
		return func(a, _, _ value) value {
			return firstOne(xor(a, a.field(63, 1, true)).low(uint64(o.source.Bits)).apply(bits.Reverse64))
		}
	}
	return nil
}

// firstOne is defined if no undefined bit comes before a defined one.
func firstOne(a value) value {
	before := a.low(uint64(lowest(a.least())))
	return spoiled(before, before, before)
}

// conversionRule is for the conversions that take or make parts of a register.
func (o operation) conversionRule() rule {
	whole := func(a value) value { return spoiled(a, a, a) }
	pair := func(a, b value, width uint64) value {
		return or(whole(a).low(width), whole(b).low(width).shifted(width))
	}
	switch o.code {
	case op.CvtByte0, op.CvtByte1, op.CvtByte2, op.CvtByte3:
		shift := map[op.Code]uint64{op.CvtByte1: 8, op.CvtByte2: 16, op.CvtByte3: 24}[o.code]
		return func(a, _, _ value) value { return whole(a.field(shift, 8, false)) }
	case op.CvtOffset:
		return func(a, _, _ value) value { return whole(a.low(4)) }
	case op.CvtFromFP8, op.CvtFromBF8:
		return func(a, _, _ value) value { return whole(a.low(8)) }
	case op.CvtPkFromFP8, op.CvtPkFromBF8:
		return func(a, _, _ value) value { return pair(a.low(8), a.field(8, 8, false), 32) }
	case op.CvtPkNormSigned, op.CvtPkNormUnsigned, op.CvtPkTowardZero, op.CvtPkSaturated, op.CvtPkSigned, op.CvtPkUnsigned:
		return func(a, b, _ value) value { return pair(a, b, 16) }
	case op.CvtPkToFP8, op.CvtPkToBF8:
		return func(a, b, _ value) value { return pair(a, b, 8) }
	case op.CvtStochasticFP8, op.CvtStochasticBF8:
		return func(a, _, _ value) value { return whole(a) }
	case op.SatPk:
		return func(a, _, _ value) value { return pair(a.low(16), a.field(16, 16, false), 8) }
	case op.CvtToByte:
		return func(a, index, old value) value {
			return byCount(index.shifted(3), 32, func(n uint64) value { return or(and(old, constant(^(0xff<<n))), whole(a).low(8).shifted(n)) })
		}
	}
	return nil
}

func (o operation) integerRule() rule {
	scaledSum := func(count uint64) rule {
		return func(a, b, _ value) value { return add(a.shifted(count).asComputed(), b) }
	}
	switch o.code {
	case op.Add, op.AddCo, op.AddOverflow:
		return ofTwo(add)
	case op.AddCoCi, op.Add3:
		return func(a, b, c value) value { return add(add(a, b), c) }
	case op.Sub, op.SubCo, op.SubOverflow, op.SubCoCi:
		return func(a, b, borrow value) value { return subtract(subtract(a, b), borrow) }
	case op.SubRev, op.SubRevCo, op.SubRevCoCi:
		return func(a, b, borrow value) value { return subtract(subtract(b, a), borrow) }
	case op.Xad:
		return func(a, b, c value) value { return add(xor(a, b), c) }
	case op.LshlAdd:
		return func(a, count, c value) value { return addOrJoin(o.shiftLeft(a, count).low(o.width), c) }
	case op.LshlAddWide:
		return func(a, count, c value) value { return addOrJoin(byCount(count, 8, a.shifted), c) }
	case op.AddLshl:
		return func(a, b, count value) value { return o.shiftLeft(add(a, b), count) }
	case op.Lshl1Add:
		return scaledSum(1)
	case op.Lshl2Add:
		return scaledSum(2)
	case op.Lshl3Add:
		return scaledSum(3)
	case op.Lshl4Add:
		return scaledSum(4)
	case op.Mul:
		return ofTwo(multiply)
	case op.MulHi:
		return func(a, b, _ value) value { return multiply(a, b).field(32, 32, false) }
	case op.Mad, op.MadWide:
		return func(a, b, c value) value { return add(multiply(a, b), c) }
	case op.Dot2:
		return o.dotProduct(16)
	case op.Dot4:
		return o.dotProduct(8)
	case op.Dot8:
		return o.dotProduct(4)
	case op.Compare:
		return ofTwo(o.compare)
	}
	return nil
}

// dotProduct ignores an element whose partner is zero, as in the padding of quantised rows.
func (o operation) dotProduct(width uint64) rule {
	return func(a, b, sum value) value {
		for shift := uint64(0); shift < 32; shift += width {
			if multiply(a.field(shift, width, false), b.field(shift, width, false)).undefined != 0 {
				return unknown
			}
		}
		return spoiled(sum, sum, sum)
	}
}

// compare is undefined if the relation holds for some values of the undefined bits, and not for others.
func (o operation) compare(a, b value) value {
	if o.source.Class == isa.Signed {
		sign := uint64(1) << (o.source.Bits - 1)
		a, b = a.low(uint64(o.source.Bits)), b.low(uint64(o.source.Bits))
		a.bits, b.bits = a.bits^sign, b.bits^sign
	}
	var possible alu.Relation
	if a.least() < b.greatest() {
		possible |= alu.Less
	}
	if a.greatest() > b.least() {
		possible |= alu.Greater
	}
	if xor(a, b).least() == 0 {
		possible |= alu.Equal
	}
	if possible&o.relation != 0 && possible&^o.relation != 0 {
		return unknown
	}
	return value{}
}
