package canary

import (
	"time"

	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// A buffer that HIP keeps in its pool after hipFreeAsync cannot be made to fault. When a kernel is
// launched with a pointer into one, a canary goes there instead, which shows whether it writes.

// armDangling runs before such a kernel is submitted.
func (k *Check) armDangling(d *work.Dispatch) {
	const patience = time.Second
	for _, argument := range d.Dangling {
		chunk, ok := k.core.Heap.At(argument.Pointer)
		if !ok || chunk.State != heap.Cached || chunk.Exported || !chunk.User.Has(argument.Pointer) {
			continue
		}
		// The buffer is still in use by work that was submitted before its free.
		if sys.Await(patience, func() bool { return k.core.Work.DoneBefore(d.At, chunk.Block) }) {
			k.mu.Lock()
			k.add(chunk.Ref)
			k.mu.Unlock()
			k.armWaiting()
			k.armFreed(chunk.Ref, argument.Pointer)
		}
	}
}

func (k *Check) armFreed(ref heap.Ref, at mem.Address) {
	k.io.Lock()
	defer k.io.Unlock()
	k.mu.Lock()
	var seen guard
	if g := k.find(ref); g != nil {
		seen = *g
	}
	k.mu.Unlock()
	chunk, ok := k.core.Heap.Find(ref)
	if !ok || chunk.State != heap.Cached || seen.state != armed || seen.freed.Size() > 0 {
		return
	}
	zone := mem.SpanOf(at, mem.PageSize).Within(chunk.User)
	if k.core.Memory.Overwrite(chunk.Pool, zone.Start, k.pattern[seen.phase:][:zone.Size()]) {
		k.setFreed(ref, zone)
	}
}

// dropFreedCanary keeps HIP's next hand-out of a buffer from reaching the program while the canary in it is written or read.
func (k *Check) dropFreedCanary(ref heap.Ref) {
	k.io.Lock()
	defer k.io.Unlock()
	k.setFreed(ref, mem.Span{})
}

func (k *Check) setFreed(ref heap.Ref, zone mem.Span) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if g := k.find(ref); g != nil {
		g.freed = zone
	}
}
