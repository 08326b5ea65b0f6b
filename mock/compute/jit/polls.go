package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// Tools tell whether a load is a poll by running the wave on, which they cannot do from a journal. A load can
// be one only if, before the next barrier, its value may decide a branch and the wave may go round a loop.

// sway is what is known at some point about the way from there to the next barrier.
type sway struct {
	deciding liveSet // the registers on which a branch or EXEC may depend
	loops    bool
}

var unknownSway = sway{allLive, true}

// pollFinder goes backwards through a window, whose uses the translator has.
type pollFinder struct {
	*translator
	first  int
	before []sway
	// accumulatorsDecide stands for all the accumulation registers, at every point.
	accumulatorsDecide bool
}

func (t *translator) findPolls(first int, code []Instruction) (mayPoll []bool) {
	f := pollFinder{translator: t, first: first, before: make([]sway, len(code))}
	mayPoll = make([]bool, len(code))
	for changed := true; changed; {
		accumulatorsDecided := f.accumulatorsDecide
		changed = false
		for i := len(code) - 1; i >= 0; i-- {
			s := f.after(first + i)
			mayPoll[i] = f.undo(&s, code[i].Inst, t.uses[i]) && s.loops
			if s != f.before[i] {
				f.before[i], changed = s, true
			}
		}
		changed = changed || f.accumulatorsDecide != accumulatorsDecided
	}
	return mayPoll
}

func (f *pollFinder) after(i int) (s sway) {
	in := &f.code[i]
	switch {
	case in.Inst == nil, in.Inst.Op == op.End, in.Inst.Op == op.Trap, in.Inst.Op == op.Barrier, in.Inst.Op == op.BarrierWait:
		return s
	case in.Next < 0 && in.Target < 0:
		return unknownSway
	}
	for _, next := range [...]int{in.Next, in.Target} {
		switch {
		case next < 0:
		case next < f.first || next >= f.first+len(f.before):
			return unknownSway
		default:
			s.deciding.join(&f.before[next-f.first].deciding)
			s.loops = s.loops || f.before[next-f.first].loops || next <= i
		}
	}
	return s
}

// undo turns the sway after an instruction into that before it, and reports whether the instruction matters.
func (f *pollFinder) undo(s *sway, in *isa.Inst, u uses) (matters bool) {
	switch {
	case in != nil && in.Op == op.Trap:
		return false
	case u.readsAll:
		*s, f.accumulatorsDecide = unknownSway, true
		return true
	}
	mayKeepInScratch := f.Watch.HasScratch && in.Op == op.Store && in.Encoding != isa.DS && in.Encoding != isa.Global
	matters = in.Is(op.Jumps) || mayKeepInScratch || u.scalarWrites.Overlaps(union(s.deciding.scalars, isa.ScalarsFrom(isa.EXEC, 2)))
	var usesAccumulators bool
	var deciding vectorSet // each half of a dual instruction has its own sources
	for half := in; half != nil; half = half.Dual {
		halfMatters := false
		for role := range half.Operands {
			o := &half.Operands[role]
			usesAccumulators = usesAccumulators || o.Kind == isa.Vector && o.Reg >= isa.FirstAGPR
			halfMatters = halfMatters || mayWrite(half, isa.Role(role)) && f.decides(s, o)
		}
		for role := range half.Operands {
			if halfMatters && isa.Role(role) != overwrittenRole(half) {
				deciding.add(&half.Operands[role])
			}
		}
		matters = matters || halfMatters
	}
	if in.Dual != nil {
		u.reads = deciding
	}
	if f.accumulatorsDecide = f.accumulatorsDecide || matters && usesAccumulators; !matters {
		u.reads, u.scalarReads = vectorSet{}, scalarSet{}
	}
	u.before(&s.deciding)
	return matters
}

func mayWrite(in *isa.Inst, role isa.Role) bool {
	swaps := in.Op == op.Swap || in.Op == op.SwapRows || in.Op == op.SwapHalves
	return role == isa.Dst || role == isa.Data && in.Encoding == isa.MUBUF && in.Op != op.Store || role == isa.Src0 && swaps
}

func (f *pollFinder) decides(s *sway, o *isa.Operand) bool {
	for reg := o.Reg; o.Kind == isa.Vector && reg < o.Reg+uint16(o.Regs); reg++ {
		if reg >= isa.FirstAGPR && f.accumulatorsDecide || reg < isa.FirstAGPR && (s.deciding.active.has(reg) || s.deciding.inactive.has(reg)) {
			return true
		}
	}
	return false
}
