// Package padding reports accesses to the bytes between a kernel's __shared__ variables.
// It watches only the kernels that have such bytes, and debug information that proves it.
package padding

import (
	"slices"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/inspect"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// watchedItems is how many work-items of a kernel are watched, in whole launches, as that makes it slower.
const watchedItems = 1 << 24

// Check remembers each kernel's padding.
type Check struct {
	Core *core.Core

	mu    sync.Mutex
	epoch uint64 // of the loaded code
	known map[*code.Kernel]*kernel
}

type kernel struct {
	gaps    []mem.Span
	watched uint64 // work-items
}

var _ observe.Kernels = (*Check)(nil)

// Watch implements observe.Kernels.
func (k *Check) Watch(d *work.Dispatch) gpuevent.Tool {
	if d.LDSSize == 0 || d.Kernel == nil || !d.Kernel.Object.HasDebugInfo {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.kernelOf(d)
	if len(known.gaps) == 0 || known.watched >= watchedItems && !k.Core.Options.DetectRaces { // which watches it anyway
		return nil
	}
	items := uint64(1)
	for _, width := range d.Grid {
		items = mem.Multiply(items, uint64(max(width, 1)))
	}
	known.watched = mem.Add(known.watched, items)
	return &tool{core: k.Core, dispatch: d, gaps: known.gaps}
}

func (k *Check) kernelOf(d *work.Dispatch) *kernel {
	if epoch := k.Core.Code.Epoch(); epoch != k.epoch {
		k.epoch, k.known = epoch, map[*code.Kernel]*kernel{}
	}
	if k.known[d.Kernel] == nil {
		k.known[d.Kernel] = &kernel{}
		// OpenMP's runtime brings variables of its own, and instrumented code has moved all of them.
		if !strings.HasPrefix(d.Kernel.Name, "__omp_offloading_") && !d.Kernel.Instrumented() {
			k.known[d.Kernel].gaps = inspect.Padding(d)
		}
	}
	return k.known[d.Kernel]
}

// tool watches one dispatch. It keeps nothing for a workgroup, and so is the observer of each.
type tool struct {
	gpuevent.Ignore
	core     *core.Core
	dispatch *work.Dispatch
	gaps     []mem.Span
	reported sync.Map // instructions
}

func (*tool) Subscriptions() gpuevent.Events { return gpuevent.LDSAccesses | gpuevent.AllowsJournal }

func (t *tool) Begin(g *gpuevent.Workgroup) gpuevent.Observer {
	for _, gap := range t.gaps {
		g.LDSWatched.Add(uint64(gap.Start), uint64(gap.End))
	}
	return t
}

func (t *tool) Read(j *gpuevent.Journal) {
	for i := 0; i < len(j.Records) && j.Records[i].Kind.Space() == gpuevent.LDS; i++ {
		r := &j.Records[i]
		if start, end := r.Extent(j.Values); slices.ContainsFunc(t.gaps, mem.Between(mem.Address(start), mem.Address(end)).Overlaps) {
			t.Access(j.Access(r))
		}
	}
}

func (t *tool) Access(a *gpuevent.Access) {
	// A compiler may widen a load or an update beyond its variable, but starts none there.
	reach := uint32(1)
	if a.Direction == isa.Store {
		reach = a.Size
	}
	for _, gap := range t.gaps {
		below, width := uint32(a.Base)-uint32(gap.Start)+reach-1, uint32(gap.Size())+reach-1
		if !slices.ContainsFunc(a.Low[:], func(low uint32) bool { return low+below < width }) {
			continue
		}
		for lane := range alu.EachLane(a.Lanes) {
			if a.Low[lane]+below < width {
				t.report(a, lane, gap)
				return
			}
		}
	}
}

func (t *tool) report(a *gpuevent.Access, lane int, gap mem.Span) {
	if _, repeated := t.reported.LoadOrStore(a.Wave.PC(), true); repeated {
		return
	}
	bytes := mem.SpanOf(mem.Address(a.Address(lane)), uint64(a.Size))
	bad := max(bytes.Start, gap.Start)
	t.core.Verdict.Report(&diagnose.Finding{
		Kind: report.LDSBufferOverflow, Address: bad, Detail: "the bytes belong to no variable",
		Access: diagnose.AccessTo(bytes, diagnose.DirectionOf(a.Direction != isa.Load)), By: diagnose.WorkItem(t.dispatch, a.Wave.Site(lane)),
		Regions: []diagnose.Region{diagnose.Segment(t.dispatch, gpuevent.LDS, bad)},
	})
}
