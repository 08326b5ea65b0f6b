package interposer

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/check/detectors"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// KernelChecker checks every access of one kernel, for a device that can ask about each.
type KernelChecker struct {
	core     *core.Core
	dispatch *work.Dispatch
	tools    *[]gpuevent.Tool // a pointer keeps the type comparable
	reported atomic.Bool      // a bad access
}

// Site is one work-item at one instruction.
type Site struct {
	PC                  Address
	Callers             []Address // return addresses, innermost first
	Workgroup, WorkItem [3]uint32
}

func (s Site) event() gpuevent.Site {
	site := gpuevent.Site{PC: gpuevent.Address(s.PC), Workgroup: s.Workgroup, WorkItem: s.WorkItem}
	for _, caller := range s.Callers {
		site.Callers = append(site.Callers, gpuevent.Address(caller))
	}
	return site
}

// Segment is a kind of memory that only a kernel can address.
type Segment uint8

// The segments.
const (
	SegmentGlobal  = Segment(gpuevent.Global)
	SegmentLDS     = Segment(gpuevent.LDS)
	SegmentScratch = Segment(gpuevent.Scratch)
)

// Violation is an access that a kernel must not make.
type Violation struct {
	Site
	Segment  Segment
	Address  Address // an offset, outside the global segment
	Size     uint32
	Write    bool
	ReadOnly bool
	Limit    uint32 // the size of the LDS or scratch segment
}

// CheckKernel returns the checker for the dispatch packet at an address. It returns nil for
// code that was never loaded as a code object: ROCr's copy kernels, which were checked as copies.
func (s *Sanitizer) CheckKernel(gpu int, packet Address) *KernelChecker {
	d := s.core.Work.Running(mem.Place(gpu), hsabind.At[hsabind.Packet](packet))
	if d == nil {
		return nil
	}
	return s.checkerOf(d)
}

func (s *Sanitizer) checkerOf(d *work.Dispatch) *KernelChecker {
	return &KernelChecker{core: s.core, dispatch: d, tools: new(s.core.Observers.Tools(d))}
}

func (s *Sanitizer) attach(d *work.Dispatch, run *compute.Dispatch) { s.Attach(s.checkerOf(d), run) }

// Tools are the detectors that want to watch the kernel.
func (k *KernelChecker) Tools() []gpuevent.Tool { return *k.tools }

// Extent returns the bytes around an address that the kernel may use, or false.
func (k *KernelChecker) Extent(a Address) (start, end Address, ok bool) {
	extent, ok := k.core.Bounds.DispatchExtent(k.dispatch, a)
	if !ok {
		if asOf, held := k.core.FreeWaitsForKernel(a, k.dispatch); held {
			extent, ok = k.core.Bounds.KernelExtent(a, asOf)
		}
	}
	return extent.Start, extent.End, ok
}

// Epoch changes whenever an answer of Extent may have.
func (k *KernelChecker) Epoch() uint64 { return k.core.Bounds.Epoch() }

// Violated reports a bad access.
func (k *KernelChecker) Violated(v Violation) { k.Suppresses(v) }

// Suppresses is Violated, and says whether the report was suppressed, so that the instruction's next bad access matters too.
func (k *KernelChecker) Suppresses(v Violation) bool {
	if v.Segment == SegmentGlobal && k.dispatch.ReportedItself.Load() {
		return false
	}
	reported := k.core.Verdict.Report(k.core.Unstoppable(k.core.Bounds.Violation(k.dispatch, bounds.Violation{
		Site: v.event(), Space: gpuevent.Space(v.Segment), Bytes: mem.SpanOf(v.Address, uint64(v.Size)),
		Write: v.Write, ReadOnly: v.ReadOnly, Limit: v.Limit,
	})))
	k.reported.CompareAndSwap(false, reported)
	return !reported
}

// Misaligned reports an atomic update at an address that is no multiple of its size.
func (k *KernelChecker) Misaligned(v Violation) {
	detectors.Misaligned(k.core, k.dispatch, v.event(), detect.Access{
		Space: gpuevent.Space(v.Segment), Direction: isa.Update, Address: gpuevent.Address(v.Address), Size: v.Size,
	})
}

// SiteStack says where in which kernel a work-item is.
func (s *Sanitizer) SiteStack(kernelObject Address, site Site) (kernel string, stack report.Stack) {
	return s.KernelName(kernelObject), diagnose.DeviceStack(site.event(), s.core.Verdict.Symbols)
}

// DescribeSite is SiteStack as text, for a message that is no report.
func (s *Sanitizer) DescribeSite(kernelObject Address, site Site) string {
	kernel, stack := s.SiteStack(kernelObject, site)
	return "in kernel " + kernel + "\n" + report.FormatStack(stack)
}

// KernelName names the kernel with a descriptor.
func (s *Sanitizer) KernelName(kernelObject Address) string {
	return s.core.Code.KernelAt(kernelObject).DisplayName()
}
