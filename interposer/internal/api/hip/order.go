package hip

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/streams"
)

// These tell the check for stream races what the program submits, and of the waits that only it needs to hear of.
// Where releases of HIP differ in what a call waits for, it counts as waiting for the most.

func (f *Frontend) orderHooks() []call.Hook {
	return slices.Concat(
		withPerThreadTwins([]call.Hook{
			waiting[[6]call.Word]("hipMemcpyFromArray", f.finishedNullStream),
			waiting[[8]call.Word]("hipMemcpy2DToArray", f.finishedNullStream),
			waiting[[8]call.Word]("hipMemcpy2DFromArray", f.finishedNullStream),
			arrayCopy[[8]call.Word](f, "hipMemcpy2DToArrayAsync"),
			arrayCopy[[8]call.Word](f, "hipMemcpy2DFromArrayAsync"),
		}),
		[]call.Hook{
			waiting[[6]call.Word]("hipMemcpyToArray", f.finishedNullStream),
			waiting[[9]call.Word]("hipMemcpy2DArrayToArray", f.finishedNullStream),
			waiting[[5]call.Word]("hipMemcpyAtoA", f.finishedNullStream),
			waiting[[4]call.Word]("hipMemcpyAtoD", f.finishedNullStream),
			waiting[[4]call.Word]("hipMemcpyAtoH", f.finishedNullStream),
			waiting[[4]call.Word]("hipMemcpyDtoA", f.finishedNullStream),
			waiting[[4]call.Word]("hipMemcpyHtoA", f.finishedNullStream),
			arrayCopy[[4]call.Word](f, "hipMemcpyAtoHAsync"),
			arrayCopy[[4]call.Word](f, "hipMemcpyHtoAAsync"),

			creator[call.None](f, "hipStreamCreate"),
			creator[[2]call.Word](f, "hipExtStreamCreateWithCUMask"),
			creatorWithFlags[call.None](f, "hipStreamCreateWithFlags"),
			creatorWithFlags[call.Word](f, "hipStreamCreateWithPriority"),
			call.ForRaces("hipStreamDestroy", f.destroyStream),

			call.ForRaces("hipEventDestroy", f.destroyEvent),
			call.ForRaces("hipEventElapsedTime", f.elapsedTime),
			call.ForRaces("hipIpcGetEventHandle", f.exportEvent),
			call.ForRaces("hipIpcOpenEventHandle", f.importEvent),
			call.ForRaces("hipSignalExternalSemaphoresAsync", f.signalSemaphores),
			call.Checked("hipMemUnmap", f.unmapRange).With(call.Unmaps),
		},
		f.deviceWaits("hipCtxSynchronize", "hipFreeArray", "hipArrayDestroy", "hipFreeMipmappedArray", "hipMipmappedArrayDestroy",
			"hipDestroyTextureObject", "hipTexObjectDestroy", "hipIpcCloseMemHandle"),
	)
}

func succeeded(result uintptr) bool { return hsabind.HIPError(result) == hsabind.HIPSuccess }

// waiting declares a call that matters only for what it waits for.
func waiting[A any](name string, waited func(call.Call)) call.Hook {
	return call.ForRaces(name, func(c call.Call, _ *A) uintptr {
		result := c.Forward()
		if succeeded(result) {
			waited(c)
		}
		return result
	})
}

func (f *Frontend) deviceWaits(names ...string) (hooks []call.Hook) {
	for _, name := range names {
		hooks = append(hooks, waiting[call.Word](name, func(call.Call) { f.finishedAll() }))
	}
	return hooks
}

func (f *Frontend) finishedAll() {
	if k := f.core.Streams; k != nil {
		k.FinishedAll()
	}
}

func (f *Frontend) finishedNullStream(c call.Call) { f.core.Streams.FinishedStream(f.identify(c, 0)) }

type lastStreamArgs[Before any] struct {
	_      Before
	Stream rocm.Stream
}

