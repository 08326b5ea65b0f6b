package bounds

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Violation is an access that a kernel must not make.
type Violation struct {
	gpuevent.Site
	Space    gpuevent.Space
	Bytes    mem.Span // offsets, outside global memory
	Write    bool
	ReadOnly bool
	Limit    uint32 // the size of the LDS or scratch segment
}

// Violation describes a kernel's bad access.
func (s *Space) Violation(d *work.Dispatch, v Violation) *diagnose.Finding {
	f := &diagnose.Finding{Access: diagnose.AccessTo(v.Bytes, diagnose.DirectionOf(v.Write)), By: diagnose.WorkItem(d, v.Site)}
	if v.Space != gpuevent.Global {
		f.ExplainSegment(v.Space, v.Bytes.Start, v.Limit)
		return f
	}
	bad := v.Bytes.Start
	if extent, ok := s.DispatchExtent(d, bad); ok && extent.End < v.Bytes.End {
		bad = extent.End
	}
	f.Explain(s.Locate(bad, d.Pointers))
	if b, ok := s.KernelHeap.Nearest(f.Chunk, bad); ok {
		f.Kind, f.Regions, f.Hints = report.HeapBufferOverflow, []diagnose.Region{diagnose.KernelBuffer(b, bad)}, nil
		if b.Has(bad) && b.Freed != nil {
			f.Kind = report.HeapUseAfterFree
		}
	}
	explainWindow(f, d.Windows)
	if v.ReadOnly {
		f.Kind, f.Hints = report.WildAccess, []string{"The memory is mapped read-only for this GPU."}
	}
	f.AddDangling(d)
	return f
}

// PageFault describes a GPU's fault from the work in flight. Hardware gives the page, but neither the instruction nor the kernel.
func (s *Space) PageFault(under *work.Tracker, gpu mem.Place, page mem.Address, write bool) *diagnose.Finding {
	f := &diagnose.Finding{By: diagnose.Actor{OnGPU: true, GPU: gpu}, Detail: "GPU page fault", SuspectsTitle: "kernels in flight"}
	var pointers []mem.Address
	for _, d := range under.Started() {
		if d.GPU == gpu {
			f.Suspects, pointers = append(f.Suspects, diagnose.Kernels(d.Launch)...), append(pointers, d.Pointers...)
			f.AddDangling(d)
			if f.By.Dispatch = d; len(f.Suspects) > 1 {
				f.By.Dispatch = nil
			}
		}
	}
	for _, pending := range under.Copying(mem.SpanOf(page, 1).Pages()) {
		f.Suspects, f.SuspectsTitle = append(f.Suspects, diagnose.Copy(&pending)), "kernels and copies in flight"
	}
	if recent := under.LaunchedSince(0); f.Suspects == nil && recent != nil {
		f.Suspects, f.SuspectsTitle = diagnose.Kernels(recent[len(recent)-1]), "the last kernel launched"
	}

	// A page that a buffer only partly fills stands for the buffer's first byte in it.
	address := page
	if c, ok := s.Heap.At(page); ok {
		address = max(page, c.User.Start)
	}
	f.Explain(s.Locate(address, pointers))
	f.Access = diagnose.AccessTo(mem.SpanOf(address, 0), report.UnknownDirection)
	if write {
		f.Access.Direction = report.Write
	}
	f.Hints = append(f.Hints, "A GPU reports only the page of a fault, so the access was up to 4095 bytes further on.")
	return f
}
