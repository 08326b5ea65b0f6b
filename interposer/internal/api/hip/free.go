package hip

import (
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

func (f *Frontend) deallocator(name string, family heap.Family) call.Hook {
	return call.Checked(name, func(c call.Call, pointer *mem.Address) hsabind.HIPError {
		return f.freeAndWait(c, *pointer, family)
	}).With(call.WaitsForDevice)
}

type freeAsyncArgs struct {
	Pointer mem.Address
	Stream  rocm.Stream
}

func (f *Frontend) freeAsync(c call.Call, a *freeAsyncArgs) hsabind.HIPError {
	if f.core.HIP.Capturing(a.Stream) {
		return c.ForwardHIP()
	}
	c.Notes().Stream, c.Notes().OnStream = a.Stream, true
	if f.core.Timeline.Blocked() {
		f.core.Timeline.Free(f.enter(c, a.Stream))
	}
	ordered := f.orderFree(c, a.Pointer, a.Stream)
	status := f.free(c, a.Pointer, heap.HIPDevice)
	ordered.End(status == hsabind.HIPSuccess)
	return status
}

// free catches what HIP hides: it frees a buffer for any pointer into
// it, and refuses a second free with an error that few programs look at.
func (f *Frontend) free(c call.Call, pointer mem.Address, by heap.Family) hsabind.HIPError {
	if pointer == 0 {
		return c.ForwardHIP()
	}
	target, known := f.core.Heap.At(pointer)
	known = known && target.Family.IsHIP()
	var finding *diagnose.Finding
	mismatched := f.core.Options.AllocDeallocMismatch && (by == heap.HIPHost) != (target.Family == heap.HIPHost)
	if known && (target.State != heap.Live || pointer != target.User.Start || mismatched) {
		finding = f.core.Bounds.Misfree(c, &target, pointer)
	}
	if f.core.Verdict.Report(finding) && finding.Kind != report.AllocDeallocMismatch {
		return hsabind.HIPErrorInvalidValue
	}

	var status hsabind.HIPError
	switch {
	case !known || target.State != heap.Live:
		status = c.ForwardHIP()
	case target.MappedByHIP():
		status = f.unmap(c, &target)
	default:
		if status = c.ForwardHIP(); status == hsabind.HIPSuccess {
			f.markCached(c, &target)
		}
	}
	if status == hsabind.HIPErrorInvalidValue && finding == nil {
		f.core.Verdict.Report(f.refusedFree(c, pointer))
	}
	f.core.Observers.Waited(c)
	return status
}

// unmap frees a chunk that HIP unmaps with no HSA call. The kernels that were
// given it are waited for first, as HIP is about to do, so that they are checked to their end.
func (f *Frontend) unmap(c call.Call, target *heap.Chunk) (status hsabind.HIPError) {
	const patience = 10 * time.Second
	sys.Await(patience, func() bool {
		return !f.core.Work.AnyUnfinished(func(d *work.Dispatch) bool { return d.Given(target.Block) })
	})
	forward := func() bool { status = c.ForwardHIP(); return status == hsabind.HIPSuccess }
	if !f.core.Release(c, target, forward) {
		forward()
	}
	return status
}

// markCached ends a buffer if HIP has kept it.
func (f *Frontend) markCached(c call.Call, target *heap.Chunk) {
	if now, ok := f.core.Heap.Find(target.Ref); ok && now.State == heap.Live {
		f.core.Work.NoteBacklogs()
		if f.core.Heap.MarkCached(target, c.Context(), f.core.Work.Idle() && !f.core.Timeline.Blocked()) {
			f.core.Observers.Recycled(c, target.User)
		}
	}
}

func (f *Frontend) refusedFree(c call.Call, pointer mem.Address) *diagnose.Finding {
	if target, ok := f.core.Heap.At(pointer); ok {
		return f.core.Bounds.Misfree(c, &target, pointer)
	}
	return bounds.UnknownFree(c, pointer)
}

func (f *Frontend) deviceReset(c call.Call, _ *call.None) hsabind.HIPError {
	f.mlocked.Unpin(mem.Everything())
	f.resetOrder(c)
	f.unpinForReset()
	status := c.ForwardHIP()
	if status == hsabind.HIPSuccess {
		f.core.Heap.DisownHIP()
		f.core.Timeline.Clear()
		f.core.Pins.Drop(mem.Everything(), func(p *pin.Pin) bool { return p.Kind == pin.HIP })
	}
	return status
}
