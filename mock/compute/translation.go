package compute

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// Tuning chooses how code is run. Results do not depend on it.
type Tuning struct {
	Vectors jit.Vectors // jit.NoVectors leaves everything to the interpreter
	Eager   bool        // translate code when it is first run, not once it is hot
	Profile *Profile    // nil unless one is wanted
}

const (
	// hotness is about how many times as long translating an instruction takes as interpreting it.
	// A section is translated once interpreting it has cost, or is about to cost, what translating will.
	hotness = 4
	// maxForeseen is the most waves that are expected to do what one has done.
	maxForeseen = 16
)

// cost is how long interpreting an instruction takes, as a multiple of the usual time.
func (o *instruction) cost() int64 {
	if o.Inst == nil || o.Inst.Matrix == nil {
		return 1
	}
	_, _, results := o.Inst.Product().PerLane()
	return int64(2 * results * o.Inst.Matrix.Terms())
}

// gait is how far translated code goes at a time.
type gait uint8

const (
	freely   gait = iota
	stepwise      // for a wave that is traced
)

// translation is a function's machine code for one gait and floating-point mode.
type translation struct {
	prepare  sync.Once
	code     atomic.Pointer[jit.Code]
	sections []section
}

type section struct {
	interpreted atomic.Int64
	begun, done atomic.Bool
}

// translationFor returns nil for a mode that is only ever interpreted.
func (fn *function) translationFor(g gait, mode alu.Mode) *translation {
	const matters = alu.RoundingModes | alu.SingleDenormals | alu.DoubleDenormals | alu.IndexedRegisters
	switch mode & matters {
	case alu.SingleDenormals | alu.DoubleDenormals:
		return &fn.translations[g][0]
	case alu.DoubleDenormals:
		return &fn.translations[g][1]
	}
	return nil
}

// translated returns the code for an instruction in a mode, if there is any yet.
func (fn *function) translated(o *instruction, mode alu.Mode) *jit.Code {
	if t := fn.translationFor(freely, mode); t != nil && t.sections[o.index/jit.SectionSize].done.Load() {
		return t.code.Load()
	}
	return nil
}

// translation returns the code to run in a mode, or nil to interpret o.
func (fn *function) translation(o *instruction, g gait, mode alu.Mode, tuning *Tuning) *jit.Code {
	t := fn.translationFor(g, mode)
	if t == nil || tuning.Vectors == jit.NoVectors {
		return nil
	}
	s := &t.sections[o.index/jit.SectionSize]
	if s.done.Load() {
		return t.code.Load()
	}
	size := min(jit.SectionSize, len(fn.ops)-o.index/jit.SectionSize*jit.SectionSize)
	isHot := tuning.Eager || s.interpreted.Add(o.cost()*fn.foreseen.Load()) >= int64(hotness*size)
	// One wave translates while the others carry on. If the system refuses executable memory, they all do.
	if !isHot || s.begun.Swap(true) {
		return nil
	}
	defer tuning.Profile.add(activity{kind: "translating"}, size, tuning.Profile.now())
	t.prepare.Do(func() { t.code.Store(fn.prepare(g, mode, tuning)) })
	if t.code.Load().TranslateAround(o.index) != nil {
		return nil
	}
	s.done.Store(true)
	return t.code.Load()
}

func (fn *function) prepare(g gait, mode alu.Mode, tuning *Tuning) *jit.Code {
	instructions := make([]jit.Instruction, len(fn.ops))
	for i := range fn.ops {
		instructions[i] = fn.ops[i].Instruction
		instructions[i].Pauses = fn.ops[i].pauses
	}
	options := jit.Options{
		Vectors: tuning.Vectors, WaveSize: fn.waveSize, FlushSingles: mode&alu.SingleDenormals == 0,
		Steps: g == stepwise, Eager: tuning.Eager, Symbols: tuning.Profile.symbols(),
	}
	if g == freely {
		options.TakesTurns, options.Watch = true, fn.watch
	}
	return jit.Prepare(instructions, options)
}
