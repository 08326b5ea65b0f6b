package isa

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// MaxSize is the length in bytes of the longest instruction.
const MaxSize = 8

// ErrTruncated means that the code ends inside an instruction.
var ErrTruncated = errors.New("truncated instruction")

// decoder holds one instruction while it is decoded.
type decoder struct {
	Inst
	word    uint64
	invalid bool
}

// Decode decodes the instruction at the start of code.
func Decode(arch Arch, code []byte) (Inst, error) {
	if len(code) < 4 {
		return Inst{}, ErrTruncated
	}
	var padded [MaxSize]byte
	copy(padded[:], code)
	d := decoder{word: binary.LittleEndian.Uint64(padded[:])}
	d.arch = arch
	if encoding, ok := EncodingOf(uint32(d.word)); ok {
		d.Opcode = opcodes()[opcodeKey{arch, encoding, layouts[encoding].Opcode.Get(d.word)}]
	}
	if d.Opcode == nil {
		return Inst{}, fmt.Errorf("%#08x (not a %s opcode)", uint32(d.word), arch)
	}
	d.Size = layouts[d.Encoding].Size
	if !d.Opaque {
		d.decodeOperands()
		d.decodeModifiers()
		d.checkRanges()
	}
	if int(d.Size) > len(code) {
		return Inst{}, ErrTruncated
	}
	if d.invalid {
		return Inst{}, fmt.Errorf("%s (invalid operands)", d.Name)
	}
	return d.Inst, nil
}

func (d *decoder) bits(shift, count uint8) uint32 { return Field{shift, count}.Get(d.word) }
func (d *decoder) bit(shift uint8) bool           { return d.word>>shift&1 != 0 }

func (d *decoder) signedBits(shift, count uint8) int32 {
	return int32(d.bits(shift, count)) << (32 - count) >> (32 - count)
}

func (d *decoder) decodeOperands() {
	if d.Encoding == VOP1 || d.Encoding == VOP2 || d.Encoding == VOPC {
		d.IsSDWA = d.hasSDWA && d.bits(0, 9) == srcSDWA
		d.IsDPP = d.hasDPP && d.bits(0, 9) == srcDPP
	}
	for _, s := range d.slots {
		if s.place == inImmediate {
			continue
		}
		o := &d.Operands[s.role]
		o.Type, o.Regs = s.typ, s.regs
		d.resolve(o, d.sourceCode(s))
		if s.place == inAGPR {
			d.invalid = d.invalid || o.Kind != Vector
			o.Reg += FirstAGPR
		}
	}
}

// sourceCode returns a slot's operand in the 9-bit numbering that sources use.
func (d *decoder) sourceCode(s slot) uint32 {
	const firstVector = 256
	field := layouts[d.Encoding].Operands[s.role]
	switch {
	case s.place == inVCC && d.IsSDWA && d.Encoding == VOPC && d.bit(47):
		return d.bits(40, 7)
	case s.place == inVCC:
		return VCC
	case s.place == inLiteral:
		return srcLiteral
	case s.place == inScalar:
		return layouts[d.Encoding].Operands[Dst].Get(d.word)
	case s.role == Src0 && d.IsSDWA && d.bit(55):
		return d.bits(32, 8)
	case s.role == Src0 && (d.IsSDWA || d.IsDPP):
		return firstVector + d.bits(32, 8)
	case s.role == Src1 && d.IsSDWA && d.bit(63):
		return field.Get(d.word)
	case field.Naming == ByVector:
		return firstVector + field.Get(d.word)
	case field.Naming == ByScalarPair:
		return 2 * field.Get(d.word)
	case field.Naming == ByScalarQuad:
		return 4 * field.Get(d.word)
	}
	return field.Get(d.word)
}

// resolve fills in an operand, whose type is known, from its source code.
func (d *decoder) resolve(o *Operand, code uint32) {
	o.Reg, o.Kind = uint16(code), Constant
	switch {
	case code >= 256:
		o.Reg, o.Kind = uint16(code-256), Vector
	case code < NumScalars:
		o.Kind = Scalar
	case code <= 192:
		o.Value = uint64(code - 128)
	case code <= 208:
		o.Value = -uint64(code - 192)
	case code >= firstInlineFloat && code < firstInlineFloat+uint32(len(inlineFloats)):
		o.Value = inlineFloats[code-firstInlineFloat].bitsFor(o.Type)
	case code >= SrcSharedBase && code <= srcPOPSWaveID, code >= SrcVCCZ && code <= SrcSCC:
		o.Kind = Special
	case code == srcLiteral && layouts[d.Encoding].Size == 4 && !d.IsSDWA:
		d.Size, o.Value = 8, widenLiteral(d.bits(32, 32), o.Type)
	default:
		d.invalid = true
	}
}

