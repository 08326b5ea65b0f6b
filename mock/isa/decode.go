package isa

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

// MaxSize is the length in bytes of the longest gfx9 instruction.
const MaxSize = 8

// Longest is the length in bytes of the longest instruction of any architecture.
const Longest = 20

// ErrTruncated means that the code ends inside an instruction.
var ErrTruncated = errors.New("truncated instruction")

// decoder holds one instruction while it is decoded.
type decoder struct {
	Inst
	format  *format
	code    [Longest + 8]byte // padded, so that any field is one load
	invalid bool
}

// Decode decodes the instruction at the start of code, for the architecture's usual wave size.
func Decode(arch Arch, code []byte) (Inst, error) { return DecodeWave(arch, 0, code) }

// DecodeWave is Decode for a kernel with so many lanes to a wave, which is how wide its lane masks are.
func DecodeWave(arch Arch, waveSize int, code []byte) (Inst, error) {
	if len(code) < 4 {
		return Inst{}, ErrTruncated
	}
	var d decoder
	copy(d.code[:Longest], code)
	t := tableOf(arch)
	if t != nil {
		if encoding, ok := t.family.encodingOf(d.bits(0, 32)); ok {
			d.format = &t.family.formats[encoding]
			d.Opcode = t.opcodes[encoding][d.field(d.format.Opcode)]
		}
	}
	if d.Opcode == nil {
		return Inst{}, fmt.Errorf("%#08x (not a %s opcode)", d.bits(0, 32), arch)
	}
	d.target, d.Size, d.WaveSize = t.Target, d.format.Size, uint8(cmp.Or(waveSize, t.WaveSize))
	switch {
	case d.Encoding == VOPD:
		d.decodeDual(t)
	case d.scalesProduct(t):
		d.decodeScaledProduct(t)
	case !d.Opaque:
		d.decode()
	case d.Encoding == MIMG:
		d.Size += 4 * uint8(d.field(d.format.extraWords))
	}
	if int(d.Size) > len(code) {
		return Inst{}, ErrTruncated
	}
	if d.invalid {
		return Inst{}, fmt.Errorf("%s (invalid operands)", d.Name)
	}
	return d.Inst, nil
}

func (d *decoder) decode() {
	d.findExtension()
	d.decodeOperands()
	d.decodeModifiers()
	d.checkRanges()
}

// decodeDual has the second operation in hand, and makes the instruction the first.
func (d *decoder) decodeDual(t *table) {
	second := *d
	second.decode()
	d.format = &firstOfVOPD
	if d.Opcode = t.opcodes[VOPD][d.field(d.format.Opcode)]; d.Opcode == nil {
		d.Opcode, d.invalid = second.Opcode, true
		return
	}
	d.decode()
	second.Operands[Dst].Reg |= ^d.Operands[Dst].Reg & 1 // one is even and the other odd
	d.Dual, d.Size, d.invalid = new(second.Inst), max(d.Size, second.Size), d.invalid || second.invalid
}

func (d *decoder) field(f Field) uint32 {
	return Field{f.Shift % 8, f.Bits}.Get(binary.LittleEndian.Uint64(d.code[f.Shift/8:]))
}

func (d *decoder) flag(f Field) bool              { return d.field(f) != 0 }
func (d *decoder) bits(shift, count uint8) uint32 { return d.field(Field{shift, count}) }
func (d *decoder) bit(shift uint8) bool           { return d.flag(bitAt(shift)) }

func (d *decoder) signed(f Field) int32 { return int32(d.field(f)) << (32 - f.Bits) >> (32 - f.Bits) }

func (d *decoder) decodeOperands() {
	for _, s := range d.slots {
		if s.place == inImmediate {
			continue
		}
		o := &d.Operands[s.role]
		if o.Type, o.Regs = s.typ, s.regs; s.isMask {
			o.Type, o.Regs = Type{Untyped, uint16(d.WaveSize)}, uint8(d.MaskRegs())
		}
		d.resolve(o, d.sourceCode(s))
		if s.place == inHalf && o.Kind == Vector && d.format.Size == 4 {
			d.OpSel |= uint8(o.Reg>>7) << s.role.opSelBit()
			o.Reg &= 0x7f
		}
		if o.Reg == Null && o.Kind == Constant && d.isResult(s.role) {
			o.Kind = Absent
		}
		if s.place == inAGPR {
			d.invalid = d.invalid || o.Kind != Vector
			o.Reg += FirstAGPR
		}
	}
}

