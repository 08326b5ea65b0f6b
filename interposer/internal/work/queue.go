package work

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// Queue is an AQL queue whose packets the runtime shows us before the GPU.
type Queue struct {
	handle mem.Address
	gpu    mem.Place
	rt     *runtimes.Loaded

	// Guarded by the tracker's lock.
	pending     []*Dispatch
	seen        uint64 // the index after the last packet that we saw
	backlogEnd  uint64
	backlogAsOf order.Tick

	// The runtime shows one packet at a time, so these need no lock.
	counter        hsabind.Signal // completes the dispatches that have no signal
	counted, floor int64
	out            []hsabind.Packet
	throttle       *throttle
	stepper        *stepper
	holder         *holder
	releases       releases
}

// AddQueue starts to follow an intercept queue, and reports whether it can. With stepped, each kernel holds
// the queue until the observer has been told that it is over.
func (t *Tracker) AddQueue(rt *runtimes.Loaded, handle mem.Address, gpu mem.Place, stepped bool) bool {
	q := &Queue{handle: handle, gpu: gpu, rt: rt, counter: rt.NewSignal(counterStart, hsabind.SignalPolled)}
	if q.counter == 0 {
		return false
	}
	if rt.Throttles {
		q.throttle = newThrottle(rt, int64(hsabind.At[hsabind.Queue](handle).Size))
	}
	if stepped {
		q.stepper = newStepper(rt, &t.config)
	}
	q.holder = t.newHolder(q)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queues = append(t.queues, q)
	return true
}

// Queue returns the queue with a handle, or nil.
func (t *Tracker) Queue(handle mem.Address) *Queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.queues, func(q *Queue) bool { return q.handle == handle }); i >= 0 {
		return t.queues[i]
	}
	return nil
}

// RemoveQueue forgets a queue, around the call that destroys it.
func (t *Tracker) RemoveQueue(q *Queue, destroy func() hsabind.Status) hsabind.Status {
	t.mu.Lock()
	t.retire(q)
	for _, d := range q.pending {
		d.retired = true
	}
	q.releases.through.Store(math.MaxUint64)
	t.queues = slices.DeleteFunc(t.queues, func(other *Queue) bool { return other == q })
	t.mu.Unlock()

	q.stepper.stop()
	q.holder.stop()
	status := destroy()
	for _, signal := range slices.Concat([]hsabind.Signal{q.counter}, q.throttle.signals(), q.stepper.signals(), q.holder.signals()) {
		q.rt.DestroySignal(signal)
	}
	return status
}

// StopStepping lets every queue run freely, and returns once no goroutine of ours uses the runtime for it.
func (t *Tracker) StopStepping() {
	t.mu.Lock()
	queues := slices.Clone(t.queues)
	t.mu.Unlock()
	for _, q := range queues {
		q.stepper.stop()
	}
}

// Intercept sees the packets at an index of a queue on their way to the GPU, and returns those
// to submit in their place. They are valid until the next call for that queue.
func (t *Tracker) Intercept(c call.Call, q *Queue, packets []hsabind.Packet, index uint64) []hsabind.Packet {
	q.out = q.out[:0]
	for _, packet := range packets {
		q.out = append(q.out, packet)
		added := &q.out[len(q.out)-1]
		var d *Dispatch
		if rocm.IsDispatch(added) {
			d = t.submit(c, q, added, index)
		}
		if !t.config.Stamps { // with them, there are no canaries in device memory
			t.noteRelease(q, added, d)
		}
		if d != nil {
			t.config.Observer.Submitted(c, d)
			barrier, stepped := q.stepper.step(d, added)
			if q.out = q.holder.hold(d, q.out, q.handle, index); stepped {
				q.out = append(q.out, barrier)
			}
		}
	}
	t.mu.Lock()
	q.seen = index + 1
	t.mu.Unlock()
	q.out = q.throttle.pass(q.out, func() bool { return q.hasPacket(index + 1) })
	return q.out
}

func (t *Tracker) submit(c call.Call, q *Queue, packet *hsabind.Packet, index uint64) *Dispatch {
	d := t.newDispatch(q.gpu, packet)
	d.By, d.releases = c.Stack(), &q.releases
	for _, annotate := range t.annotators {
		annotate(c, d)
	}
	if q.stepper.running() {
		packet.Header = packet.Header.WithSystemRelease() | hsabind.PacketBarrierBit
	}
	d.ordered = packet.Header&hsabind.PacketBarrierBit != 0
	if packet.Completion != 0 {
		d.completion = t.Watch(packet.Completion)
	} else {
		if d.ordered || counterStart-q.counter.Load() == q.counted {
			q.floor = q.counted
		}
		d.completion = Completion{signal: q.counter, index: q.counted, floor: q.floor}
		packet.Completion = q.counter
		q.counted++
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire(q)
	d.At = t.config.Clock.Tick()
	switch {
	case t.config.Deferred:
		d.AsOf = 0
	case index < q.backlogEnd:
		d.AsOf = q.backlogAsOf
	default:
		d.AsOf = d.At
	}
	d.AsOf = min(d.AsOf, t.config.Timeline.AsOfQueue(q.handle))
	d.Dangling = t.config.Heap.Dangling(d.Pointers[:d.declared], d.AsOf)
	q.pending = append(q.pending, d)
	t.recent[t.launches%recentLaunches] = d.Launch
	t.launches++
	if t.read.launches++; d.Kernarg != 0 {
		t.read.bytes += d.Kernel.Layout.Read
	}
	if t.config.Stamps {
		t.stamp(d, packet)
	}
	return d
}

func (q *Queue) written() uint64 {
	return atomic.LoadUint64(&hsabind.At[hsabind.Queue](q.handle).WriteIndex)
}

// hasPacket reports whether the program has finished writing the packet with an index.
func (q *Queue) hasPacket(index uint64) bool {
	ring := hsabind.At[hsabind.Queue](q.handle)
	slots := hsabind.SliceAt[hsabind.Packet](ring.Base, int(ring.Size))
	return index < q.written() && slots[index%uint64(ring.Size)].Header.Type() != hsabind.PacketInvalid
}
