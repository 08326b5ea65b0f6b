package isa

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

// Field is a run of bits in an instruction.
type Field struct{ Shift, Bits uint8 }

// Get extracts the field from an instruction's first eight bytes.
func (f Field) Get(word uint64) uint32 { return uint32(word >> f.Shift & (1<<f.Bits - 1)) }

// Put returns value in the field's position.
func (f Field) Put(value uint32) uint64 { return uint64(value) & (1<<f.Bits - 1) << f.Shift }

// Naming is how a field's value names an operand.
type Naming uint8

// The ways to name an operand.
const (
	BySource     Naming = iota // a scalar register, a constant or, from 256, a vector register
	ByVector                   // a vector register
	ByScalarPair               // a scalar register, halved
	ByScalarQuad               // a scalar register, quartered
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

// Layout returns the encoding's layout, which the caller must not change.
func (e Encoding) Layout() *Layout { return &layouts[e] }

func (e Encoding) String() string { return layouts[e].Name }

// IsScalarALU reports whether the encoding is one of the SOP family.
func (e Encoding) IsScalarALU() bool { return e <= SOP2 }

// IsVectorALU reports whether the encoding is one of the VOP family.
func (e Encoding) IsVectorALU() bool { return e >= VOP1 && e <= VOP3 }

type fields = [NumRoles]OperandField

var layouts = [NumEncodings]Layout{
	SOP1: {"SOP1", 0xff800000, 0xbe800000, 4, Field{8, 8}, fields{Dst: {Field: Field{16, 7}}, Src0: {Field: Field{0, 8}}}},
	SOPC: {"SOPC", 0xff800000, 0xbf000000, 4, Field{16, 7}, fields{Src0: {Field: Field{0, 8}}, Src1: {Field: Field{8, 8}}}},
	SOPP: {"SOPP", 0xff800000, 0xbf800000, 4, Field{16, 7}, fields{}},
	SOPK: {"SOPK", 0xf0000000, 0xb0000000, 4, Field{23, 5}, fields{Dst: {Field: Field{16, 7}}}},
	SOP2: {"SOP2", 0xc0000000, 0x80000000, 4, Field{23, 7}, fields{
		Dst: {Field: Field{16, 7}}, Src0: {Field: Field{0, 8}}, Src1: {Field: Field{8, 8}}}},
	SMEM: {"SMEM", 0xfc000000, 0xc0000000, 8, Field{18, 8}, fields{
		Data: {Field: Field{6, 7}}, Base: {Field{0, 6}, ByScalarPair}}},
	VOP1: {"VOP1", 0xfe000000, 0x7e000000, 4, Field{9, 8}, fields{Dst: {Field{17, 8}, ByVector}, Src0: {Field: Field{0, 9}}}},
	VOPC: {"VOPC", 0xfe000000, 0x7c000000, 4, Field{17, 8}, fields{Src0: {Field: Field{0, 9}}, Src1: {Field{9, 8}, ByVector}}},
	VOP2: {"VOP2", 0x80000000, 0x00000000, 4, Field{25, 6}, fields{
		Dst: {Field{17, 8}, ByVector}, Src0: {Field: Field{0, 9}}, Src1: {Field{9, 8}, ByVector}}},
	VOP3P: {"VOP3P", 0xff800000, 0xd3800000, 8, Field{16, 7}, fields{
		Dst:  {Field{0, 8}, ByVector},
		Src0: {Field: Field{32, 9}}, Src1: {Field: Field{41, 9}}, Src2: {Field: Field{50, 9}}}},
	VOP3: {"VOP3", 0xfc000000, 0xd0000000, 8, Field{16, 10}, fields{
		Dst: {Field{0, 8}, ByVector}, Carry: {Field: Field{8, 7}},
		Src0: {Field: Field{32, 9}}, Src1: {Field: Field{41, 9}}, Src2: {Field: Field{50, 9}}}},
	DS: {"DS", 0xfc000000, 0xd8000000, 8, Field{17, 8}, fields{
		Dst: {Field{56, 8}, ByVector}, Addr: {Field{32, 8}, ByVector},
		Data: {Field{40, 8}, ByVector}, Data1: {Field{48, 8}, ByVector}}},
	Flat: {"FLAT", 0xfc00c000, 0xdc000000, 8, Field{18, 7}, fields{
		Dst: {Field{56, 8}, ByVector}, Addr: {Field{32, 8}, ByVector}, Data: {Field{40, 8}, ByVector}}},
	Scratch: {"SCRATCH", 0xfc00c000, 0xdc004000, 8, Field{18, 7}, fields{
		Dst: {Field{56, 8}, ByVector}, Addr: {Field{32, 8}, ByVector}, Data: {Field{40, 8}, ByVector}}},
	Global: {"GLOBAL", 0xfc00c000, 0xdc008000, 8, Field{18, 7}, fields{
		Dst: {Field{56, 8}, ByVector}, Addr: {Field{32, 8}, ByVector}, Data: {Field{40, 8}, ByVector}}},
	MUBUF: {"MUBUF", 0xfc000000, 0xe0000000, 8, Field{18, 7}, fields{
		Addr: {Field{32, 8}, ByVector}, Data: {Field{40, 8}, ByVector},
		Base: {Field{48, 5}, ByScalarQuad}, Offset: {Field: Field{56, 8}}}},
	MTBUF: {"MTBUF", 0xfc000000, 0xe8000000, 8, Field{15, 4}, fields{}},
	MIMG:  {"MIMG", 0xfc000000, 0xf0000000, 8, Field{18, 7}, fields{}},
}

// EncodingOf returns the encoding of the instruction that begins with word.
func EncodingOf(word uint32) (Encoding, bool) {
	for e := range layouts {
		if word&layouts[e].Mask == layouts[e].Match {
			return Encoding(e), true
		}
	}
	return 0, false
}
