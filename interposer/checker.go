package interposer

import (
	"fmt"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// KernelChecker checks every access of one kernel, for a device that can ask about each.
type KernelChecker struct {
	s *Sanitizer
	d *dispatch
}

// Site is one work-item at one instruction.
type Site struct {
	PC                  Address
	Callers             []Address // return addresses, innermost first
	Workgroup, WorkItem [3]uint32
}

// Segment is a kind of memory that only a kernel can address.
type Segment uint8

// The segments.
const (
	SegmentGlobal Segment = iota
	SegmentLDS
	SegmentScratch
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
	p := hsabind.At[hsabind.Packet](packet)
	d := s.dispatchOf(place(gpu), p)
	if d == nil {
		return nil
	}
	if d.at == 0 && d.kernel.object.Instrumented {
		s.hostcalls.unlisted.Store(d)
		s.proxyHostcalls(d.kernel, p.Kernarg)
	}
	return &KernelChecker{s, d}
}

func (s *Sanitizer) dispatchOf(gpu place, p *hsabind.Packet) *dispatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.work.stamped[p.Reserved]; d != nil {
		delete(s.work.stamped, p.Reserved)
		return d
	}
	// Its queue is not intercepted, so we cannot tell what had been freed at the launch.
	d := &dispatch{launch: launch{kernel: s.code.kernelAt(p.KernelObject)}, gpu: gpu, workgroup: p.Workgroup, grid: p.Grid}
	if d.kernel == nil {
		return nil
	}
	s.readArguments(d, p.Kernarg)
	return d
}

// Extent returns the bytes around an address that the kernel may use, or false.
func (k *KernelChecker) Extent(a Address) (start, end Address, ok bool) {
	k.s.mu.Lock()
	defer k.s.mu.Unlock()
	extent, ok := k.s.kernelExtent(a, k.d.asOf)
	return extent.start, extent.end, ok
}

// Epoch changes whenever an answer of Extent may have.
func (k *KernelChecker) Epoch() uint64 { return k.s.heap.epoch.Load() }

// Violated reports a bad access.
func (k *KernelChecker) Violated(v Violation) {
	if v.Segment == SegmentGlobal && k.d.reportedItself.Load() {
		return
	}
	k.s.mu.Lock()
	r := k.s.describeViolation(k.d, v)
	k.s.mu.Unlock()
	k.s.Emit(r)
}

func directionOf(write bool) report.Direction {
	if write {
		return report.Write
	}
	return report.Read
}

// describeViolation needs mu.
func (s *Sanitizer) describeViolation(d *dispatch, v Violation) *report.Report {
	kernel := s.describeLaunch(d.launch)
	r := &report.Report{
		Access: &report.Access{Direction: directionOf(v.Write), Address: report.Address(v.Address), Size: uint64(v.Size)},
		Stack:  s.deviceStack(v.PC, v.Callers), GPU: s.gpuName(d.gpu), Kernel: &kernel,
		Lane: &report.Lane{Workgroup: v.Workgroup, WorkItem: v.WorkItem},
	}
	if last := &r.Stack[len(r.Stack)-1]; last.Function == "" && len(v.Callers) == 0 {
		last.Function = kernel.Name
	}
	if v.Segment != SegmentGlobal {
		describeSegmentOverflow(r, v)
		return r
	}
	bad := v.Address
	if extent, ok := s.kernelExtent(bad, d.asOf); ok && extent.end < spanOf(bad, uint64(v.Size)).end {
		bad = extent.end
	}
	s.diagnose(r, bad, d.pointers)
	if v.ReadOnly {
		r.Kind, r.Hints = report.WildAccess, []string{"The memory is mapped read-only for this GPU."}
	}
	s.hintStalePointers(r, d)
	return r
}

func describeSegmentOverflow(r *report.Report, v Violation) {
	r.Kind, r.Address = report.LDSBufferOverflow, report.Address(max(v.Address, Address(v.Limit)))
	memory := "the workgroup's LDS (shared memory)"
	if v.Segment == SegmentScratch {
		r.Kind, memory = report.ScratchOverflow, "the work-item's scratch (private memory)"
		r.Hints = []string{"If no index is wrong, the kernel's stack is too small: raise hipLimitStackSize, or optimise the build."}
	}
	r.Regions = []report.Region{{Address: r.Address, Size: uint64(v.Limit), Memory: memory}}
	if offset := int32(v.Address); offset < 0 { //nolint:gosec // a negative index wraps in 32 bits
		r.Regions = nil
		r.Hints = []string{fmt.Sprintf("The address is %d bytes before %s, which has %d bytes.", -int64(offset), memory, v.Limit)}
	}
}

// DescribeSite says where in which kernel a work-item is, for a message that is no report.
func (s *Sanitizer) DescribeSite(kernelObject Address, site Site) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "in kernel " + s.code.kernelAt(kernelObject).displayName() + "\n" +
		report.FormatStack(s.deviceStack(site.PC, site.Callers))
}

// KernelName names the kernel with a descriptor.
func (s *Sanitizer) KernelName(kernelObject Address) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.code.kernelAt(kernelObject).displayName()
}
