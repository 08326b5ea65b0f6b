package isa

// Role is what an instruction uses an operand for.
type Role uint8

// The operand roles.
const (
	Dst   Role = iota
	Carry      // a lane mask that is written: a carry, or a comparison's result
	Src0
	Src1
	Src2
	Addr   // each lane's address or offset
	Data   // what is stored; for SMEM and MUBUF, also what is loaded
	Data1  // the second value of a DS instruction
	Base   // a scalar address or a buffer descriptor
	Offset // a scalar offset
	NumRoles
)

var roleNames = [NumRoles]string{"dst", "carry", "src0", "src1", "src2", "addr", "data", "data1", "base", "offset"}

func (r Role) String() string { return roleNames[r] }

// Class is how a value's bits are understood, spelled as in mnemonics.
type Class byte

// The classes of value.
const (
	Untyped  Class = 'b'
	Unsigned Class = 'u'
	Signed   Class = 'i'
	Float    Class = 'f'
)

// Type is the type of an operand, or of each half of a packed one.
type Type struct {
	Class Class
	Bits  uint16
}

// Kind is where an operand's value is.
type Kind uint8

// The kinds of operand.
const (
	Absent   Kind = iota
	Scalar        // Reg is below 128
	Vector        // Reg counts from FirstAGPR for accumulation registers
	Constant      // Value holds it; Reg is the code that named it
	Special       // Reg is one of the Src constants
)

// Scalar register numbers and source codes with a meaning of their own.
const (
	VCC             = 106
	M0              = 124
	EXEC            = 126
	SrcSharedBase   = 235
	SrcSharedLimit  = 236
	SrcPrivateBase  = 237
	SrcPrivateLimit = 238
	SrcVCCZ         = 251
	SrcEXECZ        = 252
	SrcSCC          = 253

	srcPOPSWaveID = 239
	srcSDWA       = 249
	srcDPP        = 250
	srcLiteral    = 255
)

// The register files' bounds.
const (
	NumScalars = 128
	FirstAGPR  = 256
	NumVectors = 512
)

// Select is the part of a register that an SDWA operand uses.
type Select uint8

// The parts of a register.
const (
	Whole Select = iota
	Byte0
	Byte1
	Byte2
	Byte3
	Word0
	Word1
)

// Field returns the bits that s selects.
func (s Select) Field() Field {
	return [...]Field{{0, 32}, {0, 8}, {8, 8}, {16, 8}, {24, 8}, {0, 16}, {16, 16}}[s]
}

// Unused is what an SDWA instruction does with the rest of its destination.
type Unused uint8

// The treatments of unused bits.
const (
	UnusedPad Unused = iota
	UnusedSext
	UnusedPreserve
)

// Operand is one register range or constant, with its modifiers.
type Operand struct {
	Value          uint64
	Type           Type
	Reg            uint16
	Kind           Kind
	Regs           uint8 // how many registers it spans
	Select         Select
	Neg, Abs, Sext bool
}

// DPP is a data-parallel primitive: the lane from which each lane takes its first source.
type DPP struct {
	Control           uint16
	RowMask, BankMask uint8
	BoundControl      bool // a lane with no source reads zero, and is not disabled
}

// Inst is a decoded instruction.
type Inst struct {
	*Opcode
	Operands [NumRoles]Operand
	Imm      int32 // the 16-bit immediate of SOPK and SOPP, sign-extended, or a memory offset
	Size     uint8 // in bytes

	Clamp          bool
	OMod           uint8 // 1, 2 and 3 scale the result by 2, 4 and ½
	OpSel, OpSelHi uint8 // a bit for each source; bit 3 of OpSel is the destination's
	NegLo, NegHi   uint8 // for VOP3P, a bit for each source
	IsSDWA, IsDPP  bool
	Unused         Unused
	DPP            DPP

	GLC, SLC, SCC bool // cache policy, which gfx942 calls sc0, nt and sc1
	GDS           bool
	ToLDS         bool // a load that writes LDS, not registers
	OffEn, IdxEn  bool // which parts of a buffer address Addr holds

	arch   Arch
	hasImm bool // SMEM has an immediate offset
}

// Has reports whether the instruction has an operand in the role.
func (in *Inst) Has(r Role) bool { return in.Operands[r].Kind != Absent }

// Sources counts the operands from Src0 to Src2.
func (in *Inst) Sources() int {
	n := 0
	for n < 3 && in.Has(Src0+Role(n)) {
		n++
	}
	return n
}
