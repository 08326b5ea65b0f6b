package streams

import (
	"time"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/guard"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// These say what memory is, and follow its comings and goings.

func (k *Check) pinAt(a mem.Address) *pin.Pin {
	for _, p := range k.Space.Pins.Overlapping(mem.SpanOf(a, 1)) {
		if p.IsPrograms() {
			return p
		}
	}
	return nil
}

func (k *Check) isPageable(b mem.Box) bool {
	_, isBuffer := k.Space.Heap.At(b.Start)
	return !b.Empty() && !isBuffer && k.Space.Code.At(b.Start) == nil && k.pinAt(b.Start) == nil
}

// onDevice gives pinned memory the addresses that kernels know it by.
func (k *Check) onDevice(b mem.Box) mem.Box {
	if p := k.pinAt(b.Start); p != nil && p.Alias != 0 {
		b.Start += p.Alias - p.Start
	}
	return b
}

// onHost is the reverse of onDevice.
func (k *Check) onHost(r mem.Span) mem.Span {
	if c, ok := k.Space.Heap.At(r.Start); ok && c.Family == heap.Alias {
		if p := k.Space.Pins.Last(func(p *pin.Pin) bool { return p.Alias != 0 && p.OnDevice().Has(r.Start) }); p != nil {
			return mem.SpanOf(r.Start-p.Alias+p.Start, r.Size())
		}
	}
	return r
}

// exposure is who may share a byte with the GPUs in ways that no footprint shows.
type exposure uint8

const (
	private exposure = iota
	// elsewhere is device memory that is meant for flags, or that other addresses or processes may have too.
	elsewhere
	toHost
)

func (k *Check) exposureOf(a mem.Address) exposure {
	c, ok := k.Space.Heap.At(a)
	switch {
	case !ok && (a < mem.PageSize || k.Space.Code.At(a) != nil), ok && k.isHIPs(&c):
		return private
	case !ok, c.Place == mem.Host, c.Family == heap.HIPManaged:
		return toHost
	case c.Family == heap.Import, c.Family == heap.Reservation, c.Exported, c.Family != heap.HIPDevice, k.Table.Hooks[c.Allocator].Is(call.TakesFlags):
		return elsewhere
	}
	return private
}

// isHIPs is true of the buffers that HIP keeps for itself, such as those of printf and of kernels' arguments.
func (k *Check) isHIPs(c *heap.Chunk) bool {
	return c.Owner == stack.HIP && (c.Family == heap.FromPool || c.Family == heap.FromRegion) && !k.variables[c.User.Start]
}

func (k *Check) isExposed(a mem.Address) bool { return k.exposureOf(a) != private }

// Allocated implements observe.Allocations. It must come before whatever fills new memory.
func (k *Check) Allocated(c call.Call, chunk heap.Chunk) {
	k.lock()
	defer k.unlock()
	k.graph.Renew(chunk.Block)
	if !k.Exact || chunk.Reused != 0 || chunk.Place != mem.Host || chunk.Slab != 0 {
		return
	}
	switch pages := chunk.User.Pages(); {
	case chunk.Owner == stack.HIP:
	case chunk.Family == heap.HIPManaged:
		k.guards.Add(pages, guard.Managed)
	case chunk.Family.IsHIP(), chunk.Family.IsAllocation() && chunk.Owner == stack.Program && !c.Nested():
		k.guards.Add(pages, guard.Pinned)
	}
}

// AddVariable hears of a __managed__ variable.
func (k *Check) AddVariable(start mem.Address) {
	k.lock()
	defer k.unlock()
	if chunk, ok := k.Space.Heap.Backed(start); ok && chunk.User.Start == start {
		if k.variables[start] = true; k.Exact && chunk.Place == mem.Host && chunk.Slab == 0 {
			k.guards.Add(chunk.User.Pages(), guard.Variable)
		}
	}
}

// Releasing implements observe.Releases.
func (k *Check) Releasing(c call.Call, r mem.Span, _ heap.Ref) {
	if c.Hook().Library == call.LibraryHSA && c.Owner() == stack.Program {
		k.freeNow(c, r)
	}
	k.Unregistered(c, r)
	k.lock()
	defer k.unlock()
	delete(k.hip.frees, r.Start)
	delete(k.variables, r.Start)
}

func (k *Check) freeNow(c call.Call, r mem.Span) {
	op := &operation{what: free, function: c.ID(), by: c.Stack()}
	k.lock()
	defer k.unlock()
	k.graph.Describe(&k.submit(op, nil).Op, footprint.Of(footprint.Life, r))
}

// Unmapping comes before HIP ends a mapping, which waits for the null stream alone. Kernels that
// would fault there are given some time to run first, which shows whether they use it.
func (k *Check) Unmapping(c call.Call, r mem.Span) {
	const patience = 10 * time.Second
	k.FinishedNullStreams()
	if k.freeNow(c, r); k.Exact {
		sys.Await(patience, func() bool { return !k.Work.AnyUnfinished(func(d *work.Dispatch) bool { return d.Given(r) }) })
	}
}
