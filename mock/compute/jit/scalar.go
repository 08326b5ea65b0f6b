package jit

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// scalarOp emits an operation on AX and CX that leaves its result in AX.
type scalarOp func(t *translator, size x86.Size)

func (t *translator) setSCC(c x86.Condition) {
	if t.needsSCC {
		t.StoreCondition(c, frame.At(sccOffset))
	}
}

// combine is an operation that x86 has, with SCC set from its flags.
func combine(instruction x86.Op, scc x86.Condition) scalarOp {
	return func(t *translator, size x86.Size) {
		if instruction == x86.AddCarry || instruction == x86.SubBorrow {
			t.Do(x86.LoadByte, x86.Long, x86.DX, frame.At(sccOffset))
			t.Shift(x86.Right, x86.Long, x86.DX, 1)
		}
		t.Do(instruction, size, x86.AX, x86.CX.Direct())
		t.setSCC(scc)
	}
}

// inverting inverts some of the operands of a bitwise operation first.
func inverting(instruction x86.Op, operands ...x86.Reg) scalarOp {
	return func(t *translator, size x86.Size) {
		for _, reg := range operands {
			t.Not(size, reg)
		}
		combine(instruction, x86.NotEqual)(t, size)
	}
}

func (t *translator) setSCCIfNonZero(size x86.Size) {
	if t.needsSCC {
		t.Do(x86.Test, size, x86.AX, x86.AX.Direct())
		t.setSCC(x86.NotEqual)
	}
}

func shiftScalar(kind x86.Shift) scalarOp {
	return func(t *translator, size x86.Size) {
		t.ShiftByCX(kind, size, x86.AX)
		t.setSCCIfNonZero(size)
	}
}

// prefer keeps the first operand if it compares so with the second.
func prefer(first x86.Condition) scalarOp {
	return func(t *translator, size x86.Size) {
		combine(x86.Compare, first)(t, size)
		t.Do(x86.MoveIf(first.Not()), size, x86.AX, x86.CX.Direct())
	}
}

func highProduct(extend x86.Op, extendSize x86.Size) scalarOp {
	return func(t *translator, _ x86.Size) {
		t.Do(extend, extendSize, x86.AX, x86.AX.Direct())
		t.Do(extend, extendSize, x86.CX, x86.CX.Direct())
		t.Do(x86.Multiply, x86.Quad, x86.AX, x86.CX.Direct())
		t.Shift(x86.Right, x86.Quad, x86.AX, 32)
	}
}

// findBit counts zeros, or gives -1 if there is nothing else.
func findBit(count x86.Op) scalarOp {
	return func(t *translator, size x86.Size) {
		t.Set(x86.CX, 1<<32-1)
		t.Do(count, size, x86.AX, x86.AX.Direct())
		t.Do(x86.MoveIf(x86.Below), x86.Long, x86.AX, x86.CX.Direct())
	}
}

func testBit(scc x86.Condition) scalarOp {
	return func(t *translator, size x86.Size) {
		t.ShiftByCX(x86.Right, size, x86.AX)
		t.Immediate(x86.And, x86.Long, x86.AX.Direct(), 1)
		t.setSCC(scc)
	}
}

func shiftAndAdd(count int) scalarOp {
	return func(t *translator, _ x86.Size) {
		t.Shift(x86.Left, x86.Quad, x86.AX, count)
		t.Do(x86.Add, x86.Quad, x86.AX, x86.CX.Direct())
		t.Set(x86.CX, 1<<32-1)
		combine(x86.Compare, x86.Above)(t, x86.Quad)
	}
}

// packHalves joins the sixteen bits of each operand that start at a bit.
func packHalves(first, second int) scalarOp {
	return func(t *translator, size x86.Size) {
		t.Shift(x86.Right, size, x86.AX, first)
		t.Do(x86.LoadWord, size, x86.AX, x86.AX.Direct())
		t.Shift(x86.Right, size, x86.CX, second)
		t.Shift(x86.Left, size, x86.CX, 16)
		t.Do(x86.Or, size, x86.AX, x86.CX.Direct())
	}
}

