// Package canary finds writes beside a buffer where accesses cannot be watched, by a known pattern in its redzones.
// Device buffers get theirs at the first launch after their allocation, since copies are checked anyway.
package canary

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

const (
	period = 13
	// Bytes from here on make small negative floats, which adding to or scaling changes.
	firstByte = 0xb1
)

// Check keeps a guard for each buffer that has a canary, or is to get one.
type Check struct {
	core *core.Core

	// Buffers are armed at once where launches go unseen. That may be so from when code is loaded until one has been seen.
	untracked, loaded, launched atomic.Bool

	// io is held while redzones are read or written, and a release waits for it.
	io      sync.Mutex
	pattern []byte
	found   []byte
	taken   launches // from the uses of the buffer that is being inspected
	phase   uint8

	mu sync.Mutex
	table
	draining bool // the guards that were waiting are being armed
}

var _ interface {
	observe.Allocations
	observe.Releases
	observe.Launches
	observe.Completions
	observe.Steps
	observe.Waits
	observe.Transfers
	observe.Overruns
	observe.Loads
	observe.Untracked
	observe.Stopping
	observe.Unloading
	observe.Exit
} = (*Check)(nil)

// New returns the check.
func New(c *core.Core) *Check {
	k := &Check{core: c, found: make([]byte, 2*mem.PageSize+c.Options.Redzone)}
	k.pattern = make([]byte, len(k.found)+period)
	for i := range k.pattern {
		k.pattern[i] = firstByte + byte(i%period)
	}
	return k
}

// redzones are the parts of a chunk that hold its canary, the one after the buffer first.
func (k *Check) redzones(c *heap.Chunk, freed mem.Span) [3]mem.Span {
	after := mem.Between(c.AsRequested().End, c.Block.End)
	after.End = min(after.End, after.Start+mem.Address(len(k.found))) // HIP may have reserved much more
	return [3]mem.Span{after, mem.Between(c.Block.Start, c.User.Start), freed}
}

// Allocated implements observe.Allocations. A host buffer is armed at once, because the CPU may overrun it.
func (k *Check) Allocated(c call.Call, chunk heap.Chunk) {
	onHost := chunk.Place == mem.Host
	ownsPages := chunk.Pool != 0 || chunk.Family == heap.HIPManaged
	if c.Nested() || !ownsPages || k.core.ExactKernels && !onHost {
		return
	}
	if chunk.Reused != 0 {
		k.dropFreedCanary(chunk.Ref)
	}
	if chunk.Requested == chunk.Block.Size() {
		return
	}
	k.mu.Lock()
	k.add(chunk.Ref)
	k.mu.Unlock()
	if onHost || k.untracked.Load() || k.loaded.Load() && !k.launched.Load() {
		k.io.Lock()
		defer k.io.Unlock()
		k.arm(chunk.Ref)
	}
}

// Loaded implements observe.Loads.
func (k *Check) Loaded() {
	if k.loaded.Store(true); !k.launched.Load() {
		k.armWaiting()
	}
}

// Untracked implements observe.Untracked.
func (k *Check) Untracked() {
	k.untracked.Store(true)
	k.armWaiting()
}

// Submitted implements observe.Launches.
func (k *Check) Submitted(_ call.Call, d *work.Dispatch) {
	if !k.launched.Load() {
		k.launched.Store(true)
	}
	k.armWaiting()
	if !k.core.ExactKernels {
		atomic.OrUint32(&k.core.Shared.WatchWaits, cabi.WatchCanaries)
		k.armDangling(d)
	}
}

// armWaiting arms the new buffers, and again those whose overrun is over. It returns
// only once that is done, also if another thread is doing it.
func (k *Check) armWaiting() {
	k.mu.Lock()
	nothingToDo := len(k.waiting) == 0 && !k.draining
	k.mu.Unlock()
	if nothingToDo {
		return
	}
	k.io.Lock()
	defer k.io.Unlock()
	k.mu.Lock()
	waiting := k.takeWaiting()
	k.draining = true
	k.mu.Unlock()
	for _, g := range waiting {
		if g.state == unarmed || k.settle(&g) {
			k.arm(g.ref)
		}
	}
	k.mu.Lock()
	k.draining = false
	k.mu.Unlock()
}

