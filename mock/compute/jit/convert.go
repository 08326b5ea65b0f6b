package jit

import (
	"math"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// splitDoubles pairs low and high dwords. Of each four lanes, the first vector gets the first two.
func (b *builder) splitDoubles(raw number) number {
	if n, ok := b.splits[raw]; ok {
		return n
	}
	low, isLow := b.asConstant(raw[0])
	if high, isHigh := b.asConstant(raw[1]); isLow && isHigh {
		v := b.table(func(i uint32) uint32 { return [...]uint32{low, high}[i%2] })
		return number{v, v}
	}
	if b.isUniform(raw[0]) && b.isUniform(raw[1]) {
		v := b.op(x86.PUNPCKLDQ, raw[0], raw[1])
		return number{v, v}
	}
	return number{b.op(x86.PUNPCKLDQ, raw[0], raw[1]), b.op(x86.PUNPCKHDQ, raw[0], raw[1])}
}

// joinDoubles is the reverse of splitDoubles.
func (b *builder) joinDoubles(n number) number {
	raw := number{b.opWith(x86.SHUFPS, n[0], n[1], 0x88), b.opWith(x86.SHUFPS, n[0], n[1], 0xdd)}
	b.splits[raw] = n
	return raw
}

// toDoubles applies a widening conversion, which reads the first half of a vector.
func (b *builder) toDoubles(convert x86.VectorOp, x value) (n number) {
	for half := range uint32(2) {
		n[half] = b.unary(convert, b.permute(x, func(i uint32) uint32 { return i/2*4 + 2*half + i%2 }))
	}
	return n
}

// fromDoubles applies a narrowing conversion, which writes the first half of a vector.
func (b *builder) fromDoubles(convert x86.VectorOp, n number) value {
	if b.width == 64 {
		order := b.table(func(i uint32) uint32 { return i/4*2 + i%2 + i/2%2*16 })
		return b.accumulate(x86.PERMT2D, b.unary(convert, n[0]), order, b.unary(convert, n[1]))
	}
	spread := func(x value) value {
		return b.permute(b.unary(convert, x), func(i uint32) uint32 { return i/4*2 + i%2 })
	}
	return b.op(x86.PUNPCKLQDQ, spread(n[0]), spread(n[1]))
}

func (b *builder) fromHalves(raw value) value {
	raw = b.within(raw, 0xffff)
	if c, ok := b.asConstant(raw); ok {
		return b.constant(math.Float32bits(float32(alu.Half.Decode(uint64(c & 0xffff)))))
	}
	if e := b.nodes[raw].origin; e.op == x86.PMOVZXWD {
		return b.unary(x86.CVTPH2PS, e.args[1])
	}
	return b.unary(x86.CVTPH2PS, b.narrow(raw, 2))
}

// fromSixteenBits widens halves or bfloat16s.
func (b *builder) fromSixteenBits(raw value, t isa.Type) value {
	if t.Class == isa.Brain {
		return b.shiftBy(x86.Left, raw, 16)
	}
	return b.fromHalves(raw)
}

// toBrains rounds singles to the nearest bfloat16.
func (b *builder) toBrains(x value) value {
	rounded := b.add(b.add(x, b.constant(0x7fff)), b.field(x, isa.Field{Shift: 16, Bits: 1}, false))
	return b.shiftBy(x86.Right, b.choose(b.floats(32).isNaN(x), b.or(x, b.constant(1<<22)), rounded), 16)
}

func (b *builder) toHalves(x value, rounding int) value {
	packed := b.once(expression{op: x86.CVTPS2PH, args: arguments{x}, immediate: rounding}, false, func(dst x86.Vec, args registers) {
		b.Vector(x86.CVTPS2PH, b.width, args[0], 0, dst.Direct(), rounding&3)
	})
	return b.clearing(b.unary(x86.PMOVZXWD, packed), 0xffff0000)
}

// packs converts two sources to sixteen bits each, and puts them side by side.
func packs(convert func(b *builder, x value) value) lowering {
	return gives(func(o *operation) value {
		return o.joinWords(convert(o.builder, o.a), convert(o.builder, o.b))
	})
}

func byteToFloat(n uint8) lowering {
	return gives(func(o *operation) value {
		return o.unary(x86.CVTDQ2PS, o.field(o.a, isa.Field{Shift: 8 * n, Bits: 8}, false))
	})
}

func integerToFloat(o *operation) {
	f := o.floats(o.form.Dst.Type.Bits)
	switch fitsSigned := o.isSigned() || o.source.Bits < 32; {
	case f.bits == 64 && fitsSigned:
		o.result = o.toDoubles(x86.CVTDQ2PD, o.a)
	case f.bits == 64:
		for i, x := range o.toDoubles(x86.CVTDQ2PD, o.flipSign(o.a)) {
			o.result[i] = f.op(x86.ADDPS, x, f.constant(1<<31))
		}
	case fitsSigned:
		o.result[0] = o.unary(x86.CVTDQ2PS, o.a)
	default:
		high, low := o.unary(x86.CVTDQ2PS, o.shiftBy(x86.Right, o.a, 16)), o.unary(x86.CVTDQ2PS, o.low(o.a, 16))
		o.result[0] = f.fused(high, f.constant(1<<16), low)
	}
}

func convertFloat(o *operation) {
	switch to := o.form.Dst.Type; {
	case to.Class != isa.Float && o.source.Bits == 64:
		o.result[0] = o.doublesToIntegers(to.Class == isa.Signed)
	case to.Class != isa.Float && to.Bits == 32:
		o.result[0] = o.floats(32).toIntegers(o.a, to.Class == isa.Signed)
	case to.Class != isa.Float:
		o.result[0] = o.singlesToWords(o.a, to.Class == isa.Signed)
	case to.Bits == 64:
		o.result = o.toDoubles(x86.CVTPS2PD, o.a)
	case o.source.Bits == 64:
		o.result[0] = o.fromDoubles(x86.CVTPD2PS, o.src[0])
	default:
		o.result = o.src[0]
	}
}

func (b *builder) singlesToWords(x value, signed bool) value {
	return b.toSixteenBits(b.floats(32).toIntegers(x, signed), signed)
}

// roundsToInteger rounds down, or else up from a half.
func roundsToInteger(nearest bool) lowering {
	return gives(func(o *operation) value {
		f := o.floats(32)
		whole := f.round(o.a, downward)
		if nearest {
			whole = f.op(x86.ADDPS, whole, f.and(f.relates(f.op(x86.SUBPS, o.a, whole), f.constant(0.5), alu.Equal|alu.Greater), f.constant(1)))
		}
		return f.toIntegers(whole, true)
	})
}

func insertAsByte(o *operation) value {
	f, shift := o.floats(32), o.shiftBy(x86.Left, o.low(o.b, 2), 3)
	converted := o.op(x86.PMINUD, f.toIntegers(f.round(o.a, toNearest), false), o.constant(0xff))
	return o.or(o.andNot(o.c, o.shift(x86.Left, o.constant(0xff), shift)), o.shift(x86.Left, converted, shift))
}

func widenEightBits(code op.Code, ocp bool) lowering {
	format, bf8 := alu.EightBitFormats(ocp)
	if code == op.CvtFromBF8 {
		format = bf8
	}
	return gives(func(o *operation) value { return o.fromMinifloats(o.low(o.a, 8), format) })
}

// toIntegers saturates, and turns a NaN into zero, where x86 gives the lowest integer for both.
func (f floats) toIntegers(x value, signed bool) value {
	reaches := func(limit float64) value { return f.relates(x, f.constant(limit), alu.Equal|alu.Greater) }
	if signed {
		return f.andNot(f.xor(f.unary(x86.CVTTPS2DQ, x), reaches(1<<31)), f.isNaN(x))
	}
	small := f.unary(x86.CVTTPS2DQ, f.op(x86.MAXPS, x, f.constant(0)))
	excess := f.unary(x86.CVTTPS2DQ, f.op(x86.SUBPS, x, f.constant(1<<31)))
	return f.or(f.or(small, f.and(excess, f.signs(small))), reaches(1<<32))
}

func (o *operation) doublesToIntegers(signed bool) value {
	offset := float64(1 << 31)
	if signed {
		offset = 0
	}
	converted := o.fromDoubles(x86.CVTTPD2DQ, o.apply(func(f floats, x, _, _ value) value {
		whole := f.op(x86.SUBPS, f.round(f.andNot(x, f.isNaN(x)), towardZero), f.constant(offset))
		return f.op(x86.MINPS, whole, f.constant(1<<31-1))
	}))
	return o.xor(converted, o.constant(uint32(offset)))
}

// fromMinifloats widens to singles. It goes by way of halves, since arithmetic on denormal singles is slow.
func (b *builder) fromMinifloats(raw value, f alu.Minifloat) value {
	const halfBias, halfFractionBits, halfExponent = 15, 10, 0x7c00
	signBit := f.ExponentBits + f.FractionBits
	magnitude := b.low(raw, signBit)
	half, scale := b.shiftBy(x86.Left, magnitude, halfFractionBits-f.FractionBits), b.constant(math.Float32bits(float32(math.Ldexp(1, halfBias-f.Bias))))
	var isNaN value
	switch f.Specials {
	case alu.NaNForNegativeZero: // it has numbers where a half has infinity, so those are halved first
		top := b.equal(b.and(half, b.constant(halfExponent)), b.constant(halfExponent))
		half, scale = b.sub(half, b.and(top, b.constant(1<<halfFractionBits))), b.add(scale, b.and(top, b.constant(1<<23)))
		isNaN = b.equal(raw, b.constant(1<<signBit))
	case alu.NaNAtTop:
		isNaN = b.less(b.constant(uint32(f.Largest())), magnitude)
	default:
		isNaN = b.constant(0)
	}
	sign := b.shiftBy(x86.Left, b.shiftBy(x86.Right, raw, signBit), 31)
	return b.or(b.or(b.op(x86.MULPS, b.fromHalves(half), scale), sign), isNaN)
}
