// Package inuse finds memory that is released while unfinished work provably uses it.
package inuse

import (
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
)

// Check has no state.
type Check struct{ Core *core.Core }

var _ observe.Releases = Check{}

// Releasing implements observe.Releases. HIP knows its own work better than we do.
func (k Check) Releasing(c call.Call, r mem.Span, _ heap.Ref) {
	const mostSuspects = 64
	if c.Within(call.Unmaps) {
		c = c.Outer()
	}
	if c.Nested() || c.Hook().Is(call.WaitsForDevice) {
		return
	}
	kernels, copies := k.Core.Work.ProvablyUsing(r)
	users := diagnose.Kernels(kernels...)
	for i := range copies {
		users = append(users, diagnose.Copy(&copies[i]))
	}
	if users == nil || c.Owner() == stack.HIP {
		return
	}
	f := bounds.In(c, report.FreeWhileInUse, r.Start)
	f.Suspects, f.SuspectsTitle = users[:min(len(users), mostSuspects)], "unfinished work that uses it"
	f.Regions = diagnose.Regions(k.Core.Heap.SnapshotAt(r.Start), r.Start)
	f.Hints = []string{"Wait for the completion signal before " + c.Name() + "."}
	if c.Hook().Library == call.LibraryHIP {
		f.Hints = []string{"Call hipStreamSynchronize or hipDeviceSynchronize before " + c.Name() + "."}
	}
	k.Core.Verdict.Report(f)
}
