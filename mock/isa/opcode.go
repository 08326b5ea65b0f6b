package isa

import (
	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/op"
)

// Opcode is one row of an opcode table.
type Opcode struct {
	Name     string // the mnemonic, without _e32, _e64, _sdwa or _dpp; it is only for printing
	Encoding Encoding
	Number   uint32
	HasOpSel bool // it can address register halves, and so keeps the half that it does not write
	Opaque   bool // its operands are not decoded: image and graphics instructions

	Op         op.Code
	Traits     op.Traits
	Outcomes   uint8          // for which a comparison holds: less 1, equal 2, greater 4, unordered 8
	Conversion *op.Conversion // for a scaled one
	Matrix     *matrix.Shape  // nil unless it multiplies matrices

	suffixed        bool // the mnemonic is printed with _e32 or _e64
	hasSDWA, hasDPP bool
	slots           []slot
	memory          memorySemantics
}

// memorySemantics is what a load, store or update does, whatever its operands.
type memorySemantics struct {
	size          uint32 // of a load or store
	signed        bool
	half          Select
	atomic        string
	pairStride    int32 // for two parts, the unit of their offsets, in elements
	transposes    int   // the bits of an element
	toLDS         bool
	expectedFirst bool // a compare-and-swap has the value that it expects in Data, and the new one in Data1
}

// slot is one operand in an opcode's signature, in printed order.
type slot struct {
	role   Role
	typ    Type
	regs   uint8
	isMask bool   // it has a bit for each lane, so its size is the wave's
	place  string // where the operand is, if not where the layout says
}

// The values of slot.place.
const (
	inScalar    = "s"    // the field of Dst names a scalar register
	inAGPR      = "a"    // the field names an accumulation register
	inVCC       = "vcc"  // implied
	inHalf      = "half" // it is half of a register, which short encodings choose with the top bit of its number
	inLiteral   = "lit"  // the word after the instruction
	inImmediate = "imm"  // not an operand: where Inst.Imm is printed
)

// Is reports whether the opcode has any of some traits.
func (o *Opcode) Is(traits op.Traits) bool { return o.Traits.Any(traits) }

// HasNoEffect reports whether the instruction only tunes timing, caches or profiling, or serves a debugger.
func (o *Opcode) HasNoEffect() bool {
	return o.Op == op.Nop || o.Op == op.Wait || o.Op == op.WaitStores
}

// IsMix reports whether the instruction mixes precisions. Such a VOP3P is not packed:
// OpSelHi marks its half-precision sources and NegHi takes absolute values.
func (o *Opcode) IsMix() bool { return o.Is(op.Mixed) }

// HasTwoOffsets reports whether a DS instruction's Imm holds two 8-bit offsets.
func (o *Opcode) HasTwoOffsets() bool { return o.memory.pairStride != 0 }
