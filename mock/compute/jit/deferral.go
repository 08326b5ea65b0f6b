package jit

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// With Watch.Defers, the instructions that gpuevent calls deferrable have spans of their own, in Frame.Deferred.
// While those are not the quiet ones, such an instruction is journaled.

const deferredOffset = int(unsafe.Offsetof(Frame{}.Deferred))

// Deferral is that of an instruction.
func (c *Code) Deferral(index int) gpuevent.Deferral {
	if c.deferrals == nil {
		return gpuevent.Prompt
	}
	return c.deferrals[index]
}

// findDeferrals returns nil for a function that may hand over what it stores before it ends.
func (t *translator) findDeferrals() []gpuevent.Deferral {
	if slices.ContainsFunc(t.code, func(in Instruction) bool { return in.Inst != nil && maySignal(in.Inst) }) {
		return nil
	}
	found := make([]gpuevent.Deferral, len(t.code))
	for i := range t.code {
		if movesDwords(t.code[i].Inst, isa.Store).Kind != isa.Absent {
			found[i] = gpuevent.Deferrable
		}
	}
	if len(t.code) > windowSize {
		return found
	}
	t.window = t.analyse(0)
	withLoads := slices.Clone(found)
	var stores []int
	for i := range t.code {
		if store := t.onlyUse(i); store >= 0 {
			withLoads[i], withLoads[store], stores = gpuevent.Deferrable, gpuevent.Unloading, append(stores, store)
		}
	}
	if t.leadsToOtherAccess(stores, withLoads) {
		return found
	}
	return withLoads
}

// MayAccessGlobal reports whether an instruction, if there is one, may load, store or update global memory.
func MayAccessGlobal(in *isa.Inst) bool {
	return in != nil && (in.Op == op.Load || in.Op == op.Store || in.Op == op.Update) && SpacesOf(in)&gpuevent.GlobalAccesses != 0
}

func maySignal(in *isa.Inst) bool {
	return in.IsWideFence() || MayAccessGlobal(in) && (in.Op == op.Update || in.Scope() != isa.ScopeNone || in.BypassesCache())
}

// movesDwords returns the vector registers that an access to global memory loads or stores whole, if it does.
func movesDwords(in *isa.Inst, direction isa.Direction) (registers isa.Operand) {
	if in == nil || in.Encoding != isa.Global {
		return registers
	}
	access, ok := in.Access()
	if !ok || access.Direction != direction || access.Size%4 != 0 || !isTranslated(in, access) {
		return registers
	}
	if direction == isa.Load {
		return access.Parts[0].Result
	}
	return access.Parts[0].Value
}

// onlyUse returns the store that is all that the same lanes do with what an instruction loads, or -1.
func (t *translator) onlyUse(load int) int {
	const farthest = 256
	registers := movesDwords(t.code[load].Inst, isa.Load)
	var loaded vectorSet
	if loaded.add(&registers); registers.Kind != isa.Vector || registers.Reg+uint16(registers.Regs) > isa.FirstAGPR {
		return -1
	}
	for i := load + 1; i < min(load+farthest, len(t.code)) && t.code[i-1].Next == i && !t.owner.isTarget[i]; i++ {
		in, u := t.code[i].Inst, &t.uses[i]
		if stored := movesDwords(in, isa.Store); stored.Kind == isa.Vector && stored.Reg == registers.Reg && stored.Regs == registers.Regs {
			needed := t.liveAfter(i).active
			if needed.add(&in.Operands[isa.Addr]); needed.overlaps(&loaded) {
				return -1
			}
			return i
		}
		if u.readsAll || u.enables || u.disables || in.Is(op.Jumps) || u.reads.overlaps(&loaded) || u.overwrites.overlaps(&loaded) {
			return -1
		}
	}
	return -1
}

// leadsToOtherAccess reports whether, after one of some stores, a wave may meet its bytes with an access that is not deferrable.
func (t *translator) leadsToOtherAccess(pending []int, deferrals []gpuevent.Deferral) bool {
	for seen := make([]bool, len(t.code)); len(pending) > 0; {
		i := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; i < 0 || seen[i] {
			continue
		}
		in := &t.code[i]
		if seen[i] = true; t.uses[i].readsAll || MayAccessGlobal(in.Inst) && deferrals[i] == gpuevent.Prompt && !in.IsOnlyQuiet {
			return true
		}
		pending = append(pending, in.Next, in.Target)
	}
	return false
}

// beforeDeferrable takes the place of beforeQuiet. Unless all its accesses are journaled, it jumps to entry for those that are not.
func (t *translator) beforeDeferrable(isJournaled bool, entry x86.Label) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(deferredOffset))
	if t.Do(x86.Store, x86.Quad, x86.AX, frame.At(spansOffset)); !isJournaled {
		t.Do(x86.Compare, x86.Quad, x86.AX, frame.At(quietOffset+spansInReach))
		t.JumpIf(x86.Equal, entry)
	}
}