// settle makes an overwritten guard unarmed if nothing that overran its buffer can still be at work.
func (k *Check) settle(seen *guard) bool {
	chunk, ok := k.core.Heap.Find(seen.ref)
	over := ok && !k.untracked.Load() && k.core.Work.DoneBefore(seen.since, chunk.Block)
	k.mu.Lock()
	defer k.mu.Unlock()
	g := k.find(seen.ref)
	switch {
	case g == nil || !ok || k.untracked.Load():
		return false
	case over && g.state == overwritten && g.since == seen.since && g.writers == 0:
		k.set(g, unarmed)
		return true
	}
	k.wait(g)
	return false
}

// arm needs io.
func (k *Check) arm(ref heap.Ref) {
	if !k.change(ref, unarmed, arming) {
		return
	}
	k.phase = k.phase%period + 1 // neighbours differ, or a kernel that copies one redzone over another would go unnoticed
	chunk, ok := k.core.Heap.Find(ref)
	if !ok || !chunk.Backed() {
		k.change(ref, arming, absent)
		return
	}
	write := k.core.Memory.Write
	if k.wasOverrun(ref) {
		write = k.core.Memory.Overwrite
	}
	for _, zone := range k.redzones(&chunk, mem.Span{}) {
		if !write(chunk.Pool, zone.Start, k.pattern[k.phase:][:zone.Size()]) {
			k.change(ref, arming, unarmed)
			return
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if g := k.find(ref); g != nil && g.state == arming {
		k.set(g, armed)
		g.phase, g.since, g.freed = k.phase, k.core.Clock.Last(), mem.Span{}
	}
}

func (k *Check) wasOverrun(ref heap.Ref) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	g := k.find(ref)
	return g != nil && g.overrun
}

// change moves a guard on, and reports whether it was in the state expected.
func (k *Check) change(ref heap.Ref, from, to state) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	g := k.find(ref)
	if g == nil || g.state != from {
		return false
	}
	k.set(g, to)
	return true
}

// Overran implements observe.Overruns. The damage would be the same bug again, so the canary is renewed when the write is over.
func (k *Check) Overran(ref heap.Ref) { k.overwrite(ref, 0) }

// Transferring implements observe.Transfers, and looks for earlier damage before an overrun covers it.
func (k *Check) Transferring(c call.Call, t observe.Transfer) {
	if t.Overruns != (heap.Ref{}) {
		k.verify(&c, t.Overruns, nil)
		k.overwrite(t.Overruns, +1)
	}
}

// Transferred implements observe.Transfers.
func (k *Check) Transferred(_ call.Call, t observe.Transfer, _ bool) {
	if t.Overruns != (heap.Ref{}) {
		k.overwrite(t.Overruns, -1)
	}
}

func (k *Check) overwrite(ref heap.Ref, writers int32) (wasArmed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if g := k.find(ref); g != nil {
		wasArmed = g.state == armed
		k.set(g, overwritten)
		g.since, g.writers, g.overrun = k.core.Clock.Tick(), g.writers+writers, true
	}
	return wasArmed
}

// Disarm verifies a buffer's canary, and puts zeros in its place for good.
func (k *Check) Disarm(c call.Call, ref heap.Ref) {
	k.verify(&c, ref, nil)
	k.io.Lock()
	defer k.io.Unlock()
	k.mu.Lock()
	written := k.remove(ref)
	k.mu.Unlock()
	if chunk, ok := k.core.Heap.Find(ref); written && ok && chunk.State == heap.Live {
		zone := k.redzones(&chunk, mem.Span{})[0]
		k.core.Memory.Write(chunk.Pool, zone.Start, make([]byte, zone.Size()))
	}
}

// Releasing implements observe.Releases. Once it returns, nothing here touches the chunk's memory.
func (k *Check) Releasing(c call.Call, _ mem.Span, ref heap.Ref) {
	k.mu.Lock()
	g := k.find(ref)
	untouched := g == nil || g.state == unarmed
	if untouched {
		k.remove(ref)
	}
	k.mu.Unlock()
	if untouched {
		return
	}
	k.io.Lock()
	f := k.inspect(ref, nil, whole)
	k.mu.Lock()
	k.remove(ref)
	k.mu.Unlock()
	k.io.Unlock()
	k.report(&c, f)
}

// Unloading implements observe.Unloading.
func (k *Check) Unloading() {
	k.io.Lock()
	defer k.io.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.table = table{}
	k.untracked.Store(false)
	k.loaded.Store(false)
	k.launched.Store(false)
}
