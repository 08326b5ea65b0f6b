package jit

import (
	"math/bits"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// scalarOp emits an operation on AX and CX that leaves its result in AX.
type scalarOp func(t *translator, size x86.Size)

func (t *translator) setSCC(c x86.Condition) { t.StoreCondition(c, frame.At(sccOffset)) }

// combine is an operation that x86 has, with SCC set from its flags.
func combine(op x86.Op, scc x86.Condition) scalarOp {
	return func(t *translator, size x86.Size) {
		if op == x86.AddCarry || op == x86.SubBorrow {
			t.Do(x86.LoadByte, x86.Long, x86.DX, frame.At(sccOffset))
			t.Shift(x86.Right, x86.Long, x86.DX, 1)
		}
		t.Do(op, size, x86.AX, x86.CX.Direct())
		t.setSCC(scc)
	}
}

// inverting inverts some of the operands of a bitwise operation first.
func inverting(op x86.Op, operands ...x86.Reg) scalarOp {
	return func(t *translator, size x86.Size) {
		for _, reg := range operands {
			t.Not(size, reg)
		}
		combine(op, x86.NotEqual)(t, size)
	}
}

func (t *translator) setSCCIfNonZero(size x86.Size) {
	t.Do(x86.Test, size, x86.AX, x86.AX.Direct())
	t.setSCC(x86.NotEqual)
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

func applying(op x86.Op, source x86.Reg) scalarOp {
	return func(t *translator, size x86.Size) { t.Do(op, size, x86.AX, source.Direct()) }
}

// scalarOps is keyed by mnemonic or by stem.
var scalarOps = sync.OnceValue(func() map[string]scalarOp {
	return map[string]scalarOp{
		"mov":  func(*translator, x86.Size) {},
		"movk": applying(x86.Load, x86.CX),
		"cselect": func(t *translator, size x86.Size) {
			t.CompareByte(frame.At(sccOffset), 0)
			t.Do(x86.MoveIf(x86.Equal), size, x86.AX, x86.CX.Direct())
		},

		"s_add_u32": combine(x86.Add, x86.Below), "s_add_i32": combine(x86.Add, x86.Overflow),
		"s_sub_u32": combine(x86.Sub, x86.Below), "s_sub_i32": combine(x86.Sub, x86.Overflow),
		"addc": combine(x86.AddCarry, x86.Below), "subb": combine(x86.SubBorrow, x86.Below),
		"addk":      combine(x86.Add, x86.Overflow),
		"lshl1_add": shiftAndAdd(1), "lshl2_add": shiftAndAdd(2), "lshl3_add": shiftAndAdd(3), "lshl4_add": shiftAndAdd(4),
		"mul": applying(x86.Multiply, x86.CX), "mulk": applying(x86.Multiply, x86.CX),
		"s_mul_hi_u32": highProduct(x86.Load, x86.Long), "s_mul_hi_i32": highProduct(x86.LoadSignedLong, x86.Quad),
		"s_min_i32": prefer(x86.Less), "s_min_u32": prefer(x86.Below),
		"s_max_i32": prefer(x86.Greater), "s_max_u32": prefer(x86.Above),

		"and": inverting(x86.And), "andn1": inverting(x86.And, x86.AX), "andn2": inverting(x86.And, x86.CX),
		"or": inverting(x86.Or), "orn1": inverting(x86.Or, x86.AX), "orn2": inverting(x86.Or, x86.CX),
		"xor": inverting(x86.Xor), "xnor": inverting(x86.Xor, x86.AX),
		"nand": inverting(x86.Or, x86.AX, x86.CX), "nor": inverting(x86.And, x86.AX, x86.CX),
		"not":  func(t *translator, size x86.Size) { t.Not(size, x86.AX); t.setSCCIfNonZero(size) },
		"lshl": shiftScalar(x86.Left), "lshr": shiftScalar(x86.Right), "ashr": shiftScalar(x86.RightSigned),

		"bcnt1":           func(t *translator, size x86.Size) { applying(x86.CountOnes, x86.AX)(t, size); t.setSCC(x86.NotEqual) },
		"ff1":             findBit(x86.TrailingZeros),
		"s_flbit_i32_b32": findBit(x86.LeadingZeros), "s_flbit_i32_b64": findBit(x86.LeadingZeros),
		"bitcmp0": testBit(x86.Equal), "bitcmp1": testBit(x86.NotEqual),
		"s_sext_i32_i8": applying(x86.LoadSignedByte, x86.AX), "s_sext_i32_i16": applying(x86.LoadSignedWord, x86.AX),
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

func (t *translator) scalar(in *Instruction) bool {
	dst, a, b := alu.ScalarOperands(in.Inst)
	a, b = withoutApertures(a), withoutApertures(b)
	stem, changesExec := strings.CutSuffix(alu.Stem(in.Inst.Name), "_saveexec")
	switch id, _ := isa.HardwareRegister(uint16(in.Inst.Imm)); {
	case stem == "getreg" && id == alu.ApertureRegister:
		stem, a = "mov", constantOperand(alu.Apertures(uint16(in.Inst.Imm)), 1)
	case stem == "getpc":
		stem, a = "mov", constantOperand(in.PC+uint64(in.Inst.Size), 2)
	case in.Inst.Name == "s_brev_b32" && a.Kind == isa.Constant:
		stem, a.Value = "mov", uint64(bits.Reverse32(uint32(a.Value)))
	case changesExec:
		b = isa.Operand{Kind: isa.Scalar, Reg: isa.EXEC, Regs: 2}
	}
	op := scalarOpFor(in.Inst.Name, stem, a, b)
	if op == nil || !isPlain(a) || !isPlain(b) {
		return false
	}
	t.loadScalar(x86.AX, a)
	if stem != "mov" {
		t.loadScalar(x86.CX, b)
	}
	if changesExec {
		t.Do(x86.Load, x86.Quad, x86.DX, x86.CX.Direct())
	}
	op(t, sizeOf(a))
	result := x86.AX
	if changesExec {
		t.Do(x86.Store, x86.Quad, x86.AX, scalarAt(isa.EXEC))
		result = x86.DX
	}
	if dst.Kind == isa.Scalar {
		t.Do(x86.Store, sizeOf(dst), result, scalarAt(dst.Reg))
	}
	return true
}

func scalarOpFor(name, stem string, a, b isa.Operand) scalarOp {
	if holds, ok := alu.RelationOf(stem); ok {
		conditions := [...]x86.Condition{1: x86.Below, x86.Equal, x86.BelowOrEqual, x86.Above, x86.NotEqual, x86.AboveOrEqual}
		if a.Type.Class == isa.Signed {
			conditions = [...]x86.Condition{1: x86.Less, x86.Equal, x86.LessOrEqual, x86.Greater, x86.NotEqual, x86.GreaterOrEqual}
		}
		return combine(x86.Compare, conditions[holds])
	}
	if stem == "bfe" && b.Kind == isa.Constant {
		return scalarField(a.Type, int(b.Value)&int(a.Type.Bits-1), int(b.Value>>16&127))
	}
	if op := scalarOps()[name]; op != nil {
		return op
	}
	return scalarOps()[stem]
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

// loadAddress loads a pair by halves, as it was probably stored; a wider load would stall. It uses AX.
func (t *translator) loadAddress(reg x86.Reg, pair uint16) {
	t.Do(x86.Load, x86.Long, reg, scalarAt(pair+1))
	t.Shift(x86.Left, x86.Quad, reg, 32)
	t.Do(x86.Load, x86.Long, x86.AX, scalarAt(pair))
	t.Do(x86.Or, x86.Quad, reg, x86.AX.Direct())
}
