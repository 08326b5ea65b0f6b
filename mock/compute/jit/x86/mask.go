package x86

// What only AVX-512 has. All of it works on whole 64-byte vectors.

// Mask is an opmask register, from 1 to 7. Assembler's own sequences use the first.
type Mask uint8

// AsResult names the register as the result of a comparison.
func (k Mask) AsResult() Vec { return Vec(k) }

// LoadMask loads sixteen bits, from memory or from a general register.
func (a *Assembler) LoadMask(k Mask, bits Operand) {
	code := byte(0x92)
	if bits.isMemory {
		code = 0x90
	}
	a.vex(VectorOp{0, 1, code, false}, 0, uint8(k), 0, bits) // KMOVW
}

// MaskToGeneral zero-extends sixteen bits.
func (a *Assembler) MaskToGeneral(dst Reg, k Mask) {
	a.vex(VectorOp{0, 1, 0x93, false}, 0, uint8(dst), 0, Vec(k).Direct()) // KMOVW
}

// SpreadMask makes a dword, or a wide element, of each bit.
func (a *Assembler) SpreadMask(dst Vec, k Mask, wide bool) {
	a.evex(VectorOp{pF3, 2, 0x38, wide}, uint8(dst), 0, Vec(k).Direct()) // VPMOVM2D
}

// Merging is Vector, but leaves alone the elements that k does not have. Memory is not touched there.
func (a *Assembler) Merging(op VectorOp, k Mask, dst, first Vec, second Operand) {
	a.evexWith(op, length512|uint8(k), uint8(dst), uint8(first), second)
}

// Zeroing is Merging, but clears those elements.
func (a *Assembler) Zeroing(op VectorOp, k Mask, dst, first Vec, second Operand) {
	a.evexWith(op, zeroing|length512|uint8(k), uint8(dst), uint8(first), second)
}

// Rounding is a direction in which to round.
type Rounding uint8

// The directions that are not the default.
const (
	Down Rounding = 1 + iota
	Up
)

// Rounded is Vector, with a rounding of its own.
func (a *Assembler) Rounded(op VectorOp, r Rounding, dst, first, second Vec) {
	a.evexWith(op, uint8(r)<<lengthShift|embedded, uint8(dst), uint8(first), second.Direct())
}

// IsWide reports whether an instruction's elements have 64 bits.
func (op VectorOp) IsWide() bool { return op.wide }
