package jit

import (
	"io"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// Instruction is one instruction of a function.
type Instruction struct {
	Inst         *isa.Inst // nil for one that is left to the caller
	PC           uint64
	Next, Target int // indexes, or -1
	Slot         int // in Spans, for reading; writers use the next one
	// Observed stops the code before the instruction, unless it was entered there or Options.Watch spares that.
	Observed bool
	// IsOnlyQuiet exempts it from Watch.Loud.
	IsOnlyQuiet bool
	// Pauses gives the workgroup's other waves a turn after the instruction. It is left to the caller unless the code takes turns.
	Pauses bool
}

// LoopCost estimates the instructions in one trip round the loop that a branch closes, if it does.
func (in *Instruction) LoopCost() int64 { return max(int64(-in.Inst.Imm), 0) }

// Options says what to translate for.
type Options struct {
	Vectors Vectors
	// FlushSingles is for the mode in which single-precision denormals are zero.
	// Otherwise the code is for the default mode, and must be run in no other.
	FlushSingles bool
	// WaveSize is what the instructions were decoded for; 0 means 64.
	WaveSize int
	// TakesTurns is for waves that have joined a Team, and are run by Team.Run.
	TakesTurns bool
	// Steps interrupts the code after each instruction.
	Steps bool
	Watch Watch
	// Eager samples accesses often, and makes a routine for a shape as soon as it is seen.
	Eager bool
	// Symbols, if set, gets the lines of a perf map.
	Symbols io.Writer
}

// resumeAt holds the index of the instruction to return, when translated code stops.
const resumeAt = x86.R12

// translator holds one section, or one shared routine, while it is translated.
type translator struct {
	workspace
	Options
	width x86.Width
	err   error

	owner      *Code
	code       []Instruction
	first, end int
	window     *window

	pattern *gpuevent.Pattern // for the block to keep

	exitLabel, scheduler x86.Label
	needsSCC             bool // the scalar instruction that is being emitted must set it
}

// workspace is the memory that one translation leaves to the next.
type workspace struct {
	x86.Assembler
	labels   map[int]x86.Label // of instructions
	routines map[routine]x86.Label
	later    []func() // emit what is out of the main line
	chains   []newChain
	symbols  []symbol
	builders []*builder
	uses     []uses
	padded   []byte

	currentRun run
}

var translators = sync.Pool{New: func() any {
	return &translator{workspace: workspace{labels: map[int]x86.Label{}, routines: map[routine]x86.Label{}}}
}}

func newTranslator(options Options) *translator {
	t := translators.Get().(*translator)
	t.Options, t.width = options, x86.Width(options.Vectors)
	return t
}

func (t *translator) release() {
	t.Reset()
	clear(t.labels)
	clear(t.routines)
	t.later, t.chains, t.symbols = t.later[:0], t.chains[:0], t.symbols[:0]
	*t = translator{workspace: t.workspace}
	translators.Put(t)
}

func (t *translator) translateSection() (*block, error) {
	var arrivals, entries [SectionSize]x86.Label
	for i := t.first; i < t.end; {
		in := &t.code[i]
		arrivals[i-t.first] = t.labelOf(i)
		if t.Bind(t.labelOf(i)); in.Inst != nil {
			t.name(in.Inst.Name)
		}
		var skip x86.Label
		if t.Steps {
			t.interruptAt(i)
		} else if in.Observed {
			skip = t.beforeObserved(i)
		}
		entry := t.Here()
		count := t.translate(i)
		if count == 0 {
			t.stopAt(i)
			i++
			continue
		}
		if skip != 0 {
			t.afterObserved(i, skip)
		}
		entries[i-t.first] = entry
		i += count
		switch next := t.code[i-1].Next; {
		case next < 0:
		case in.Pauses:
			t.pause(next)
		case next != i || i == t.end:
			t.Jump(t.labelOf(next))
		}
	}
	t.emitDeferred()
	if t.err != nil {
		return nil, t.err
	}
	b, err := t.install()
	if err == nil {
		t.publish(b, arrivals[:t.end-t.first], entries[:t.end-t.first])
	}
	return b, err
}

func (t *translator) publish(b *block, arrivals, entries []x86.Label) {
	addressOf := func(l x86.Label) uintptr {
		if l == 0 {
			return 0
		}
		return b.address + uintptr(t.Offset(l))
	}
	for _, c := range t.chains {
		for i := range c.chain {
			c.chain[i].Store(c.routine + addressOf(c.stub))
		}
	}
	for i := range entries {
		t.owner.arrivals[t.first+i].Store(addressOf(arrivals[i]))
		t.owner.entries[t.first+i].Store(addressOf(entries[i]))
	}
}

func (t *translator) emitDeferred() {
	for i := 0; i < len(t.later); i++ {
		t.later[i]()
	}
	clear(t.later)
}

// labelOf returns where to jump to go on at an instruction. One in another section is handed back until that is translated.
func (t *translator) labelOf(i int) x86.Label {
	switch {
	case t.labels[i] != 0:
	case i >= t.first && i < t.end:
		t.labels[i] = t.NewLabel()
	default:
		t.labels[i] = t.outOfLine(func() {
			t.Set(x86.AX, uint64(address(&t.owner.arrivals[i])))
			t.Do(x86.Load, x86.Quad, x86.AX, x86.AX.At(0))
			t.Do(x86.Test, x86.Quad, x86.AX, x86.AX.Direct())
			t.JumpIf(x86.Equal, t.outOfLine(func() { t.interruptAt(i) }))
			t.JumpTo(x86.AX)
		})
	}
	return t.labels[i]
}

// exit returns the label at which the code stops, with resumeAt as it is.
func (t *translator) exit() x86.Label {
	if t.exitLabel == 0 {
		t.exitLabel = t.outOfLine(t.Return)
	}
	return t.exitLabel
}

// follows reports whether instruction i is reached from the one before and from nowhere else, with no stop between.
func (t *translator) follows(i int) bool {
	if i >= t.end || t.Steps {
		return false
	}
	in := &t.code[i]
	return t.code[i-1].Next == i && !t.owner.isTarget[i] && in.Inst != nil && !in.Observed && !in.Pauses && !t.code[i-1].Pauses
}

// translate emits instruction i, perhaps with some after it, and returns how many. It may decline.
func (t *translator) translate(i int) int {
	in := t.code[i].Inst
	var done bool
	switch {
	case in == nil || in.Op == op.Unknown || t.code[i].Pauses && !t.TakesTurns:
	case in.IsWideFence():
		t.Fence()
		done = true
	case in.HasNoEffect(), in.ReleasesRegisters(), in.Op == op.InvalidateWorkgroup, in.Op == op.Invalidate, in.Op == op.WriteBack:
		done = true
	case in.Op == op.End, in.Op == op.Barrier, in.Op == op.BarrierSignal, in.Op == op.BarrierWait:
		done = t.synchronize(&t.code[i])
	case alu.IsUniform(in):
		done = t.uniform(in)
	case in.Encoding == isa.VOP1 && (in.Op == op.MovRelS || in.Op == op.MovRelD):
		done = t.relativeMove(i)
	case in.Matrix != nil:
		done = !in.Matrix.Mixed && t.matrix(in)
	case in.Encoding == isa.SOPP:
		done = t.branch(&t.code[i])
	case in.Op == op.IndexingOn:
		return t.indexedMove(i)
	case in.Encoding.IsScalarALU():
		if emit := t.scalar(i); emit != nil {
			emit()
			done = true
		}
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

// outOfLine returns the label of code that emit will write after the function's own.
func (t *translator) outOfLine(emit func()) x86.Label {
	l, origin := t.NewLabel(), t.currentName()
	t.later = append(t.later, func() {
		if t.Bind(l); t.Symbols != nil {
			t.name(origin)
		}
		emit()
	})
	return l
}

func (t *translator) synchronize(in *Instruction) bool {
	switch operation := in.Inst.Op; {
	case operation != op.End && (in.Next < 0 || operation != op.Barrier && !in.Inst.NamesWorkgroupBarrier()), in.Inst.Is(op.WritesSCC):
		return false
	case operation == op.BarrierSignal:
		t.StoreImmediateByte(frame.At(arrivedOffset), 1)
	case !t.TakesTurns:
		return false
	case operation == op.End:
		t.setState(Ended)
		t.passTurn()
	default:
		t.wait(in, operation == op.Barrier)
	}
	return true
}

func (t *translator) branch(in *Instruction) bool {
	taken := x86.Equal
	switch in.Inst.Op {
	case op.BranchSCC1, op.BranchVCCNZ, op.BranchExecNZ:
		taken = x86.NotEqual
	}
	switch in.Inst.Op {
	case op.Branch:
		t.Do(x86.Compare, x86.Long, x86.AX, x86.AX.Direct())
	case op.BranchSCC0, op.BranchSCC1:
		t.CompareByte(frame.At(sccOffset), 0)
	case op.BranchVCCZ, op.BranchVCCNZ:
		t.compareMask(scalarAt(isa.VCC), noLanes)
	case op.BranchExecZ, op.BranchExecNZ:
		t.compareMask(scalarAt(isa.EXEC), noLanes)
	default:
		return false
	}
	if in.Target < 0 {
		return false
	}
	var target x86.Label
	if in.Pauses {
		target = t.outOfLine(func() { t.pause(in.Target) })
	} else {
		target = t.labelOf(in.Target)
	}
	if in.LoopCost() == 0 {
		t.JumpIf(taken, target)
		return true
	}
	notTaken := t.NewLabel()
	t.JumpIf(taken.Not(), notTaken)
	t.Immediate(x86.Sub, x86.Quad, frame.At(budgetOffset), int32(in.LoopCost()))
	t.JumpIf(x86.Greater, target)
	t.interruptAt(in.Target)
	t.Bind(notTaken)
	return true
}
