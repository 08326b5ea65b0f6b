package compute

import "github.com/hsasan/hsasan/mock/isa"

// OnInterpret has f called for each instruction that the interpreter executes. It must come before any dispatch.
func (e *Engine) OnInterpret(f func(*isa.Inst)) { e.interpreting = f }
