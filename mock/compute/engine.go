package compute

import (
	"context"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Engine runs dispatches and caches the code that they decode. It is safe for concurrent use.
type Engine struct {
	tuning       Tuning
	interpreting func(*isa.Inst) // for tests

	mu        sync.Mutex
	functions map[functionKey]*function
	cachedOps int
	// generation counts the times that code may have changed.
	generation atomic.Uint64
	idle       []*worker

	gws globalWaveSync
}

// maxCachedOps bounds the memory for decoded code, to some hundreds of megabytes.
const maxCachedOps = 1 << 20

type functionKey struct {
	arch     isa.Arch
	waveSize int
	entry    Address
	subscriptions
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
	profile := e.tuning.Profile
	defer profile.flush()
	began := profile.now()
	if err := guarded(l.prepare); err != nil {
		return err
	}
	profile.add(activity{kind: "kernels"}, 1, began)
	l.work()
	l.helpers.Wait()
	for _, tool := range d.Tools {
		if f, ok := tool.(gpuevent.Finisher); ok {
			f.Finish()
		}
	}
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// InvalidateCode is needed after a code object is loaded or freed. Each function is then compared with memory when it
// is next used, so that the others keep their translations.
func (e *Engine) InvalidateCode() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cachedOps > maxCachedOps/8 { // much of it has probably been unloaded
		e.forgetBefore(e.generation.Load())
	}
	e.generation.Add(1)
}

// forgetBefore drops the functions that have not been used since a generation began.
func (e *Engine) forgetBefore(generation uint64) {
	maps.DeleteFunc(e.functions, func(_ functionKey, fn *function) bool {
		isOld := fn.generation.Load() < generation
		if isOld {
			e.cachedOps -= len(fn.ops)
		}
		return isOld
	})
}

// functionAt returns the code that is reachable from entry.
func (e *Engine) functionAt(l *launch, entry Address) *function {
	key := functionKey{l.Arch, l.waveSize, entry, l.subscriptions}
	if entry != l.entryAddress { // a record does not say which function it is from
		key.watch.Journals, key.watch.Defers = false, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	fn, generation := e.functions[key], e.generation.Load()
	if fn != nil && fn.generation.Load() != generation && !fn.isUnchanged(l.Pages) {
		delete(e.functions, key)
		e.cachedOps -= len(fn.ops)
		fn = nil
	}
	if fn == nil {
		began := e.tuning.Profile.now()
		fn = decodeFunction(key, l.Pages)
		e.tuning.Profile.add(activity{kind: "decoding"}, len(fn.ops), began)
		if e.cachedOps+len(fn.ops) > maxCachedOps {
			e.forgetBefore(generation + 1)
		}
		if !fn.leavesMemory { // which may yet be mapped
			e.functions[key] = fn
			e.cachedOps += len(fn.ops)
		}
	}
	fn.generation.Store(generation)
	fn.foreseen.Store(int64(min(min(l.groupCount, maxForeseen)*uint64(l.wavesPerGroup), maxForeseen)))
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
