package jit

import "github.com/hsasan/hsasan/mock/compute/jit/x86"

// A fused multiply-add of halves is made in singles, and so is rounded twice. That gives what
// rounding once would if the first is to odd: of an inexact sum's two neighbours, it takes the odd one.

func (b *builder) fusedHalves(x, y, addend value) value {
	if b.width != 64 {
		return b.fusedOffMidpoints(x, y, addend)
	}
	rounded := func(r x86.Rounding) value {
		return b.once(expression{x86.FMADD231PS, arguments{addend, x, y}, int(r)}, true, func(dst x86.Vec, args registers) {
			b.Rounded(x86.FMADD231PS, r, dst, args[1], args[2])
		})
	}
	down, up := rounded(x86.Down), rounded(x86.Up)
	return b.append(node{form: selecting, op: x86.PTESTMD, immediate: x86.NoImmediate, args: arguments{down, b.constant(1), down, up}})
}

// fusedOffMidpoints is for AVX2, where rounding to odd is slow. Only a sum that may lie midway between two halves needs it.
func (b *builder) fusedOffMidpoints(x, y, addend value) value {
	const (
		halfPlace      = 1 << 12 // of a normal half's last
		smallestNormal = 0x38800000
		bias           = 1<<31 - 2*smallestNormal // takes twice the bits of a denormal half, unless it is zero, to the highest integers
	)
	t, sum := b.translator, b.accumulate(x86.FMADD231PS, addend, x, y)
	return b.once(expression{op: x86.CVTPS2PH, args: arguments{sum, x, y, addend}}, true, func(dst x86.Vec, args registers) {
		done := t.NewLabel()
		doubtful := t.outOfLine(func() {
			t.roundToOdd(dst, args[1], args[2], args[3])
			t.Jump(done)
		})
		jumpIfAny := func() {
			t.TestVector(t.width, temporary)
			t.JumpIf(x86.NotEqual, doubtful)
		}
		t.compute(x86.PAND, temporary, dst, t.repeated(2*halfPlace-1))
		t.compute(x86.PCMPEQD, temporary, temporary, t.repeated(halfPlace))
		jumpIfAny()
		t.compute(x86.PADDD, temporary, dst, dst.Direct())
		t.compute(x86.PADDD, temporary, temporary, t.repeated(bias))
		t.compute(x86.PCMPGTD, temporary, temporary, t.repeated(bias))
		jumpIfAny()
		t.Bind(done)
	})
}

// roundToOdd corrects a sum that was rounded to nearest. Taking one of its terms from it, and that from the other,
// gives just what was lost if the first is the larger, and otherwise zero or something of the same sign.
func (t *translator) roundToOdd(sum, x, y, addend x86.Vec) {
	const isOrderedAndUnequal = 12
	nearest, lost := frame.At(factorsOffset), sum
	t.StoreVector(t.width, nearest, sum)
	t.compute(x86.SUBPS, temporary, sum, addend.Direct())
	t.compute(x86.FMSUB231PS, temporary, x, y.Direct())
	t.compute(x86.FNMADD231PS, lost, x, y.Direct())
	t.compute(x86.SUBPS, lost, addend, lost.Direct())
	t.compute(x86.ADDPS, lost, lost, temporary.Direct())

	isInexact, roundedAway := temporary, lost
	t.Vector(x86.CMPPS, t.width, isInexact, lost, t.repeated(0), isOrderedAndUnequal)
	t.compute(x86.PXOR, roundedAway, lost, nearest)
	t.VectorShift(x86.RightSigned, t.width, roundedAway, roundedAway, 31)
	t.compute(x86.PAND, roundedAway, roundedAway, isInexact.Direct())
	t.compute(x86.PADDD, sum, roundedAway, nearest)
	t.VectorShift(x86.Right, t.width, temporary, isInexact, 31)
	t.compute(x86.POR, sum, sum, temporary.Direct())
}

func (t *translator) compute(op x86.VectorOp, dst, first x86.Vec, second x86.Operand) {
	t.Vector(op, t.width, dst, first, second, x86.NoImmediate)
}

// repeated names a constant with the same dword throughout an AVX2 vector.
func (t *translator) repeated(bits uint32) x86.Operand {
	return t.Constant([]uint32{bits, bits, bits, bits, bits, bits, bits, bits}).At()
}
