package isa

import (
	"strings"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/target"
)

// decodeMatrix reads the fields that matrix instructions have in place of VOP3P's modifiers, and sizes the operands.
func (d *decoder) decodeMatrix() {
	var inAGPRs [NumRoles]bool
	if d.target.Generation == target.GFX9 {
		d.Routing = matrix.Modifiers{CBSZ: uint8(d.bits(8, 3)), ABID: uint8(d.bits(11, 4)), BLGP: uint8(d.bits(61, 3))}
		accumulates := d.bit(15) || !d.target.Has(target.UnifiedAGPRs)
		inAGPRs = [NumRoles]bool{Dst: accumulates, Src0: d.bit(59), Src1: d.bit(60), Src2: accumulates && !d.Matrix.Sparse}
	} else {
		d.decodeVOP3P()
	}
	a, b, c := d.Product().Registers()
	regs := [NumRoles]int{Dst: c, Src0: a, Src1: b, Src2: c}
	if d.Matrix.Sparse {
		regs[Src2] = 1
	}
	for _, r := range []Role{Dst, Src0, Src1, Src2} {
		o := &d.Operands[r]
		switch o.Regs = uint8(regs[r]); {
		case o.Kind == Vector && inAGPRs[r]:
			o.Reg += FirstAGPR
		case o.Kind == Vector:
		case o.Kind != Constant || r != Src2 || d.Matrix.Sparse:
			d.invalid = true
		}
	}
}

// The scales of a mixed product are in the roles that it has no other use for.
const (
	ScaleA = Data
	ScaleB = Data1
)

// The scales come in a prefix, which looks like an instruction of its own.
const (
	scalePrefix     = 44
	scalePrefixSize = 8
)

// prefixed returns the mixed product that follows a prefix of scales, or nil.
func (d *decoder) prefixed(t *table) *Opcode {
	next := decoder{}
	copy(next.code[:], d.code[scalePrefixSize:])
	if encoding, ok := t.family.encodingOf(next.bits(0, 32)); ok && encoding == VOP3P {
		if o := t.opcodes[VOP3P][next.field(d.format.Opcode)]; o != nil && o.Matrix != nil && o.Matrix.Mixed {
			return o
		}
	}
	return nil
}

func (d *decoder) scalesProduct(t *table) bool {
	return d.Opaque && d.Encoding == VOP3P && d.Number == scalePrefix && d.prefixed(t) != nil
}

func (d *decoder) decodeScaledProduct(t *table) {
	prefix := *d
	d.Opcode = d.prefixed(t)
	copy(d.code[:], prefix.code[scalePrefixSize:])
	d.decode()
	prefix.decodeVOP3P()
	d.Size, d.OpSel, d.OpSelHi = d.Size+scalePrefixSize, prefix.OpSel&3, prefix.OpSelHi&3
	for i, role := range []Role{ScaleA, ScaleB} {
		d.Operands[role] = Operand{Regs: 1, Type: Type{Untyped, 32}}
		d.resolve(&d.Operands[role], prefix.field(d.format.Operands[Src0+Role(i)].Field))
	}
}

// ScaleShift returns the first bit of the 8-bit exponent in ScaleA or ScaleB.
func (in *Inst) ScaleShift(scale Role) int {
	if o := &in.Operands[scale]; o.Kind == Constant && o.Reg >= firstInlineFloat {
		return 23
	}
	i := scale - ScaleA
	return 8 * int(in.OpSel>>i&1|in.OpSelHi>>i&1<<1)
}

// HasKnownTypes is false for a mixed product that names a type which does not exist.
func (in *Inst) HasKnownTypes() bool {
	return !in.Matrix.Mixed || int(max(in.Routing.CBSZ, in.Routing.BLGP)) < len(matrix.MixedElements)
}

func mixedElement(number uint8) matrix.Element {
	if int(number) < len(matrix.MixedElements) {
		return matrix.MixedElements[number]
	}
	return matrix.FP8 // for the operand's size, as LLVM has it
}

// Product returns what a matrix instruction computes.
func (in *Inst) Product() matrix.Product {
	p := matrix.Product{Shape: *in.Matrix, WaveSize: int(in.WaveSize), OCP: in.target.Has(target.OCPFloats)}
	switch {
	case in.target.Generation != target.GFX9:
		in.modifyWMMA(&p)
	case p.Mixed:
		p.A, p.B = mixedElement(in.Routing.CBSZ), mixedElement(in.Routing.BLGP)
	case p.D == matrix.F64:
		for i := range p.Signs {
			negated := in.Routing.BLGP>>i&1 != 0 && in.target.Has(target.MatrixNegation)
			p.Signs[i] = matrix.Signs{Even: negated, Odd: negated}
		}
	case p.Sparse:
		p.CBSZ, p.ABID = in.Routing.CBSZ, in.Routing.ABID
	default:
		p.Modifiers = in.Routing
		p.Flushes = in.target.Has(target.MatrixFlushesHalves) && p.A.Bits() == 16
	}
	return p
}

func (in *Inst) modifyWMMA(p *matrix.Product) {
	if p.Layout = matrix.RDNA4; in.target.Generation == target.GFX11 {
		p.Layout, p.HighHalves = matrix.RDNA3, in.OpSel&4 != 0
	}
	for i, factor := range []*matrix.Element{&p.A, &p.B} {
		low, high := in.NegLo>>i&1 != 0, in.NegHi>>i&1 != 0
		switch {
		case factor.Bits() == 16:
			p.Signs[i] = matrix.Signs{Even: low, Odd: high}
		case factor.IsSigned() && !low:
			*factor = factor.Unsigned()
		}
	}
	if p.Saturates = p.D == matrix.I32 && in.Clamp; p.Sparse {
		p.ABID = in.OpSel & 3
	} else if p.D != matrix.I32 {
		p.Signs[2] = matrix.Signs{Even: in.NegLo&4 != 0, Odd: in.NegLo&4 != 0, Abs: in.NegHi&4 != 0}
	}
}

func (in *Inst) matrixText() string {
	text := numbered("cbsz", int32(in.Routing.CBSZ)) + numbered("abid", int32(in.Routing.ABID))
	switch {
	case in.target.Generation == target.GFX11:
		return in.packedText()
	case in.target.Generation == target.GFX12:
		return numbered("index_key", int32(in.OpSel&3)) + bitList("neg_lo", in.NegLo, 3, 0) + bitList("neg_hi", in.NegHi, 3, 0) + in.outputText()
	case in.Matrix.D == matrix.F64 && in.target.Has(target.MatrixNegation):
		return text + bitList("neg", in.Routing.BLGP, 3, 0)
	case in.Matrix.Sparse:
		return text
	case in.Matrix.Mixed:
		text = numbered("cbsz", int32(in.Routing.CBSZ))
	}
	return text + numbered("blgp", int32(in.Routing.BLGP))
}

// scaledText is String for a product with scales.
func (in *Inst) scaledText() string {
	operands := append(in.operandTexts(), in.operandText(ScaleA, false), in.operandText(ScaleB, false))
	return strings.Replace(in.Name, "mfma", "mfma_scale", 1) + " " + strings.Join(operands, ", ") +
		bitList("op_sel", in.OpSel, 3, 0) + bitList("op_sel_hi", in.OpSelHi, 3, 7) + in.matrixText()
}
