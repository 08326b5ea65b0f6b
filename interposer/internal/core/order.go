package core

import (
	"time"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// FreeWaitsForKernel is asked before a kernel is accused of using a buffer after hipFreeAsync. Though that was called
// first, its stream may be held up by a kernel that waits for this one. It then returns a time at which the buffer was live.
func (c *Core) FreeWaitsForKernel(a mem.Address, d *work.Dispatch) (asOf order.Tick, held bool) {
	freed, ok := c.Heap.At(a)
	if !ok || freed.State != heap.Cached || !freed.User.Has(a) {
		return 0, false
	}
	if c.Streams != nil {
		if precedes, known := c.Streams.FreePrecedesKernel(freed.User.Start, d); known {
			return freed.FreedAt - 1, !precedes // a stream race, unless something orders them after all
		}
	}
	return freed.FreedAt - 1, c.isHeldUp(&freed)
}

// FreeWaitsForStream is FreeWaitsForKernel for the copy that a stream is given next.
func (c *Core) FreeWaitsForStream(a mem.Address, s order.Stream) (asOf order.Tick, held bool) {
	freed, ok := c.Heap.At(a)
	if !ok || freed.State != heap.Cached || !freed.User.Has(a) || c.Timeline.WasFreedOn(freed.User.Start, s) {
		return 0, false
	}
	if c.Streams != nil {
		if precedes, known := c.Streams.FreePrecedesStream(freed.User.Start, s); known {
			return freed.FreedAt - 1, !precedes
		}
	}
	return freed.FreedAt - 1, c.isHeldUp(&freed)
}

// isHeldUp reports whether some kernel from before a free does not end while we hold back the work that came after.
func (c *Core) isHeldUp(freed *heap.Chunk) bool {
	const patience = time.Second
	var stuck order.Tick
	over := func() bool {
		return !c.Work.AnyUnfinished(func(d *work.Dispatch) bool { stuck = d.At; return d.At < freed.FreedAt })
	}
	if over() || !c.Timeline.IsStuck(stuck) && sys.Await(patience, over) {
		return false
	}
	c.Timeline.SetStuck(stuck)
	return true
}

// Pinned follows the program's registration of its own memory.
func (c *Core) Pinned(r mem.Span) {
	if c.Streams != nil {
		c.Streams.Registered(r)
	}
}

// Unpinned follows the end of that.
func (c *Core) Unpinned(in call.Call, r mem.Span) {
	if c.Streams != nil {
		c.Streams.Unregistered(in, r)
	}
}
