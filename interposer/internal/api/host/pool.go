package host

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// These are the functions of hsasan.h, with which a caching allocator describes its pool.

type rangeArgs struct {
	Start mem.Address
	Size  uint64
}

func (f *Frontend) createPool(_ call.Call, a *rangeArgs) {
	f.core.Work.NoteBacklogs()
	target, ok := f.core.Heap.Backed(a.Start)
	if !ok || !target.Family.IsAllocation() || !f.core.Heap.AddSubPool(mem.SpanOf(a.Start, a.Size), !f.core.Work.Idle()) {
		f.core.Verdict.NoticeOnce("hsasan_pool_create(%#x, %d) is ignored: that range is not inside one live GPU buffer.", a.Start, a.Size)
	}
}

func (f *Frontend) destroyPool(_ call.Call, start *mem.Address) { f.core.Heap.DropSubPool(*start) }

func (f *Frontend) poolAllocate(c call.Call, a *rangeArgs) {
	piece := mem.SpanOf(a.Start, max(a.Size, 1))
	f.core.Work.NoteBacklogs()
	if !f.core.Heap.AddPiece(piece, c.Context()) {
		f.core.Verdict.NoticeOnce("hsasan_pool_alloc(%#x, %d) is ignored: that range is not inside a pool given to hsasan_pool_create.",
			a.Start, a.Size)
		return
	}
	f.core.Observers.SubAllocated(c, piece)
}

// poolFree takes effect in launch order, as caching allocators free without waiting for kernels.
func (f *Frontend) poolFree(c call.Call, pointer *mem.Address) {
	if finding := f.core.Bounds.FreeOfPiece(c, *pointer); finding != nil {
		f.core.Verdict.Report(finding)
	} else if piece, inSubPool := f.core.Heap.PieceAt(*pointer); inSubPool {
		f.core.Work.NoteBacklogs()
		f.core.Heap.FreePiece(*pointer, c.Context(), f.core.Work.Idle())
		f.core.Observers.Recycled(c, piece.Span)
	}
}
