// Package streams is the stream-race check. Front ends tell it what the program submits and waits for, and it
// keeps that as a hazard.Graph, with the footprints of copies, of the mock's kernels and of the host's accesses.
package streams

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/guard"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/verdict"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Config is what the check needs.
type Config struct {
	Space   *bounds.Space
	Work    *work.Tracker
	Table   *call.Table
	Verdict *verdict.Verdict
	// Exact says that the device shows what kernels do, and Selects which of them to watch.
	Exact   bool
	Selects func(*code.Kernel) bool
}

// Check is safe for concurrent use. Under its lock it calls neither a runtime nor package work.
type Check struct {
	Config

	mu        sync.Mutex
	graph     *hazard.Graph
	guards    guard.Set
	hip       hipState
	hsa       hsaState
	host      hostState
	lingering lingering
	pools     pools

	submitting map[report.ThreadID]*Submission
	dispatches map[*work.Dispatch]*operation // that have yet to run
	variables  map[mem.Address]bool          // where the __managed__ ones start
	stalled    bool                          // waiting for kernels to drain has not helped

	// ballast is never touched. Without it the heap is so small that collections take a fifth of a short launch's time.
	ballast    []byte
	submitters func() map[uintptr]bool
	leaving    atomic.Int32 // counts host.views
}

// New returns the check, which is to be added to the observers.
func New(config Config) *Check {
	const ballastSize = 16 << 20
	k := &Check{
		Config: config, ballast: make([]byte, ballastSize), hip: newHIPState(), hsa: newHSAState(),
		submitting: map[report.ThreadID]*Submission{}, dispatches: map[*work.Dispatch]*operation{}, variables: map[mem.Address]bool{},
	}
	k.graph, k.submitters = hazard.New(k.accuse), sync.OnceValue(k.findSubmitters)
	k.guards = guard.Set{Shared: config.Table.Shared, Graph: k.graph}
	atomic.OrUint32(&config.Table.Shared.WatchWaits, cabi.WatchRaces)
	atomic.StoreUint32(&config.Table.Shared.WatchLaunches, 1)
	return k
}

// operation is a hazard.Op, with what a report says of it.
type operation struct {
	hazard.Op
	what     what
	function call.ID
	by       stack.Trace
	on       place
	launch   work.Launch
	gpu      mem.Place
	running  bool
	claimed  []mem.Span // whose every access by the host is heard of
}

type what uint8

const (
	marker what = iota
	kernel
	transfer
	allocation
	free
	poolFree
	hostAccess
)

func operationOf(op *hazard.Op) *operation { return op.Origin.(*operation) }

// submit needs the lock.
func (k *Check) submit(op *operation, after hazard.Past) *operation {
	switch op.Origin = op; {
	case op.on.kind == onHost:
		op.Actor = hazard.Host
	case op.what == kernel:
		op.Actor = hazard.Kernel
	}
	k.graph.Submit(&op.Op, after)
	return op
}

func (k *Check) lock() {
	k.mu.Lock()
	k.guards.Refresh()
}

// unlock then reports the races that have become certain.
func (k *Check) unlock() { k.unlockAndJudge(false) }

func (k *Check) unlockAndJudge(last bool) {
	k.guards.Release()
	var races []*hazard.Race
	if k.graph.Suspects() > 0 {
		races = slices.DeleteFunc(k.graph.Judge(last), k.pools.putOff)
	}
	if last {
		races = append(races, k.pools.conclude()...)
	}
	k.mu.Unlock()
	for _, race := range races {
		k.report(race)
	}
}

// Stopping implements observe.Stopping.
func (k *Check) Stopping(call.Call) {
	k.lock()
	k.unlockAndJudge(true)
}

// Unloading implements observe.Unloading.
func (k *Check) Unloading() {
	k.lock()
	defer k.unlock()
	k.graph.Finished(k.graph.Everything())
	k.guards.Remove(mem.Everything())
	k.hip, k.hsa = newHIPState(), newHSAState()
}