func applying(instruction x86.Op, source x86.Reg) scalarOp {
	return func(t *translator, size x86.Size) { t.Do(instruction, size, x86.AX, source.Direct()) }
}

func absolute(t *translator, size x86.Size) {
	t.Set(x86.CX, 0)
	t.Do(x86.Sub, size, x86.CX, x86.AX.Direct())
	t.Do(x86.MoveIf(x86.Greater), size, x86.AX, x86.CX.Direct())
	t.setSCCIfNonZero(size)
}

func countOnes(t *translator, size x86.Size) {
	t.Do(x86.CountOnes, size, x86.AX, x86.AX.Direct())
	t.setSCC(x86.NotEqual)
}

func ofInverse(operation scalarOp) scalarOp {
	return func(t *translator, size x86.Size) {
		t.Not(size, x86.AX)
		operation(t, size)
	}
}

// changeBit sets or clears the bit of CX that AX numbers.
func changeBit(instruction x86.Op, size x86.Size) scalarOp {
	return func(t *translator, _ x86.Size) {
		t.Do(instruction, size, x86.AX, x86.CX.Direct())
		t.Do(x86.Load, size, x86.AX, x86.CX.Direct())
	}
}

// bitMask makes AX ones, from bit CX on.
func bitMask(size x86.Size) scalarOp {
	return func(t *translator, _ x86.Size) {
		t.Set(x86.DX, 0)
		t.Do(x86.SetBit, size, x86.AX, x86.DX.Direct())
		t.Do(x86.LoadAddress, size, x86.AX, x86.DX.At(-1))
		t.ShiftByCX(x86.Left, size, x86.AX)
	}
}

// scalarOps follow the definitions in package alu.
var scalarOps = sync.OnceValue(func() map[op.Code]scalarOp {
	return map[op.Code]scalarOp{
		op.Mov:  func(*translator, x86.Size) {},
		op.MovK: applying(x86.Load, x86.CX),
		op.CSelect: func(t *translator, size x86.Size) {
			t.CompareByte(frame.At(sccOffset), 0)
			t.Do(x86.MoveIf(x86.Equal), size, x86.AX, x86.CX.Direct())
		},

		op.Add: applying(x86.Add, x86.CX), op.Sub: applying(x86.Sub, x86.CX),
		op.AddCo: combine(x86.Add, x86.Below), op.AddOverflow: combine(x86.Add, x86.Overflow),
		op.SubCo: combine(x86.Sub, x86.Below), op.SubOverflow: combine(x86.Sub, x86.Overflow),
		op.AddCoCi: combine(x86.AddCarry, x86.Below), op.SubCoCi: combine(x86.SubBorrow, x86.Below),
		op.Lshl1Add: shiftAndAdd(1), op.Lshl2Add: shiftAndAdd(2), op.Lshl3Add: shiftAndAdd(3), op.Lshl4Add: shiftAndAdd(4),
		op.Mul: applying(x86.Multiply, x86.CX),

		op.And: inverting(x86.And), op.AndN1: inverting(x86.And, x86.AX), op.AndN2: inverting(x86.And, x86.CX),
		op.Or: inverting(x86.Or), op.OrN1: inverting(x86.Or, x86.AX), op.OrN2: inverting(x86.Or, x86.CX),
		op.Xor: inverting(x86.Xor), op.Xnor: inverting(x86.Xor, x86.AX),
		op.Nand: inverting(x86.Or, x86.AX, x86.CX), op.Nor: inverting(x86.And, x86.AX, x86.CX),
		op.Not:  func(t *translator, size x86.Size) { t.Not(size, x86.AX); t.setSCCIfNonZero(size) },
		op.Lshl: shiftScalar(x86.Left), op.Lshr: shiftScalar(x86.Right), op.Ashr: shiftScalar(x86.RightSigned),

		op.CountOnes:    countOnes,
		op.LowestOne:    findBit(x86.TrailingZeros),
		op.LeadingZeros: findBit(x86.LeadingZeros),
		op.BitCmp0:      testBit(x86.Equal), op.BitCmp1: testBit(x86.NotEqual),
		op.Pack: packHalves(0, 0), op.PackLH: packHalves(0, 16), op.PackHL: packHalves(16, 0), op.PackHH: packHalves(16, 16),
		op.Abs: absolute,
		op.AbsDiff: func(t *translator, size x86.Size) {
			t.Do(x86.Sub, size, x86.AX, x86.CX.Direct())
			absolute(t, size)
		},
		op.CountZeros: ofInverse(countOnes), op.LowestZero: ofInverse(findBit(x86.TrailingZeros)),
		op.LeadingSigns: func(t *translator, size x86.Size) {
			t.Do(x86.Load, size, x86.CX, x86.AX.Direct())
			t.Shift(x86.RightSigned, size, x86.CX, 8*int(size)-1)
			t.Do(x86.Xor, size, x86.AX, x86.CX.Direct())
			findBit(x86.LeadingZeros)(t, size)
		},
		op.Sext8: applying(x86.LoadSignedByte, x86.AX), op.Sext16: applying(x86.LoadSignedWord, x86.AX),
	}
})

