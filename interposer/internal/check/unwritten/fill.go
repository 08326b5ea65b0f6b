package unwritten

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// How much is filled at each end of a large buffer. The middle of new device memory is filled as kernels reach it,
// which cannot be done where the CPU may be writing at the same time, or where something has been before.
const (
	lazyEdge  = 2 << 20
	eagerEdge = 32 << 20
)

const wordSize = 4

func (k *Check) partsToFill(r mem.Span, lazy bool) []mem.Span {
	edge := mem.Address(eagerEdge)
	if lazy {
		edge = lazyEdge
	}
	if !k.followsAll || r.Size() <= 2*uint64(edge)+2*mem.PageSize {
		return []mem.Span{r}
	}
	return []mem.Span{mem.Between(r.Start, mem.PageOf(r.Start+edge)), mem.Between(mem.PageOf(r.End-edge), r.End)}
}

// wholeWords is the part of a span that a fill of dwords can do.
func wholeWords(r mem.Span) mem.Span {
	start := mem.RoundUp(r.Start, wordSize)
	return mem.Between(start, max(start, r.End&^(wordSize-1)))
}

// fill writes the pattern to a part of a chunk that nothing is using, and reports success.
func (k *Check) fill(chunk *heap.Chunk, r mem.Span) bool {
	if !k.core.ExactKernels && chunk.Place != mem.Host { // a real GPU does it far faster
		rt, words := k.core.HSA.Load(), wholeWords(r)
		if rt == nil || k.core.Work.CopiesMayStall() {
			return false
		}
		k.core.Doorbell()
		status := rt.Real("hsa_amd_memory_fill").Call(uintptr(words.Start), uintptr(k.pattern), uintptr(words.Size()/wordSize))
		return hsabind.Status(status) == hsabind.Success
	}
	for r.Size() > 0 {
		data := k.filler[r.Start%wordSize:]
		data = data[:min(uint64(len(data)), r.Size())]
		if !k.core.Memory.Write(chunk.Pool, r.Start, data) {
			return false
		}
		r.Start += mem.Address(len(data))
	}
	return true
}
