package jit

import (
	"strings"

	"github.com/hsasan/hsasan/mock/isa"
)

// mayRead reports whether the lane mask in a pair of scalar registers may be read, from
// instruction start on, before it is overwritten. Most carries never are.
func (t *translator) mayRead(start int, pair uint16) bool {
	const maxSearched = 96
	seen := map[int]bool{}
	for pending := []int{start}; len(pending) > 0; {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if i < 0 || seen[i] {
			continue
		}
		seen[i] = true
		in := t.code[i].Inst
		if in == nil || len(seen) > maxSearched || readsPair(in, pair) {
			return true
		}
		if !overwritesPair(in, pair) {
			pending = append(pending, t.code[i].Target, t.code[i].Next)
		}
	}
	return false
}

func overlapsPair(o isa.Operand, pair uint16) bool {
	return o.Kind == isa.Scalar && o.Reg < pair+2 && pair < o.Reg+uint16(o.Regs)
}

func readsPair(in *isa.Inst, pair uint16) bool {
	for role, o := range in.Operands {
		// Some scalar instructions read their destinations.
		isRead := isa.Role(role) >= isa.Src0 || isa.Role(role) == isa.Dst && !overwritesPair(in, pair)
		if isRead && overlapsPair(o, pair) || o.Kind == isa.Special {
			return true
		}
	}
	if pair == isa.VCC && (strings.Contains(in.Name, "vcc") || strings.Contains(in.Name, "div_fmas")) {
		return true
	}
	switch in.Name {
	case "s_setpc_b64", "s_swappc_b64", "s_call_b64", "s_movrels_b32", "s_movrels_b64":
		return true
	}
	return false
}

func overwritesPair(in *isa.Inst, pair uint16) bool {
	isPair := func(o isa.Operand) bool { return o.Kind == isa.Scalar && o.Reg == pair && o.Regs == 2 }
	return isPair(in.Operands[isa.Carry]) || isPair(in.Operands[isa.Dst]) &&
		(in.Encoding == isa.SOP2 || in.Name == "s_mov_b64" || strings.Contains(in.Name, "saveexec"))
}
