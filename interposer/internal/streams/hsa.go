package streams

import (
	"maps"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// These follow the queues, copies and signals of a program, or of an OpenMP runtime, that uses HSA itself.

type hsaState struct {
	queues      map[mem.Address]*queue
	signals     map[hsabind.Signal]*signal
	signalsKept int
	handled     map[hsabind.Signal]bool // a function of the program's runs when they change
	// blind says that some queue cannot be followed. It may order anything, so nothing is judged.
	blind bool
}

func newHSAState() hsaState {
	return hsaState{queues: map[mem.Address]*queue{}, signals: map[hsabind.Signal]*signal{}, handled: map[hsabind.Signal]bool{}}
}

type queue struct {
	place
	all   hazard.Past
	floor hazard.Past // is before every later packet
}

// signal is the work that will decrement one.
type signal struct {
	past  hazard.Past
	count int64
	start int64 // the highest value that it had when some of that was submitted
}

// AddQueue follows the making of a GPU's queue that is not HIP's.
func (k *Check) AddQueue(handle mem.Address, intercepted bool) {
	k.lock()
	defer k.unlock()
	k.hsa.queues[handle] = &queue{place: place{kind: onQueue, handle: uintptr(handle)}}
	k.hsa.blind = k.hsa.blind || !intercepted
}

// DropQueue comes before a queue's end.
func (k *Check) DropQueue(handle mem.Address) {
	k.lock()
	defer k.unlock()
	delete(k.hsa.queues, handle)
}

// Packets comes before packets are passed on to a queue. It returns nil for a queue that is not followed.
func (k *Check) Packets(c call.Call, handle mem.Address, packets []hsabind.Packet) *Submission {
	k.lock()
	defer k.unlock()
	q := k.hsa.queues[handle]
	if q == nil || k.hsa.blind {
		return nil
	}
	s := k.begin(c)
	for i := range packets {
		packet, op := &packets[i], &operation{on: q.place}
		if !rocm.IsDispatch(packet) {
			k.submitAfter(op, q.all, rocm.Dependencies(packet), packet.Header.Type() != hsabind.PacketBarrierAnd)
			k.graph.Describe(&op.Op, nil)
			q.floor = op.Past()
		} else {
			if packet.Header&hsabind.PacketBarrierBit != 0 {
				q.floor = q.all
			}
			op.what = kernel
			k.submitAfter(op, q.floor, rocm.Dependencies(packet), false)
			s.kernels = append(s.kernels, expected{operation: op})
		}
		q.all = hazard.Join(op.Past(), q.all)
		k.completes(op, packet.Completion)
	}
	return s
}

// submitAfter submits an operation that waits for signals. Loosely says that it may not be for them all to reach 0.
func (k *Check) submitAfter(op *operation, after hazard.Past, dependencies []hsabind.Signal, loosely bool) {
	open := false
	for _, handle := range dependencies {
		if handle == 0 {
			continue
		}
		var count int64
		if s := k.hsa.signals[handle]; s != nil {
			after, count = hazard.Join(after, s.past), s.count
		}
		open = open || loosely || valueOf(handle) > count // the host, or work that is yet to come, must do the rest
	}
	if k.submit(op, after); open {
		k.graph.Waits(&op.Op, hazard.FromHost|hazard.FromAll)
	}
}

func valueOf(handle hsabind.Signal) (value int64) {
	hsabind.Try(func() { value = handle.Load() })
	return value
}

// completes notes that an operation, which has yet to be passed on, decrements a signal when it is over.
func (k *Check) completes(op *operation, handle hsabind.Signal) {
	const slack = 256
	if handle == 0 {
		return
	}
	h := &k.hsa
	if len(h.signals) > 2*h.signalsKept+slack {
		maps.DeleteFunc(h.signals, func(_ hsabind.Signal, s *signal) bool { return k.graph.KnowsAll(s.past) })
		h.signalsKept = len(h.signals)
	}
	s, value := h.signals[handle], valueOf(handle)
	if s == nil || k.graph.KnowsAll(s.past) {
		s = &signal{start: value}
		h.signals[handle] = s
	}
	s.past, s.count, s.start = hazard.Join(op.Past(), s.past), s.count+1, max(s.start, value)
	if h.handled[handle] {
		k.announce(op.Past())
	}
}

// announce says that the host may learn of a past as soon as that is over.
func (k *Check) announce(past hazard.Past) {
	op := k.submit(&operation{on: place{kind: onQueue}}, past)
	k.graph.Describe(&op.Op, nil)
	k.graph.Announces(&op.Op)
}

// Observed is the host finding a value in a signal.
func (k *Check) Observed(handle hsabind.Signal, value int64) {
	k.lock()
	defer k.unlock()
	switch s := k.hsa.signals[handle]; {
	case s == nil || value >= s.start:
	case value <= max(s.start-s.count, 0):
		k.graph.Finished(s.past)
	default: // we cannot tell which part of the work is over
		k.graph.Seen(s.past, k.graph.Now())
	}
}

// Handled says that the host may learn of a signal's changes without a call.
func (k *Check) Handled(handle hsabind.Signal, lasting bool) {
	k.lock()
	defer k.unlock()
	s := k.hsa.signals[handle]
	pending := s != nil && !k.graph.KnowsAll(s.past)
	if pending {
		k.announce(s.past)
	}
	if lasting || !pending {
		k.hsa.handled[handle] = true
	}
}

// Copy is a copy or fill of HSA's. Without a signal to complete, its call blocks.
type Copy struct {
	observe.Transfer
	Done hsabind.Signal
	// Polls says that it waits for more than its call's dependencies.
	Polls bool
}

// Copies comes before a call that starts some. It may return nil.
func (k *Check) Copies(c call.Call, dependencies []hsabind.Signal, copies []Copy) *Submission {
	by := c.Stack()
	k.lock()
	defer k.unlock()
	if k.hsa.blind {
		return nil
	}
	s := k.begin(c)
	for _, one := range copies {
		d := k.footprintOf(&one.Transfer)
		d.operation = &operation{what: transfer, function: c.ID(), by: by, on: place{kind: onEngine}}
		if k.submitAfter(d.operation, nil, dependencies, false); one.Polls {
			k.graph.Waits(&d.Op, hazard.FromHost|hazard.FromAll)
		}
		k.completes(d.operation, one.Done)
		if k.expectTransfer(s, d, one.Done == 0); one.Done == 0 {
			s.then = func() { k.graph.Finished(d.Past()) }
		}
	}
	return s
}