func constantOperand(value uint64, regs uint8) isa.Operand {
	return isa.Operand{Kind: isa.Constant, Value: value, Regs: regs}
}

// withoutApertures turns a source that names an aperture into the constant that it is.
func withoutApertures(o isa.Operand) isa.Operand {
	switch {
	case o.Kind == isa.Special && o.Reg == isa.SrcSharedBase:
		o.Kind, o.Value = isa.Constant, alu.SharedBase
	case o.Kind == isa.Special && o.Reg == isa.SrcPrivateBase:
		o.Kind, o.Value = isa.Constant, alu.PrivateBase
	}
	return o
}

// scalar returns what emits an instruction, or nil.
func (t *translator) scalar(i int) func() {
	in := &t.code[i]
	dst, a, b := alu.ScalarOperands(in.Inst)
	a, b = withoutApertures(a), withoutApertures(b)
	operation, changesExec := in.Inst.Op, in.Inst.Is(op.WritesExec)
	switch id, _ := isa.HardwareRegister(uint16(in.Inst.Imm)); {
	case operation == op.GetReg && id == alu.ApertureRegister:
		operation, a = op.Mov, constantOperand(alu.Apertures(uint16(in.Inst.Imm)), 1)
	case operation == op.GetPC:
		operation, a = op.Mov, constantOperand(in.PC+uint64(in.Inst.Size), 2)
	case operation == op.BitReverse && a.Kind == isa.Constant && a.Regs == 1:
		operation, a.Value = op.Mov, uint64(bits.Reverse32(uint32(a.Value)))
	case operation == op.CMov:
		operation, b = op.CSelect, dst
	case operation == op.CMovK:
		operation, a, b = op.CSelect, b, dst
	case operation == op.BitSet0, operation == op.BitSet1:
		b = dst
	case changesExec:
		b = isa.Operand{Kind: isa.Scalar, Reg: isa.EXEC, Regs: a.Regs}
	}
	emit := scalarOpFor(operation, alu.Relation(in.Inst.Outcomes), dst, a, b)
	if emit == nil || !isPlain(a) || !isPlain(b) {
		return nil
	}
	return func() {
		live := t.liveAfter(i)
		t.needsSCC = live.hasSCC()
		t.loadSource(x86.AX, a, i)
		if operation != op.Mov {
			t.loadSource(x86.CX, b, i)
		}
		result := x86.AX
		if in.Inst.Is(op.SavesExec) {
			result = x86.DX
			t.Do(x86.Load, x86.Quad, result, x86.CX.Direct())
		}
		emit(t, sizeOf(a))
		if changesExec {
			t.Do(x86.Store, sizeOf(a), x86.AX, scalarAt(isa.EXEC))
		}
		if dst.Kind == isa.Scalar {
			t.Do(x86.Store, sizeOf(dst), result, scalarAt(dst.Reg))
		}
	}
}