// arrayCopy declares a call that blocks if its other side is pageable memory, which we do not look at.
func arrayCopy[Before any](f *Frontend, name string) call.Hook {
	return call.ForRaces(name, func(c call.Call, a *lastStreamArgs[Before]) uintptr {
		result := c.Forward()
		if succeeded(result) {
			f.handOver(c, a.Stream, false, true)
		}
		return result
	})
}

type createArgs[Flags, Rest any] struct {
	Result call.Pointer[rocm.Stream]
	Flags  Flags
	_      Rest
}

func creator[Rest any](f *Frontend, name string) call.Hook {
	return call.ForRaces(name, func(c call.Call, a *createArgs[call.None, Rest]) uintptr { return f.createStream(c, a.Result, 0) })
}

func creatorWithFlags[Rest any](f *Frontend, name string) call.Hook {
	return call.ForRaces(name, func(c call.Call, a *createArgs[call.Uint32, Rest]) uintptr {
		return f.createStream(c, a.Result, a.Flags.Get())
	})
}

func (f *Frontend) createStream(c call.Call, made call.Pointer[rocm.Stream], flags uint32) uintptr {
	result := c.Forward()
	if succeeded(result) {
		f.core.Streams.Created(f.identify(c, *made.Get()), f.device(), flags&rocm.StreamNonBlocking == 0)
	}
	return result
}

func (f *Frontend) destroyStream(c call.Call, stream *rocm.Stream) uintptr {
	destroyed := f.core.Streams.Destroying(order.Stream{Handle: uintptr(*stream)})
	result := c.Forward()
	destroyed(succeeded(result))
	return result
}

func (f *Frontend) destroyEvent(c call.Call, event *order.Event) uintptr {
	f.core.Streams.DropEvent(*event)
	return c.Forward()
}

type elapsedArgs struct {
	_           call.Word
	Start, Stop order.Event
}

// elapsedTime succeeds only once both events have happened.
func (f *Frontend) elapsedTime(c call.Call, a *elapsedArgs) uintptr {
	result := c.Forward()
	if succeeded(result) {
		f.core.Streams.FinishedEvent(a.Start)
		f.core.Streams.FinishedEvent(a.Stop)
	}
	return result
}

type exportEventArgs struct {
	_     call.Word
	Event order.Event
}

func (f *Frontend) exportEvent(c call.Call, a *exportEventArgs) uintptr {
	f.core.Streams.Share(a.Event)
	return c.Forward()
}

// importEventArgs has the handle on the stack.
type importEventArgs struct {
	Result call.Pointer[order.Event]
	_      [5 + 8]call.Word
}

func (f *Frontend) importEvent(c call.Call, a *importEventArgs) uintptr {
	result := c.Forward()
	if succeeded(result) {
		f.core.Streams.Share(*a.Result.Get())
	}
	return result
}

func (f *Frontend) signalSemaphores(c call.Call, a *semaphoreArgs) uintptr {
	f.handOver(c, a.Stream, false, true)
	return c.Forward()
}

// handOver puts on a stream something that may wait for the host or another process, or tell it how far the stream has got.
func (f *Frontend) handOver(c call.Call, stream rocm.Stream, waits, tells bool) {
	if k := f.core.Streams; k != nil && !f.capturing(resolve(c, stream)) {
		k.HandOver(f.identify(c, stream), waits, tells)
	}
}

func (f *Frontend) forwardLaunch(c call.Call, launches []launch) hsabind.HIPError {
	var room [1]streams.Launch
	list := room[:0]
	for _, l := range launches {
		if f.core.Streams == nil || f.capturing(resolve(c, l.Stream)) {
			continue
		}
		on := streams.UnknownStream()
		if !l.Unknown {
			on = f.enter(c, l.Stream)
		}
		list = append(list, streams.Launch{Stream: on, Start: l.Start, Stop: l.Stop})
	}
	if len(list) == 0 {
		return c.ForwardHIP()
	}
	if len(list) > 1 {
		c.Notes().Ordered = false // its packets are of several streams
	}
	return forwardIn(c, f.core.Streams.Launch(c, list...))
}

