// Package bounds judges an access against all that is known of the address space: chunks, code objects,
// pins and the program's own AddressSanitizer. It has no state, and captures findings without reporting them.
package bounds

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/kernelheap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/shadow"
)

// Space is the address space. Its callers hold no lock, as it may call the program's AddressSanitizer.
type Space struct {
	Heap     *heap.Heap
	Code     *code.Set
	Pins     *pin.Set
	HSA      *runtimes.HSA
	Stacks   *stack.Depot
	Shadow   shadow.Memory
	HostASan *hsabind.HostASan // nil unless the program has that runtime

	KernelHeap   kernelheap.Heap
	OverrunBlock OverrunBlock // nil without check_host_buffers
}

// Epoch changes whenever an answer of KernelExtent may have.
func (s *Space) Epoch() uint64 { return s.Heap.Epoch() + s.Code.Epoch() + s.KernelHeap.Epoch() }

// extent is heap.Extent with the code objects.
func (s *Space) extent(a mem.Address, asOf order.Tick) (mem.Span, heap.Access) {
	extent, access := s.Heap.Extent(a, asOf)
	if access != heap.Untracked {
		return extent, access
	}
	object, between := s.Code.Around(a)
	if object == nil {
		return extent.Within(between), heap.Untracked
	}
	extent, ok := object.Extent(a)
	if ok && object.Instrumented {
		extent, ok = s.unpoisoned(extent, a)
	}
	if !ok {
		return extent, heap.Forbidden
	}
	return extent, heap.Allowed
}

func (s *Space) unpoisoned(extent mem.Span, a mem.Address) (mem.Span, bool) {
	const window = 64 << 10
	start, end, ok := s.Shadow.Extent(shadow.Address(a), window)
	return extent.Within(mem.Between(mem.Address(start), mem.Address(end))), ok
}

// KernelExtent returns the bytes around an address that a kernel launched at a given time may use, or false.
func (s *Space) KernelExtent(a mem.Address, asOf order.Tick) (mem.Span, bool) {
	extent, access := s.extent(a, asOf)
	if access == heap.Allowed && s.KernelHeap.Epoch() != 0 {
		c, _ := s.Heap.At(a)
		return s.KernelHeap.Narrow(c.Ref, extent, a)
	}
	if access == heap.Allowed || access == heap.Forbidden || s.HostASan == nil {
		return extent, access != heap.Forbidden
	}
	if start, end, isShadow := s.Shadow.Holds(shadow.Address(a)); isShadow {
		return mem.Between(mem.Address(start), mem.Address(end)), true
	}
	return s.unpoisoned(extent, a)
}

// OnDevice reports whether an address is in a GPU's memory.
func (s *Space) OnDevice(a mem.Address) bool {
	if c, ok := s.Heap.Backed(a); ok {
		return c.Place != mem.Host
	}
	return s.Code.At(a) != nil
}

// FirstBad returns the first byte of r that a copy may not touch.
func (s *Space) FirstBad(r mem.Span, asOf order.Tick) (mem.Address, bool) {
	for a := r.Start; a < r.End; {
		extent, access := s.extent(a, asOf)
		switch {
		case access == heap.Forbidden, access != heap.Allowed && a != r.Start:
			return a, true
		case access != heap.Allowed:
			return s.firstBadUntracked(r, extent)
		}
		if a = extent.End; a < r.End && !s.joinsNext(a-1) {
			return a, true
		}
	}
	return 0, false
}

// joinsNext is true of the mappings of a reservation, which alone make one object with their neighbours.
func (s *Space) joinsNext(last mem.Address) bool {
	c, ok := s.Heap.At(last)
	return ok && c.Family == heap.Reservation
}

// firstBadUntracked judges a range that starts in a gap between the things that we track.
func (s *Space) firstBadUntracked(r, gap mem.Span) (mem.Address, bool) {
	if s.HostASan != nil {
		if bad, found := s.Shadow.FirstPoisoned(shadow.Address(r.Start), shadow.Address(min(r.End, gap.End))); found {
			return mem.Address(bad), true
		}
	}
	if r.End > gap.End {
		if next, ok := s.Heap.At(gap.End); ok && next.State != heap.Freeing {
			return max(r.Start, gap.End-mem.PageSize), true
		}
	}
	if c, ok := s.Heap.Nearest(r.Start); ok && c.State != heap.Freeing && c.ReachesFar(r.Start) && !sys.IsMapped(r.Start) {
		return r.Start, true
	}
	return 0, false
}
