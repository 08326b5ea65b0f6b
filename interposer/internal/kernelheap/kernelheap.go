// Package kernelheap keeps the buffers that kernels get from malloc.
//
// ROCm's allocator cuts small ones out of aligned slabs, each of which starts with the allocator's own data.
// So from a slab's first known buffer on, whatever is in no live one is out of bounds.
package kernelheap

import (
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

const (
	slabSize = 2 << 20
	// LargestInSlab is the most that the allocator serves itself. It gets a larger buffer from the host, as a chunk of its own.
	LargestInSlab = 3072

	quarantineLength, largestInQuarantine = 1024, 64 << 10
)

// Buffer is one allocation.
type Buffer struct {
	mem.Span
	Allocated, Freed *gpuevent.Site
}

// Heap is safe for concurrent use, and takes no other lock. Its zero value is empty.
type Heap struct {
	epoch atomic.Uint64

	mu          sync.Mutex
	chunks      map[heap.Ref]*btree.BTreeG[Buffer]
	quarantines map[*code.Object][]place // each object is on one GPU, and may have an allocator of its own
	stopped     bool
}

type place struct {
	chunk heap.Ref
	start mem.Address
}

// Epoch changes when what is addressable does. It is 0 until a kernel has allocated.
func (h *Heap) Epoch() uint64 { return h.epoch.Load() }

// Padded adds a redzone to a size, and keeps the alignment that the allocator gives it.
func Padded(size uint64) uint64 {
	const alignment = 16
	if size == 0 || size > LargestInSlab {
		return size
	}
	return mem.RoundUp(size+max(alignment, size/8), alignment)
}

// Add notes a new buffer.
func (h *Heap) Add(chunk heap.Ref, b Buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return
	}
	if h.chunks == nil {
		h.chunks, h.quarantines = map[heap.Ref]*btree.BTreeG[Buffer]{}, map[*code.Object][]place{}
	}
	if h.chunks[chunk] == nil {
		const degree = 16
		h.chunks[chunk] = btree.NewG(degree, func(a, b Buffer) bool { return a.Start < b.Start })
	}
	h.chunks[chunk].ReplaceOrInsert(b)
	h.epoch.Add(1)
}

// Free quarantines the live buffer that starts at an address, and returns the one to give back in its place, or 0,
// and its chunk. It reports false if there is no such buffer.
func (h *Heap) Free(chunk heap.Ref, start mem.Address, by *gpuevent.Site, object *code.Object) (release mem.Address, from heap.Ref, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	b, found := h.below(chunk, start)
	if !found || b.Start != start || b.Freed != nil {
		return 0, heap.Ref{}, false
	}
	b.Freed = by
	h.chunks[chunk].ReplaceOrInsert(b)
	h.epoch.Add(1)
	leaving := place{chunk, start}
	if b.Size() <= largestInQuarantine {
		h.quarantines[object] = append(h.quarantines[object], leaving)
		waiting := h.quarantines[object]
		if len(waiting) <= quarantineLength {
			return 0, heap.Ref{}, true
		}
		leaving, h.quarantines[object] = waiting[0], waiting[1:]
	}
	if buffers := h.chunks[leaving.chunk]; buffers != nil {
		if buffers.Delete(at(leaving.start)); buffers.Len() == 0 {
			delete(h.chunks, leaving.chunk)
		}
	}
	return leaving.start, leaving.chunk, true
}

// Stop forgets every buffer, for good, as others are being allocated unseen.
func (h *Heap) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.stopped {
		h.stopped, h.chunks, h.quarantines = true, nil, nil
		h.epoch.Add(1)
	}
}

// Narrow returns the part of a chunk's extent around an address that kernels may use, or false.
func (h *Heap) Narrow(chunk heap.Ref, extent mem.Span, a mem.Address) (mem.Span, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.chunks[chunk] == nil {
		return extent, true
	}
	slab := mem.SpanOf(a&^(slabSize-1), slabSize)
	if b, found := h.below(chunk, a); found && (b.Has(a) || slab.Has(b.Start)) {
		return b.Span, b.Has(a) && b.Freed == nil
	}
	if b, found := h.above(chunk, a); found {
		slab.End = min(slab.End, b.Start)
	}
	return extent.Within(slab), true
}

// Nearest returns the buffer of a chunk that an address is in or was probably meant for.
func (h *Heap) Nearest(chunk heap.Ref, a mem.Address) (Buffer, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	below, hasBelow := h.below(chunk, a)
	above, hasAbove := h.above(chunk, a)
	// An index runs past the end more often than before the start.
	if hasAbove && (!hasBelow || 2*above.Distance(a) < below.Distance(a)) {
		return above, true
	}
	return below, hasBelow
}

func at(a mem.Address) Buffer { return Buffer{Span: mem.SpanOf(a, 0)} }

func (h *Heap) below(chunk heap.Ref, a mem.Address) (b Buffer, found bool) {
	if buffers := h.chunks[chunk]; buffers != nil {
		buffers.DescendLessOrEqual(at(a), func(first Buffer) bool { b, found = first, true; return false })
	}
	return b, found
}

func (h *Heap) above(chunk heap.Ref, a mem.Address) (b Buffer, found bool) {
	if buffers := h.chunks[chunk]; buffers != nil {
		buffers.AscendGreaterOrEqual(at(a+1), func(first Buffer) bool { b, found = first, true; return false })
	}
	return b, found
}
