package streams

import (
	"slices"
	"strings"
	"time"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Submission is the operations of a call that is under way. Its kernels' packets come on the calling thread.
type Submission struct {
	check     *Check
	thread    report.ThreadID
	outer     *Submission // of the call that this one is made in, as by a host function
	kernels   []expected
	transfers []described
	few       [1]expected
	then      func() // runs under the lock once the runtime has accepted the call
}

// expected is a kernel whose packet has yet to be seen.
type expected struct {
	*operation
	Identity
}

// begin needs the lock.
func (k *Check) begin(c call.Call) *Submission {
	s := &Submission{check: k, thread: c.Thread(), outer: k.submitting[c.Thread()]}
	s.kernels, k.submitting[s.thread] = s.few[:0], s
	return s
}

// End follows the call. It does nothing for a nil submission.
func (s *Submission) End(accepted bool) {
	if s == nil {
		return
	}
	k := s.check
	k.lock()
	defer k.unlock()
	if k.Exact && len(s.transfers) > 0 && s.then == nil {
		defer k.linger(s.transfers[0].by)
	}
	if k.submitting[s.thread] = s.outer; s.outer == nil {
		delete(k.submitting, s.thread)
	}
	for _, t := range s.transfers {
		k.finishTransfer(t, accepted)
	}
	for _, e := range s.kernels {
		if accepted {
			k.obscure(e.operation, true)
		} else {
			k.graph.Describe(&e.Op, nil)
		}
	}
	if accepted && s.then != nil {
		s.then()
	}
}

// linger needs the lock, and gives it up meanwhile.
func (k *Check) linger(by stack.Trace) {
	if pause := k.lingering.pause(by); pause > 0 {
		k.unlock()
		time.Sleep(pause)
		k.lock()
	}
}

// Launch is a kernel that a call starts, and the events that it records around that, or 0.
type Launch struct {
	Stream      order.Stream
	Start, Stop order.Event
}

// Launch comes before a call that starts kernels, in the order in which it does.
func (k *Check) Launch(c call.Call, launches ...Launch) *Submission {
	k.lockWithRoom()
	defer k.unlock()
	s := k.begin(c)
	for _, l := range launches {
		on := k.streamFor(l.Stream)
		s.kernels = append(s.kernels, expected{operation: k.enqueue(on, &operation{what: kernel})})
		// HIP stamps the start with the kernel itself, so both events happen at its end.
		for _, handle := range [...]order.Event{l.Start, l.Stop} {
			if handle != 0 {
				k.record(handle, on)
			}
		}
	}
	return s
}

// lockWithRoom first lets a long backlog of kernels drain. That bounds our memory, and keeps the hardware
// queues from filling, when the runtime would show us their packets on a thread of its own.
func (k *Check) lockWithRoom() {
	const most, patience = 1024, time.Second
	k.lock()
	if k.stalled = k.stalled && k.graph.Pending() >= most; k.graph.Pending() < most || k.stalled {
		return
	}
	k.unlock()
	drained := sys.Await(patience, func() bool {
		k.lock()
		defer k.unlock()
		return k.graph.Pending() < most*3/4
	})
	k.lock()
	k.stalled = !drained
}

// Submitted implements observe.Launches. HIP's own kernels carry out the copies and waits that its calls describe.
func (k *Check) Submitted(c call.Call, d *work.Dispatch) {
	isRuntimes := d.Kernel != nil && strings.HasPrefix(d.Kernel.Name, "__amd_rocclr_")
	watched := k.Exact && d.Kernel != nil && !isRuntimes && k.Selects(d.Kernel)
	k.lock()
	defer k.unlock()
	s := k.submitting[c.Thread()]
	if s == nil || isRuntimes && c.Nested() {
		return
	}
	op := s.take(d)
	if op == nil {
		return
	}
	op.launch, op.gpu, op.by = d.Launch, d.GPU, d.By
	if !watched || op.on.kind == onUnknownStream {
		k.obscure(op, d.Kernel == nil || slices.ContainsFunc(d.Pointers, k.isExposed))
		return
	}
	k.dispatches[d] = op
	k.claimArguments(op, d)
}

// take returns the operation that a packet is of, or nil.
func (s *Submission) take(d *work.Dispatch) *operation {
	i := slices.IndexFunc(s.kernels, func(e expected) bool { return e.matches(d) })
	if i < 0 {
		return nil
	}
	op := s.kernels[i].operation
	copy(s.kernels[1:], s.kernels[:i])
	s.kernels = s.kernels[1:]
	return op
}

// obscure gives up on seeing what a kernel does. Exposed says that it may share memory with the host.
func (k *Check) obscure(op *operation, exposed bool) {
	if !exposed {
		k.graph.Obscure(&op.Op, 0)
		return
	}
	k.graph.Obscure(&op.Op, hazard.FromHost)
	k.graph.Announces(&op.Op)
}

// Watch implements observe.Kernels.
func (k *Check) Watch(d *work.Dispatch) gpuevent.Tool {
	k.lock()
	op := k.dispatches[d]
	if op == nil {
		k.unlock()
		return nil
	}
	op.running = true
	k.graph.Started(&op.Op)
	pause := k.lingering.pause(op.by)
	k.unlock()
	time.Sleep(pause)
	arguments := mem.SpanOf(d.Kernarg, uint64(d.Kernel.KernargSize))
	return &footprint.Recorder{Arguments: arguments, IsOneBuffer: k.isOneBuffer, Done: func(f *footprint.Footprint) {
		k.lock()
		defer k.unlock()
		delete(k.dispatches, d)
		k.describe(op, f)
		k.claimTouched(op, d.Kernel)
	}}
}

func (k *Check) isOneBuffer(r mem.Span) bool {
	chunk, ok := k.Space.Heap.At(r.Start)
	return ok && chunk.Block.Covers(r)
}

// Finished implements observe.Completions, for a kernel that the device has not run after all. It must not report.
func (k *Check) Finished(d *work.Dispatch) {
	if !k.Exact {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if op := k.dispatches[d]; op != nil && !op.running {
		delete(k.dispatches, d)
		k.obscure(op, true)
	}
}

// describe needs the lock. It adds the order that an operation's flags may make with the host, and with other processes.
func (k *Check) describe(op *operation, f *footprint.Footprint) {
	if op.on.kind == onUnknownStream {
		k.obscure(op, true)
		return
	}
	var sources hazard.Sources
	for _, use := range [...]footprint.Use{footprint.Poll, footprint.Count} {
		for span := range f.Bytes[use].Spans() {
			if sources == 0 && k.isExposed(span.Start) {
				sources = hazard.FromHost
			}
		}
	}
	switch {
	case op.what == kernel && f.Waits():
		k.graph.Waited(&op.Op, sources)
	case len(f.Bytes[footprint.Poll]) > 0:
		k.graph.Waits(&op.Op, sources)
	}
	announces := k.signal(op, f)
	if k.graph.Describe(&op.Op, f); announces {
		k.graph.Announces(&op.Op)
	}
}
