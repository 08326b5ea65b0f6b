// Package kokkos is the front end for Kokkos's tools interface, through which it names its Views and kernels.
// cbridge/kokkos.c has the callbacks.
package kokkos

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/label"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Frontend is safe for concurrent use.
type Frontend struct {
	core *core.Core
	used atomic.Bool

	mu   sync.Mutex
	open map[report.ThreadID][]label.ID // the parallel constructs that a thread is in, the innermost last
}

// New returns the front end.
func New(c *core.Core) *Frontend { return &Frontend{core: c, open: map[report.ThreadID][]label.ID{}} }

// Hooks is the front end's rows of the table.
func (f *Frontend) Hooks() []call.Hook {
	return call.Of(call.LibraryNone, []call.Hook{
		call.Event("kokkos_allocated", call.GateQuery, f.allocated).With(call.Internal),
		call.Event("kokkos_begin", call.GateQuery, f.begin).With(call.Internal),
		call.Event("kokkos_end", call.GateQuery, f.end).With(call.Internal),
	})
}

type text struct {
	Start  call.Pointer[byte]
	Length uint64
}

func (t text) label() label.ID { return label.Of(unsafe.String(t.Start.Get(), t.Length)) }

type allocatedArgs struct {
	Label text
	Start mem.Address
	Size  uint64 // of the data alone
}

func (f *Frontend) allocated(_ call.Call, a *allocatedArgs) {
	if _, ours := f.core.Heap.Backed(a.Start); ours {
		f.core.Heap.NameView(a.Start, a.Size, a.Label.label())
	}
}

func (f *Frontend) begin(c call.Call, name *text) {
	const deepest = 64 // an exception skips a construct's end
	id := name.label()
	f.used.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	open := f.open[c.Thread()]
	f.open[c.Thread()] = append(open[:len(open)%deepest], id)
}

func (f *Frontend) end(c call.Call, _ *call.None) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if open := f.open[c.Thread()]; len(open) > 1 {
		f.open[c.Thread()] = open[:len(open)-1]
	} else {
		delete(f.open, c.Thread())
	}
}

// Annotate is a work.Annotator, which gives a kernel the label of the construct that launches it.
func (f *Frontend) Annotate(c call.Call, d *work.Dispatch) {
	if !f.used.Load() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if open := f.open[c.Thread()]; len(open) > 0 {
		d.Label = open[len(open)-1].String()
	}
}
