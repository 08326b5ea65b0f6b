// Package kernelmalloc follows a kernel's calls of malloc and free on the mock, and reports bad frees.
package kernelmalloc

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/kernelheap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/compute"
)

// For returns what follows a dispatch's calls, or nil if its code makes none.
func For(c *core.Core, d *work.Dispatch) *compute.Heap {
	if d.Kernel == nil || d.Kernel.Object.Allocator == 0 && d.Kernel.Object.Deallocator == 0 {
		return nil
	}
	o := d.Kernel.Object
	return &compute.Heap{
		Allocate: compute.Address(o.Delta) + compute.Address(o.Allocator), Free: compute.Address(o.Delta) + compute.Address(o.Deallocator),
		LargestSmall: kernelheap.LargestInSlab, HeapObserver: observer{c, d},
	}
}

type observer struct {
	core     *core.Core
	dispatch *work.Dispatch
}

func (observer) Padded(size uint64) uint64 { return kernelheap.Padded(size) }

func (o observer) Allocated(by gpuevent.Site, start gpuevent.Address, size uint64) {
	if chunk, ok := o.core.Heap.Backed(mem.Address(start)); ok {
		o.core.Bounds.KernelHeap.Add(chunk.Ref, kernelheap.Buffer{Span: mem.SpanOf(mem.Address(start), size), Allocated: &by})
	}
}

func (o observer) Missed() {
	o.core.Bounds.KernelHeap.Stop()
	o.core.Verdict.NoticeOnce("buffers from malloc in a kernel are not checked: the linker has built their one size into the allocator, " +
		"as it may with -fgpu-rdc. Build with -O0 to check them.")
}

func (o observer) Freeing(by gpuevent.Site, pointer gpuevent.Address) gpuevent.Address {
	start := mem.Address(pointer)
	chunk, known := o.core.Heap.At(start)
	if !known {
		return pointer
	}
	if release, from, ok := o.core.Bounds.KernelHeap.Free(chunk.Ref, start, &by, o.dispatch.Kernel.Object); ok {
		if _, stillThere := o.core.Heap.Find(from); !stillThere {
			return 0
		}
		return gpuevent.Address(release)
	}
	f := &diagnose.Finding{Kind: report.BadFree, Address: start, Label: "FREE", By: diagnose.WorkItem(o.dispatch, by)}
	switch b, found := o.core.Bounds.KernelHeap.Nearest(chunk.Ref, start); {
	case found:
		if f.Regions = []diagnose.Region{diagnose.KernelBuffer(b, start)}; b.Start == start {
			f.Kind = report.DoubleFree
		}
	case !chunk.Backed():
		f.Kind, f.Regions = report.DoubleFree, diagnose.Regions(o.core.Heap.Snapshot(chunk.Ref, start), start)
	case chunk.Owner == stack.Program && chunk.Family.IsHIP():
		f.Regions = diagnose.Regions(o.core.Heap.Snapshot(chunk.Ref, start), start)
		f.Hints = []string{"A kernel can free only what a kernel has allocated."}
	default:
		return pointer
	}
	if o.core.Verdict.Report(f) {
		return 0
	}
	return pointer
}
