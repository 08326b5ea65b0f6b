package alu

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// Vector is a vector instruction in a regular form, or one half of a packed one.
type Vector struct {
	Op         op.Code
	Stem       string // set only by Regularize
	Dst, Flags isa.Operand
	Src        []isa.Operand // implied sources included; Select accounts for op_sel
	Unused     isa.Unused
	Clamp      bool
	OMod       uint8
	SetsExec   bool
	MaskSource bool     // the last source is a lane mask
	Holds      Relation // for a comparison
	Table      uint8    // for a bitwise operation of three sources: bit 4a+2b+c is the result for those bits
	Terms      []Term   // for a dot product
	// Uniform means that it is done once for the wave, whatever EXEC is. Dst is then scalar, and a comparison sets SCC.
	Uniform bool
}

// Forms returns a vector instruction's regular form: two of them if it is packed or dual.
// All their sources are to be read before any result is written. Scalar float instructions have a form too.
func Forms(in *isa.Inst) []Vector {
	if in.Dual != nil {
		return append(ownForms(in), ownForms(in.Dual)...)
	}
	return ownForms(in)
}

// IsUniform reports whether an instruction computes with floats in scalar registers.
func IsUniform(in *isa.Inst) bool {
	dst := &in.Operands[isa.Dst]
	return (in.Encoding.IsScalarALU() || in.Encoding == isa.VOP3 && dst.Kind != isa.Vector && dst.Regs > 0) &&
		(dst.Type.IsFloat() || in.Operands[isa.Src0].Type.IsFloat())
}

func ownForms(in *isa.Inst) []Vector {
	v := Vector{
		Op: in.Op, Dst: in.Operands[isa.Dst], Flags: in.Operands[isa.Carry],
		Src:    append([]isa.Operand(nil), in.Operands[isa.Src0:][:in.Sources()]...),
		Unused: in.Unused, Clamp: in.Clamp, OMod: in.OMod, SetsExec: in.Is(op.WritesExec),
		Holds: Relation(in.Outcomes), Uniform: IsUniform(in), Table: uint8(in.Imm),
	}
	switch {
	case in.Is(op.ReadsDst):
		v.Src = append(v.Src, v.Dst)
	case in.Is(op.LiteralFactor):
		v.Src[1], v.Src[2] = v.Src[2], v.Src[1]
	}
	switch in.Op {
	case op.CndMask, op.AddCoCi, op.SubCoCi, op.SubRevCoCi:
		v.MaskSource = true
	case op.Class, op.Pack: // the very bits matter
		v.Src[0].Type.Class, v.Src[1].Type.Class = isa.Untyped, isa.Untyped
	case op.Dot2, op.Dot2Half:
		v.dotProduct(in, 2)
	case op.Dot4:
		v.dotProduct(in, 4)
	case op.Dot8:
		v.dotProduct(in, 8)
	case op.Dot4FP8FP8, op.Dot4FP8BF8, op.Dot4BF8FP8, op.Dot4BF8BF8:
		v.Src[2].Neg, v.Src[2].Abs = in.NegLo&4 != 0, in.NegHi&4 != 0
	}
	switch {
	case v.Uniform && in.Is(op.HighHalf):
		v.Src[0].Select = isa.Word1
	case v.Uniform:
	case in.IsMix():
		v.mix(in)
	case in.Is(op.Packed):
		return []Vector{v.packedHalf(in, 0), v.packedHalf(in, 1)}
	case in.HasOpSel:
		v.selectHalves(in)
	case v.Dst.Type.Bits == 16 && !in.IsSDWA && in.Target().Generation >= target.GFX10:
		v.Dst.Select, v.Unused = isa.Word0, isa.UnusedPreserve
	}
	return []Vector{v}
}

func word(high uint8) isa.Select { return isa.Word0 + isa.Select(high&1) }

func (v *Vector) selectHalves(in *isa.Inst) {
	opSel := in.OpSel
	if in.Is(op.ReadsDst) {
		opSel = opSel&^4 | opSel>>3<<2
	}
	if in.Is(op.LiteralFactor) { // the sources have changed places
		opSel = opSel&^6 | opSel&2<<1
	}
	if (v.Op == op.CvtFromFP8 || v.Op == op.CvtFromBF8) && in.Encoding == isa.VOP3 {
		v.Src[0].Select = isa.Byte0 + isa.Select(opSel&1<<1|opSel>>1&1)
	}
	for i := range v.Src {
		if v.Src[i].Type.Bits == 16 {
			v.Src[i].Select = word(opSel >> i)
		}
	}
	if v.Dst.Type.Bits == 16 || v.Op == op.CvtPkToFP8 || v.Op == op.CvtPkToBF8 {
		v.Dst.Select, v.Unused = word(opSel>>3), isa.UnusedPreserve
	}
	if v.Op == op.CvtStochasticFP8 || v.Op == op.CvtStochasticBF8 {
		v.Dst.Select, v.Unused = isa.Byte0+isa.Select(in.OpSel>>2), isa.UnusedPreserve
	}
}

func (v *Vector) mix(in *isa.Inst) {
	for i := range v.Src {
		s := &v.Src[i]
		s.Neg, s.Abs = in.NegLo>>i&1 != 0, in.NegHi>>i&1 != 0
		if in.OpSelHi>>i&1 == 0 {
			continue
		}
		s.Type.Bits, s.Select = 16, word(in.OpSel>>i)
		if s.IsInlineFloat() { // an inline float takes the source's precision
			s.Value = Half.Encode(Single.Decode(s.Value), ToNearest)
		}
	}
	if v.Dst.Type.Bits == 16 {
		v.Dst.Select, v.Unused = word(uint8(bit[uint32](in.Is(op.HighHalf)))), isa.UnusedPreserve
	}
}

func (v Vector) packedHalf(in *isa.Inst, half uint8) Vector {
	selects, negations := in.OpSel, in.NegLo
	switch {
	case in.Encoding == isa.VOP2:
		selects = 7 * half
	case half == 1:
		selects, negations = in.OpSelHi, in.NegHi
	}
	sources := v.Src
	if v.Op == op.Mov { // each half comes from a source of its own
		sources, selects, negations = v.Src[half:half+1], in.OpSel>>half, 0
	}
	v.Src = make([]isa.Operand, len(sources))
	for i, s := range sources {
		v.Src[i] = halfOf(s, selects>>i&1)
		v.Src[i].Neg = negations>>i&1 != 0 && s.Type.Class == isa.Float
	}
	v.Dst, v.Unused = halfOf(v.Dst, half), isa.UnusedPreserve
	return v
}

func halfOf(o isa.Operand, high uint8) isa.Operand {
	switch {
	case o.Regs == 1:
		o.Select = word(high)
	case o.Kind == isa.Constant:
		o.Regs, o.Value = 1, o.Value>>(32*high)
	default:
		o.Regs, o.Reg = 1, o.Reg+uint16(high)
	}
	return o
}
