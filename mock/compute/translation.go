package compute

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// Tuning chooses how code is run. Results do not depend on it.
type Tuning struct {
	Vectors jit.Vectors // jit.NoVectors leaves everything to the interpreter
	Eager   bool        // translate a function when it is first run, not once it is hot
}

// hotness is about how many times as long translating an instruction takes as interpreting it.
// A function is translated once interpreting it has cost what translating will.
const hotness = 16

// translation is a function's machine code for one floating-point mode.
type translation struct {
	code        atomic.Pointer[jit.Code]
	interpreted atomic.Int64
}

// translation returns the code to run in a mode, or nil to interpret one more instruction.
func (fn *function) translation(mode alu.Mode, tuning *Tuning) *jit.Code {
	const matters = alu.RoundingModes | alu.SingleDenormals | alu.DoubleDenormals | alu.IndexedRegisters
	t := &fn.translations[0]
	switch mode & matters {
	case alu.SingleDenormals | alu.DoubleDenormals:
	case alu.DoubleDenormals:
		t = &fn.translations[1]
	default:
		return nil
	}
	if code := t.code.Load(); code != nil || tuning.Vectors == jit.NoVectors {
		return code
	}
	threshold := int64(hotness * len(fn.ops))
	if tuning.Eager {
		threshold = 1
	}
	// One wave translates while the others carry on. If the system refuses executable memory, they all do.
	if t.interpreted.Add(1) != threshold {
		return nil
	}
	instructions := make([]jit.Instruction, len(fn.ops))
	for i := range fn.ops {
		instructions[i] = fn.ops[i].Instruction
	}
	code, _ := jit.Translate(instructions, jit.Options{Vectors: tuning.Vectors, FlushSingles: mode&alu.SingleDenormals == 0})
	t.code.Store(code)
	return code
}
