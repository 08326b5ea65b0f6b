package core

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// These are the steps that every front end takes in the same way.

// Release gives a chunk back through free, which calls the runtime and reports success, and quarantines it.
// It returns false, without calling free, if another thread is releasing the chunk.
func (c *Core) Release(in call.Call, chunk *heap.Chunk, free func() bool) bool {
	c.Observers.Releasing(in, chunk.User, chunk.Ref)
	hold, ok := c.Heap.BeginRelease(chunk.Ref, in.Context())
	if !ok {
		return false
	}
	in.Hold(hold)
	freed := free()
	in.Hold(mem.Span{})
	if held := in.Held() || freed && hold.Size() > 0 && sys.Hold(hold); !held {
		hold = mem.Span{}
	}
	c.Heap.FinishRelease(chunk.Ref, freed, hold)
	return true
}

// Allow reports the bug of a transfer, if it has one, and says whether to carry the transfer out.
// After a report it is left out, since it could fault the GPU and so end a run that was asked to go on.
func (c *Core) Allow(t *observe.Transfer, f *diagnose.Finding) bool {
	if f == nil {
		return true
	}
	if c.Verdict.Report(f) && f.Overlap == nil {
		return false
	}
	if f.MayWrite() {
		t.Overruns = f.Chunk
	}
	return true
}

// Unstoppable comes before the report of an access that takes place whatever the verdict, as a kernel's does.
func (c *Core) Unstoppable(f *diagnose.Finding) *diagnose.Finding {
	if f.MayWrite() && !c.Verdict.Doubts(f) {
		c.Observers.Overran(f.Chunk)
	}
	return f
}

// Instrumented is Unstoppable for an access that compiled code has checked. Even a read may be
// followed by a write, since the compiler does not check the same bytes twice.
func (c *Core) Instrumented(f *diagnose.Finding) *diagnose.Finding {
	c.Observers.Overran(f.Chunk)
	return f
}

// Stop does what needs a working runtime, and keeps our goroutines from using it afterwards.
func (c *Core) Stop(in call.Call) {
	if c.HSA.Load() != nil {
		c.Work.StopStepping()
		c.Work.StopHolding()
		c.Observers.Stopping(in)
	}
}

// Unload forgets all that belonged to a runtime that is being shut down.
func (c *Core) Unload(in call.Call) {
	c.Stop(in)
	c.Observers.Unloading()
	c.HSA.Store(nil)
	c.Work.Clear()
	c.Timeline.Clear()
	c.Pins.Clear()
	c.Heap.Clear()
	c.Code.Clear()
	c.Memory.Clear()
}

// ReportPageFault explains a GPU's fault, and returns false if that is suppressed. The caller does the halting.
func (c *Core) ReportPageFault(gpu mem.Place, page mem.Address, write bool) bool {
	return c.Verdict.ReportFault(c.Unstoppable(c.Bounds.PageFault(c.Work, gpu, page, write)))
}
