package work

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Window is an argument that is only a part of what the runtime has allocated or pinned, as an OpenCL sub-buffer is.
// Within its Reach, the kernel may use nothing but its windows.
type Window struct {
	mem.Span
	Reach     mem.Span
	Memory    string // what it is, for a report
	Allocated stack.Trace
}

// Annotator adds what a front end knows to a dispatch: its Label, its Windows, or a better stack. It runs before any observer.
type Annotator func(call.Call, *Dispatch)

// Annotate adds an annotator, at start-up.
func (t *Tracker) Annotate(annotator Annotator) { t.annotators = append(t.annotators, annotator) }
