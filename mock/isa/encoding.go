package isa

import (
	"encoding/binary"

	"github.com/hsasan/hsasan/internal/target"
)

// Encoding is a family of instructions that share one bit layout.
type Encoding uint8

// The gfx9 encodings. One whose prefix extends another's comes before it.
const (
	SOP1 Encoding = iota
	SOPC
	SOPP
	SOPK
	SOP2
	SMEM
	VOP1
	VOPC
	VOP2
	VOP3P
	VOP3
	DS
	Flat
	Scratch
	Global
	MUBUF
	MTBUF
	MIMG
	NumEncodings
)

// VOPD is two vector operations in one instruction, from gfx11 on. NumEncodings counts only those of gfx9.
const VOPD = NumEncodings

const allEncodings = VOPD + 1

var encodingNames = [allEncodings]string{
	"SOP1", "SOPC", "SOPP", "SOPK", "SOP2", "SMEM", "VOP1", "VOPC", "VOP2", "VOP3P", "VOP3",
	"DS", "FLAT", "SCRATCH", "GLOBAL", "MUBUF", "MTBUF", "MIMG", "VOPD",
}

// Field is a run of bits in an instruction.
type Field struct{ Shift, Bits uint8 }

// Get extracts the field from an instruction's first eight bytes.
func (f Field) Get(word uint64) uint32 { return uint32(word >> f.Shift & (1<<f.Bits - 1)) }

// Put returns value in the field's position.
func (f Field) Put(value uint32) uint64 { return uint64(value) & (1<<f.Bits - 1) << f.Shift }

// In extracts the field from an instruction of any length.
func (f Field) In(code []byte) uint32 {
	var window [8]byte
	copy(window[:], code[min(int(f.Shift/8), len(code)):])
	return Field{f.Shift % 8, f.Bits}.Get(binary.LittleEndian.Uint64(window[:]))
}

// Set changes the field in an instruction of any length.
func (f Field) Set(code []byte, value uint32) {
	for i := range f.Bits {
		at := f.Shift + i
		code[at/8] = code[at/8]&^(1<<(at%8)) | byte(value>>i&1)<<(at%8)
	}
}

// Naming is how a field's value names an operand.
type Naming uint8

// The ways to name an operand.
const (
	BySource     Naming = iota // a scalar register, a constant or, from 256, a vector register
	ByVector                   // a vector register
	ByScalarPair               // a scalar register, halved
	ByScalarQuad               // a scalar register, quartered
	ByVectorPair               // a vector register, halved
)

// OperandField is where an encoding keeps one operand.
type OperandField struct {
	Field
	Naming Naming
}

// Layout describes an encoding's bits.
type Layout struct {
	Name        string
	Mask, Match uint32 // identify the encoding from the first word
	Size        uint8  // in bytes, without a literal, SDWA or DPP word
	Opcode      Field
	Operands    [NumRoles]OperandField
}

// Layout returns the encoding's layout on gfx9, which the caller must not change.
func (e Encoding) Layout() *Layout { return GFX900.Layout(e) }

func (e Encoding) String() string { return encodingNames[e] }

// IsScalarALU reports whether the encoding is one of the SOP family.
func (e Encoding) IsScalarALU() bool { return e <= SOP2 }

// IsVectorALU reports whether the encoding is one of the VOP family.
func (e Encoding) IsVectorALU() bool { return e >= VOP1 && e <= VOP3 || e == VOPD }

// EncodingOf returns the gfx9 encoding of the instruction that begins with word.
func EncodingOf(word uint32) (Encoding, bool) { return GFX900.EncodingOf(word) }

// family is the encodings of one generation.
type family struct {
	encodings []Encoding // one whose prefix extends another's comes before it
	formats   [allEncodings]format
}

// format is a Layout, and where the encoding keeps its modifiers. Those that it lacks have no bits.
type format struct {
	Layout
	offset             Field // the immediate part of an address
	signedOffset       bool
	glc, slc, scc, dlc Field
	scope, hint        Field // in their place from gfx12 on
	sve                Field // whether a scratch address has a vector part
	extraWords         Field // of an image instruction's addresses
	gds, lds, acc      Field
	offen, idxen       Field
	saddr              Field  // the scalar part of a global or scratch address
	noSaddr            uint32 // what saddr holds if there is none
}

func (f *family) encodingOf(word uint32) (Encoding, bool) {
	for _, e := range f.encodings {
		if word&f.formats[e].Mask == f.formats[e].Match {
			return e, true
		}
	}
	return 0, false
}

func familyOf(g target.Generation) *family {
	return [...]func() *family{gfx9, gfx10, gfx11, gfx12}[g-target.GFX9]()
}