// widenLiteral places a 32-bit literal in an operand: it is the high half of a double.
func widenLiteral(literal uint32, t Type) uint64 {
	switch t {
	case Type{Float, 64}:
		return uint64(literal) << 32
	case Type{Signed, 64}:
		return uint64(int32(literal))
	}
	return uint64(literal)
}

const firstInlineFloat = 240

type inlineFloat struct {
	text   string
	half   uint16
	single uint32
	double uint64
}

var inlineFloats = [...]inlineFloat{
	{"0.5", 0x3800, 0x3f000000, 0x3fe0 << 48},
	{"-0.5", 0xb800, 0xbf000000, 0xbfe0 << 48},
	{"1.0", 0x3c00, 0x3f800000, 0x3ff0 << 48},
	{"-1.0", 0xbc00, 0xbf800000, 0xbff0 << 48},
	{"2.0", 0x4000, 0x40000000, 0x4000 << 48},
	{"-2.0", 0xc000, 0xc0000000, 0xc000 << 48},
	{"4.0", 0x4400, 0x40800000, 0x4010 << 48},
	{"-4.0", 0xc400, 0xc0800000, 0xc010 << 48},
	{"0.15915494", 0x3118, 0x3e22f983, 0x3fc45f306dc9c882}, // 1/2π
}

func (f inlineFloat) bitsFor(t Type) uint64 {
	switch {
	case t.Bits == 64:
		return f.double
	case t == Type{Float, 16}:
		return uint64(f.half)
	}
	return uint64(f.single)
}

// checkRanges refuses operands that leave their register file, so that users need not.
func (d *decoder) checkRanges() {
	for role, o := range d.Operands {
		written := Role(role) == Dst || Role(role) == Carry
		switch o.Kind {
		case Scalar:
			d.invalid = d.invalid || int(o.Reg)+int(o.Regs) > NumScalars
		case Vector:
			d.invalid = d.invalid || int(o.Reg%FirstAGPR)+int(o.Regs) > FirstAGPR
		case Constant, Special:
			d.invalid = d.invalid || written
		}
	}
}

func (d *decoder) decodeModifiers() {
	switch {
	case d.IsSDWA:
		d.decodeSDWA()
	case d.IsDPP:
		d.decodeDPP()
	case d.Encoding == SOPK, d.Encoding == SOPP:
		d.Imm = d.signedBits(0, 16)
	case d.Name == "s_set_gpr_idx_on":
		d.Imm = int32(d.bits(8, 8))
	case d.Encoding == VOP3:
		d.decodeVOP3()
	case d.Encoding == VOP3P:
		d.Clamp = d.bit(15)
		d.OpSel, d.OpSelHi = uint8(d.bits(11, 3)), uint8(d.bits(59, 2)|d.bits(14, 1)<<2)
		d.NegLo, d.NegHi = uint8(d.bits(61, 3)), uint8(d.bits(8, 3))
	case d.Encoding == SMEM:
		d.decodeSMEM()
	case d.Encoding == DS:
		d.Imm, d.GDS = int32(d.bits(0, 16)), d.bit(16)
		d.useAGPRs(25)
	case d.Encoding == MUBUF:
		d.decodeMUBUF()
	case d.Encoding == Flat, d.Encoding == Global, d.Encoding == Scratch:
		d.decodeFlat()
	}
}

func (d *decoder) decodeVOP3() {
	d.Clamp, d.OMod = d.bit(15), uint8(d.bits(59, 2))
	if d.HasOpSel {
		d.OpSel = uint8(d.bits(11, 4))
	}
	carryHoldsAbs := d.Has(Carry) && d.Has(Dst)
	for i := range uint8(d.Sources()) {
		d.setSign(Src0+Role(i), d.bit(61+i), d.bit(8+i) && !carryHoldsAbs)
	}
}

// setSign applies the neg and abs bits. On an integer, neg means sign extension.
func (d *decoder) setSign(r Role, neg, abs bool) {
	o := &d.Operands[r]
	if o.Type.Class == Float || d.Name == "v_cndmask_b32" {
		o.Neg, o.Abs = neg, abs
	} else {
		o.Sext = neg
	}
}

