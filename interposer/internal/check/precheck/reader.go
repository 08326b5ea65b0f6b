package precheck

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

const (
	largestWindow = 1 << 20
	// copyPatience is how long a GPU's copy may take. A kernel that waits for the held one may be keeping it from starting.
	copyPatience = 2 * time.Second
)

// reader reads memory while a queue is held, so unlike package devmem it never waits for a GPU without limit.
type reader struct {
	doorbell func()

	preparing sync.Mutex
	gpus      [math.MaxInt8 + 1]atomic.Pointer[gpuReader]
}

type gpuReader struct {
	mu     sync.Mutex
	copier *runtimes.Copier
	late   atomic.Pointer[mem.Span] // a copy that was given up, and that the GPU may still make

	probed sync.Once
	near   bool
}

// prepare comes before any launch on a GPU is held.
func (r *reader) prepare(rt *runtimes.Loaded, gpu mem.Place) {
	r.preparing.Lock()
	defer r.preparing.Unlock()
	if r.gpus[gpu].Load() != nil {
		return
	}
	r.doorbell()
	if copier := rt.NewCopier(gpu, largestWindow+2*runtimes.CopyUnit); copier != nil {
		r.gpus[gpu].Store(&gpuReader{copier: copier})
	}
}

// read takes memory that is in some place, for a kernel on a GPU. Only a GPU's copy
// sees into its cache, and for more than a page it is also faster than a CPU that reads across the bus.
func (r *reader) read(place, gpu mem.Place, at mem.Address, into []byte, latest bool) bool {
	by := r.gpus[gpu].Load()
	if place >= 0 && r.gpus[place].Load() != nil {
		by = r.gpus[place].Load()
	}
	if place >= 0 && by != nil && (latest || len(into) > mem.PageSize && !by.isNear(at, into[:mem.PageSize])) {
		return by.read(at, into, r.doorbell) || readDirectly(at, into)
	}
	return readDirectly(at, into) || by.read(at, into, r.doorbell)
}

func readDirectly(at mem.Address, into []byte) bool {
	return hsabind.Try(func() { copy(into, hsabind.SliceAt[byte](at, len(into))) })
}

// isNear reports whether the CPU reads the GPU's memory as fast as its own, as on an APU. It finds out from the first page.
func (g *gpuReader) isNear(at mem.Address, page []byte) bool {
	const tries, fromCache = 4, 2 * time.Microsecond // across PCIe it takes some tens
	g.probed.Do(func() {
		for i := 0; i < tries && !g.near; i++ {
			began := time.Now()
			g.near = readDirectly(at, page) && time.Since(began) < fromCache
		}
	})
	return g.near
}

func (g *gpuReader) read(at mem.Address, into []byte, doorbell func()) bool {
	if g == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.copier.Busy() {
		return false
	}
	g.late.Store(nil)
	units := mem.Between(at&^(runtimes.CopyUnit-1), mem.RoundUp(at+mem.Address(len(into)), runtimes.CopyUnit))
	g.copier.Start(units)
	doorbell()
	for began := time.Now(); g.copier.Busy(); g.copier.Await() {
		if time.Since(began) > copyPatience {
			g.late.Store(&units)
			return false
		}
	}
	copy(into, hsabind.SliceAt[byte](g.copier.Staging+at-units.Start, len(into)))
	return true
}

// awaitLateCopies keeps memory from being freed under a copy of ours, which would fault the GPU.
func (r *reader) awaitLateCopies(gpus int, freed mem.Span) {
	const patience = 10 * time.Second
	for i := range gpus {
		if g := r.gpus[i].Load(); g != nil {
			if late := g.late.Load(); late != nil && late.Overlaps(freed) {
				sys.Await(patience, func() bool { return g.late.Load() != late || !g.copier.Busy() })
			}
		}
	}
}

// clear gives up what belongs to a runtime that is going.
func (r *reader) clear() {
	for i := range r.gpus {
		if g := r.gpus[i].Swap(nil); g != nil {
			g.copier.Close()
		}
	}
}
