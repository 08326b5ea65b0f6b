package observe

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// List passes each event on to the checks that want it, in the order in which they were added.
// It does not change after start-up.
type List struct {
	kernels     []Kernels
	launches    []Launches
	completions []Completions
	steps       []Steps
	untracked   []Untracked
	loads       []Loads
	waits       []Waits
	calls       []Calls
	allocations []Allocations
	releases    []Releases
	pieces      []Pieces
	recycling   []Recycling
	transfers   []Transfers
	runtimePins []RuntimePins
	overruns    []Overruns
	stopping    []Stopping
	unloading   []Unloading
	exit        []Exit
}

// Add subscribes a check to every interface of this package that it implements.
func (l *List) Add(check any) {
	subscribe(&l.kernels, check)
	subscribe(&l.launches, check)
	subscribe(&l.completions, check)
	subscribe(&l.steps, check)
	subscribe(&l.untracked, check)
	subscribe(&l.loads, check)
	subscribe(&l.waits, check)
	subscribe(&l.calls, check)
	subscribe(&l.allocations, check)
	subscribe(&l.releases, check)
	subscribe(&l.pieces, check)
	subscribe(&l.recycling, check)
	subscribe(&l.transfers, check)
	subscribe(&l.runtimePins, check)
	subscribe(&l.overruns, check)
	subscribe(&l.stopping, check)
	subscribe(&l.unloading, check)
	subscribe(&l.exit, check)
}

func subscribe[T any](list *[]T, check any) {
	if observer, ok := check.(T); ok {
		*list = append(*list, observer)
	}
}

// Tools tells Kernels, and collects their tools.
func (l *List) Tools(d *work.Dispatch) (tools []gpuevent.Tool) {
	for _, observer := range l.kernels {
		if tool := observer.Watch(d); tool != nil {
			tools = append(tools, tool)
		}
	}
	return tools
}

// Submitted tells Launches.
func (l *List) Submitted(c call.Call, d *work.Dispatch) {
	for _, observer := range l.launches {
		observer.Submitted(c, d)
	}
}

// Finished tells Completions.
func (l *List) Finished(d *work.Dispatch) {
	for _, observer := range l.completions {
		observer.Finished(d)
	}
}

// Stepped tells Steps.
func (l *List) Stepped(d *work.Dispatch) {
	for _, observer := range l.steps {
		observer.Stepped(d)
	}
}

// Untracked tells Untracked.
func (l *List) Untracked() {
	for _, observer := range l.untracked {
		observer.Untracked()
	}
}

// Loaded tells Loads.
func (l *List) Loaded() {
	for _, observer := range l.loads {
		observer.Loaded()
	}
}

// Waited tells Waits.
func (l *List) Waited(c call.Call) {
	for _, observer := range l.waits {
		observer.Waited(c)
	}
}

// Returned tells Calls.
func (l *List) Returned(c call.Call, result uintptr) {
	for _, observer := range l.calls {
		observer.Returned(c, result)
	}
}

// Allocated tells Allocations.
func (l *List) Allocated(c call.Call, chunk heap.Chunk) {
	for _, observer := range l.allocations {
		observer.Allocated(c, chunk)
	}
}

// Releasing tells Releases.
func (l *List) Releasing(c call.Call, r mem.Span, chunk heap.Ref) {
	for _, observer := range l.releases {
		observer.Releasing(c, r, chunk)
	}
}

// SubAllocated tells Pieces.
func (l *List) SubAllocated(c call.Call, r mem.Span) {
	for _, observer := range l.pieces {
		observer.SubAllocated(c, r)
	}
}

// Recycled tells Recycling.
func (l *List) Recycled(c call.Call, r mem.Span) {
	for _, observer := range l.recycling {
		observer.Recycled(c, r)
	}
}

// Transferring tells Transfers.
func (l *List) Transferring(c call.Call, t Transfer) {
	for _, observer := range l.transfers {
		observer.Transferring(c, t)
	}
}

// Transferred tells Transfers.
func (l *List) Transferred(c call.Call, t Transfer, accepted bool) {
	for _, observer := range l.transfers {
		observer.Transferred(c, t, accepted)
	}
}

// Pinned tells RuntimePins.
func (l *List) Pinned(host mem.Span, alias mem.Address, forCopy bool) {
	for _, observer := range l.runtimePins {
		observer.Pinned(host, alias, forCopy)
	}
}

// Unpinned tells RuntimePins.
func (l *List) Unpinned(host mem.Address) {
	for _, observer := range l.runtimePins {
		observer.Unpinned(host)
	}
}

// Overran tells Overruns.
func (l *List) Overran(chunk heap.Ref) {
	for _, observer := range l.overruns {
		observer.Overran(chunk)
	}
}

// Stopping tells Stopping.
func (l *List) Stopping(c call.Call) {
	for _, observer := range l.stopping {
		observer.Stopping(c)
	}
}

// Unloading tells Unloading.
func (l *List) Unloading() {
	for _, observer := range l.unloading {
		observer.Unloading()
	}
}

// Exited tells Exit.
func (l *List) Exited() {
	for _, observer := range l.exit {
		observer.Exited()
	}
}
