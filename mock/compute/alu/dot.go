package alu

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// Term is one product of a dot product. Each factor is the part of its source that Field picks, with that Type and sign.
type Term [2]struct {
	Field isa.Field
	Type  isa.Type
	Neg   bool
}

// dotProduct has the factors read whole, and lists the terms that they are taken apart into.
func (v *Vector) dotProduct(in *isa.Inst, count uint8) {
	selects, negations := [2]uint8{0, 3}, [2]uint8{in.NegLo, in.NegHi}
	if in.Encoding == isa.VOP3P {
		selects = [2]uint8{in.OpSel, in.OpSelHi}
	}
	bits := 32 / count
	v.Terms = make([]Term, count)
	for i := range 2 {
		s := &v.Src[i]
		element := isa.Type{Class: s.Type.Class, Bits: uint16(bits)}
		if in.Is(op.ChoosesSigns) && in.NegLo>>i&1 == 0 {
			element.Class = isa.Unsigned
		}
		for n := range count {
			factor := &v.Terms[n][i]
			factor.Field, factor.Type = isa.Field{Shift: n * bits, Bits: bits}, element
			if element.IsFloat() {
				factor.Field.Shift, factor.Neg = 16*(selects[n]>>i&1), negations[n]>>i&1 != 0 || s.Neg
			}
		}
		s.Type, s.Neg, s.Abs, s.Sext, s.Select = unsigned(32), false, false, false, isa.Whole
	}
	if v.Src[2].Type.IsFloat() && in.Encoding == isa.VOP3P {
		v.Src[2].Neg, v.Src[2].Abs = in.NegLo&4 != 0, in.NegHi&4 != 0
	}
}

func integerDotProduct(terms []Term) evaluator {
	return ints(func(a, b, sum int64) int64 {
		for i := range terms {
			x, y := &terms[i][0], &terms[i][1]
			sum += extend(uint64(a)>>x.Field.Shift, x.Type) * extend(uint64(b)>>y.Field.Shift, y.Type)
		}
		return sum
	})
}

// halfDotProduct rounds to a single after each term.
func halfDotProduct(terms []Term) evaluator {
	format := formatFor(terms[0][0].Type)
	return each(func(_ *work, a, b uint64, sum float64) float64 {
		for i := range terms {
			x, y := &terms[i][0], &terms[i][1]
			product := format.Decode(a>>x.Field.Shift) * format.Decode(b>>y.Field.Shift)
			if x.Neg != y.Neg {
				product = -product
			}
			sum = Single.round(sum + product)
		}
		return sum
	})
}

func eightBitDotProduct(left, right Minifloat) evaluator {
	return each(func(_ *work, a, b uint64, sum float64) float64 {
		for shift := 0; shift < 32; shift += 8 {
			sum = Single.round(sum + left.decode(a>>shift)*right.decode(b>>shift))
		}
		return sum
	})
}
