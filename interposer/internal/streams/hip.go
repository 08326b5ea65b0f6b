package streams

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// These follow HIP's streams and events, as the program sees them. HIP's sharing of hardware queues orders nothing.

type hipState struct {
	streams map[order.Stream]*stream
	devices map[int32]*device
	events  map[order.Event]*event
	frees   map[mem.Address]*operation // the last of each buffer that a pool of HIP's has
	numbers int                        // streams are numbered as they are made
}

func newHIPState() hipState {
	return hipState{
		streams: map[order.Stream]*stream{}, devices: map[int32]*device{}, events: map[order.Event]*event{}, frees: map[mem.Address]*operation{},
	}
}

type stream struct {
	place
	device *device
	tail   hazard.Past
}

// device has the tails of all its streams, of its null stream, and of those that take turns with that.
type device struct{ all, null, blocking hazard.Past }

type event struct {
	past hazard.Past
	// shared says that another process has it too.
	shared bool
}

func (h *hipState) device(index int32) *device {
	if h.devices[index] == nil {
		h.devices[index] = &device{}
	}
	return h.devices[index]
}

// UnknownStream stands for one that a call does not name.
func UnknownStream() order.Stream { return order.Stream{Handle: ^uintptr(0)} }

// find returns nil for a stream that was made behind our back, or never.
func (h *hipState) find(id order.Stream) *stream {
	s := h.streams[id]
	if s == nil && (id.Handle == 0 || id.Handle == hsabind.HIPStreamPerThread) {
		s = &stream{place: place{kind: onNullStream, device: id.Device}, device: h.device(id.Device)}
		if id.Handle != 0 {
			s.kind, s.number = onThreadStream, int(id.Thread)
		}
		h.streams[id] = s
	}
	return s
}

// next is the past of what a stream is given next.
func (s *stream) next() hazard.Past {
	switch s.kind {
	case onNullStream:
		return hazard.Join(s.tail, s.device.blocking)
	case onNonBlockingStream:
		return s.tail
	}
	return hazard.Join(s.tail, s.device.null)
}

// advance puts a stream's later work after a past.
func (s *stream) advance(past hazard.Past) {
	s.tail = hazard.Join(past, s.tail)
	d := s.device
	d.all = hazard.Join(s.tail, d.all)
	switch s.kind {
	case onNullStream:
		d.null = s.tail
	case onBlockingStream, onThreadStream:
		d.blocking = hazard.Join(s.tail, d.blocking)
	}
}

// enqueue needs the lock.
func (k *Check) enqueue(s *stream, op *operation) *operation {
	op.on = s.place
	s.advance(k.submit(op, s.next()).Past())
	return op
}

// streamFor needs the lock. Work on an unknown stream goes on one of ours, and is taken to be over at once.
func (k *Check) streamFor(id order.Stream) *stream {
	if s := k.hip.find(id); s != nil {
		return s
	}
	k.graph.Seen(k.graph.Everything(), k.graph.Now())
	return &stream{place: place{kind: onUnknownStream}, device: &device{}}
}

// Created follows the making of a stream.
func (k *Check) Created(id order.Stream, device int32, blocking bool) {
	k.lock()
	defer k.unlock()
	k.hip.numbers++
	s := &stream{place: place{kind: onNonBlockingStream, handle: id.Handle, device: device, number: k.hip.numbers}, device: k.hip.device(device)}
	if blocking {
		s.kind = onBlockingStream
	}
	k.hip.streams[id] = s
}

// Destroying comes before a stream's end, after which another thread may get its handle. HIP waits for its work.
func (k *Check) Destroying(id order.Stream) (destroyed func(bool)) {
	k.lock()
	defer k.unlock()
	s := k.hip.streams[id]
	return func(ok bool) {
		k.lock()
		defer k.unlock()
		if ok && s != nil {
			if k.graph.Finished(s.tail); k.hip.streams[id] == s {
				delete(k.hip.streams, id)
			}
		}
	}
}

// FinishedStream is the host learning that a stream's work is done.
func (k *Check) FinishedStream(id order.Stream) {
	k.lock()
	defer k.unlock()
	k.graph.Finished(k.streamFor(id).next())
}

// FinishedDevice is the host learning that all work on a device is done.
func (k *Check) FinishedDevice(index int32) {
	k.lock()
	defer k.unlock()
	k.graph.Finished(k.hip.device(index).all)
}

// FinishedAll is FinishedDevice for every device.
func (k *Check) FinishedAll() {
	k.lock()
	defer k.unlock()
	var all hazard.Past
	for _, d := range k.hip.devices {
		all = hazard.Join(all, d.all)
	}
	k.graph.Finished(all)
}

// FinishedNullStreams is FinishedStream for the null stream of every device.
func (k *Check) FinishedNullStreams() {
	k.lock()
	defer k.unlock()
	for _, d := range k.hip.devices {
		k.graph.Finished(hazard.Join(d.null, d.blocking))
	}
}

// FinishedEvent is the host learning that an event has happened.
func (k *Check) FinishedEvent(handle order.Event) {
	k.lock()
	defer k.unlock()
	if e := k.hip.events[handle]; e != nil {
		if k.graph.Finished(e.past); e.shared {
			k.graph.Seen(k.graph.Signallers(), k.graph.Now())
		}
	}
}

// Record makes an event stand for a stream's work so far.
func (k *Check) Record(handle order.Event, id order.Stream) {
	k.lock()
	defer k.unlock()
	k.record(handle, k.streamFor(id))
}

func (k *Check) record(handle order.Event, s *stream) {
	e := k.hip.event(handle)
	if e.shared {
		k.handOver(s, 0, true)
	}
	s.advance(s.next())
	e.past = s.tail
}

func (h *hipState) event(handle order.Event) *event {
	if h.events[handle] == nil {
		h.events[handle] = &event{}
	}
	return h.events[handle]
}

// Await puts a stream's later work after what an event stands for now.
func (k *Check) Await(id order.Stream, handle order.Event) {
	k.lock()
	defer k.unlock()
	k.await(k.streamFor(id), handle)
}

func (k *Check) await(s *stream, handle order.Event) {
	s.advance(s.next())
	if e := k.hip.events[handle]; e != nil {
		if s.advance(e.past); e.shared {
			k.handOver(s, hazard.FromHost, false)
		}
	}
}

// Share says that another process may record an event, or wait for it, also as it was last recorded.
func (k *Check) Share(handle order.Event) {
	k.lock()
	defer k.unlock()
	e := k.hip.event(handle)
	if !e.shared && !k.graph.KnowsAll(e.past) {
		k.announce(e.past)
	}
	e.shared = true
}

// DropEvent comes before an event's end.
func (k *Check) DropEvent(handle order.Event) {
	k.lock()
	defer k.unlock()
	delete(k.hip.events, handle)
}

// HandOver puts on a stream something that may wait for the host, and may tell it how far the stream has got.
func (k *Check) HandOver(id order.Stream, waits, tells bool) {
	k.lock()
	defer k.unlock()
	var sources hazard.Sources
	if waits {
		sources = hazard.FromHost
	}
	k.handOver(k.streamFor(id), sources, tells)
}

func (k *Check) handOver(s *stream, waitsFor hazard.Sources, tells bool) {
	op := k.enqueue(s, &operation{})
	if k.graph.Describe(&op.Op, nil); waitsFor != 0 {
		k.graph.Waits(&op.Op, waitsFor)
	}
	if tells {
		k.graph.Announces(&op.Op)
	}
}
