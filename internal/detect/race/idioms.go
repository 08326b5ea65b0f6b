package race

import (
	"iter"
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// These tell from the code around an access what the source had, where the instruction does not say.

// updateKind tells an atomic that builds a result from one that may be waiting for a lock or a flag.
func updateKind(a *gpuevent.Access, returns, afterLoad bool) writeKind {
	operation, _, _ := strings.Cut(strings.TrimPrefix(a.Atomic, "pk_"), "_")
	if returns && operation != "cmpswap" && a.Wave.State().Lane(&a.Value, gpuevent.FirstLane(a.Lanes)) == 0 {
		return signal // a load in disguise
	}
	switch operation {
	case "add", "sub", "inc", "dec":
		return sum
	case "min", "smin", "umin", "max", "smax", "umax":
		return accumulate
	case "cmpswap": // a loop that stands for another atomic opens with a plain load
		returns = returns && !afterLoad
	}
	if returns {
		return signal
	}
	return accumulate
}

// isSpeculated reports whether a load's value counts only where some other condition holds. A compiler
// makes that of a conditional read of a variable, and so loads what the program did not.
func isSpeculated(result isa.Operand, following iter.Seq[*isa.Inst]) bool {
	return flowsOnlyTo(result, following, func(in *isa.Inst, derived *derivedSet) use {
		a, b := in.Operands[isa.Src0], in.Operands[isa.Src1]
		isOtherMask := func(o isa.Operand) bool {
			return o.Kind == isa.Scalar && !derived.isExec(o) && !derived.has(o)
		}
		switch in.Op {
		case op.CndMask, op.CSelect:
			if !derived.has(in.Operands[isa.Src2]) && !derived.decides(in) {
				return accepted
			}
		case op.And, op.Or, op.AndN1, op.AndN2, op.OrN1, op.OrN2:
			if in.Encoding.IsScalarALU() && !in.WritesExec() && (isOtherMask(a) || isOtherMask(b)) {
				return settled // the code that it guards may use the value again
			}
		}
		if in.WritesExec() || in.Is(op.Jumps) || !in.Encoding.IsScalarALU() && !in.Encoding.IsVectorALU() {
			return refused
		}
		return passed
	})
}

// isOnlyTested reports whether a load's value is only compared with zero.
func isOnlyTested(result isa.Operand, following iter.Seq[*isa.Inst]) bool {
	const equal, lessOrGreater = 2, 5
	return flowsOnlyTo(result, following, func(in *isa.Inst, derived *derivedSet) use {
		switch a, b := in.Operands[isa.Src0], in.Operands[isa.Src1]; in.Op {
		case op.Compare:
			if outcomes := in.Outcomes & (equal | lessOrGreater); (outcomes == equal || outcomes == lessOrGreater) && (derived.isZero(a) || derived.isZero(b)) {
				return accepted
			}
		case op.BitCmp0, op.BitCmp1:
			return accepted
		case op.And:
			if a.Kind == isa.Constant && a.Value == 1 || b.Kind == isa.Constant && b.Value == 1 { // it is a bool
				return accepted
			}
			return passed
		case op.Or, op.Or3, op.Mov, op.ReadFirstLane:
			return passed
		}
		return refused
	})
}

// isDropped reports whether an atomic is in an unoptimised function such as atomicAdd, which
// only passes its result through a local variable, and the caller makes no use of that.
func isDropped(result isa.Operand, following, afterReturn iter.Seq[*isa.Inst]) bool {
	var returns, keepsInMemory, hasCaller, used bool
	for in := range following {
		if returns = in.Op == op.SetPC; in.Is(op.Jumps) {
			break
		}
	}
	flowsOnlyTo(result, following, func(in *isa.Inst, _ *derivedSet) use {
		keepsInMemory = in.Op == op.Store
		return refused
	})
	// Such code saves a value that it needs before its block ends.
	block := func(yield func(*isa.Inst) bool) {
		for in := range afterReturn {
			if hasCaller = true; !yield(in) || in.Is(op.Jumps) {
				return
			}
		}
	}
	flowsOnlyTo(isa.Operand{Kind: isa.Vector, Regs: result.Regs}, block, func(*isa.Inst, *derivedSet) use {
		used = true
		return refused
	})
	return returns && keepsInMemory && hasCaller && !used
}
