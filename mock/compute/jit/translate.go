package jit

import (
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// Instruction is one instruction of a function.
type Instruction struct {
	Inst         *isa.Inst // nil for one that is left to the caller
	PC           uint64
	Next, Target int // indexes, or -1
	Slot         int // in Spans, for reading; writers use the next one
}

// LoopCost estimates the instructions in one trip round the loop that a branch closes, if it does.
func (in *Instruction) LoopCost() int64 { return max(int64(-in.Inst.Imm), 0) }

// Options says what to translate for.
type Options struct {
	Vectors Vectors
	// FlushSingles is for the mode in which single-precision denormals are zero.
	// Otherwise the code is for the default mode, and must be run in no other.
	FlushSingles bool
}

// resumeAt holds the index of the instruction to return, when translated code stops.
const resumeAt = x86.R12

// translator holds one function while it is translated.
type translator struct {
	x86.Assembler
	Options
	width x86.Width

	code     []Instruction
	labels   []x86.Label
	isTarget []bool
	exit     x86.Label
	routines map[routine]x86.Label
	later    []func() // emit what is out of the main line
}

// Translate translates a function. It fails only if the system refuses executable memory.
func Translate(code []Instruction, options Options) (*Code, error) {
	t := &translator{Options: options, width: x86.Width(options.Vectors), code: code, routines: map[routine]x86.Label{}}
	t.exit = t.Here()
	t.Return()
	t.findTargets()
	offsets := make([]int, len(code))
	for i := range offsets {
		offsets[i] = -1
	}
	for i := 0; i < len(code); {
		t.Bind(t.labels[i])
		count := t.translate(i)
		if count == 0 {
			t.stopAt(i)
			i++
			continue
		}
		offsets[i] = t.Offset(t.labels[i])
		i += count
		if next := code[i-1].Next; next >= 0 && next != i {
			t.Jump(t.labels[next])
		}
	}
	for i := 0; i < len(t.later); i++ {
		t.later[i]()
	}
	return install(t.Finish(), offsets)
}

func (t *translator) findTargets() {
	t.labels, t.isTarget = make([]x86.Label, len(t.code)), make([]bool, len(t.code))
	for i, in := range t.code {
		t.labels[i] = t.NewLabel()
		if in.Target >= 0 {
			t.isTarget[in.Target] = true
		}
		if in.Next >= 0 && in.Next != i+1 {
			t.isTarget[in.Next] = true
		}
	}
}

// follows reports whether instruction i is reached from the one before, and from nowhere else.
func (t *translator) follows(i int) bool {
	return i < len(t.code) && t.code[i-1].Next == i && !t.isTarget[i] && t.code[i].Inst != nil
}

// translate emits instruction i, perhaps with some after it, and returns how many. It may decline.
func (t *translator) translate(i int) int {
	in := t.code[i].Inst
	var done bool
	switch {
	case in == nil || in.Opaque:
	case in.HasNoEffect():
		done = true
	case in.Encoding == isa.SOPP:
		done = t.branch(&t.code[i])
	case in.Name == "s_set_gpr_idx_on":
		return t.indexedMove(i)
	case in.Encoding.IsScalarALU():
		done = t.scalar(&t.code[i])
	case t.laneMove(in):
		done = true
	case in.Encoding.IsVectorALU(), isShuffle(in):
		return t.vectorRun(i)
	default:
		done = t.memory(i)
	}
	if done {
		return 1
	}
	return 0
}

func (t *translator) stopAt(i int) {
	t.Set(resumeAt, uint64(i))
	t.Return()
}

// outOfLine returns the label of code that emit will write after the function's own.
func (t *translator) outOfLine(emit func()) x86.Label {
	l := t.NewLabel()
	t.later = append(t.later, func() { t.Bind(l); emit() })
	return l
}

// handBack returns a label at which instruction i is left to the caller.
func (t *translator) handBack(i int) x86.Label { return t.outOfLine(func() { t.stopAt(i) }) }

func (t *translator) branch(in *Instruction) bool {
	taken := x86.Equal
	switch in.Inst.Name {
	case "s_cbranch_scc1", "s_cbranch_vccnz", "s_cbranch_execnz":
		taken = x86.NotEqual
	}
	switch in.Inst.Name {
	case "s_branch":
		t.Do(x86.Compare, x86.Long, x86.AX, x86.AX.Direct())
	case "s_cbranch_scc0", "s_cbranch_scc1":
		t.CompareByte(frame.At(sccOffset), 0)
	case "s_cbranch_vccz", "s_cbranch_vccnz":
		t.Immediate(x86.Compare, x86.Quad, scalarAt(isa.VCC), 0)
	case "s_cbranch_execz", "s_cbranch_execnz":
		t.Immediate(x86.Compare, x86.Quad, scalarAt(isa.EXEC), 0)
	default:
		return false
	}
	switch {
	case in.Target < 0:
		return false
	case in.LoopCost() == 0:
		t.JumpIf(taken, t.labels[in.Target])
		return true
	}
	notTaken := t.NewLabel()
	t.JumpIf(taken.Not(), notTaken)
	t.Immediate(x86.Sub, x86.Quad, frame.At(budgetOffset), int32(in.LoopCost()))
	t.JumpIf(x86.Greater, t.labels[in.Target])
	t.stopAt(in.Target)
	t.Bind(notTaken)
	return true
}
