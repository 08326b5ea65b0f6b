package jit

import (
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// splitDoubles pairs low and high dwords. Of each four lanes, the first vector gets the first two.
func (b *builder) splitDoubles(raw number) number {
	if n, ok := b.splits[raw]; ok {
		return n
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
	spread := func(x value) value {
		return b.permute(b.unary(convert, x), func(i uint32) uint32 { return i/4*2 + i%2 })
	}
	return b.op(x86.PUNPCKLQDQ, spread(n[0]), spread(n[1]))
}

func (b *builder) fromHalves(raw value) value { return b.unary(x86.CVTPH2PS, b.narrow(raw, 2)) }

func (b *builder) toHalves(x value) value {
	packed := b.once(expression{op: x86.CVTPS2PH, args: [3]value{x}}, false, func(dst x86.Vec, args [3]x86.Vec) {
		b.Vector(x86.CVTPS2PH, b.width, args[0], 0, dst.Direct(), 0)
	})
	return b.unary(x86.PMOVZXWD, packed)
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
		o.result[0] = o.refuse()
	case to.Bits == 64:
		o.result = o.toDoubles(x86.CVTPS2PD, o.a)
	case o.source.Bits == 64:
		o.result[0] = o.fromDoubles(x86.CVTPD2PS, o.src[0])
	default:
		o.result = o.src[0]
	}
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
