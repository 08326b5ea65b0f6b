package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// vectorSet is a set of vector registers. It has every accumulation register, which are not followed.
type vectorSet [isa.FirstAGPR / 64]uint64

func (s *vectorSet) add(o *isa.Operand) {
	for reg := o.Reg; o.Kind == isa.Vector && reg < min(o.Reg+uint16(o.Regs), isa.FirstAGPR); reg++ {
		s[reg/64] |= 1 << (reg % 64)
	}
}

func (s *vectorSet) has(reg uint16) bool { return reg >= isa.FirstAGPR || s[reg/64]>>(reg%64)&1 != 0 }

func (s *vectorSet) overlaps(other *vectorSet) bool {
	return s[0]&other[0]|s[1]&other[1]|s[2]&other[2]|s[3]&other[3] != 0
}

func (s *vectorSet) join(other *vectorSet) {
	s[0], s[1], s[2], s[3] = s[0]|other[0], s[1]|other[1], s[2]|other[2], s[3]|other[3]
}

// scalarSet is a set of scalar registers, in which SCC has the place of isa.Null.
type scalarSet = isa.ScalarSet

const sccRegister = isa.Null

func union(a, b scalarSet) scalarSet { return scalarSet{a[0] | b[0], a[1] | b[1]} }

func without(a, b scalarSet) scalarSet { return scalarSet{a[0] &^ b[0], a[1] &^ b[1]} }

// liveSet is what may yet be read at some point. A write changes only the lanes that are active,
// so the others are followed apart: while nothing will read those, a result need not be merged with them.
type liveSet struct {
	active, inactive vectorSet
	scalars          scalarSet
}

var (
	allVectors = vectorSet{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}
	allLive    = liveSet{allVectors, allVectors, scalarSet{1<<64 - 1, 1<<64 - 1}}
)

func (s *liveSet) join(other *liveSet) {
	s.active.join(&other.active)
	s.inactive.join(&other.inactive)
	s.scalars = union(s.scalars, other.scalars)
}

func (s *liveSet) hasSCC() bool { return s.scalars.Overlaps(isa.ScalarsFrom(sccRegister, 1)) }

// uses is what an instruction does with registers.
type uses struct {
	reads, overwrites         vectorSet
	scalarReads, scalarWrites scalarSet
	readsInactive             bool // lanes of what it reads
	readsAll                  bool // registers
	enables, disables         bool // some lanes, perhaps
}

func scalarUses(in *isa.Inst) (reads, writes scalarSet) {
	reads, writes = in.ScalarUses()
	readsSCC := in.Is(op.ReadsSCC)
	for i := range in.Operands {
		readsSCC = readsSCC || in.Operands[i].Kind == isa.Special
	}
	// Where Null is a register like any other, to write it must not count as writing SCC.
	scc := isa.ScalarsFrom(sccRegister, 1)
	if readsSCC || writes.Overlaps(scc) {
		reads = union(reads, scc)
	}
	if in.Is(op.WritesSCC) || in.Op == op.Compare && in.Encoding.IsScalarALU() {
		writes = union(writes, scc)
	}
	return reads, writes
}

func usesOf(in *isa.Inst) (u uses) {
	if in == nil || in.Opaque || in.Is(op.ReadsAny) {
		return uses{readsAll: true}
	}
	switch in.Op {
	case op.Unknown, op.Trap, op.MovRelS, op.MovRelD, op.MovRelSD, op.MovRelSD2, op.SwapRel, op.IndexingOn, op.SetReg:
		return uses{readsAll: true}
	case op.ReadLane, op.ReadFirstLane, op.PermLane64, op.SwapRows, op.SwapHalves, op.Matrix, op.GWSInit, op.GWSBarrier:
		u.readsInactive = true
	default:
		u.readsInactive = fetchesInactive(in)
	}
	for half := in; half != nil; half = half.Dual {
		result := overwrittenRole(half)
		for role := range half.Operands {
			if isa.Role(role) == result {
				u.overwrites.add(&half.Operands[role])
			} else {
				u.reads.add(&half.Operands[role])
			}
		}
	}
	if u.scalarReads, u.scalarWrites = scalarUses(in); u.scalarWrites.Overlaps(isa.ScalarsFrom(isa.EXEC, 2)) {
		u.enables, u.disables = changesOfExec(in)
	}
	return u
}

