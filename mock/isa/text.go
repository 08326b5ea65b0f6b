package isa

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

// String returns the instruction as llvm-objdump prints it.
func (in *Inst) String() string {
	if in.Opaque {
		return in.Name
	}
	if in.Matrix != nil && in.Has(ScaleA) {
		return in.scaledText()
	}
	text := in.Name + in.suffix()
	if operands := in.operandTexts(); len(operands) > 0 {
		text += " " + strings.Join(operands, ", ")
	}
	if in.Dual != nil {
		return text + " :: " + in.Dual.String()
	}
	return text + in.modifierText()
}

func (in *Inst) suffix() string {
	switch {
	case in.IsSDWA:
		return "_sdwa"
	case in.IsDPP && in.Encoding == VOPC && in.target.Generation >= target.GFX11:
		return ""
	case in.IsDPP && (in.Encoding == VOP3 || in.Encoding == VOP3P):
		return "_e64_dpp"
	case in.IsDPP:
		return "_dpp"
	case !in.suffixed:
		return ""
	case in.Encoding == VOP3:
		return "_e64"
	}
	return "_e32"
}

func (in *Inst) operandTexts() []string {
	var texts []string
	for _, s := range in.slots {
		switch {
		case s.place == inImmediate:
			if text := in.immediateText(); text != "" {
				texts = append(texts, text)
			}
		case s.place == inVCC && in.Encoding == VOPD, s.role == Offset && in.Encoding == SMEM:
		case s.place == inLiteral && in.Encoding != SOPK:
			texts = append(texts, fmt.Sprintf("%#x", in.Operands[s.role].Value))
		case s.place == inLiteral:
			value := in.Operands[s.role]
			value.Reg = 0
			texts = append(texts, value.constantText())
		case in.Operands[s.role].Regs > 0:
			texts = append(texts, in.operandText(s.role, s.place == inHalf))
		case s.role == Addr:
			texts = append(texts, "off")
		}
	}
	switch {
	case in.Encoding == SMEM && in.printsScalarOffset():
		texts = append(texts, in.operandText(Offset, false))
	case in.Encoding == SMEM && in.hasImm:
		texts = append(texts, fmt.Sprintf("%#x", in.Imm))
	case (in.Encoding == Global || in.Encoding == Scratch) && len(in.slots) > 0:
		texts = append(texts, in.operandText(Base, false))
	}
	return texts
}

// printsScalarOffset leaves out a null register, unless the immediate is left out.
func (in *Inst) printsScalarOffset() bool {
	return in.Operands[Offset].Kind == Scalar || in.Has(Offset) && in.Imm == 0 && in.target.Generation < target.GFX12
}

func (in *Inst) operandText(r Role, isHalf bool) string {
	o := in.Operands[r]
	if r >= Src0 && in.IsMix() {
		o.Neg, o.Abs = in.NegLo>>(r-Src0)&1 != 0, in.NegHi>>(r-Src0)&1 != 0
	}
	if o.Reg == srcLiteral && o.Value>>16 != 0 && (in.Is(op.Packed) || (in.Op == op.Dot2 || in.Op == op.Dot2Half) && r != Src2) {
		o.Type = Type{Untyped, 32} // it holds two halves
	}
	if o.Reg == srcLiteral && o.Type.Bits == 16 && (in.Encoding == SOPC || in.Encoding == VOP2 && in.Is(op.Packed) && in.target.Generation >= target.GFX11) {
		o.Type.Class = Untyped
	}
	text := o.bareText(in.target.Generation)
	if isHalf && o.Kind == Vector {
		text += [...]string{".l", ".h"}[in.OpSel>>r.opSelBit()&1]
	}
	if o.Abs {
		text = "|" + text + "|"
	}
	switch {
	case o.Neg && o.Kind == Constant && o.Reg != Null && !o.Abs:
		return "neg(" + text + ")"
	case o.Neg:
		return "-" + text
	case o.Sext:
		return "sext(" + text + ")"
	}
	return text
}

func (o Operand) bareText(g target.Generation) string {
	switch {
	case o.Reg == Null && o.Kind != Vector:
		return "null"
	case o.Kind == Scalar && o.Reg < VCC && g >= target.GFX10:
		return registerRange("s", o.Reg, o.Regs)
	case o.Kind == Absent:
		return "off"
	case o.Kind == Constant:
		return o.constantText()
	case o.Kind == Special && o.Reg >= SrcVCCZ:
		return [...]string{"src_vccz", "src_execz", "src_scc"}[o.Reg-SrcVCCZ]
	case o.Kind == Special:
		return [...]string{"src_shared_base", "src_shared_limit", "src_private_base", "src_private_limit",
			"src_pops_exiting_wave_id"}[o.Reg-SrcSharedBase]
	case o.Kind == Scalar:
		return o.scalarText()
	case o.Reg >= FirstAGPR:
		return registerRange("a", o.Reg-FirstAGPR, o.Regs)
	}
	return registerRange("v", o.Reg, o.Regs)
}

func (o Operand) scalarText() string {
	const flatScratch, xnackMask, firstTrapTemp = 102, 104, 108
	var pair string
	switch o.Reg &^ 1 {
	case flatScratch:
		pair = "flat_scratch"
	case xnackMask:
		pair = "xnack_mask"
	case VCC:
		pair = "vcc"
	case EXEC:
		pair = "exec"
	case M0:
		return "m0"
	default:
		if o.Reg >= firstTrapTemp {
			return registerRange("ttmp", o.Reg-firstTrapTemp, o.Regs)
		}
		return registerRange("s", o.Reg, o.Regs)
	}
	if o.Regs > 1 {
		return pair
	}
	return pair + [...]string{"_lo", "_hi"}[o.Reg&1]
}

func registerRange(file string, first uint16, count uint8) string {
	if count == 1 {
		return file + strconv.Itoa(int(first))
	}
	return fmt.Sprintf("%s[%d:%d]", file, first, first+uint16(count)-1)
}

// constantText follows LLVM, which marks a literal that could have been an inline integer.
func (o Operand) constantText() string {
	value, signed := o.Value, int64(o.Value)
	switch {
	case o.Type.Bits == 64 && o.Reg == srcLiteral && o.Type.Class != Float:
		value, signed = uint64(uint32(value)), int64(uint32(value))
	case o.Type.IsFloat() && o.Type.Bits == 16:
		value, signed = uint64(uint16(value)), int64(int16(value))
	case o.Type.Bits < 64:
		value, signed = uint64(uint32(value)), int64(int32(value))
	}
	switch isInline := signed >= -16 && signed <= 64; {
	case isInline && o.Reg == srcLiteral:
		return fmt.Sprintf("lit(%#x)", value)
	case isInline:
		return strconv.FormatInt(signed, 10)
	}
	for i, f := range inlineFloats {
		switch {
		case f.bitsFor(o.Type) != value:
		case o.Type.Bits == 64 && i == len(inlineFloats)-1:
			return "0.15915494309189532"
		default:
			return f.text
		}
	}
	switch {
	case o.Type == Type{Float, 64}:
		value >>= 32
	case o.Type.Bits == 16:
		value &= 0xffff
	}
	return fmt.Sprintf("%#x", value)
}
