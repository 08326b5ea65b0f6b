package alu

import (
	"strings"

	"github.com/hsasan/hsasan/mock/isa"
)

// Vector is a vector instruction in a regular form, or one half of a packed one.
type Vector struct {
	Stem       string
	Dst, Flags isa.Operand
	Src        []isa.Operand // implied sources included; Select accounts for op_sel
	Unused     isa.Unused
	Clamp      bool
	OMod       uint8
	SetsExec   bool
	MaskSource bool // the last source is a lane mask
}

// Regularize returns a vector instruction's regular form: two of them if it is packed.
// All their sources are to be read before any result is written.
func Regularize(in *isa.Inst) []Vector {
	v := Vector{
		Stem: Stem(in.Name), Dst: in.Operands[isa.Dst], Flags: in.Operands[isa.Carry],
		Src:    append([]isa.Operand(nil), in.Operands[isa.Src0:][:in.Sources()]...),
		Unused: in.Unused, Clamp: in.Clamp, OMod: in.OMod,
	}
	v.SetsExec = strings.HasPrefix(v.Stem, "cmpx")
	v.MaskSource = len(v.Src) == 3 && (v.Stem == "cndmask" || strings.HasSuffix(v.Stem, "_co"))
	switch v.Stem {
	case "mac", "fmac", "dot2c", "dot4c", "dot8c", "cvt_pkaccum":
		v.Src = append(v.Src, v.Dst)
	case "madmk", "fmamk":
		v.Src[1], v.Src[2] = v.Src[2], v.Src[1]
	case "cmp_class", "cmpx_class", "pack":
		v.Src[0].Type.Class = isa.Untyped // the very bits matter
		v.Src[1].Type.Class = isa.Untyped
	}
	switch {
	case in.IsMix():
		v.mix(in)
	case strings.HasPrefix(in.Name, "v_pk_"):
		return []Vector{v.packedHalf(in, 0), v.packedHalf(in, 1)}
	case strings.HasPrefix(v.Stem, "dot"):
		v.dotProduct(in)
	case in.HasOpSel:
		v.selectHalves(in.OpSel)
	}
	return []Vector{v}
}

func word(high uint8) isa.Select { return isa.Word0 + isa.Select(high&1) }

func (v *Vector) selectHalves(opSel uint8) {
	for i := range v.Src {
		if v.Src[i].Type.Bits == 16 {
			v.Src[i].Select = word(opSel >> i)
		}
	}
	if v.Dst.Type.Bits == 16 || strings.HasPrefix(v.Stem, "cvt_pk_") {
		v.Dst.Select, v.Unused = word(opSel>>3), isa.UnusedPreserve
	}
	if strings.HasPrefix(v.Stem, "cvt_sr_") {
		v.Dst.Select, v.Unused = isa.Byte0+isa.Select(opSel>>2), isa.UnusedPreserve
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
		if s.Kind == isa.Constant && uint32(s.Value+16) > 80 { // an inline float takes the source's precision
			s.Value = Half.Encode(Single.Decode(s.Value), ToNearest)
		}
	}
	if v.Dst.Type.Bits == 16 {
		v.Dst.Select, v.Unused = word(uint8(bit[uint32](strings.HasSuffix(v.Stem, "hi")))), isa.UnusedPreserve
	}
	v.Stem = v.Stem[:len("fma_mix")]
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
	if v.Stem == "mov" { // each half comes from a source of its own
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

// dotProduct has the factors read whole, as the operation takes them apart itself.
func (v *Vector) dotProduct(in *isa.Inst) {
	v.Src[0].Type, v.Src[1].Type = unsigned(32), unsigned(32)
	v.Src[0].Neg, v.Src[0].Abs, v.Src[1].Neg, v.Src[1].Abs = false, false, false, false
	v.Src[2].Neg = in.NegLo&4 != 0 && v.Dst.Type.Class == isa.Float
}
