package interposer

import (
	"fmt"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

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
	var finding *report.Report
	var short chunkRef
	if buffer := s.shortKernarg(d); buffer != nil {
		finding, short = s.checkKernarg(d, buffer), buffer.ref()
	}
	s.mu.Unlock()

	if short != (chunkRef{}) {
		s.Emit(finding)
		s.zeroRedzone(c, short)
	}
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
	d.kernarg = kernarg
	d.pointers = d.few[:0]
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
			d.kernel.displayName(), stale.pointer, describeFrame(frame)))
	}
}