// overwrittenRole returns the operand in which every bit of every active lane is sure to be replaced, or isa.NumRoles.
func overwrittenRole(in *isa.Inst) isa.Role {
	dst := &in.Operands[isa.Dst]
	switch {
	case in.Op == op.BPermute, in.Op == op.Swizzle:
		return isa.Dst
	case in.Op == op.Load:
		if access, ok := in.Access(); !ok || access.Half != isa.Whole || access.Transposes || in.ToLDS {
			return isa.NumRoles
		}
		if in.Encoding == isa.MUBUF {
			return isa.Data
		}
		return isa.Dst
	case !in.Encoding.IsVectorALU(), in.Is(op.ReadsDst), in.IsDPP, in.Matrix != nil, in.Conversion != nil, isShuffle(in), in.Op == op.PermLane64:
	case in.IsSDWA && in.Unused != isa.UnusedPreserve, in.Is(op.Packed) && !in.IsSDWA,
		dst.Type.Bits >= 32 && dst.Select == isa.Whole && (!in.HasOpSel || in.Encoding == isa.VOP3P):
		return isa.Dst
	}
	return isa.NumRoles
}

// changesOfExec knows the ways in which compilers enter and leave a conditional.
func changesOfExec(in *isa.Inst) (enables, disables bool) {
	isExec := func(role isa.Role) bool {
		o := &in.Operands[role]
		return o.Kind == isa.Scalar && o.Reg == isa.EXEC && uint16(o.Regs) == in.MaskRegs()
	}
	combines := isExec(isa.Dst) && (isExec(isa.Src0) || isExec(isa.Src1))
	if in.Is(op.WritesExec) { // the other source is implied, and a destination of EXEC would undo it
		combines = in.Operands[isa.Dst].Reg&^1 != isa.EXEC
	}
	switch {
	case in.Encoding.IsVectorALU():
		return in.Op != op.Compare && in.Op != op.Class, true
	case in.Op == op.And && combines, in.Op == op.AndN2 && !in.Is(op.WritesExec) && isExec(isa.Dst) && isExec(isa.Src0):
		return false, true
	case in.Op == op.Or && combines:
		return true, false
	}
	return true, true
}

// before turns what is live after the instruction into what is live before it.
func (u *uses) before(s *liveSet) {
	if u.readsAll {
		*s = allLive
		return
	}
	active := s.active
	if u.disables {
		s.active.join(&s.inactive)
	}
	if u.enables {
		s.inactive.join(&active)
	}
	for i := range s.active {
		s.active[i] = s.active[i]&^u.overwrites[i] | u.reads[i]
	}
	if u.readsInactive {
		s.inactive.join(&u.reads)
	}
	s.scalars = union(without(s.scalars, u.scalarWrites), u.scalarReads)
}

// windowSize is how many instructions are analysed at once. Whatever leaves a window counts as reading everything.
const windowSize = 8 * SectionSize

// window has what is live before each of some instructions.
type window struct {
	first int
	live  []liveSet
	// halves are the scalar registers that some instruction writes alone.
	halves scalarSet
	// mayPoll is known only with Watch.Journals.
	mayPoll []bool
}

func (w *window) before(i int) *liveSet {
	if i < w.first || i >= w.first+len(w.live) {
		return &allLive
	}
	return &w.live[i-w.first]
}

func (w *window) after(in *Instruction) (s liveSet) {
	if in.Next < 0 && in.Target < 0 && (in.Inst == nil || in.Inst.Op != op.End) {
		return allLive
	}
	for _, next := range [...]int{in.Next, in.Target} {
		if next >= 0 {
			s.join(w.before(next))
		}
	}
	return s
}

// analyse finds what is live in the window around an instruction.
func (t *translator) analyse(around int) *window {
	first := around / windowSize * windowSize
	code := t.code[first:min(first+windowSize, len(t.code))]
	w := &window{first: first, live: make([]liveSet, len(code))}
	t.uses = t.uses[:0]
	for i := range code {
		t.uses = append(t.uses, usesOf(code[i].Inst))
	}
	for changed := true; changed; {
		changed = false
		for i := len(code) - 1; i >= 0; i-- {
			s := w.after(&code[i])
			if t.uses[i].before(&s); s != w.live[i] {
				w.live[i], changed = s, true
			}
		}
	}
	for i := range code {
		if writesHalf(code[i].Inst) {
			w.halves = union(w.halves, t.uses[i].scalarWrites)
		}
	}
	if t.Watch.Journals {
		w.mayPoll = t.findPolls(first, code)
	}
	return w
}

func (t *translator) liveAfter(i int) liveSet { return t.window.after(&t.code[i]) }
