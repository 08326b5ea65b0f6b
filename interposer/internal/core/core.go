// Package core joins the packages that own the interposer's state. Front ends and checks are built on it.
// docs/architecture.md gives the order of their locks.
package core

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/devmem"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/streams"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/timeline"
	"github.com/hsasan/hsasan/interposer/internal/verdict"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// Process is what the core needs of the process around it.
type Process struct {
	Shared   *call.Shared
	Shadow   shadow.Memory
	HostASan *hsabind.HostASan // nil unless the program has that runtime

	// ExactKernels says that the device asks about every access.
	ExactKernels bool

	Getenv   func(name string) string
	FindHIP  func(name string) hsabind.Func
	ModuleAt func(pc uintptr) string // takes the dynamic linker's lock
	Mlocked  func(mem.Address) (start, end mem.Address, mlocked bool)
	Doorbell func()
	Exit     func(status int)
	Abort    func()
}

// Core has no state of its own, and its fields do not change after start-up.
type Core struct {
	Process
	Options options.Options

	HSA     runtimes.HSA
	HIP     runtimes.HIP
	Table   call.Table
	Clock   order.Clock
	Stacks  stack.Depot
	Callers stack.Callers

	Heap     *heap.Heap
	Code     code.Set
	Pins     pin.Set
	Work     *work.Tracker
	Timeline timeline.Timeline
	Memory   devmem.Access

	Bounds    bounds.Space
	Observers observe.List
	Verdict   verdict.Verdict
	Streams   *streams.Check // nil without detect_races
}

// New returns a core with no hooks and no checks.
func New(p Process, o options.Options, sink *report.Sink) *Core {
	c := &Core{Process: p, Options: o}
	c.HIP.Find = p.FindHIP
	c.Callers = stack.Callers{ModuleAt: p.ModuleAt, Unloads: &p.Shared.Unloads}
	c.Table = call.Table{Shared: p.Shared, Stacks: &c.Stacks, Callers: &c.Callers, ContextSize: o.MallocContextSize}
	c.Heap = heap.New(heap.Config{
		Clock: &c.Clock, Shadow: p.Shadow, QuarantineBytes: uint64(o.QuarantineSizeMB) << 20, MappingLimit: sys.MappingLimit(),
	})
	if p.HostASan != nil {
		c.Heap.ShadowIsRead()
	}
	c.Code.Shadow = p.Shadow
	c.Pins = pin.Set{Heap: c.Heap, Shared: p.Shared}
	c.Timeline = timeline.Timeline{Clock: &c.Clock, Shared: p.Shared}
	c.Work = work.New(work.Config{
		Clock: &c.Clock, Heap: c.Heap, Code: &c.Code, Shared: p.Shared, Timeline: &c.Timeline, Observer: &c.Observers, Doorbell: p.Doorbell,
		Contain: c.Verdict.Contain, Stamps: p.ExactKernels, Deferred: runtimes.IsOff(p.Getenv("AMD_DIRECT_DISPATCH")),
	})
	c.Memory = devmem.Access{HSA: &c.HSA, Work: c.Work, Doorbell: p.Doorbell}
	c.Bounds = bounds.Space{Heap: c.Heap, Code: &c.Code, Pins: &c.Pins, HSA: &c.HSA, Stacks: &c.Stacks, Shadow: p.Shadow, HostASan: p.HostASan}
	c.Verdict = verdict.Verdict{
		Sink: sink, Options: &c.Options, Shared: p.Shared, Symbols: symbols{c}, Exit: p.Exit, Abort: p.Abort,
		Generation: func() uint64 { return c.Code.Epoch() + uint64(atomic.LoadUint32(&p.Shared.Unloads)) },
	}
	return c
}

// Prechecks reports whether launches are tried on the CPU before the device gets them.
func (c *Core) Prechecks() bool {
	return c.Options.Checks && !c.ExactKernels && c.Options.Precheck != options.PrecheckNone
}

// FollowsKernels reports whether the accesses of at least some kernels are seen.
func (c *Core) FollowsKernels() bool { return c.ExactKernels || c.Prechecks() }

// symbols is the diagnose.Symbolizer of the running process.
type symbols struct{ core *Core }

func (s symbols) Host(id stack.ID) report.Stack      { return symbolize.Host(s.core.Stacks.Get(id)) }
func (s symbols) Device(pc mem.Address) report.Stack { return s.core.Code.Frames(pc) }
func (s symbols) GPU(gpu mem.Place) string           { return s.core.HSA.GPUName(gpu) }
