package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// A reservation is passed on as it was asked for, so its size and alignment are the runtime's.
// It is a sub-pool whose pieces are its mappings.

type reservation struct {
	Result call.Pointer[mem.Address]
	Size   uint64
	Wanted mem.Address
}

type reserveArgs struct {
	reservation
	Flags uint64
}

type reserveAlignedArgs struct {
	reservation
	Alignment, Flags uint64
}

func (f *Frontend) reserve(c call.Call, a *reserveArgs) hsabind.Status {
	return f.makeReservation(c, &a.reservation, a.Flags)
}

func (f *Frontend) reserveAligned(c call.Call, a *reserveAlignedArgs) hsabind.Status {
	return f.makeReservation(c, &a.reservation, a.Flags)
}

func (f *Frontend) makeReservation(c call.Call, a *reservation, flags uint64) hsabind.Status {
	const flagNoRegister = 1
	const margin = 4 << 20 // the runtime needs room for alignment and guard pages
	if a.Wanted != 0 {
		f.core.Heap.Vacate(mem.SpanOf(max(a.Wanted, margin)-margin, mem.Add(a.Size, 2*margin)))
	} else {
		defer f.core.Heap.Settle(f.core.Spread(c, a.Size))
	}
	status := c.ForwardHSA()
	if status == hsabind.ErrorOutOfResources && a.Size%mem.PageSize == 0 {
		f.core.Heap.Drain()
		status = c.ForwardHSA()
	}
	if status != hsabind.Success {
		return status
	}
	user := mem.SpanOf(*a.Result.Get(), a.Size)
	chunk := f.core.Heap.Insert(heap.Chunk{
		Block: user.Pages(), User: user, Family: heap.Reservation, Place: mem.Unknown, Allocated: c.Context(), Allocator: c.ID(),
	})
	if flags&flagNoRegister == 0 { // with it, the range is ordinary host memory
		f.core.Heap.AddSubPool(user, false)
	}
	f.core.Observers.Allocated(c, chunk)
	return status
}

type rangeArgs struct {
	Start mem.Address
	Size  uint64
}

func (a *rangeArgs) span() mem.Span { return mem.SpanOf(a.Start, a.Size) }

func (f *Frontend) freeReservation(c call.Call, a *rangeArgs) hsabind.Status {
	return f.free(c, &a.Start, heap.Reservation)
}

type mapArgs struct {
	rangeArgs
	Offset, Handle, Flags uint64
}

func (f *Frontend) vmemMap(c call.Call, a *mapArgs) hsabind.Status {
	status := c.ForwardHSA()
	if status == hsabind.Success && f.core.Heap.Map(a.span(), c.Context()) {
		f.core.Observers.SubAllocated(c, a.span())
	}
	return status
}

func (f *Frontend) vmemUnmap(c call.Call, a *rangeArgs) hsabind.Status {
	f.reportUnlessHIP(c, f.core.Bounds.FreeOfPiece(c, a.Start))
	if piece, _ := f.core.Heap.PieceAt(a.Start); piece.Span == a.span() && !piece.Freed.Known {
		f.core.Observers.Releasing(c, piece.Span, heap.Ref{})
	}
	status := c.ForwardHSA()
	if status == hsabind.Success {
		sys.Hold(a.span()) // a range that the CPU could use is left as a hole, where any mmap might land
		f.core.Heap.Unmap(a.Start, c.Context())
	}
	return status
}
