package hip

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// shape is arguments that describe a copy or a fill.
type shape interface{ transfer() mem.Transfer }

// blocking declares a copy or fill that is done when it returns.
func blocking[A shape](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *A) hsabind.HIPError {
		return f.transfer(c, observe.Transfer{Transfer: (*a).transfer(), Blocking: true})
	})
}

// streamed declares one that is put on a stream.
func streamed[A interface {
	shape
	stream() rocm.Stream
}](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *A) hsabind.HIPError {
		return f.transfer(c, onStream(c, (*a).transfer(), (*a).stream()))
	})
}

func (f *Frontend) copyWithStream(c call.Call, a *memcpyWithStream) hsabind.HIPError {
	return f.transfer(c, observe.Transfer{Transfer: a.transfer(), Blocking: true, Stream: a.Stream})
}

// async is a shape, and then its stream.
type async[A shape] struct {
	Shape  A
	Stream rocm.Stream
}

func (a async[A]) transfer() mem.Transfer { return a.Shape.transfer() }
func (a async[A]) stream() rocm.Stream    { return a.Stream }

// both declares a blocking function, and its asynchronous form.
func both[A shape](f *Frontend, name string) []call.Hook {
	return []call.Hook{blocking[A](f, name), streamed[async[A]](f, name+"Async")}
}

func onStream(c call.Call, t mem.Transfer, stream rocm.Stream) observe.Transfer {
	return observe.Transfer{Transfer: t, Stream: resolve(c, stream)}
}

func (f *Frontend) transfer(c call.Call, t observe.Transfer) hsabind.HIPError {
	if !f.allow(c, &t, false) {
		return hsabind.HIPErrorInvalidValue
	}
	return f.forward(c, t)
}

// allow checks a transfer, and says whether to pass it on. A graph's is not done now.
func (f *Frontend) allow(c call.Call, t *observe.Transfer, ofGraph bool) bool {
	return f.core.Allow(t, f.judge(c, t, ofGraph))
}

// judge returns a transfer's bug, or nil.
func (f *Frontend) judge(c call.Call, t *observe.Transfer, ofGraph bool) *diagnose.Finding {
	finding := f.core.Bounds.Transfer(c, t.Transfer, f.asOf(c, t.Stream))
	if finding != nil {
		holder, ok := f.core.Heap.At(finding.Address)
		if ok && holder.Family == heap.Reservation && (ofGraph || f.core.HIP.Capturing(t.Stream)) {
			return nil // a graph maps its own allocations only when it is launched
		}
		if asOf, held := f.core.FreeWaitsForStream(finding.Address, f.identify(c, t.Stream)); held {
			finding = f.core.Bounds.Transfer(c, t.Transfer, asOf)
		}
	}
	return finding
}

// forward passes on a call whose transfers have been allowed.
func (f *Frontend) forward(c call.Call, transfers ...observe.Transfer) hsabind.HIPError {
	for _, t := range transfers {
		if f.core.Options.PinMlocked && !f.core.HIP.Capturing(t.Stream) {
			f.mlocked.Register(t.Transfer)
		}
		f.core.Observers.Transferring(c, t)
	}
	status := f.forwardTransfers(c, transfers)
	for _, t := range transfers {
		if f.core.Observers.Transferred(c, t, status == hsabind.HIPSuccess); t.Blocking {
			f.core.Observers.Waited(c)
		}
	}
	f.refusals.Transfers(c, transfers, status)
	return status
}

// batch checks a list of transfers that are otherwise like a given one. Failed receives the index of a bad one.
func (f *Frontend) batch(c call.Call, list []mem.Transfer, like observe.Transfer, failed call.Pointer[uint64]) hsabind.HIPError {
	transfers := slices.Repeat([]observe.Transfer{like}, len(list))
	for i := range list {
		if transfers[i].Transfer = list[i]; !f.allow(c, &transfers[i], false) {
			if failed != 0 {
				*failed.Get() = uint64(i)
			}
			return hsabind.HIPErrorInvalidValue
		}
	}
	return f.forward(c, transfers...)
}

type batchArgs struct {
	To, From call.Pointer[mem.Address]
	Sizes    call.Pointer[uint64]
	Count    uint64
	_        [3]call.Word
	Failed   call.Pointer[uint64]
	Stream   rocm.Stream
}

func (f *Frontend) copyBatch(c call.Call, a *batchArgs) hsabind.HIPError {
	return f.batch(c, mem.Linears(a.To.List(a.Count), a.From.List(a.Count), a.Sizes.List(a.Count)), onStream(c, mem.Transfer{}, a.Stream), a.Failed)
}

type batch3DArgs struct {
	Count  uint64
	Copies call.Pointer[rocm.BatchCopy3D]
	Failed call.Pointer[uint64]
	_      call.Word
	Stream rocm.Stream
}

func (f *Frontend) copyBatch3D(c call.Call, a *batch3DArgs) hsabind.HIPError {
	var list []mem.Transfer
	for _, p := range a.Copies.List(a.Count) {
		box := func(side rocm.BatchOperand) mem.Box {
			return cuboid(packed(side.Pointer, side.Pitch, side.Rows, p.Extent), hsabind.HIPExtent{}, p.Extent)
		}
		var t mem.Transfer
		if p.Source.Type == rocm.OperandPointer && p.Destination.Type == rocm.OperandPointer {
			t = mem.Transfer{To: box(p.Destination), From: box(p.Source)}
		}
		list = append(list, t)
	}
	return f.batch(c, list, onStream(c, mem.Transfer{}, a.Stream), a.Failed)
}

type operationsArgs struct {
	Stream     rocm.Stream
	Count      call.Uint32
	Operations call.Pointer[rocm.MemoryOperation]
	_          call.Word
}

func (f *Frontend) memoryOperations(c call.Call, a *operationsArgs) hsabind.HIPError {
	var list []mem.Transfer
	for _, operation := range a.Operations.List(uint64(a.Count.Get())) {
		switch at := operation.Address; operation.Type {
		case rocm.WaitValue32:
			list = append(list, waitValue[uint32]{At: at}.transfer())
		case rocm.WaitValue64:
			list = append(list, waitValue[uint64]{At: at}.transfer())
		case rocm.WriteValue32:
			list = append(list, writeValue[uint32]{At: at}.transfer())
		case rocm.WriteValue64:
			list = append(list, writeValue[uint64]{At: at}.transfer())
		}
	}
	if slices.ContainsFunc(list, func(t mem.Transfer) bool { return !t.From.Empty() }) {
		f.block(c, a.Stream)
	}
	return f.batch(c, list, ofValue(c, mem.Transfer{}, a.Stream), 0)
}