func forwardIn(c call.Call, s *streams.Submission) hsabind.HIPError {
	status := c.ForwardHIP()
	s.End(status == hsabind.HIPSuccess)
	return status
}

// forwardTransfers passes on a call whose transfers are all on one stream.
func (f *Frontend) forwardTransfers(c call.Call, transfers []observe.Transfer) hsabind.HIPError {
	if len(transfers) == 0 {
		return c.ForwardHIP()
	}
	switch stream := resolve(c, transfers[0].Stream); {
	case f.capturing(stream):
		return f.captureTransfers(c, stream, transfers)
	case f.core.Streams != nil:
		return forwardIn(c, f.core.Streams.Transfer(c, f.identify(c, stream), f.homesOf(c, transfers), transfers...))
	}
	return c.ForwardHIP()
}

// homesOf lists the device of each copy that uses the memory of only one, where there are several.
func (f *Frontend) homesOf(c call.Call, transfers []observe.Transfer) (devices []int32) {
	const deviceOrdinal = 9 // HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL
	if rt := f.core.HSA.Load(); rt == nil || len(rt.GPUs) < 2 {
		return nil
	}
	for _, t := range transfers {
		to, from, pointer := f.placeOf(t.To), f.placeOf(t.From), t.To.Start
		if to < 0 {
			pointer = t.From.Start
		}
		isCopy, ofOneGPU := !t.To.Empty() && !t.From.Empty(), max(to, from) >= 0 && (to == from || min(to, from) < 0)
		device := &c.Notes().Result
		if isCopy && ofOneGPU && f.core.HIP.CallUnseen("hipPointerGetAttribute", uintptr(unsafe.Pointer(device)), deviceOrdinal, uintptr(pointer)) {
			devices = append(devices, int32(*device))
		}
	}
	return devices
}

func (f *Frontend) placeOf(b mem.Box) mem.Place {
	if chunk, ok := f.core.Heap.At(b.Start); ok {
		return chunk.Place
	}
	return mem.Unknown
}

func (f *Frontend) orderAllocation(c call.Call, buffer mem.Span, stream rocm.Stream) {
	f.core.Streams.Allocate(c, f.identify(c, stream), buffer)
}

func (f *Frontend) orderFree(c call.Call, pointer mem.Address, stream rocm.Stream) *streams.Submission {
	if stream == rocm.StreamLegacy {
		stream = 0
	}
	f.core.Timeline.FreedOn(pointer, order.Stream{Handle: uintptr(stream)})
	if f.core.Streams == nil {
		return nil
	}
	target, ok := f.core.Heap.At(pointer)
	switch {
	case !ok || target.State != heap.Live || target.User.Start != pointer || !target.Family.IsHIP():
		return nil
	case !f.core.Table.Hooks[target.Allocator].Is(call.StreamOrdered):
		f.finishedAll() // HIP frees it as hipFree does, or refuses
		return nil
	}
	return f.core.Streams.Free(c, f.identify(c, stream), target.User)
}

// freeAndWait is a free that waits for the device.
func (f *Frontend) freeAndWait(c call.Call, pointer mem.Address, by heap.Family) hsabind.HIPError {
	status := f.free(c, pointer, by)
	if pointer != 0 && status == hsabind.HIPSuccess {
		f.finishedAll()
	}
	return status
}

type unmapArgs struct {
	Start mem.Address
	Size  uint64
}

func (f *Frontend) unmapRange(c call.Call, a *unmapArgs) hsabind.HIPError {
	if k := f.core.Streams; k != nil {
		k.Unmapping(c, mem.SpanOf(a.Start, a.Size))
	}
	return c.ForwardHIP()
}

func (f *Frontend) resetOrder(c call.Call) {
	f.finishedAll()
	f.core.Unpinned(c, mem.Everything())
}
