package isa

import (
	"strings"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

// Direction is what a memory instruction does to memory.
type Direction uint8

// The directions.
const (
	Load Direction = iota
	Store
	Update // an atomic read, change and write
)

// Access describes the transfer that a memory instruction makes for each lane.
type Access struct {
	Direction Direction
	Size      uint32 // in bytes, of each part
	Signed    bool
	Half      Select // Word0 or Word1 if only that half of the register takes part
	Atomic    string // for an update: add, smin, cmpswap, add_f32 and so on
	Parts     []Part

	Transposes      bool // a load whose elements the lanes then exchange
	ClearsOtherHalf bool // of a load into Half; otherwise that is kept
}

// Part is one contiguous piece of an access. Only the DS "2" instructions have two.
type Part struct {
	Offset int32
	Result Operand // receives what was in memory
	Value  Operand // is stored, or combined with memory
	Extra  Operand // what a compare-and-swap expects, or the second value of mskor and wrap
}

// Access returns what a plain load, store or atomic does, and false for any other instruction.
func (in *Inst) Access() (Access, bool) {
	if in.Op != op.Load && in.Op != op.Store && in.Op != op.Update || in.GDS || in.ToLDS && in.Op != op.Load {
		return Access{}, false
	}
	m := &in.memory
	a := Access{Size: m.size, Signed: m.signed, Half: m.half, Atomic: m.atomic}
	part := Part{Offset: in.Imm, Result: in.Operands[Dst], Value: in.Operands[Data], Extra: in.Operands[Data1]}
	switch in.Op {
	case op.Load:
		a.ClearsOtherHalf = a.Half != Whole && in.target.Has(target.SRAMECC)
		if a.Transposes = m.transposes != 0; a.Transposes && part.Result.Regs != uint8(m.size/4) {
			return Access{}, false // in a wide wave, where it places them differently
		}
		if in.loadsIntoData() {
			part.Result, part.Value = part.Value, Operand{}
		}
	case op.Store:
		a.Direction = Store
	default:
		switch {
		case m.expectedFirst:
			part.Value, part.Extra = part.Extra, part.Value
		case in.Encoding != DS && strings.HasPrefix(a.Atomic, "cmpswap"):
			part.Value, part.Extra = part.Value.halves()
		}
		a.Direction, a.Size = Update, 4*uint32(part.Value.Regs)
		if in.loadsIntoData() {
			part.Result = part.Value
		}
	}
	a.Parts = []Part{part}
	if stride := m.pairStride * int32(a.Size); stride != 0 {
		first, second := part.Result.halves()
		a.Parts = []Part{
			{Offset: (in.Imm & 0xff) * stride, Result: first, Value: part.Value},
			{Offset: (in.Imm >> 8) * stride, Result: second, Value: part.Extra},
		}
	}
	return a, true
}

// halves splits a register range.
func (o Operand) halves() (low, high Operand) {
	o.Regs /= 2
	o.Type.Bits /= 2
	low, high = o, o
	high.Reg += uint16(o.Regs)
	return low, high
}

// Bits of a buffer descriptor that together mark the one for scratch.
const (
	BufferSwizzled = 1 << 63 // in its first eight bytes
	BufferAddsLane = 1 << 55 // in its last eight
)

// Bits in the last eight bytes of a buffer descriptor, on RDNA.
const (
	BufferRangeRule = 3 << 60
	BufferFormat    = 0x7f << 44 // zero unbinds the buffer
)

// IgnoredAddressBits returns the low bits that a scalar memory instruction drops from its address.
func (o *Opcode) IgnoredAddressBits() uint64 {
	if o.Op == op.Load && o.memory.size < 4 {
		return uint64(o.memory.size - 1)
	}
	return 3
}

// Transposition is how the lanes exchange what a transposing load gave them. Each lane loads part of a row
// of a tile, and is left with a column.
type Transposition struct {
	Bits    int // of an element
	PerLane int
	columns int // also the number of lanes that share a tile
	// byFours says that four neighbouring lanes load one half of four rows, and the next four the other half.
	byFours bool
}

// Transposition is for an instruction whose Access transposes.
func (in *Inst) Transposition() Transposition {
	t := Transposition{Bits: in.memory.transposes, PerLane: 8 * int(in.memory.size) / in.memory.transposes, columns: 8}
	if t.byFours = in.Encoding != DS && t.Bits == 8; t.byFours || in.Encoding == DS {
		t.columns = 16
	}
	return t
}

// Destination returns where a lane's nth element goes: a lane, and a bit of its registers.
func (t Transposition) Destination(lane, n int) (toLane, toBit int) {
	part := lane % t.columns
	if t.byFours {
		part = part&8 | part&3<<1 | part&4>>2
	}
	inTile := part*t.PerLane + n
	return lane - lane%t.columns + inTile%t.columns, inTile / t.columns * t.Bits
}
