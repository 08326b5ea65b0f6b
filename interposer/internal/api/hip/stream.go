package hip

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// These tell the timeline, and the check for stream races, how the program orders its streams.

// resolve spells out what the null stream means in a call.
func resolve(c call.Call, stream rocm.Stream) rocm.Stream {
	if stream == 0 && c.Hook().Is(call.PerThread) {
		return hsabind.HIPStreamPerThread
	}
	return stream
}

func (f *Frontend) device() (device int32) {
	f.core.HIP.Function("hipGetDevice").Call(uintptr(unsafe.Pointer(&device)))
	return device
}

func (f *Frontend) identify(c call.Call, stream rocm.Stream) order.Stream {
	switch stream = resolve(c, stream); stream {
	case 0, rocm.StreamLegacy:
		return order.Stream{Device: f.device()}
	case hsabind.HIPStreamPerThread:
		return order.Stream{Handle: uintptr(stream), Device: f.device(), Thread: uint32(c.Thread())}
	}
	return order.Stream{Handle: uintptr(stream)}
}

// enter says which stream the packets that a call submits are of.
func (f *Frontend) enter(c call.Call, stream rocm.Stream) order.Stream {
	s, notes := f.identify(c, stream), c.Notes()
	notes.Timeline, notes.Ordered = s, true
	return s
}

// block comes before a call that makes a stream wait for something that is not on a stream.
func (f *Frontend) block(c call.Call, stream rocm.Stream) {
	if !f.core.HIP.Capturing(resolve(c, stream)) {
		f.core.Timeline.Block(f.enter(c, stream), f.device())
	}
}

// asOf is the time as of which a stream's next copy sees memory.
func (f *Frontend) asOf(c call.Call, stream rocm.Stream) order.Tick {
	if !f.core.Timeline.Blocked() {
		return order.Now
	}
	return f.core.Timeline.AsOf(f.identify(c, stream))
}

type streamArgs[Rest any] struct {
	Stream rocm.Stream
	_      Rest
}

// hostFunction declares a call that has a stream wait for a function of the program's.
func hostFunction[Rest any](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *streamArgs[Rest]) hsabind.HIPError {
		f.block(c, a.Stream)
		f.handOver(c, a.Stream, true, true)
		return c.ForwardHIP()
	})
}

type semaphoreArgs struct {
	_      [3]call.Word
	Stream rocm.Stream
}

func (f *Frontend) waitSemaphores(c call.Call, a *semaphoreArgs) hsabind.HIPError {
	f.block(c, a.Stream)
	f.handOver(c, a.Stream, true, false)
	return c.ForwardHIP()
}

func ofValue(c call.Call, t mem.Transfer, stream rocm.Stream) observe.Transfer {
	return observe.Transfer{Transfer: t, Stream: resolve(c, stream), OfValue: true}
}

func valueWrite[Value any](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *writeValue[Value]) hsabind.HIPError {
		return f.transfer(c, ofValue(c, a.transfer(), a.Stream))
	})
}

func valueWait[Value any](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *waitValue[Value]) hsabind.HIPError {
		f.block(c, a.Stream)
		return f.transfer(c, ofValue(c, a.transfer(), a.Stream))
	})
}

// ordering declares a call that C forwards, and that orders work if it succeeds.
func ordering[A any](f *Frontend, name string, gate call.Gate, note func(call.Call, *A)) call.Hook {
	return call.Event(name, gate, func(c call.Call, a *A) {
		if (f.core.Timeline.Blocked() || f.core.Streams != nil) && hsabind.HIPError(c.Result()) == hsabind.HIPSuccess {
			note(c, a)
		}
		if gate == call.GateWait {
			f.core.Observers.Waited(c)
		}
	})
}

func (f *Frontend) finishedStream(c call.Call, stream *rocm.Stream) {
	s := f.identify(c, *stream)
	f.core.Timeline.Order(func(g *order.Graph) { g.FinishedStream(s) })
	if k := f.core.Streams; k != nil && !f.capturing(resolve(c, *stream)) {
		k.FinishedStream(s)
	}
}

func (f *Frontend) finishedEvent(_ call.Call, event *order.Event) {
	f.core.Timeline.Order(func(g *order.Graph) { g.FinishedEvent(*event) })
	if k := f.core.Streams; k != nil {
		k.FinishedEvent(*event)
	}
}

func (f *Frontend) finishedDevice(call.Call, *call.None) {
	device := f.device()
	f.core.Timeline.FinishedDevice(device)
	if k := f.core.Streams; k != nil {
		k.FinishedDevice(device)
	}
}

type recordArgs struct {
	Event  order.Event
	Stream rocm.Stream
}

func (f *Frontend) recorded(c call.Call, a *recordArgs) {
	s := f.identify(c, a.Stream)
	f.core.Timeline.Order(func(g *order.Graph) { g.Record(a.Event, s) })
	if k := f.core.Streams; k != nil && !f.capturing(resolve(c, a.Stream)) {
		k.Record(a.Event, s)
	}
}

type waitEventArgs struct {
	Stream rocm.Stream
	Event  order.Event
}

func (f *Frontend) awaitedEvent(c call.Call, a *waitEventArgs) {
	s := f.identify(c, a.Stream)
	f.core.Timeline.Order(func(g *order.Graph) { g.Wait(s, a.Event) })
	if k := f.core.Streams; k != nil && !f.capturing(resolve(c, a.Stream)) {
		k.Await(s, a.Event)
	}
}