func (d *decoder) decodeSDWA() {
	d.Size = 8
	if d.Encoding != VOPC {
		d.Operands[Dst].Select = d.selectAt(40)
		d.Unused, d.Clamp, d.OMod = Unused(d.bits(43, 2)), d.bit(45), uint8(d.bits(46, 2))
		d.invalid = d.invalid || d.Unused > UnusedPreserve
	}
	for i := range uint8(min(d.Sources(), 2)) {
		o := &d.Operands[Src0+Role(i)]
		o.Select, o.Sext, o.Neg, o.Abs = d.selectAt(48+8*i), d.bit(51+8*i), d.bit(52+8*i), d.bit(53+8*i)
	}
}

func (d *decoder) selectAt(shift uint8) Select {
	code := d.bits(shift, 3)
	d.invalid = d.invalid || code == 7
	return Select((code + 1) % 7)
}

func (d *decoder) decodeDPP() {
	d.Size = 8
	d.DPP = DPP{uint16(d.bits(40, 9)), uint8(d.bits(60, 4)), uint8(d.bits(56, 4)), d.bit(51)}
	d.invalid = d.invalid || d.DPP.controlText() == ""
	for i := range uint8(min(d.Sources(), 2)) {
		d.setSign(Src0+Role(i), d.bit(52+2*i), d.bit(53+2*i))
	}
}

func (d *decoder) decodeSMEM() {
	d.GLC = d.bit(16)
	if !d.Has(Base) {
		return
	}
	d.hasImm = d.bit(17)
	if d.hasImm {
		d.Imm = d.signedBits(32, 21)
	}
	switch {
	case d.bit(14):
		d.Operands[Offset] = scalarOperand(d.bits(57, 7), 1)
	case !d.hasImm:
		d.Operands[Offset] = scalarOperand(d.bits(32, 7), 1)
	}
}

func scalarOperand(reg uint32, regs uint8) Operand {
	return Operand{Kind: Scalar, Reg: uint16(reg), Regs: regs, Type: Type{Untyped, 32 * uint16(regs)}}
}

func (d *decoder) decodeMUBUF() {
	d.Imm, d.OffEn, d.IdxEn = int32(d.bits(0, 12)), d.bit(12), d.bit(13)
	d.GLC, d.SCC, d.ToLDS, d.SLC = d.bit(14), d.bit(15), d.bit(16), d.bit(17)
	d.useAGPRs(55)
	d.setAddrRegs(uint8(d.bits(12, 1) + d.bits(13, 1)))
	if d.ToLDS {
		d.Operands[Data] = Operand{}
	}
}

func (d *decoder) decodeFlat() {
	const noBase = 0x7f
	d.GLC, d.SLC, d.SCC = d.bit(16), d.bit(17), d.bit(25)
	d.useAGPRs(55)
	d.Imm = d.signedBits(0, 13)
	base := d.bits(48, 7)
	switch {
	case d.Encoding == Flat:
		d.Imm = int32(d.bits(0, 13))
	case d.Encoding == Global && base != noBase:
		d.Operands[Base] = scalarOperand(base, 2)
		d.setAddrRegs(1)
	case d.Encoding == Scratch && base != noBase:
		d.Operands[Base] = scalarOperand(base, 1)
	}
	if d.arch == GFX942 {
		d.ToLDS = strings.Contains(d.Name, "_lds_")
	} else {
		d.ToLDS = d.bit(13)
	}
	// gfx942 turned the LDS bit into one that says whether a scratch address has a vector part.
	if d.Encoding == Scratch && (d.arch == GFX942 && !d.bit(13) || d.arch != GFX942 && d.Has(Base)) {
		d.setAddrRegs(0)
	}
	if d.ToLDS || d.Has(Data) && !d.GLC {
		d.Operands[Dst] = Operand{}
	}
}

func (d *decoder) setAddrRegs(regs uint8) {
	o := &d.Operands[Addr]
	o.Regs, o.Type.Bits = regs, 32*uint16(regs)
	if regs == 0 {
		*o = Operand{}
	}
}

// useAGPRs moves a memory instruction's data to the accumulation registers if its bit says so.
func (d *decoder) useAGPRs(shift uint8) {
	if !d.bit(shift) || d.arch != GFX90A && d.arch != GFX942 {
		return
	}
	for _, r := range []Role{Dst, Addr, Data, Data1} {
		if d.Has(r) && (r != Addr || strings.HasPrefix(d.Name, "ds_gws_")) { // GWS keeps its data there
			d.Operands[r].Reg += FirstAGPR
		}
	}
}