func scalarOpFor(operation op.Code, holds alu.Relation, dst, a, b isa.Operand) scalarOp {
	signed := a.Type.Class == isa.Signed
	conditions := [...]x86.Condition{1: x86.Below, x86.Equal, x86.BelowOrEqual, x86.Above, x86.NotEqual, x86.AboveOrEqual}
	if signed {
		conditions = [...]x86.Condition{1: x86.Less, x86.Equal, x86.LessOrEqual, x86.Greater, x86.NotEqual, x86.GreaterOrEqual}
	}
	switch {
	case operation == op.Compare:
		return combine(x86.Compare, conditions[holds])
	case operation == op.Min:
		return prefer(conditions[alu.Less])
	case operation == op.Max:
		return prefer(conditions[alu.Greater])
	case operation == op.MulHi && signed:
		return highProduct(x86.LoadSignedLong, x86.Quad)
	case operation == op.MulHi:
		return highProduct(x86.Load, x86.Long)
	case operation == op.Bfm:
		return bitMask(sizeOf(dst))
	case operation == op.BitSet0:
		return changeBit(x86.ClearBit, sizeOf(dst))
	case operation == op.BitSet1:
		return changeBit(x86.SetBit, sizeOf(dst))
	case operation == op.Bfe && b.Kind == isa.Constant:
		return scalarField(a.Type, int(b.Value)&int(a.Type.Bits-1), int(b.Value>>16&127))
	}
	return scalarOps()[operation]
}

func scalarField(typ isa.Type, offset, count int) scalarOp {
	width, down := int(typ.Bits), x86.Right
	if count == 0 || offset+count > width {
		return nil
	}
	if typ.Class == isa.Signed {
		down = x86.RightSigned
	}
	return func(t *translator, size x86.Size) {
		t.Shift(x86.Left, size, x86.AX, width-offset-count)
		t.Shift(down, size, x86.AX, width-count)
		t.setSCCIfNonZero(size)
	}
}

// isPlain reports whether loadScalar can load an operand.
func isPlain(o isa.Operand) bool { return o.Kind != isa.Special && o.Kind != isa.Vector }

func sizeOf(o isa.Operand) x86.Size {
	if o.Regs == 2 {
		return x86.Quad
	}
	return x86.Long
}

// loadScalar zero-extends a 32-bit operand.
func (t *translator) loadScalar(reg x86.Reg, o isa.Operand) {
	switch {
	case o.Kind == isa.Scalar:
		t.Do(x86.Load, sizeOf(o), reg, scalarAt(o.Reg))
	case o.Regs == 2:
		t.Set(reg, o.Value)
	default:
		t.Set(reg, uint64(uint32(o.Value)))
	}
}

// A pair that has just been stored by halves is loaded by halves, as a wider load would stall.

// loadSource loads an operand of instruction i. It uses DX.
func (t *translator) loadSource(reg x86.Reg, o isa.Operand, i int) {
	const recent = 12
	for _, earlier := range t.code[max(i-recent, 0):i] {
		if o.Kind == isa.Scalar && o.Regs == 2 && writesHalf(earlier.Inst) && earlier.Inst.Operands[isa.Dst].Reg&^1 == o.Reg {
			t.loadHalves(reg, o.Reg, x86.DX)
			return
		}
	}
	t.loadScalar(reg, o)
}

// loadAddress uses AX.
func (t *translator) loadAddress(reg x86.Reg, pair uint16) {
	if t.window.halves.Overlaps(isa.ScalarsFrom(pair, 2)) {
		t.loadHalves(reg, pair, x86.AX)
	} else {
		t.Do(x86.Load, x86.Quad, reg, scalarAt(pair))
	}
}

func writesHalf(in *isa.Inst) bool {
	return in != nil && in.Operands[isa.Dst].Kind == isa.Scalar && in.Operands[isa.Dst].Regs == 1
}

func (t *translator) loadHalves(reg x86.Reg, pair uint16, spare x86.Reg) {
	t.Do(x86.Load, x86.Long, reg, scalarAt(pair+1))
	t.Shift(x86.Left, x86.Quad, reg, 32)
	t.Do(x86.Load, x86.Long, spare, scalarAt(pair))
	t.Do(x86.Or, x86.Quad, reg, spare.Direct())
}
