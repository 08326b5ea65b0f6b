package work

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// Gatekeeper may keep kernels from starting.
type Gatekeeper interface {
	// Prepare is called as a queue is made, on the program's thread.
	Prepare(rt *runtimes.Loaded, gpu mem.Place)
	// Hold is called on the launching thread. It returns nil to let the kernel pass, or else what to do before it starts.
	Hold(*Dispatch) Errand
}

// Errand runs once the work that a kernel follows is done and the CPU can see its writes. The kernel waits for it.
// It is run exactly once, with a context that is already cancelled if the kernel cannot be held.
type Errand func(context.Context, Held)

// Held is a kernel's place in its queue.
type Held struct {
	Packet hsabind.Packet
	Queue  mem.Address
	Index  uint64
}

// SetGatekeeper must come before the first queue.
func (t *Tracker) SetGatekeeper(g Gatekeeper) { t.gatekeeper = g }

// Holding reports whether a queue is waiting for an errand.
func (t *Tracker) Holding() bool { return t.errands.Load() > 0 }

// StopHolding lets every kernel pass, and returns once no errand is running.
func (t *Tracker) StopHolding() {
	t.mu.Lock()
	queues := slices.Clone(t.queues)
	t.mu.Unlock()
	for _, q := range queues {
		q.holder.stop()
	}
}

// holder holds the kernels of one queue, each behind two barriers: the first tells us that the queue has got
// there, and the second waits for us. The launching thread does not wait, since the work before the kernel
// may depend on what that thread does next. A nil holder does nothing.
type holder struct {
	tracker *Tracker
	rt      *runtimes.Loaded
	reached hsabind.Signal // counts down the first barriers; 0 if the queue cannot be held
	ctx     context.Context
	cancel  context.CancelFunc
	ended   chan struct{}

	mu    sync.Mutex
	wake  *sync.Cond
	holds []hold
	spent []hsabind.Signal // gates that the GPU may still be reading
}

type hold struct {
	Held
	errand Errand
	gate   hsabind.Signal
}

func (t *Tracker) newHolder(q *Queue) *holder {
	const leastPackets = 16 // a kernel and its barriers are submitted together
	if t.gatekeeper == nil {
		return nil
	}
	t.gatekeeper.Prepare(q.rt, q.gpu)
	h := &holder{tracker: t, rt: q.rt, ended: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.wake = sync.NewCond(&h.mu)
	if hsabind.At[hsabind.Queue](q.handle).Size >= leastPackets {
		h.reached = q.rt.NewSignal(counterStart, hsabind.SignalWakesHost)
	}
	if h.reached == 0 {
		h.cancel()
	}
	go h.run()
	return h
}

// hold inserts the barriers before the last of some packets, if the gatekeeper wants that kernel held.
func (h *holder) hold(d *Dispatch, packets []hsabind.Packet, queue mem.Address, index uint64) []hsabind.Packet {
	if h == nil {
		return packets
	}
	errand := h.tracker.gatekeeper.Hold(d)
	if errand == nil {
		return packets
	}
	last := len(packets) - 1
	added := hold{Held: Held{packets[last], queue, index}, errand: errand}
	if !h.add(&added) {
		cancelled, cancel := context.WithCancel(h.ctx)
		cancel()
		errand(cancelled, added.Held)
		return packets
	}
	// A kernel that need not wait for those before it may be what they wait for.
	header := hsabind.PacketBarrierAnd | added.Packet.Header&hsabind.PacketBarrierBit
	arrival := hsabind.BarrierPacket{Header: header.WithSystemRelease(), Completion: h.reached}
	gate := hsabind.BarrierPacket{Header: hsabind.PacketBarrierAnd, Dependencies: [5]hsabind.Signal{added.gate}}
	return slices.Insert(packets, last, *(*hsabind.Packet)(unsafe.Pointer(&arrival)), *(*hsabind.Packet)(unsafe.Pointer(&gate)))
}

func (h *holder) add(added *hold) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return false
	}
	if added.gate = h.rt.NewSignal(1, hsabind.SignalPolled); added.gate == 0 {
		return false
	}
	h.holds = append(h.holds, *added)
	h.wake.Signal()
	return true
}

func (h *holder) next() (hold, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.holds) == 0 && h.ctx.Err() == nil {
		h.wake.Wait()
	}
	if len(h.holds) == 0 {
		return hold{}, false
	}
	first := h.holds[0]
	h.holds[0], h.holds = hold{}, h.holds[1:]
	return first, true
}

func (h *holder) run() {
	defer h.tracker.config.Contain("precheck")
	defer close(h.ended)
	for before := int64(counterStart); ; before-- {
		current, ok := h.next()
		if !ok {
			return
		}
		for h.reached.Load() >= before && h.ctx.Err() == nil {
			h.rt.AwaitChange(h.reached, before)
		}
		if h.reached.Load() < before {
			for _, gate := range h.spent {
				h.rt.DestroySignal(gate)
			}
			h.spent = h.spent[:0]
		}
		h.tracker.errands.Add(1)
		current.errand(h.ctx, current.Held)
		h.tracker.errands.Add(-1)
		h.rt.AddToSignal(current.gate, -1)
		h.spent = append(h.spent, current.gate)
		h.tracker.config.Doorbell()
	}
}

// stop opens every gate, and lets later kernels pass.
func (h *holder) stop() {
	if h == nil {
		return
	}
	h.mu.Lock()
	h.cancel()
	h.wake.Signal()
	h.mu.Unlock()
	<-h.ended
}

// signals lists what is left to destroy once the holder has stopped.
func (h *holder) signals() []hsabind.Signal {
	if h == nil || h.reached == 0 {
		return nil
	}
	return append(h.spent, h.reached)
}
