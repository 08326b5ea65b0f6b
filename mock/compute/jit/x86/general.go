package x86

import "encoding/binary"

// Size is the width of an operation, in bytes.
type Size uint8

// The widths. Byte operations have opcodes of their own, and take Long.
const (
	Word Size = 2
	Long Size = 4
	Quad Size = 8
)

// Op is an instruction with a register and an Operand. Its bytes, from the
// highest, are a mandatory prefix, an escape and the opcode.
type Op uint32

// Instructions that write their register.
const (
	Add            Op = 0x03
	Or             Op = 0x0b
	AddCarry       Op = 0x13
	SubBorrow      Op = 0x1b
	And            Op = 0x23
	Sub            Op = 0x2b
	Xor            Op = 0x33
	Compare        Op = 0x3b
	Test           Op = 0x85
	Load           Op = 0x8b
	LoadAddress    Op = 0x8d
	LoadSignedLong Op = 0x63
	LoadByte       Op = 0x0fb6
	LoadWord       Op = 0x0fb7
	LoadSignedByte Op = 0x0fbe
	LoadSignedWord Op = 0x0fbf
	Multiply       Op = 0x0faf
	CountOnes      Op = 0xf30fb8
	TrailingZeros  Op = 0xf30fbc
	LeadingZeros   Op = 0xf30fbd
)

// Instructions that write their Operand.
const (
	Store     Op = 0x89
	StoreByte Op = 0x88
	SetBit    Op = 0x0fab // BTS
	ClearBit  Op = 0x0fb3 // BTR
	// LockedSwapAndAdd is LOCK XADD.
	LockedSwapAndAdd Op = 0xf00fc1
	// LockedSwapIfAX is LOCK CMPXCHG.
	LockedSwapIfAX Op = 0xf00fb1
)

// Reversed returns the form of one of Add to Xor that changes its Operand, not its register.
func (op Op) Reversed() Op { return op - 2 }

// Condition is a test of the flags.
type Condition uint8

// The conditions. Below and Above are unsigned.
const (
	Overflow Condition = iota
	_
	Below
	AboveOrEqual
	Equal
	NotEqual
	BelowOrEqual
	Above
	Negative
	_
	_
	_
	Less
	GreaterOrEqual
	LessOrEqual
	Greater
)

// Not returns the opposite condition.
func (c Condition) Not() Condition { return c ^ 1 }

// MoveIf returns the instruction that loads its register if the condition holds.
func MoveIf(c Condition) Op { return 0x0f40 + Op(c) }

// Do appends an instruction.
func (a *Assembler) Do(op Op, size Size, reg Reg, o Operand) {
	if size == Word {
		a.Byte(0x66)
	}
	if prefix := byte(op >> 16); prefix != 0 {
		a.Byte(prefix)
	}
	if rex := extensions(uint8(reg), o) | byte(size&Quad); rex != 0 || op == StoreByte {
		a.Byte(0x40 | rex)
	}
	if escape := byte(op >> 8); escape != 0 {
		a.Byte(escape)
	}
	a.Byte(byte(op))
	a.modRM(uint8(reg), o, true)
}

// Immediate applies one of Add to Compare to an operand and a constant.
func (a *Assembler) Immediate(op Op, size Size, o Operand, value int32) {
	if value == int32(int8(value)) {
		a.Do(0x83, size, Reg(op>>3), o)
		a.Byte(byte(value))
		return
	}
	a.Do(0x81, size, Reg(op>>3), o)
	a.int32(value)
}

// Set loads a constant, and leaves the flags alone.
func (a *Assembler) Set(reg Reg, value uint64) {
	if value>>32 == 0 {
		if reg >= R8 {
			a.Byte(0x41)
		}
		a.Byte(0xb8 | byte(reg&7))
		a.int32(int32(value))
		return
	}
	a.Byte(0x48|byte(reg>>3), 0xb8|byte(reg&7))
	a.code = binary.LittleEndian.AppendUint64(a.code, value)
}

// Not inverts a register, and leaves the flags alone.
func (a *Assembler) Not(size Size, reg Reg) { a.Do(0xf7, size, 2, reg.Direct()) }

// Shift is a kind of shift.
type Shift uint8

// The shifts.
const (
	RotateLeft  Shift = 0
	RotateRight Shift = 1
	Left        Shift = 4
	Right       Shift = 5
	RightSigned Shift = 7
)

// Shift shifts a register by a constant.
func (a *Assembler) Shift(kind Shift, size Size, reg Reg, count int) {
	a.Do(0xc1, size, Reg(kind), reg.Direct())
	a.Byte(byte(count))
}

// ShiftByCX shifts a register by CX, modulo its width.
func (a *Assembler) ShiftByCX(kind Shift, size Size, reg Reg) {
	a.Do(0xd3, size, Reg(kind), reg.Direct())
}

// ClearLowestBit clears a register's lowest set bit, and sets the flags by what is left.
func (a *Assembler) ClearLowestBit(reg Reg) {
	a.vex(VectorOp{table: 2, code: 0xf3, wide: true}, 0, 1, uint8(reg), reg.Direct())
}

// StoreCondition stores a byte of 1 if the condition holds, or else of 0.
func (a *Assembler) StoreCondition(c Condition, o Operand) { a.Do(0x0f90+Op(c), Long, 0, o) }

// CompareByte compares a byte in memory with a constant.
func (a *Assembler) CompareByte(o Operand, value byte) {
	a.Do(0x80, Long, Reg(Compare>>3), o)
	a.Byte(value)
}

// Jump jumps to a label.
func (a *Assembler) Jump(l Label) {
	a.Byte(0xe9)
	a.distanceTo(l)
}

// JumpIf jumps to a label if the condition holds.
func (a *Assembler) JumpIf(c Condition, l Label) {
	a.Byte(0x0f, 0x80+byte(c))
	a.distanceTo(l)
}

// JumpTo jumps to the address in a register.
func (a *Assembler) JumpTo(reg Reg) { a.Do(0xff, Long, 4, reg.Direct()) }

// Return returns.
func (a *Assembler) Return() { a.Byte(0xc3) }

// JumpVia jumps to the address that is in memory.
func (a *Assembler) JumpVia(o Operand) { a.Do(0xff, Long, 4, o) }

// Call calls the address in a register or in memory.
func (a *Assembler) Call(o Operand) { a.Do(0xff, Long, 2, o) }

// Push pushes a register.
func (a *Assembler) Push(reg Reg) { a.Byte(0x40|byte(reg>>3), 0x50|byte(reg&7)) }

// Pop pops a register.
func (a *Assembler) Pop(reg Reg) { a.Byte(0x40|byte(reg>>3), 0x58|byte(reg&7)) }

// StoreImmediate stores a constant, which a Quad sign-extends.
func (a *Assembler) StoreImmediate(size Size, o Operand, value int32) {
	a.Do(0xc7, size, 0, o)
	a.int32(value)
}

// StoreImmediateByte stores a constant byte.
func (a *Assembler) StoreImmediateByte(o Operand, value byte) {
	a.Do(0xc6, Long, 0, o)
	a.Byte(value)
}

// Fence orders earlier stores before later loads, as any locked instruction does. It leaves the stack as it was.
func (a *Assembler) Fence() { a.Byte(0xf0, 0x83, 0x0c, 0x24, 0) }

// Prefetch brings memory into the cache. It never faults.
func (a *Assembler) Prefetch(o Operand) { a.Do(0x0f18, Long, 1, o) }
