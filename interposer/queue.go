package interposer

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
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
	q.out = q.throttle.admit(q.out)
	c.Args[0], c.Args[1] = uintptr(hsabind.AddressOf(&q.out[0])), uintptr(len(q.out))
	c.Real.Apply(c.Args[:2])
	s.Doorbell()
}

func (s *Sanitizer) trackDispatch(c *Call, q *queue, packet *hsabind.Packet) {
	d := &dispatch{gpu: q.gpu, workgroup: packet.Workgroup, grid: packet.Grid}
	if q.stepper.running() {
		packet.Header |= hsabind.PacketBarrierBit
	}
	d.ordered = packet.Header&hsabind.PacketBarrierBit != 0
	if packet.Completion != 0 {
		d.completion = s.watchSignal(packet.Completion)
	} else {
		if d.ordered || counterStart-q.counter.Load() == q.counted {
			q.floor = q.counted
		}
		d.completion = completion{signal: q.counter, index: q.counted, floor: q.floor}
		packet.Completion = q.counter
		q.counted++
	}

	s.mu.Lock()
	s.retire(q)
	d.launch = launch{s.code.kernelAt(packet.KernelObject), s.launchTrace(c), s.heap.tick()}
	d.asOf = d.at
	if c.size(2) < q.backlogEnd {
		d.asOf = q.backlogAsOf
	}
	if s.launchesDeferred {
		d.asOf = 0
	}
	s.readArguments(d, packet.Kernarg)
	s.addDispatch(q, d, packet)
	unarmed := s.heap.lists[listUnarmed].length > 0
	s.mu.Unlock()

	if unarmed {
		s.armCanaries(s.unarmed()...)
	}
	if !s.ExactKernels {
		s.trapStalePointers(d)
	}
	if d.kernel != nil && d.kernel.object.Instrumented {
		s.proxyHostcalls(d.kernel, packet.Kernarg)
	}
	if barrier, ok := q.stepper.step(d, packet); ok {
		q.out = append(q.out, barrier)
	}
}

// addDispatch adds a dispatch to the work under way. The caller holds mu.
func (s *Sanitizer) addDispatch(q *queue, d *dispatch, packet *hsabind.Packet) {
	w := &s.work
	q.pending = append(q.pending, d)
	w.recent[w.launches%recentLaunches] = d.launch
	w.launches++
	if !s.ExactKernels {
		atomic.StoreUint32(&s.Shared.WatchWaits, 1)
		return
	}
	if w.stamped == nil {
		w.stamped = map[uint64]*dispatch{}
	}
	packet.Reserved = uint64(d.at)
	w.stamped[packet.Reserved] = d
}

// readArguments finds the pointers that a kernel was given. The caller holds mu.
func (s *Sanitizer) readArguments(d *dispatch, kernarg Address) {
	if d.kernel == nil || kernarg == 0 {
		return
	}
	layout := d.kernel.layout()
	d.pointers = make([]Address, 0, len(layout.pointers))
	hsabind.Try(func() {
		for _, offset := range layout.pointers {
			d.pointers = append(d.pointers, *hsabind.At[Address](kernarg + offset))
			d.declared++
		}
		for _, offset := range layout.words {
			if word := *hsabind.At[Address](kernarg + offset); s.heap.at(word) != nil {
				d.pointers = append(d.pointers, word)
			}
		}
	})
	for _, pointer := range d.pointers[:d.declared] {
		if c := s.heap.at(pointer); c != nil && c.state != stateLive && d.asOf >= c.freedAt {
			d.stale = append(d.stale, stalePointer{pointer, c.freed})
		}
	}
}

// stalePointer is an argument that had been freed at the launch. Passing one is no error, but a good clue.
type stalePointer struct {
	pointer Address
	freed   trace
}

// hintStalePointers adds those clues to a report. The caller holds mu.
func (s *Sanitizer) hintStalePointers(r *report.Report, d *dispatch) {
	for _, stale := range d.stale {
		frame, _ := s.describeTrace(stale.freed).Stack.UserFrame()
		r.Hints = append(r.Hints, fmt.Sprintf("%s was launched with the argument %#x, which had already been freed (%s).",
			s.describeLaunch(d.launch).Name, stale.pointer, describeFrame(frame)))
	}
}
