package jit

import (
	"golang.org/x/sys/cpu"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// integerDotProduct multiplies bytes together, and anything else one by one.
func integerDotProduct(o *operation) {
	sum, terms := o.c, o.form.Terms
	if len(terms) == 4 {
		sum = o.addByteProducts(sum, o.a, o.b, terms[0][0].Type.Class == isa.Signed, terms[0][1].Type.Class == isa.Signed)
	} else {
		for _, t := range terms {
			x, y := o.field(o.a, t[0].Field, t[0].Type.Class == isa.Signed), o.field(o.b, t[1].Field, t[1].Type.Class == isa.Signed)
			sum = o.add(sum, o.op(x86.PMULLD, x, y))
		}
	}
	o.result[0] = sum
}

const byteSigns = 0x80808080

// addByteProducts adds the products of four pairs of bytes. x86 multiplies unsigned ones by signed ones,
// and a byte that is known to be small is both.
func (b *builder) addByteProducts(sum, x, y value, signedX, signedY bool) value {
	isSmall := func(v value) bool { return b.ones(v)&byteSigns == 0 }
	if isSmall(y) && !isSmall(x) || signedX && !signedY && !isSmall(x) {
		x, y, signedX, signedY = y, x, signedY, signedX
	}
	switch {
	case !signedY && !isSmall(y):
	case b.hasVNNI() && (!signedX || isSmall(x)):
		return b.accumulate(x86.PDPBUSD, sum, x, y)
	case b.hasVNNI():
		return b.sub(b.accumulate(x86.PDPBUSD, sum, b.xor(x, b.constant(byteSigns)), y), b.excess(b.constant(0), y))
	case isSmall(x): // so a pair of products cannot saturate
		return b.add(sum, b.op(x86.PMADDWD, b.op(x86.PMADDUBSW, x, y), b.constant(0x00010001)))
	}
	for _, odd := range [...]bool{false, true} {
		sum = b.addWordProducts(sum, b.bytesToWords(x, signedX, odd), b.bytesToWords(y, signedY, odd))
	}
	return sum
}

// excess adds what the products with y gain when their other bytes are made unsigned.
func (b *builder) excess(sum, y value) value {
	return b.accumulate(x86.PDPBUSD, sum, b.constant(byteSigns), y)
}

func (b *builder) addWordProducts(sum, x, y value) value {
	if b.hasVNNI() {
		return b.accumulate(x86.PDPWSSD, sum, x, y)
	}
	return b.add(sum, b.op(x86.PMADDWD, x, y))
}

func (t *translator) hasVNNI() bool { return t.width == 64 && cpu.X86.HasAVX512VNNI }

// bytesToWords extends the even or the odd bytes to sixteen bits.
func (b *builder) bytesToWords(x value, signed, odd bool) value {
	shift := func(kind x86.Shift, x value) value {
		const words = 1 << 16 // sets these expressions apart from shifts of dwords
		return b.once(expression{args: arguments{x}, immediate: words | int(kind)}, false, func(dst x86.Vec, args registers) {
			b.VectorShiftWords(kind, b.width, dst, args[0], 8)
		})
	}
	switch {
	case signed && odd:
		return shift(x86.RightSigned, x)
	case signed:
		return shift(x86.RightSigned, shift(x86.Left, x))
	case odd:
		return shift(x86.Right, x)
	}
	return b.and(x, b.constant(0x00ff00ff))
}

func halfDotProduct(o *operation) {
	sum := o.c
	for _, term := range o.form.Terms {
		var factors [2]value
		for i, f := range term {
			if factors[i] = o.fromSixteenBits(o.field(o.src[i][0], f.Field, false), f.Type); f.Neg {
				factors[i] = o.flipSign(factors[i])
			}
		}
		sum = o.floats(32).fused(factors[0], factors[1], sum)
	}
	o.result[0] = sum
}
