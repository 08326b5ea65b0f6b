package host

import (
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

type faultArgs struct {
	Address               mem.Address
	Write, ProgramHandles call.Word
}

// cpuFault explains a segmentation fault in memory that we track, and says whether the program
// can go on. Other faults are the program's own business.
func (f *Frontend) cpuFault(c call.Call, a *faultArgs) (resume uint32) {
	target, ok := f.core.Heap.Nearest(a.Address)
	if !ok || !f.explains(&target, a) {
		return 0
	}
	if pcs := c.PCs(); !c.Nested() && len(pcs) > 0 {
		pcs[0]++ // it is the instruction itself, not a return address
	}
	finding := bounds.In(c, "", a.Address)
	finding.Access, finding.Detail = diagnose.AccessTo(mem.SpanOf(a.Address, 0), diagnose.DirectionOf(a.Write != 0)), "CPU page fault"
	finding.ExplainOnCPU(f.core.Bounds.Locate(a.Address, nil))

	reported := f.core.Verdict.Report(finding)
	if target.State == heap.Quarantined && target.Block.Has(a.Address) && sys.Open(mem.SpanOf(a.Address, 1).Pages()) {
		return 1
	}
	if reported {
		f.core.Verdict.Halt()
	}
	return 0
}

func (f *Frontend) explains(c *heap.Chunk, a *faultArgs) bool {
	if !c.Block.Has(a.Address) {
		beside := c.Block.Distance(a.Address) <= mem.PageSize
		return (beside || c.Spread() && c.ReachesFar(a.Address) && a.ProgramHandles == 0) && !sys.IsMapped(a.Address)
	}
	_, access := f.core.Heap.Extent(a.Address, order.Now)
	// A program may protect its own host pages, or probe whether it can see the device's.
	return access == heap.Forbidden || access == heap.Allowed && c.Place != mem.Host && a.ProgramHandles == 0
}
