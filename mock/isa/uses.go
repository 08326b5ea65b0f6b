package isa

import "github.com/hsasan/hsasan/internal/op"

// ScalarSet is a set of scalar registers.
type ScalarSet [NumScalars / 64]uint64

// ScalarsFrom returns the set of count registers.
func ScalarsFrom(first, count uint16) (s ScalarSet) {
	for reg := first; reg < first+count; reg++ {
		s[reg/64] |= 1 << (reg % 64)
	}
	return s
}

// Overlaps reports whether the sets have a register in common.
func (s ScalarSet) Overlaps(other ScalarSet) bool { return s[0]&other[0]|s[1]&other[1] != 0 }

// Contains reports whether s has every register of other.
func (s ScalarSet) Contains(other ScalarSet) bool { return other[0]&^s[0]|other[1]&^s[1] == 0 }

func (s *ScalarSet) addIf(wanted bool, first, count uint16) {
	if wanted {
		more := ScalarsFrom(first, count)
		s[0], s[1] = s[0]|more[0], s[1]|more[1]
	}
}

// ScalarUses returns the scalar registers that the instruction may read, and those that it may write, implicit
// ones included. One that it may leave as it was counts as read. Obeying EXEC does not count as reading it.
func (in *Inst) ScalarUses() (reads, writes ScalarSet) {
	mask := in.MaskRegs()
	for role, o := range in.Operands {
		isResult := Role(role) == Dst && !in.Is(op.KeepsDst) || Role(role) == Carry || Role(role) == Data && in.loadsIntoData()
		isSource := !isResult || Role(role) == Dst && in.Is(op.ReadsDst) || in.Op == op.Update
		reads.addIf(o.Kind == Scalar && isSource, o.Reg, uint16(o.Regs))
		writes.addIf(o.Kind == Scalar && isResult, o.Reg, uint16(o.Regs))
		reads.addIf(o.Kind == Special && o.Reg == SrcVCCZ, VCC, mask)
		reads.addIf(o.Kind == Special && o.Reg == SrcEXECZ, EXEC, mask)
	}
	if in.Is(op.WritesExec) && in.Encoding.IsScalarALU() {
		mask = uint16(in.Operands[Src0].Regs)
	}
	reads.addIf(in.Is(op.ReadsVCC), VCC, mask)
	reads.addIf(in.Is(op.ReadsExec), EXEC, mask)
	reads.addIf(in.Is(op.ReadsM0) || in.ToLDS, M0, 1)
	reads.addIf(in.Is(op.ReadsAny), 0, NumScalars)
	writes.addIf(in.Is(op.WritesExec), EXEC, mask)
	writes.addIf(in.Is(op.WritesM0), M0, 1)
	if in.Dual != nil { // which writes none
		more, _ := in.Dual.ScalarUses()
		reads[0], reads[1] = reads[0]|more[0], reads[1]|more[1]
	}
	return reads, writes
}

// loadsIntoData reports whether the instruction may put a result in Data, as it has no Dst.
func (in *Inst) loadsIntoData() bool {
	return (in.Encoding == SMEM || in.Encoding == MUBUF) && in.Op != op.Store && (in.Op != op.Update || in.GLC)
}

// WritesExec reports whether the instruction may change which lanes are active.
func (in *Inst) WritesExec() bool {
	isExec := func(o Operand) bool { return o.Kind == Scalar && o.Reg&^1 == EXEC }
	return in.Is(op.WritesExec) || isExec(in.Operands[Dst]) || isExec(in.Operands[Carry])
}
