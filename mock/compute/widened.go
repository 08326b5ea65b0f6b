package compute

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// isWidened reports whether a compiler may have made this access out of one that touches only the allowed bytes.
func (w *wave) isWidened(o *instruction, t *transfer, lane int, addr Address, allowed uint64) bool {
	switch {
	case allowed == 0 || t.Direction == isa.Store:
		return false
	case t.Direction == isa.Load && t.scalar:
		return w.group.isArgument(addr) || w.isWidenedScalarLoad(o, t, addr, allowed)
	case t.Size != 4 || addr%4 != 0:
		return false
	case t.Direction == isa.Load:
		return w.group.isArgument(addr) || w.fn.leadsToSwap(o)
	}
	// An 8- or 16-bit atomic is done on its dword, in a way that leaves the rest as it was.
	var outside uint64
	for i := range 4 {
		if allowed>>i&1 == 0 {
			outside |= 0xff << (8 * i)
		}
	}
	value := w.Lane(&t.Value, lane)
	switch t.Atomic {
	case "cmpswap":
		return (value^w.Lane(&t.Extra, lane))&outside == 0
	case "and":
		return ^value&outside == 0
	case "or", "xor":
		return value&outside == 0
	}
	return false
}

// isWidenedScalarLoad allows for there being scalar loads of only 1, 2, 4, 8 and 16 dwords.
// A load of several real values looks the same, unless its last ones are then computed with.
func (w *wave) isWidenedScalarLoad(o *instruction, t *transfer, addr Address, allowed uint64) bool {
	needed := uint32(bits.Len64(allowed)+3) / 4
	switch dwords := t.Size / 4; {
	case dwords <= 1:
		return dwords == 1
	case uint32(bits.TrailingZeros64(^allowed)) <= t.Size/2 || addr%8 != 0:
		return false
	default:
		return !w.fn.computesWith(o, t.Result.Reg+uint16(needed), t.Result.Reg+uint16(dwords))
	}
}

// lookahead is how many instructions are searched for what an access is for. Unoptimised code is long-winded.
const lookahead = 256

// leadsToSwap reports whether a load may be fetching the first guess of a compare-and-swap loop.
func (fn *function) leadsToSwap(load *instruction) bool {
	for _, in := range fn.following(load) {
		if a, _ := in.Access(); a.Atomic == "cmpswap" && a.Size == 4 && in.Encoding != isa.DS {
			return true
		}
	}
	return false
}

// computesWith reports whether the straight-line code after a load surely uses one of the scalar
// registers from first to before end. Copies and spills prove nothing: they move unused ones too.
func (fn *function) computesWith(load *instruction, first, end uint16) bool {
	loaded := func(o isa.Operand) bool { return o.Kind == isa.Scalar && o.Reg < end && o.Reg+uint16(o.Regs) > first }
	for _, in := range fn.following(load) {
		for _, source := range in.Operands[isa.Src0 : isa.Src2+1] {
			if !in.Is(op.Copies) && source.Regs == 1 && loaded(source) {
				return true
			}
		}
		if in.Is(op.Jumps) || loaded(in.Operands[isa.Dst]) || loaded(in.Operands[isa.Carry]) || loaded(in.Operands[isa.Data]) {
			break
		}
	}
	return false
}

// following returns the instructions after o, in address order.
func (fn *function) following(o *instruction) []*isa.Inst {
	var list []*isa.Inst
	for i := o.Next; i < min(o.Next+lookahead, len(fn.ops)) && fn.ops[i].Inst != nil; i++ {
		list = append(list, fn.ops[i].Inst)
	}
	return list
}
