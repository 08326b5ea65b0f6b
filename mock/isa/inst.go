package isa

import (
	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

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
	Brain    Class = 'r' // bfloat16
)

// Type is the type of an operand, or of each half of a packed one.
type Type struct {
	Class Class
	Bits  uint16
}

// IsFloat reports whether the type is floating-point, of either class.
func (t Type) IsFloat() bool { return t.Class == Float || t.Class == Brain }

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

// Scalar register numbers and source codes with a meaning of their own. They are gfx9's, in every generation.
const (
	VCC             = 106
	M0              = 124
	Null            = 125 // on RDNA, the constant 0 as a source and Absent as a result
	EXEC            = 126
	SrcSharedBase   = 235
	SrcSharedLimit  = 236
	SrcPrivateBase  = 237
	SrcPrivateLimit = 238
	SrcVCCZ         = 251
	SrcEXECZ        = 252
	SrcSCC          = 253

	srcDPP8         = 233
	srcDPP8Inactive = 234
	srcPOPSWaveID   = 239
	srcSDWA         = 249
	srcDPP          = 250
	srcLiteral      = 255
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
	FetchInactive     bool // an inactive lane is a source like any other
	// Eights means that, in place of Control, Selectors has three bits for each lane of a group of eight.
	Eights    bool
	Selectors uint32
}

// Inst is a decoded instruction.
type Inst struct {
	*Opcode
	Operands [NumRoles]Operand
	Imm      int32 // the 16-bit immediate of SOPK and SOPP, sign-extended, or a memory offset
	Size     uint8 // in bytes
	WaveSize uint8 // of the kernel that it was decoded for

	Clamp          bool
	OMod           uint8 // 1, 2 and 3 scale the result by 2, 4 and ½
	OpSel, OpSelHi uint8 // a bit for each source; bit 3 of OpSel is the destination's
	NegLo, NegHi   uint8 // for VOP3P, a bit for each source
	IsSDWA, IsDPP  bool
	Unused         Unused
	DPP            DPP
	Routing        matrix.Modifiers

	GLC, SLC, SCC bool // cache policy, which gfx942 calls sc0, nt and sc1
	GDS           bool
	ToLDS         bool // a load that writes LDS, not registers
	OffEn, IdxEn  bool // which parts of a buffer address Addr holds

	Dual *Inst // a VOPD instruction's second operation

	dlc         bool
	scope, hint uint8 // gfx12's cache policy, of which GLC repeats only whether an update returns a value
	target      *target.Target
	hasImm      bool // SMEM has an immediate offset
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

// MaskRegs is how many registers a lane mask takes.
func (in *Inst) MaskRegs() uint16 { return uint16(in.WaveSize / 32) }

// Target returns the architecture that the instruction was decoded for.
func (in *Inst) Target() *target.Target { return in.target }

// ReleasesRegisters reports whether the instruction only gives the wave's vector registers back, before it ends.
func (in *Inst) ReleasesRegisters() bool {
	const deallocate = 3
	return in.Op == op.SendMessage && in.Imm == deallocate && in.target.Generation >= target.GFX11
}

// NamesWorkgroupBarrier reports whether half of a split barrier is for the one that s_barrier was.
func (in *Inst) NamesWorkgroupBarrier() bool {
	return in.Imm == -1 || in.Operands[Src0].Kind == Constant && int32(in.Operands[Src0].Value) == -1
}
