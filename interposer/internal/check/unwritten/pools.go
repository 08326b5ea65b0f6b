package unwritten

import (
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// A pool hands memory out again while its last owner's work may still be queued, so the fill must come after that work.

// reuse is for a buffer from HIP's stream-ordered pool. The fill goes on the stream that the buffer is for.
func (k *Check) reuse(c call.Call, chunk *heap.Chunk) {
	if whole := rangeOf(chunk.AsRequested()); k.core.FollowsKernels() && !k.memory.Tracks(rangeOf(chunk.User)) {
		k.memory.Track(whole, false)
	}
	if !c.Notes().OnStream {
		return
	}
	for _, part := range k.partsToFill(chunk.User, false) {
		words := wholeWords(part)
		k.memory.Reuse(k.now(), rangeOf(words))
		k.core.HIP.CallUnseen("hipMemsetD32Async",
			uintptr(words.Start), uintptr(k.pattern), uintptr(words.Size()/wordSize), uintptr(c.Notes().Stream))
	}
}

// Recycled implements observe.Recycling.
func (k *Check) Recycled(_ call.Call, r mem.Span) {
	if chunk, ok := k.core.Heap.At(r.Start); ok && chunk.State == heap.Live && chunk.Divided {
		k.recycled.add(r)
	}
}

// SubAllocated implements observe.Pieces. What a pool hands out for the first time stays as it is, as it may have been cleared.
func (k *Check) SubAllocated(_ call.Call, r mem.Span) {
	chunk, ok := k.core.Heap.At(r.Start)
	if ok && chunk.Family == heap.Reservation {
		if k.followsAll { // nothing may access a mapping yet, and its memory may have been used before
			k.memory.Track(rangeOf(r), true)
		}
		return
	}
	used := k.recycled.take(r)
	if !ok || len(used) == 0 || !k.awaitIdle(r) {
		return
	}
	for _, again := range used {
		for _, part := range k.partsToFill(again, false) {
			k.memory.Reuse(k.now(), rangeOf(part))
			k.fill(&chunk, part)
		}
	}
}

// awaitIdle reports whether no work can be using a span. A program's pool does not name its stream, so the mock
// waits for them all. It gives up on work that lasts, which may be waiting for this thread.
func (k *Check) awaitIdle(r mem.Span) bool {
	const patience = 2 * time.Second
	idle := func() bool { return k.core.Work.Idle() && k.core.Work.Copying(r) == nil }
	if k.untracked.Load() || k.core.Work.Deferred() {
		return false
	}
	if k.core.ExactKernels && !k.impatient.Load() {
		sys.Await(patience, idle)
	}
	isIdle := idle()
	k.impatient.Store(!isIdle)
	return isIdle
}

// spanSet is safe for concurrent use.
type spanSet struct {
	mu    sync.Mutex
	spans *btree.BTreeG[mem.Span]
}

func (s *spanSet) add(r mem.Span) {
	const degree = 16
	s.take(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans == nil {
		s.spans = btree.NewG(degree, func(a, b mem.Span) bool { return a.Start < b.Start })
	}
	s.spans.ReplaceOrInsert(r)
}

// take removes a span, and returns the parts of it that were in the set.
func (s *spanSet) take(r mem.Span) (parts []mem.Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans == nil || r.Size() == 0 {
		return nil
	}
	s.spans.DescendLessOrEqual(mem.Span{Start: r.End - 1}, func(found mem.Span) bool {
		if found.Overlaps(r) {
			parts = append(parts, found)
		}
		return found.Start > r.Start
	})
	for i, found := range parts {
		s.spans.Delete(found)
		for _, rest := range [...]mem.Span{{Start: found.Start, End: r.Start}, {Start: r.End, End: found.End}} {
			if rest.Start < rest.End {
				s.spans.ReplaceOrInsert(rest)
			}
		}
		parts[i] = found.Within(r)
	}
	return parts
}
