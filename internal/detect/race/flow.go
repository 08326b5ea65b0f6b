package race

import (
	"iter"
	"slices"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// use is what a rule makes of an instruction that reads a value.
type use uint8

const (
	refused  use = iota
	accepted     // the value is followed no further there
	settled      // and whatever uses it later is accepted too
	passed       // the instruction's results stand for the value
)

// derivedSet is the registers that hold a value, or something computed from it.
type derivedSet struct {
	vectors [isa.NumVectors]bool
	scalars [isa.NumScalars]bool
	scc     bool

	// Unoptimised code moves EXEC and constants to registers before it uses them. These are the latest.
	execCopy, zeroCopy uint16
}

func (d *derivedSet) registers(o isa.Operand) []bool {
	var file []bool
	switch o.Kind {
	case isa.Vector:
		file = d.vectors[:]
	case isa.Scalar:
		file = d.scalars[:]
	}
	return file[min(int(o.Reg), len(file)):min(int(o.Reg)+int(o.Regs), len(file))]
}

func (d *derivedSet) has(o isa.Operand) bool { return slices.Contains(d.registers(o), true) }

func (d *derivedSet) set(o isa.Operand, derived bool) {
	registers := d.registers(o)
	for i := range registers {
		registers[i] = derived
	}
}

// decides reports whether an instruction depends on the value through a condition code.
func (d *derivedSet) decides(in *isa.Inst) bool {
	return in.Is(op.ReadsSCC) && d.scc || in.Is(op.ReadsVCC) && d.scalars[isa.VCC]
}

func (d *derivedSet) noteCopy(to uint16, from isa.Operand) {
	if d.isExec(from) {
		d.execCopy = to
	} else if d.isZero(from) {
		d.zeroCopy = to
	}
}

func (d *derivedSet) isExec(o isa.Operand) bool {
	return o.Kind == isa.Scalar && (o.Reg == isa.EXEC || o.Reg == d.execCopy)
}

func (d *derivedSet) isZero(o isa.Operand) bool {
	return o.Kind == isa.Constant && o.Value == 0 || o.Kind == isa.Scalar && o.Reg == d.zeroCopy
}

func isResult(in *isa.Inst, role isa.Role) bool {
	return role == isa.Dst && !in.Is(op.KeepsDst) || role == isa.Carry || role == isa.Data && in.Op == op.Load
}

// isSpareHalf reports whether an operand of vector arithmetic is a pair of which only the high
// register counts here. A compiler that wants only the low half of the result lets that be any.
func (d *derivedSet) isSpareHalf(in *isa.Inst, o isa.Operand) bool {
	return in.Encoding.IsVectorALU() && o.Kind == isa.Vector && o.Regs == 2 && !d.vectors[o.Reg]
}

// readBy counts a call or a return as reading the first vector registers, which hold arguments and results.
func (d *derivedSet) readBy(in *isa.Inst) bool {
	for role, operand := range in.Operands {
		if (!isResult(in, isa.Role(role)) || in.Is(op.ReadsDst)) && d.has(operand) && !d.isSpareHalf(in, operand) {
			return true
		}
	}
	return d.decides(in) || in.Is(op.Jumps) && in.Is(op.ReadsAny) && d.has(isa.Operand{Kind: isa.Vector, Regs: 2})
}

// assign accounts for what an instruction writes.
func (d *derivedSet) assign(in *isa.Inst, derived bool) {
	for role, operand := range in.Operands {
		if isResult(in, isa.Role(role)) {
			d.set(operand, derived)
		}
	}
	if to, from := in.Operands[isa.Dst], in.Operands[isa.Src0]; in.Op == op.Mov && to.Kind == isa.Scalar {
		d.noteCopy(to.Reg, from)
	}
	if in.Is(op.WritesSCC) {
		d.scc = derived
	}
}

// flowsOnlyTo follows a value through straight-line code, and reports whether a rule accepts some use of it and refuses none.
func flowsOnlyTo(value isa.Operand, code iter.Seq[*isa.Inst], rule func(*isa.Inst, *derivedSet) use) (isAccepted bool) {
	const mostPasses = 6 // compilers speculate only a few instructions
	derived := derivedSet{execCopy: isa.EXEC, zeroCopy: isa.NumScalars}
	derived.set(value, true)
	passes := 0
	for in := range code {
		var passesOn [2]bool // both halves of a dual instruction read before either writes
		for i, half := range [...]*isa.Inst{in, in.Dual} {
			if half == nil || !derived.readBy(half) {
				continue
			}
			verdict := rule(half, &derived)
			if passes += int(bit(verdict == passed)); verdict == refused || verdict == settled || passes > mostPasses {
				return verdict == settled
			}
			isAccepted, passesOn[i] = isAccepted || verdict == accepted, verdict == passed
		}
		if derived.assign(in, passesOn[0]); in.Dual != nil {
			derived.assign(in.Dual, passesOn[1])
		}
	}
	return isAccepted
}
