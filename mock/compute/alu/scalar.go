package alu

import (
	"math/bits"
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// scalarArgs is what a scalar operation sees. Values are extended to 64 bits by their types.
type scalarArgs struct {
	*Registers
	a, b  int64
	old   int64     // the destination's value
	width int64     // of the widest operand
	class isa.Class // of the first source

	generation target.Generation
}

// scalarOp computes a result, and may set SCC.
type scalarOp func(s scalarArgs) int64

// nonZero makes an operation set SCC to whether its result is not zero.
func nonZero(f scalarOp) scalarOp {
	return func(s scalarArgs) int64 {
		result := f(s)
		s.SCC = bit[uint32](result<<(64-s.width) != 0)
		return result
	}
}

// carries makes an operation set SCC to whether its result left the range of uint32.
func carries(f scalarOp) scalarOp {
	return func(s scalarArgs) int64 { result := f(s); return s.flag(result>>32 != 0, result) }
}

// overflows makes an operation set SCC to whether its result left the range of int32.
func overflows(f scalarOp) scalarOp {
	return func(s scalarArgs) int64 { result := f(s); return s.flag(result != int64(int32(result)), result) }
}

func (s scalarArgs) flag(scc bool, result int64) int64 {
	s.SCC = bit[uint32](scc)
	return result
}

func (s scalarArgs) choose(ifSet, ifClear int64) int64 {
	if s.SCC != 0 {
		return ifSet
	}
	return ifClear
}

// index reduces a bit number to the operand's width.
func (s scalarArgs) index(n int64) int64 { return n & (s.width - 1) }

func (s scalarArgs) setM0(field isa.Field, value int64) int64 {
	s.S[isa.M0] = insert(s.S[isa.M0], field, uint32(value))
	return 0
}

// Where M0 keeps the register index, and the operands that it applies to.
var (
	indexField        = isa.Field{Shift: 0, Bits: 8}
	indexedRolesField = isa.Field{Shift: 12, Bits: 4}
)

func insert(into uint32, field isa.Field, value uint32) uint32 {
	return into&^uint32(field.Put(^uint32(0))) | uint32(field.Put(value))
}

// logic holds the operations that exist both plainly and as _saveexec.
var logic = sync.OnceValue(func() map[op.Code]func(a, b int64) int64 {
	return map[op.Code]func(a, b int64) int64{
		op.And:   func(a, b int64) int64 { return a & b },
		op.Or:    func(a, b int64) int64 { return a | b },
		op.Xor:   func(a, b int64) int64 { return a ^ b },
		op.AndN1: func(a, b int64) int64 { return ^a & b },
		op.AndN2: func(a, b int64) int64 { return a &^ b },
		op.OrN1:  func(a, b int64) int64 { return ^a | b },
		op.OrN2:  func(a, b int64) int64 { return a | ^b },
		op.Nand:  func(a, b int64) int64 { return ^(a & b) },
		op.Nor:   func(a, b int64) int64 { return ^(a | b) },
		op.Xnor:  func(a, b int64) int64 { return ^(a ^ b) },
	}
})

// scalarOps are for integers.
var scalarOps = sync.OnceValue(func() map[op.Code]scalarOp {
	return map[op.Code]scalarOp{
		op.Mov:     func(s scalarArgs) int64 { return s.a },
		op.MovK:    func(s scalarArgs) int64 { return s.b },
		op.CMov:    func(s scalarArgs) int64 { return s.choose(s.a, s.old) },
		op.CMovK:   func(s scalarArgs) int64 { return s.choose(s.b, s.old) },
		op.CSelect: func(s scalarArgs) int64 { return s.choose(s.a, s.b) },

		op.AddCo:       carries(func(s scalarArgs) int64 { return s.a + s.b }),
		op.SubCo:       carries(func(s scalarArgs) int64 { return s.a - s.b }),
		op.AddCoCi:     carries(func(s scalarArgs) int64 { return s.a + s.b + int64(s.SCC) }),
		op.SubCoCi:     carries(func(s scalarArgs) int64 { return s.a - s.b - int64(s.SCC) }),
		op.Lshl1Add:    carries(func(s scalarArgs) int64 { return s.a<<1 + s.b }),
		op.Lshl2Add:    carries(func(s scalarArgs) int64 { return s.a<<2 + s.b }),
		op.Lshl3Add:    carries(func(s scalarArgs) int64 { return s.a<<3 + s.b }),
		op.Lshl4Add:    carries(func(s scalarArgs) int64 { return s.a<<4 + s.b }),
		op.AddOverflow: overflows(func(s scalarArgs) int64 { return s.a + s.b }),
		op.SubOverflow: overflows(func(s scalarArgs) int64 { return s.a - s.b }),
		op.Add:         func(s scalarArgs) int64 { return s.a + s.b },
		op.Sub:         func(s scalarArgs) int64 { return s.a - s.b },
		op.Mul:         func(s scalarArgs) int64 { return s.a * s.b },
		op.MulHi:       func(s scalarArgs) int64 { return s.a * s.b >> 32 },
		op.Min:         func(s scalarArgs) int64 { return s.flag(s.a < s.b, min(s.a, s.b)) },
		op.Max:         func(s scalarArgs) int64 { return s.flag(s.a > s.b, max(s.a, s.b)) },
		op.Abs:         nonZero(func(s scalarArgs) int64 { return max(s.a, -s.a) }),
		op.AbsDiff:     nonZero(func(s scalarArgs) int64 { d := int64(int32(s.a - s.b)); return max(d, -d) }),

		op.Not:          nonZero(func(s scalarArgs) int64 { return ^s.a }),
		op.Lshl:         nonZero(func(s scalarArgs) int64 { return s.a << s.index(s.b) }),
		op.Lshr:         nonZero(func(s scalarArgs) int64 { return int64(uint64(s.a) >> s.index(s.b)) }),
		op.Ashr:         nonZero(func(s scalarArgs) int64 { return s.a >> s.index(s.b) }),
		op.Bfm:          func(s scalarArgs) int64 { return (1<<s.index(s.a) - 1) << s.index(s.b) },
		op.Bfe:          nonZero(func(s scalarArgs) int64 { return bitField(s.a, s.index(s.b), s.b>>16&127, s.class) }),
		op.BitReverse:   func(s scalarArgs) int64 { return int64(bits.Reverse64(uint64(s.a)) >> (64 - s.width)) },
		op.CountZeros:   nonZero(func(s scalarArgs) int64 { return s.width - onesCount(s.a) }),
		op.CountOnes:    nonZero(func(s scalarArgs) int64 { return onesCount(s.a) }),
		op.LowestZero:   func(s scalarArgs) int64 { return lowestBit(^s.a, s.width) },
		op.LowestOne:    func(s scalarArgs) int64 { return lowestBit(s.a, s.width) },
		op.LeadingZeros: func(s scalarArgs) int64 { return highestBit(s.a, s.width) },
		op.BitSet0:      func(s scalarArgs) int64 { return s.old &^ (1 << s.index(s.a)) },
		op.BitSet1:      func(s scalarArgs) int64 { return s.old | 1<<s.index(s.a) },
		op.BitCmp0:      func(s scalarArgs) int64 { return s.flag(s.a>>s.index(s.b)&1 == 0, 0) },
		op.BitCmp1:      func(s scalarArgs) int64 { return s.flag(s.a>>s.index(s.b)&1 != 0, 0) },

		op.LeadingSigns: func(s scalarArgs) int64 { return highestBit(s.a^s.a>>63, s.width) },
		op.Sext8:        func(s scalarArgs) int64 { return int64(int8(s.a)) },
		op.Sext16:       func(s scalarArgs) int64 { return int64(int16(s.a)) },
		op.Pack:         func(s scalarArgs) int64 { return s.a&0xffff | s.b<<16 },
		op.PackLH:       func(s scalarArgs) int64 { return s.a&0xffff | s.b&^0xffff },
		op.PackHL:       func(s scalarArgs) int64 { return s.a>>16 | s.b<<16 },
		op.PackHH:       func(s scalarArgs) int64 { return s.a>>16 | s.b&^0xffff },
		op.WholeQuads:   nonZero(func(s scalarArgs) int64 { return regroup(s.a, 4, 4) }),
		op.QuadMask:     nonZero(func(s scalarArgs) int64 { return regroup(s.a, 4, 1) }),
		op.BitReplicate: func(s scalarArgs) int64 { return regroup(s.a, 1, 2) },

		op.SetIndex:     func(s scalarArgs) int64 { return s.setM0(indexField, s.a) },
		op.SetIndexMode: func(s scalarArgs) int64 { return s.setM0(indexedRolesField, s.b) },
		op.IndexingOff:  func(s scalarArgs) int64 { s.Mode &^= IndexedRegisters; return 0 },
		op.IndexingOn: func(s scalarArgs) int64 {
			s.Mode |= IndexedRegisters
			s.setM0(indexField, s.a)
			return s.setM0(indexedRolesField, s.b)
		},
		op.SetRounding:  func(s scalarArgs) int64 { return s.setMode(isa.Field{Bits: 4}, s.b) },
		op.SetDenormals: func(s scalarArgs) int64 { return s.setMode(isa.Field{Shift: 4, Bits: 4}, s.b) },
		op.GetReg:       getHardwareRegister,
		op.SetReg:       setHardwareRegister,
	}
})

func compileScalar(in *isa.Inst) Func {
	if roles := relativeRoles[in.Op]; roles != nil {
		return scalarRelativeMove(in, roles)
	}
	dst, a, b := ScalarOperands(in)
	compute := scalarOpFor(in, a.Type)
	if compute == nil {
		return nil
	}
	width := int64(max(dst.Type.Bits, a.Type.Bits))
	return func(r *Registers) {
		args := scalarArgs{r, extend(r.Scalar(&a), a.Type), extend(r.Scalar(&b), b.Type), int64(r.Scalar(&dst)), width, a.Type.Class, in.Target().Generation}
		r.SetLane(&dst, 0, uint64(compute(args)))
	}
}

// ScalarOperands returns a scalar instruction's operands with its immediate, if it has one, as b.
// SOPK keeps its first source in the destination's field.
func ScalarOperands(in *isa.Inst) (dst, a, b isa.Operand) {
	dst, a, b = in.Operands[isa.Dst], in.Operands[isa.Src0], in.Operands[isa.Src1]
	if !in.Has(isa.Src1) {
		b = isa.Operand{Kind: isa.Constant, Regs: 1, Type: isa.Type{Class: isa.Signed, Bits: 32}, Value: uint64(in.Imm)}
	}
	if in.Encoding != isa.SOPK {
		return dst, a, b
	}
	if dst.Type.Class == isa.Unsigned {
		b.Value &= 0xffff
	}
	if in.Has(isa.Dst) {
		a = dst
	}
	if in.Is(op.KeepsDst) {
		dst = isa.Operand{}
	}
	return dst, a, b
}

func scalarOpFor(in *isa.Inst, source isa.Type) scalarOp {
	switch holds, combine := Relation(in.Outcomes), logic()[in.Op]; {
	case in.Op == op.Compare && source.Class == isa.Signed:
		return func(s scalarArgs) int64 { return s.flag(holds&relate(s.a, s.b) != 0, 0) }
	case in.Op == op.Compare:
		return func(s scalarArgs) int64 { return s.flag(holds&relate(uint64(s.a), uint64(s.b)) != 0, 0) }
	case combine != nil && in.Is(op.WritesExec):
		return changeExec(combine, source, in.Is(op.SavesExec))
	case combine != nil:
		return nonZero(func(s scalarArgs) int64 { return combine(s.a, s.b) })
	}
	return scalarOps()[in.Op]
}

// changeExec combines a source with as much of EXEC. The destination gets EXEC's old or new value.
func changeExec(combine func(a, b int64) int64, source isa.Type, saveOld bool) scalarOp {
	register := isa.Operand{Kind: isa.Scalar, Reg: isa.EXEC, Regs: uint8(source.Bits / 32)}
	return func(s scalarArgs) int64 {
		old := int64(s.Scalar(&register))
		exec := extend(uint64(combine(s.a, old)), source)
		s.SetLane(&register, 0, uint64(exec))
		if saveOld {
			return s.flag(exec != 0, old)
		}
		return s.flag(exec != 0, exec)
	}
}
