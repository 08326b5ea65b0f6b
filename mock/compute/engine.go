package compute

import (
	"context"
	"runtime"
	"sync"

	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Engine runs dispatches and caches the code that they decode. It is safe for concurrent use.
type Engine struct {
	tuning Tuning

	mu        sync.Mutex
	functions map[functionKey]*function
	cachedOps int
	idle      []*worker

	gws globalWaveSync
}

// maxCachedOps bounds the memory for decoded code, to some hundreds of megabytes.
const maxCachedOps = 1 << 20

type functionKey struct {
	arch  isa.Arch
	entry Address
}

// NewEngine returns an engine with nothing cached.
func NewEngine() *Engine { return NewTunedEngine(Tuning{Vectors: jit.Widest()}) }

// NewTunedEngine is NewEngine with a choice of how code is run.
func NewTunedEngine(tuning Tuning) *Engine {
	return &Engine{tuning: tuning, functions: map[functionKey]*function{}}
}

// Run blocks until the kernel ends or ctx is cancelled.
func (e *Engine) Run(ctx context.Context, d *Dispatch) error {
	l := &launch{Dispatch: d, engine: e, ctx: ctx}
	if err := guarded(l.prepare); err != nil {
		return err
	}
	l.work()
	l.helpers.Wait()
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// InvalidateCode forgets decoded code, as is needed after a code object is loaded or freed.
func (e *Engine) InvalidateCode() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgetCode()
}

func (e *Engine) forgetCode() {
	clear(e.functions)
	e.cachedOps = 0
}

// functionAt returns the code that is reachable from entry.
func (e *Engine) functionAt(d *Dispatch, entry Address) *function {
	key := functionKey{d.Arch, entry}
	e.mu.Lock()
	defer e.mu.Unlock()
	fn := e.functions[key]
	if fn == nil {
		fn = decodeFunction(d.Arch, d.Pages, entry)
		if e.cachedOps += len(fn.ops); e.cachedOps > maxCachedOps {
			e.forgetCode()
		}
		if !fn.leavesMemory { // which may yet be mapped
			e.functions[key] = fn
		}
	}
	return fn
}

// takeWorker reuses an idle worker, whose registers and memory make small launches cheap.
func (e *Engine) takeWorker() *worker {
	e.mu.Lock()
	defer e.mu.Unlock()
	if n := len(e.idle); n > 0 {
		w := e.idle[n-1]
		e.idle = e.idle[:n-1]
		return w
	}
	return &worker{}
}

func (e *Engine) returnWorker(w *worker) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.idle) < 2 || len(e.idle) < 2*runtime.GOMAXPROCS(0) {
		e.idle = append(e.idle, w)
	}
}
