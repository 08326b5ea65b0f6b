package compute

import "context"

// Engine runs dispatches and caches the code that they decode. It is safe for concurrent use.
type Engine struct{}

// NewEngine returns an engine with nothing cached.
func NewEngine() *Engine { return &Engine{} }

// Run blocks until the kernel ends or ctx is cancelled.
func (e *Engine) Run(ctx context.Context, d *Dispatch) error {
	return &UnsupportedError{Site: Site{PC: d.KernelObject}, Instruction: "(the executor runs nothing yet)"}
}

// InvalidateCode forgets decoded code, as is needed after a code object is loaded or freed.
func (e *Engine) InvalidateCode() {}