// sourceCode returns a slot's operand in the 9-bit numbering that sources use.
func (d *decoder) sourceCode(s slot) uint32 {
	const firstVector = 256
	field := d.format.Operands[s.role]
	switch {
	case s.place == inVCC && d.IsSDWA && d.Encoding == VOPC && d.bit(47):
		return d.bits(40, 7)
	case s.place == inVCC:
		return VCC
	case s.place == inLiteral:
		return srcLiteral
	case s.place == inScalar:
		return d.field(d.format.Operands[Dst].Field)
	case s.role == Src0 && d.IsSDWA && d.bit(55):
		return d.bits(32, 8)
	case s.role == Src0 && (d.IsSDWA || d.IsDPP):
		return firstVector + d.bits(d.extension(), 8)
	case s.role == Src1 && d.IsSDWA && d.bit(63):
		return d.field(field.Field)
	case field.Naming == ByVector:
		return firstVector + d.field(field.Field)
	case field.Naming == ByVectorPair:
		return firstVector + 2*d.field(field.Field)
	case field.Naming == ByScalarPair:
		return 2 * d.field(field.Field)
	case field.Naming == ByScalarQuad:
		return 4 * d.field(field.Field)
	}
	return d.field(field.Field)
}

// resolve fills in an operand, whose type is known, from its source code.
func (d *decoder) resolve(o *Operand, code uint32) {
	if d.target.Generation >= target.GFX11 && code&^1 == M0 {
		code ^= M0 ^ Null
	}
	o.Reg, o.Kind = uint16(code), Constant
	switch {
	case code == Null && d.target.Generation >= target.GFX10:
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
	case code == srcLiteral && d.allowsLiteral():
		d.Size, o.Value = d.format.Size+4, widenLiteral(d.bits(d.extension(), 32), o.Type)
	default:
		d.invalid = true
	}
}

// extension is where the word after the encoding's own starts: a literal, or that of SDWA or DPP.
func (d *decoder) extension() uint8 { return 8 * d.format.Size }

func (d *decoder) allowsLiteral() bool {
	return !d.IsSDWA && !d.IsDPP && (d.format.Size == 4 || d.Encoding.IsVectorALU() && d.target.Generation >= target.GFX10)
}

func (d *decoder) isResult(r Role) bool {
	return r == Dst || r == Carry || r == Data && d.Encoding == SMEM && d.Op != op.Store
}

// checkRanges refuses operands that leave their register file, so that users need not.
func (d *decoder) checkRanges() {
	for role, o := range d.Operands {
		switch o.Kind {
		case Scalar:
			d.invalid = d.invalid || int(o.Reg)+int(o.Regs) > NumScalars
		case Vector:
			d.invalid = d.invalid || int(o.Reg%FirstAGPR)+int(o.Regs) > FirstAGPR
		case Constant, Special:
			d.invalid = d.invalid || d.isResult(Role(role)) || Role(role) == Base
		}
	}
}

func (d *decoder) decodeModifiers() {
	switch {
	case d.IsSDWA:
		d.decodeSDWA()
	case d.Encoding == SOPK, d.Encoding == SOPP:
		d.Imm = d.signed(Field{0, 16})
	case d.Op == op.IndexingOn:
		d.Imm = int32(d.bits(8, 8))
	case d.Op == op.AskMessage:
		d.Imm = int32(d.bits(0, 8))
	case d.Matrix != nil:
		d.decodeMatrix()
	case d.Encoding == VOP3:
		d.decodeVOP3()
	case d.Encoding == VOP3P:
		d.decodeVOP3P()
	case !d.Encoding.IsScalarALU() && !d.Encoding.IsVectorALU():
		d.decodeMemory()
	}
	if d.IsDPP {
		d.decodeDPP()
	}
}
