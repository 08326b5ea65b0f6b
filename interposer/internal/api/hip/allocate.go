package hip

import (
	"math"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

type allocateArgs struct {
	Result call.Pointer[mem.Address]
	Size   uint64
}

type allocateWithFlagsArgs struct {
	allocateArgs
	_ call.Word
}

func (f *Frontend) allocator(name string, family heap.Family) call.Hook {
	return call.Checked(name, func(c call.Call, a *allocateArgs) hsabind.HIPError {
		status, _ := f.allocate(c, a.Result, family, a.Size)
		return status
	})
}

func (f *Frontend) allocatorWithFlags(name string, family heap.Family) call.Hook {
	return call.Checked(name, func(c call.Call, a *allocateWithFlagsArgs) hsabind.HIPError {
		status, _ := f.allocate(c, a.Result, family, a.Size)
		return status
	})
}

// pitchedArgs serves hipMalloc3D too, whose result begins with the pointer.
type pitchedArgs[Rest any] struct {
	Result call.Pointer[mem.Address]
	_      Rest
}

func pitchedAllocator[Rest any](f *Frontend, name string) call.Hook {
	const chosenByHIP = math.MaxUint64
	return call.Checked(name, func(c call.Call, a *pitchedArgs[Rest]) hsabind.HIPError {
		status, _ := f.allocate(c, a.Result, heap.HIPDevice, chosenByHIP)
		return status
	})
}

type streamAllocateArgs[Pool any] struct {
	Result call.Pointer[mem.Address]
	Size   uint64
	_      Pool
	Stream rocm.Stream
}

// streamAllocator does not claim a graph's allocations, as they come and go with its launches.
func streamAllocator[Pool any](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *streamAllocateArgs[Pool]) hsabind.HIPError {
		if f.core.HIP.Capturing(a.Stream) {
			status := c.ForwardHIP()
			if status == hsabind.HIPSuccess {
				f.core.Heap.SizeGraphAllocation(mem.SpanOf(*a.Result.Get(), a.Size))
			}
			return status
		}
		c.Notes().Stream, c.Notes().OnStream = a.Stream, true
		status, claimed := f.allocate(c, a.Result, heap.HIPDevice, a.Size)
		if f.core.Streams != nil && status == hsabind.HIPSuccess && a.Size > 0 {
			f.orderAllocation(c, mem.SpanOf(*a.Result.Get(), a.Size), a.Stream)
		}
		if status == hsabind.HIPSuccess && a.Size > 0 && !claimed {
			f.core.Verdict.NoticeOnce("HIP carves the buffers of %s out of a larger one, so their overflows and frees are not checked. "+
				"Run with DEBUG_HIP_MEM_POOL_VMHEAP=0.", c.Name())
		}
		return status
	})
}

// allocate claims for the program the one chunk that HIP returns, of all that it may have made.
func (f *Frontend) allocate(c call.Call, result call.Pointer[mem.Address], family heap.Family, size uint64) (_ hsabind.HIPError, claimed bool) {
	c.Notes().Requested = size
	if status := c.ForwardHIP(); status != hsabind.HIPSuccess || size == 0 || *result.Get() == 0 {
		return status, false
	}
	return hsabind.HIPSuccess, f.claim(c, *result.Get(), family, size)
}

func (f *Frontend) claim(c call.Call, pointer mem.Address, family heap.Family, size uint64) bool {
	const mostRounding = 64 << 10
	target, ok := f.core.Heap.Backed(pointer)
	if !ok || target.User.Start != pointer || !target.Family.IsAllocation() {
		return false
	}
	claim := heap.Claim{Family: family, Size: size, By: c.Context(), Allocator: c.ID()}
	if target.Family.IsHIP() {
		f.core.Work.NoteBacklogs()
		claim.Busy = !f.core.Work.Idle() || f.core.Timeline.Blocked()
	} else if target.Requested > mem.Add(size, mostRounding) {
		return false // HIP may be dividing it among several calls
	}
	if target, ok = f.core.Heap.Claim(target.Ref, claim); ok {
		f.core.Observers.Allocated(c, target)
	}
	return ok
}
