package alu

import (
	"math/bits"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/mock/isa"
)

// scalarArgs is what a scalar operation sees. Values are extended to 64 bits by their types.
type scalarArgs struct {
	*Registers
	a, b  int64
	old   int64 // the destination's value
	width int64 // of the widest operand
}

// scalarOp computes a result, and may set SCC.
type scalarOp func(s scalarArgs) int64

// nonZero makes an operation set SCC to whether its result is not zero.
func nonZero(op scalarOp) scalarOp {
	return func(s scalarArgs) int64 {
		result := op(s)
		s.SCC = bit[uint32](result<<(64-s.width) != 0)
		return result
	}
}

// carries makes an operation set SCC to whether its result left the range of uint32.
func carries(op scalarOp) scalarOp {
	return func(s scalarArgs) int64 { result := op(s); return s.flag(result>>32 != 0, result) }
}

// overflows makes an operation set SCC to whether its result left the range of int32.
func overflows(op scalarOp) scalarOp {
	return func(s scalarArgs) int64 { result := op(s); return s.flag(result != int64(int32(result)), result) }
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
var logic = sync.OnceValue(func() map[string]func(a, b int64) int64 {
	return map[string]func(a, b int64) int64{
		"and":   func(a, b int64) int64 { return a & b },
		"or":    func(a, b int64) int64 { return a | b },
		"xor":   func(a, b int64) int64 { return a ^ b },
		"andn1": func(a, b int64) int64 { return ^a & b },
		"andn2": func(a, b int64) int64 { return a &^ b },
		"orn1":  func(a, b int64) int64 { return ^a | b },
		"orn2":  func(a, b int64) int64 { return a | ^b },
		"nand":  func(a, b int64) int64 { return ^(a & b) },
		"nor":   func(a, b int64) int64 { return ^(a | b) },
		"xnor":  func(a, b int64) int64 { return ^(a ^ b) },
	}
})

// scalarOps is keyed by mnemonic or by stem.
var scalarOps = sync.OnceValue(func() map[string]scalarOp {
	return map[string]scalarOp{
		"mov":     func(s scalarArgs) int64 { return s.a },
		"movk":    func(s scalarArgs) int64 { return s.b },
		"cmov":    func(s scalarArgs) int64 { return s.choose(s.a, s.old) },
		"cmovk":   func(s scalarArgs) int64 { return s.choose(s.b, s.old) },
		"cselect": func(s scalarArgs) int64 { return s.choose(s.a, s.b) },

		"s_add_u32": carries(func(s scalarArgs) int64 { return s.a + s.b }),
		"s_sub_u32": carries(func(s scalarArgs) int64 { return s.a - s.b }),
		"addc":      carries(func(s scalarArgs) int64 { return s.a + s.b + int64(s.SCC) }),
		"subb":      carries(func(s scalarArgs) int64 { return s.a - s.b - int64(s.SCC) }),
		"lshl1_add": carries(func(s scalarArgs) int64 { return s.a<<1 + s.b }),
		"lshl2_add": carries(func(s scalarArgs) int64 { return s.a<<2 + s.b }),
		"lshl3_add": carries(func(s scalarArgs) int64 { return s.a<<3 + s.b }),
		"lshl4_add": carries(func(s scalarArgs) int64 { return s.a<<4 + s.b }),
		"s_add_i32": overflows(func(s scalarArgs) int64 { return s.a + s.b }),
		"s_sub_i32": overflows(func(s scalarArgs) int64 { return s.a - s.b }),
		"addk":      overflows(func(s scalarArgs) int64 { return s.a + s.b }),
		"mul":       func(s scalarArgs) int64 { return s.a * s.b },
		"mulk":      func(s scalarArgs) int64 { return s.a * s.b },
		"mul_hi":    func(s scalarArgs) int64 { return s.a * s.b >> 32 },
		"min":       func(s scalarArgs) int64 { return s.flag(s.a < s.b, min(s.a, s.b)) },
		"max":       func(s scalarArgs) int64 { return s.flag(s.a > s.b, max(s.a, s.b)) },
		"abs":       nonZero(func(s scalarArgs) int64 { return max(s.a, -s.a) }),
		"absdiff":   nonZero(func(s scalarArgs) int64 { d := int64(int32(s.a - s.b)); return max(d, -d) }),

		"not":       nonZero(func(s scalarArgs) int64 { return ^s.a }),
		"lshl":      nonZero(func(s scalarArgs) int64 { return s.a << s.index(s.b) }),
		"lshr":      nonZero(func(s scalarArgs) int64 { return int64(uint64(s.a) >> s.index(s.b)) }),
		"ashr":      nonZero(func(s scalarArgs) int64 { return s.a >> s.index(s.b) }),
		"bfm":       func(s scalarArgs) int64 { return (1<<s.index(s.a) - 1) << s.index(s.b) },
		"s_bfe_u32": nonZero(scalarField(isa.Unsigned)),
		"s_bfe_u64": nonZero(scalarField(isa.Unsigned)),
		"bfe":       nonZero(scalarField(isa.Signed)),
		"brev":      func(s scalarArgs) int64 { return int64(bits.Reverse64(uint64(s.a)) >> (64 - s.width)) },
		"bcnt0":     nonZero(func(s scalarArgs) int64 { return s.width - onesCount(s.a) }),
		"bcnt1":     nonZero(func(s scalarArgs) int64 { return onesCount(s.a) }),
		"ff0":       func(s scalarArgs) int64 { return lowestBit(^s.a, s.width) },
		"ff1":       func(s scalarArgs) int64 { return lowestBit(s.a, s.width) },
		"flbit":     func(s scalarArgs) int64 { return highestBit(s.a, s.width) },
		"bitset0":   func(s scalarArgs) int64 { return s.old &^ (1 << s.index(s.a)) },
		"bitset1":   func(s scalarArgs) int64 { return s.old | 1<<s.index(s.a) },
		"bitcmp0":   func(s scalarArgs) int64 { return s.flag(s.a>>s.index(s.b)&1 == 0, 0) },
		"bitcmp1":   func(s scalarArgs) int64 { return s.flag(s.a>>s.index(s.b)&1 != 0, 0) },

		"s_flbit_i32":     func(s scalarArgs) int64 { return highestBit(s.a^s.a>>63, 32) },
		"s_flbit_i32_i64": func(s scalarArgs) int64 { return highestBit(s.a^s.a>>63, 64) },
		"s_sext_i32_i8":   func(s scalarArgs) int64 { return int64(int8(s.a)) },
		"s_sext_i32_i16":  func(s scalarArgs) int64 { return int64(int16(s.a)) },
		"pack_ll":         func(s scalarArgs) int64 { return s.a&0xffff | s.b<<16 },
		"pack_lh":         func(s scalarArgs) int64 { return s.a&0xffff | s.b&^0xffff },
		"pack_hh":         func(s scalarArgs) int64 { return s.a>>16 | s.b&^0xffff },
		"wqm":             nonZero(func(s scalarArgs) int64 { return regroup(s.a, 4, 4) }),
		"quadmask":        nonZero(func(s scalarArgs) int64 { return regroup(s.a, 4, 1) }),
		"bitreplicate":    func(s scalarArgs) int64 { return regroup(s.a, 1, 2) },

		"set_gpr_idx_idx":  func(s scalarArgs) int64 { return s.setM0(indexField, s.a) },
		"set_gpr_idx_mode": func(s scalarArgs) int64 { return s.setM0(indexedRolesField, s.b) },
		"set_gpr_idx_off":  func(s scalarArgs) int64 { s.Mode &^= IndexedRegisters; return 0 },
		"set_gpr_idx_on": func(s scalarArgs) int64 {
			s.Mode |= IndexedRegisters
			s.setM0(indexField, s.a)
			return s.setM0(indexedRolesField, s.b)
		},
		"getreg":       getHardwareRegister,
		"setreg":       setHardwareRegister,
		"setreg_imm32": setHardwareRegister,
	}
})

func compileScalar(in *isa.Inst) Func {
	stem := Stem(in.Name)
	if stem == "movrels" || stem == "movreld" {
		return relativeMove(in, stem == "movrels")
	}
	dst, a, b := ScalarOperands(in)
	op := scalarOpFor(in, stem, a.Type)
	if op == nil {
		return nil
	}
	width := int64(max(dst.Type.Bits, a.Type.Bits))
	return func(r *Registers) {
		args := scalarArgs{r, extend(r.Scalar(&a), a.Type), extend(r.Scalar(&b), b.Type), int64(r.Scalar(&dst)), width}
		r.SetLane(&dst, 0, uint64(op(args)))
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
	if strings.HasPrefix(in.Name, "s_cmpk") || strings.HasPrefix(in.Name, "s_setreg") {
		dst = isa.Operand{}
	}
	return dst, a, b
}

func scalarOpFor(in *isa.Inst, stem string, source isa.Type) scalarOp {
	if holds, ok := RelationOf(stem); ok {
		if source.Class == isa.Signed {
			return func(s scalarArgs) int64 { return s.flag(holds&relate(s.a, s.b) != 0, 0) }
		}
		return func(s scalarArgs) int64 { return s.flag(holds&relate(uint64(s.a), uint64(s.b)) != 0, 0) }
	}
	operation, target, _ := strings.Cut(stem, "_")
	if combine := logic()[operation]; combine != nil {
		if target == "" {
			return nonZero(func(s scalarArgs) int64 { return combine(s.a, s.b) })
		}
		return changeExec(combine, target == "saveexec")
	}
	if op := scalarOps()[in.Name]; op != nil {
		return op
	}
	return scalarOps()[stem]
}

// changeExec combines a source with EXEC. The destination gets EXEC's old or new value.
func changeExec(combine func(a, b int64) int64, saveOld bool) scalarOp {
	return func(s scalarArgs) int64 {
		old := int64(s.Exec())
		exec := combine(s.a, old)
		s.SetPair(isa.EXEC, uint64(exec))
		if saveOld {
			return s.flag(exec != 0, old)
		}
		return s.flag(exec != 0, exec)
	}
}

// relativeMove adds M0 to the number of its source or its destination, and does nothing out of range.
func relativeMove(in *isa.Inst, fromIndexed bool) Func {
	return func(r *Registers) {
		dst, src := in.Operands[isa.Dst], in.Operands[isa.Src0]
		indexed := &dst
		if fromIndexed {
			indexed = &src
		}
		if reg := uint64(indexed.Reg) + uint64(r.S[isa.M0]); reg+uint64(indexed.Regs) <= isa.NumScalars {
			indexed.Reg = uint16(reg)
			r.SetLane(&dst, 0, r.Scalar(&src))
		}
	}
}

// The hardware registers that kernels read.
const (
	modeRegister     = 1
	idRegister       = 4
	ApertureRegister = 15
)

// Apertures returns the bits of the ApertureRegister that an s_getreg immediate names.
func Apertures(imm uint16) uint64 {
	_, field := isa.HardwareRegister(imm)
	return uint64(field.Get(SharedBase>>32 | PrivateBase>>48))
}

func getHardwareRegister(s scalarArgs) int64 {
	switch id, field := isa.HardwareRegister(uint16(s.b)); id {
	case modeRegister:
		return int64(field.Get(uint64(s.Mode)))
	case idRegister:
		return int64(field.Get(uint64(s.HardwareID)))
	case ApertureRegister:
		return int64(Apertures(uint16(s.b)))
	}
	return 0
}

func setHardwareRegister(s scalarArgs) int64 {
	if id, field := isa.HardwareRegister(uint16(s.b)); id == modeRegister {
		s.Mode = Mode(insert(uint32(s.Mode), field, uint32(s.a)))
	}
	return 0
}

func scalarField(class isa.Class) scalarOp {
	return func(s scalarArgs) int64 { return bitField(s.a, s.index(s.b), s.b>>16&127, class) }
}
