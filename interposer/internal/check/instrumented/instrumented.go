// Package instrumented reports what kernels built with -fsanitize=address find themselves.
package instrumented

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/hostcall"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// Check gives each instrumented kernel a hostcall buffer of ours.
type Check struct {
	core      *core.Core
	proxies   hostcall.Proxies
	untracked atomic.Pointer[work.Dispatch] // the last instrumented kernel on a queue that is not intercepted
}

var _ interface {
	observe.Launches
	observe.Kernels
	observe.Releases
	observe.Stopping
	observe.Unloading
} = (*Check)(nil)

// New returns the check.
func New(c *core.Core) *Check {
	k := &Check{core: c}
	k.proxies.Verdict, k.proxies.Receive = &c.Verdict, k.receive
	return k
}

// Submitted implements observe.Launches.
func (k *Check) Submitted(_ call.Call, d *work.Dispatch) { k.redirect(d) }

// Watch implements observe.Kernels, for the launches that were not seen.
func (k *Check) Watch(d *work.Dispatch) gpuevent.Tool {
	if d.At == 0 && d.Kernel.Instrumented() {
		k.untracked.Store(d)
		k.redirect(d)
	}
	return nil
}

func (k *Check) redirect(d *work.Dispatch) {
	if d.Kernel.Instrumented() && d.Kernarg != 0 {
		for _, offset := range d.Kernel.Layout.Hostcall {
			k.proxies.Redirect(k.core.HSA.Load(), d.Kernarg+offset)
		}
	}
}

// Releasing implements observe.Releases.
func (k *Check) Releasing(_ call.Call, r mem.Span, _ heap.Ref) { k.proxies.Release(r) }

// Stopping implements observe.Stopping.
func (k *Check) Stopping(call.Call) { k.proxies.LeaveRuntime(k.core.HSA.Load()) }

// Unloading implements observe.Unloading.
func (k *Check) Unloading() {
	k.proxies.Stop()
	k.untracked.Store(nil)
}

// receive reads what __ockl_sanitizer_report sent for the first of a wave's lanes.
func (k *Check) receive(lanes uint64, payload *hsabind.HostcallPayload) {
	words := payload[bits.TrailingZeros64(lanes)%64]
	pc, item := code.CallBefore(mem.Address(words[1])), uint32(words[5])
	v := bounds.Violation{
		Site:  gpuevent.Site{PC: gpuevent.Address(pc), Workgroup: [3]uint32{uint32(words[2]), uint32(words[3]), uint32(words[4])}},
		Bytes: mem.SpanOf(mem.Address(words[0]), uint64(uint32(words[7]))), Write: words[6]&1 != 0,
	}
	d := k.running(pc)
	d.ReportedItself.Store(true)
	for i, size := range d.Workgroup {
		// Clang does not keep the id of a dimension that the kernel never asks about.
		if d.Grid[i] != 0 && d.Grid[i] <= uint32(size) {
			v.Workgroup[i] = 0
		}
	}
	x, y := max(uint32(d.Workgroup[0]), 1), max(uint32(d.Workgroup[1]), 1)
	v.WorkItem = [3]uint32{item % x, item / x % y, item / x / y}

	f := k.core.Bounds.Violation(d, v)
	f.By.OtherLanes = bits.OnesCount64(lanes) - 1
	if f.Kind == report.WildAccess { // the kernel's own allocator poisoned it, or the program did
		bad, _ := k.core.Shadow.FirstPoisoned(shadow.Address(v.Bytes.Start), shadow.Address(v.Bytes.End))
		f.Kind, f.Regions, f.Hints, f.Dangling = diagnose.KindOfPoison(k.core.Shadow.PoisonAt(bad)), nil, nil, nil
		k.explainInLDS(f, d, mem.Address(bad))
	}
	k.core.Verdict.ReportBeforeFault(k.core.Instrumented(f))
}

// running returns the kernel that an instruction is most likely running for.
func (k *Check) running(pc mem.Address) *work.Dispatch {
	candidates := slices.DeleteFunc(append(k.core.Work.Started(), k.untracked.Load()), func(d *work.Dispatch) bool {
		return d == nil || d.Kernel == nil || !d.Kernel.Object.Pages.Has(pc)
	})
	if len(candidates) == 0 {
		return &work.Dispatch{AsOf: order.Now, Workgroup: [3]uint16{1 << 15}}
	}
	if len(candidates) > 1 {
		frames := k.core.Code.Frames(pc)
		function := frames[len(frames)-1].Function
		return candidates[max(0, slices.IndexFunc(candidates, func(d *work.Dispatch) bool { return d.Kernel.DisplayName() == function }))]
	}
	return candidates[0]
}
