package bounds

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// A framework or an API may give a kernel less than the runtime has allocated.

// DispatchExtent is KernelExtent for one kernel, less the headers of Views and what lies beside its windows.
func (s *Space) DispatchExtent(d *work.Dispatch, a mem.Address) (mem.Span, bool) {
	extent, ok := s.KernelExtent(a, d.AsOf)
	if !ok {
		return extent, false
	}
	if c, headed := s.Heap.Headed(a); headed && d.AsOf >= c.Reused && d.Kernel != nil && !d.Kernel.IsHIPs() { // which may be copying the header
		return extent.Within(c.Data()), c.Data().Has(a)
	}
	return withinWindows(d.Windows, a, extent)
}

func withinWindows(windows []work.Window, a mem.Address, extent mem.Span) (mem.Span, bool) {
	var open mem.Span
	forbidden, between := false, extent
	for _, w := range windows {
		switch {
		case w.Has(a) && w.End > open.End:
			open = w.Span
		case w.Reach.Has(a):
			forbidden = true
		case a < w.Reach.Start:
			between.End = min(between.End, w.Reach.Start)
		default:
			between.Start = max(between.Start, w.Reach.End)
		}
	}
	if open.Size() > 0 {
		return extent.Within(open), true
	}
	return between, !forbidden
}

// explainWindow blames the nearest window for a bad access that is within its reach, or in the page beside that.
func explainWindow(f *diagnose.Finding, windows []work.Window) {
	var nearest *work.Window
	for i := range windows {
		if w := &windows[i]; w.Reach.Distance(f.Address) < mem.PageSize && (nearest == nil || w.Distance(f.Address) < nearest.Distance(f.Address)) {
			nearest = w
		}
	}
	if nearest != nil && !nearest.Has(f.Address) && f.Kind != report.HeapUseAfterFree {
		f.Kind, f.Hints = report.HeapBufferOverflow, nil
		f.Regions = []diagnose.Region{{Span: nearest.Span, Address: f.Address, Memory: diagnose.Memory{Text: nearest.Memory}, Allocated: nearest.Allocated}}
	}
}

// intoHeader finds a copy that starts before a View's data. Kokkos's own copies of a header start with the buffer.
func (s *Space) intoHeader(c call.Call, r mem.Span, direction report.Direction) *diagnose.Finding {
	holder, headed := s.Heap.Headed(r.Start)
	if !headed || r.Start == holder.User.Start || r.Start >= holder.Data().Start || c.Hook().Library != call.LibraryHIP {
		return nil
	}
	f := In(c, report.HeapBufferOverflow, r.Start)
	f.Access, f.Regions = diagnose.AccessTo(r, direction), diagnose.Regions(s.Heap.SnapshotAt(r.Start), r.Start)
	return f
}
