package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

type pointerArgs struct{ Pointer mem.Address }

func (f *Frontend) poolFree(c call.Call, a *pointerArgs) hsabind.Status {
	return f.free(c, &a.Pointer, heap.FromPool)
}

func (f *Frontend) regionFree(c call.Call, a *pointerArgs) hsabind.Status {
	return f.free(c, &a.Pointer, heap.FromRegion)
}

// takes reports whether the function that releases a family accepts a chunk.
func takes(by heap.Family, c *heap.Chunk) bool {
	return by == c.Family || by.IsAllocation() && c.Pool != 0 || by == heap.Reservation && c.Reserved
}

// free is the function that releases a family's chunks.
func (f *Frontend) free(c call.Call, argument *mem.Address, by heap.Family) hsabind.Status {
	pointer := *argument
	if pointer == 0 {
		return c.ForwardHSA()
	}
	target, known := f.core.Heap.At(pointer)
	if !known {
		return f.freeUnknown(c, pointer)
	}
	if !target.Backed() || pointer != target.User.Start || !takes(by, &target) {
		f.reportUnlessHIP(c, f.core.Bounds.Misfree(c, &target, pointer))
		return hsabind.ErrorInvalidAllocation
	}
	if f.core.Options.AllocDeallocMismatch && !c.Nested() && by != target.Family {
		f.reportUnlessHIP(c, f.core.Bounds.Misfree(c, &target, pointer))
	}

	status := hsabind.Success
	if !f.core.Release(c, &target, func() bool {
		if target.Slab != 0 {
			f.slabs.release(target.Ref)
		} else {
			*argument = target.Block.Start
			status = c.ForwardHSA()
		}
		return status == hsabind.Success
	}) {
		return f.free(c, argument, by) // another thread was first, so this is a double free
	}
	if target.Slab != 0 {
		f.freeEmptySlabs()
	}
	return status
}

// freeUnknown lets the runtime judge a pointer that we have no chunk for.
func (f *Frontend) freeUnknown(c call.Call, pointer mem.Address) hsabind.Status {
	status := c.ForwardHSA()
	if status == hsabind.ErrorInvalidAllocation || status == hsabind.ErrorInvalidArgument {
		f.reportUnlessHIP(c, bounds.UnknownFree(c, pointer))
	}
	return status
}

// reportUnlessHIP leaves HIP's own releases alone. The program's were checked as the calls that it made of HIP.
func (f *Frontend) reportUnlessHIP(c call.Call, finding *diagnose.Finding) {
	if finding != nil && c.Owner() != stack.HIP {
		f.core.Verdict.Report(finding)
	}
}
