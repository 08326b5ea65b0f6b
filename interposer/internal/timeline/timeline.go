// Package timeline says when a stream-ordered free takes effect for a piece of work.
//
// Work that is submitted after hipFreeAsync cannot rightly come before that free, unless some stream is blocked on
// what the program has yet to do: a value in memory, a host function, or a semaphore. So the order of submission
// decides, at no cost, until a stream is blocked. From then until the host has seen every such wait end, a
// free counts only for the work that it happens before.
package timeline

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// Timeline is safe for concurrent use.
type Timeline struct {
	Clock  *order.Clock
	Shared *call.Shared

	blocked atomic.Bool
	mu      sync.Mutex
	state

	freedOn map[mem.Address]order.Stream // for the latest stream-ordered frees, blocked or not
	stuckAt atomic.Uint64                // the order.Tick of a launch that was waited for in vain
}

type state struct {
	graph  *order.Graph
	waits  map[order.Stream]wait // the last of each stream that may still be blocked
	frees  map[order.Stream][]free
	queues map[mem.Address]order.Stream // whose packets each hardware queue was last seen to carry
}

type wait struct {
	order.Point
	device int32
}

// free is one that may not have happened yet.
type free struct {
	order.Point
	before order.Tick // the last tick at which its buffer was live
}

// Blocked reports whether any stream may be blocked. If not, the methods other than Block do nothing.
func (t *Timeline) Blocked() bool { return t.blocked.Load() }

// Block comes before a stream of a device is made to wait for something that is not on a stream.
func (t *Timeline) Block(s order.Stream, device int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.graph == nil {
		t.state = state{order.NewGraph(), map[order.Stream]wait{}, map[order.Stream][]free{}, map[mem.Address]order.Stream{}}
		t.blocked.Store(true)
		atomic.OrUint32(&t.Shared.WatchWaits, cabi.WatchOrder)
	}
	t.waits[s] = wait{t.graph.Enqueue(s), device}
}

// Free comes before a stream-ordered free.
func (t *Timeline) Free(s order.Stream) {
	const mostKept = 256
	t.whileBlocked(func() {
		op, frees := t.graph.Enqueue(s), t.frees[s]
		if len(frees) == mostKept {
			frees[mostKept-1].Point = op // the last then stands for several, and takes effect with the latest
		} else {
			t.frees[s] = append(frees, free{op, t.Clock.Last()})
		}
	})
}

// Carried notes that a hardware queue has been given packets of a stream. What it is given later comes after them.
func (t *Timeline) Carried(queue mem.Address, s order.Stream) {
	t.whileBlocked(func() { t.queues[queue] = s })
}

// Order adds edges.
func (t *Timeline) Order(add func(*order.Graph)) {
	t.whileBlocked(func() {
		add(t.graph)
		t.dropFinished()
	})
}

// FinishedDevice is the host learning that all work on a device is done.
func (t *Timeline) FinishedDevice(device int32) {
	t.Order(func(g *order.Graph) {
		g.FinishedAll(func(s order.Stream) bool { w, waits := t.waits[s]; return waits && w.device == device })
	})
}

// AsOf is the time as of which a stream's next work sees memory: before the first free that it may precede, or else order.Now.
func (t *Timeline) AsOf(s order.Stream) order.Tick {
	asOf := order.Now
	t.whileBlocked(func() { asOf = t.asOf(func(f free) bool { return t.graph.Precedes(f.Point, s) }) })
	return asOf
}

// AsOfQueue is AsOf for a hardware queue's next packet.
func (t *Timeline) AsOfQueue(queue mem.Address) order.Tick {
	asOf := order.Now
	t.whileBlocked(func() {
		s, known := t.queues[queue]
		asOf = t.asOf(func(f free) bool { return known && t.graph.Precedes(f.Point, s) })
	})
	return asOf
}

// Clear forgets every stream, as they are all gone.
func (t *Timeline) Clear() { t.whileBlocked(t.reset) }

func (t *Timeline) whileBlocked(f func()) {
	if !t.Blocked() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.graph != nil {
		f()
	}
}

func (t *Timeline) asOf(inEffect func(free) bool) order.Tick {
	asOf := order.Now
	for _, frees := range t.frees {
		if i := slices.IndexFunc(frees, func(f free) bool { return !inEffect(f) }); i >= 0 {
			asOf = min(asOf, frees[i].before)
		}
	}
	return asOf
}

func (t *Timeline) dropFinished() {
	for s, w := range t.waits {
		if t.graph.Done(w.Point) {
			delete(t.waits, s)
		}
	}
	for s, frees := range t.frees {
		if t.frees[s] = slices.DeleteFunc(frees, func(f free) bool { return t.graph.Done(f.Point) }); len(t.frees[s]) == 0 {
			delete(t.frees, s)
		}
	}
	if len(t.waits) == 0 {
		t.reset()
	}
}

func (t *Timeline) reset() {
	t.state = state{}
	t.blocked.Store(false)
	atomic.AndUint32(&t.Shared.WatchWaits, ^uint32(cabi.WatchOrder))
}
