package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
)

// queue is an AQL queue whose packets the runtime shows us before the GPU.
type queue struct {
	handle Address
	gpu    place

	// Guarded by mu.
	pending     []*dispatch
	seen        uint64 // the index after the last packet that we saw
	backlogEnd  uint64
	backlogAsOf tick

	// The runtime calls the handler for one packet at a time, so these need no lock.
	counter        hsabind.Signal // completes the dispatches that have no signal
	counted, floor int64
	out            []hsabind.Packet
	throttle       *throttle
	stepper        *stepper
}

func (s *Sanitizer) createQueue(c *Call) hsabind.Status {
	const leastSize = 4
	rt := s.runtime.Load()
	gpu := rt.placeOf(hsabind.Agent(c.Args[0]))
	cooperative := uint32(c.Args[2]) == hsabind.QueueTypeCooperative // shared, so not ours to wrap
	if !rt.intercepts || gpu < 0 || cooperative || uint32(c.Args[1]) < leastSize || c.Args[7] == 0 {
		if cooperative && !s.canaries.eager.Swap(true) {
			s.armCanaries(s.unarmed()...)
		}
		return s.forwardHSA(c)
	}
	status := hsabind.Status(rt.Real("hsa_amd_queue_intercept_create").Apply(c.Args[:8]))
	if status != hsabind.Success {
		return status
	}
	q := &queue{handle: c.result(7), gpu: gpu, counter: rt.NewSignal(counterStart, hsabind.SignalPolled)}
	if q.counter == 0 {
		return status
	}
	if rt.throttles {
		q.throttle = newThrottle(rt, int64(hsabind.At[hsabind.Queue](q.handle).Size))
	}
	if s.options.CheckEveryKernel && !s.ExactKernels {
		q.stepper = s.newStepper(rt)
	}
	s.mu.Lock()
	s.work.queues = append(s.work.queues, q)
	s.mu.Unlock()
	rt.InterceptPackets(q.handle, s.entry("queue_packets"))
	return status
}

// findQueue needs mu.
func (w *work) findQueue(handle Address) *queue {
	if i := slices.IndexFunc(w.queues, func(q *queue) bool { return q.handle == handle }); i >= 0 {
		return w.queues[i]
	}
	return nil
}

func (s *Sanitizer) destroyQueue(c *Call) hsabind.Status {
	s.mu.Lock()
	q := s.work.findQueue(c.address(0))
	if q != nil {
		s.retire(q)
		s.work.queues = slices.DeleteFunc(s.work.queues, func(other *queue) bool { return other == q })
	}
	s.mu.Unlock()
	if q == nil {
		return s.forwardHSA(c)
	}
	q.stepper.stop()
	status := s.forwardHSA(c)
	rt := s.runtime.Load()
	for _, signal := range slices.Concat([]hsabind.Signal{q.counter}, q.throttle.signals(), q.stepper.signals()) {
		rt.DestroySignal(signal)
	}
	return status
}

// interceptPackets sees packets on their way to the GPU. Old runtimes allow one call of the writer.
func (s *Sanitizer) interceptPackets(c *Call) {
	packets := hsabind.SliceAt[hsabind.Packet](c.address(0), int(c.Args[1]))
	s.mu.Lock()
	q := s.work.findQueue(c.address(3))
	s.mu.Unlock()
	if q == nil || len(packets) == 0 {
		c.Real.Apply(c.Args[:2])
		return
	}
	q.out = q.out[:0]
	for _, packet := range packets {
		q.out = append(q.out, packet)
		if packet.Header.Type() == hsabind.PacketKernelDispatch {
			s.trackDispatch(c, q, &q.out[len(q.out)-1])
		}
	}
	s.mu.Lock()
	q.seen = c.size(2) + 1
	s.mu.Unlock()
	if q.out = q.throttle.admit(q.out, func() bool { return q.hasPacket(c.size(2) + 1) }); len(q.out) == 0 {
		return
	}
	c.Args[0], c.Args[1] = uintptr(hsabind.AddressOf(&q.out[0])), uintptr(len(q.out))
	c.Real.Apply(c.Args[:2])
	s.Doorbell()
}

// hasPacket reports whether the program has finished writing the packet with an index.
func (q *queue) hasPacket(index uint64) bool {
	ring := hsabind.At[hsabind.Queue](q.handle)
	slots := hsabind.SliceAt[hsabind.Packet](ring.Base, int(ring.Size))
	return index < q.written() && slots[index%uint64(ring.Size)].Header.Type() != hsabind.PacketInvalid
}
