package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/refusal"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// allow checks a transfer, and says whether to carry it out.
func (f *Frontend) allow(c call.Call, t *observe.Transfer) bool {
	if c.Nested() {
		return true // it was checked as the HIP call that the program made
	}
	asOf := order.Now
	if f.core.Work.Deferred() && c.Owner() == stack.HIP {
		asOf = 0 // HIP's thread submits it some time after the calls that followed it
	}
	return f.core.Allow(t, f.core.Bounds.Transfer(c, t.Transfer, asOf))
}

// transferNow is a call that returns when its transfer is done. Refused is its result if that is left out.
func (f *Frontend) transferNow(c call.Call, bytes mem.Transfer, refused hsabind.Status) hsabind.Status {
	t := observe.Transfer{Transfer: bytes, Blocking: true}
	if !f.allow(c, &t) {
		return refused
	}
	f.core.Observers.Transferring(c, t)
	f.core.Doorbell()
	ordered := f.orderCopies(c, nil, asyncCopy{Transfer: t})
	status := c.ForwardHSA()
	ordered.End(status == hsabind.Success)
	refusal.HSATransfer(f.core, c, status)
	f.core.Observers.Transferred(c, t, status == hsabind.Success)
	return status
}

type copyArgs struct {
	To, From mem.Address
	Size     uint64
}

func (f *Frontend) copyNow(c call.Call, a *copyArgs) hsabind.Status {
	defer f.mlocked.Release(f.mlocked.Substitute(c, &a.To, &a.From, a.Size))
	return f.transferNow(c, mem.Linear(a.To, a.From, a.Size), hsabind.Success)
}

type fillArgs struct {
	To    mem.Address
	_     call.Word
	Count uint64
}

func (f *Frontend) fill(c call.Call, a *fillArgs) hsabind.Status {
	const wordSize = 4
	var t mem.Transfer
	if a.To%wordSize == 0 { // or else the runtime refuses it
		t.To = mem.Line(a.To, mem.Multiply(a.Count, wordSize))
	}
	return f.transferNow(c, t, hsabind.ErrorInvalidAllocation) // as the runtime says of a fill that overruns
}

type fileArgs struct {
	_      call.Word
	Buffer mem.Address
	Size   uint64
	_      [3]call.Word
}

func (f *Frontend) readFile(c call.Call, a *fileArgs) hsabind.Status {
	return f.transferNow(c, mem.Transfer{To: mem.Line(a.Buffer, a.Size)}, hsabind.ErrorInvalidArgument)
}

func (f *Frontend) writeFile(c call.Call, a *fileArgs) hsabind.Status {
	return f.transferNow(c, mem.Transfer{From: mem.Line(a.Buffer, a.Size)}, hsabind.ErrorInvalidArgument)
}

// signals ends the arguments of an asynchronous copy.
type signals struct {
	Dependencies call.Uint32
	List         call.Pointer[hsabind.Signal]
	Done         hsabind.Signal
}

type asyncCopyArgs struct {
	To   mem.Address
	_    hsabind.Agent
	From mem.Address
	_    hsabind.Agent
	Size uint64
	signals
}

func (f *Frontend) copyAsync(c call.Call, a *asyncCopyArgs) hsabind.Status {
	defer f.mlocked.Release(f.mlocked.Substitute(c, &a.To, &a.From, a.Size))
	return f.submitCopy(c, mem.Linear(a.To, a.From, a.Size), a.signals)
}

type onEngineArgs struct {
	asyncCopyArgs
	_ [2]call.Word
}

func (f *Frontend) copyOnEngine(c call.Call, a *onEngineArgs) hsabind.Status {
	return f.copyAsync(c, &a.asyncCopyArgs)
}

type rectSide struct {
	Memory call.Pointer[hsabind.PitchedPointer]
	Offset call.Pointer[hsabind.Dim3]
}

type rectArgs struct {
	To, From rectSide
	Extent   call.Pointer[hsabind.Dim3]
	_        [2]call.Word
	signals
}

func (f *Frontend) copyRect(c call.Call, a *rectArgs) hsabind.Status {
	if a.To.Memory == 0 || a.To.Offset == 0 || a.From.Memory == 0 || a.From.Offset == 0 || a.Extent == 0 {
		return c.ForwardHSA()
	}
	widen := func(d *hsabind.Dim3) [3]uint64 { return [3]uint64{uint64(d.X), uint64(d.Y), uint64(d.Z)} }
	box := func(side rectSide) mem.Box {
		memory := side.Memory.Get()
		return mem.BoxAt(memory.Base, memory.Pitch, memory.Slice, widen(side.Offset.Get()), widen(a.Extent.Get()))
	}
	return f.submitCopy(c, mem.Transfer{To: box(a.To), From: box(a.From)}, a.signals)
}

// asyncCopy is a transfer that has been allowed.
type asyncCopy struct {
	observe.Transfer
	completion work.Completion
	waits      bool
	done       hsabind.Signal
}

func (f *Frontend) submitCopy(c call.Call, bytes mem.Transfer, s signals) hsabind.Status {
	if s.Done == 0 {
		return c.ForwardHSA()
	}
	t := observe.Transfer{Transfer: bytes}
	if !f.allow(c, &t) {
		f.core.HSA.Load().AddToSignal(s.Done, -1)
		return hsabind.Success
	}
	return f.submit(c, s.List.List(uint64(s.Dependencies.Get())), asyncCopy{t, f.core.Work.Watch(s.Done), s.Dependencies.Get() > 0, s.Done})
}

func (f *Frontend) submit(c call.Call, dependencies []hsabind.Signal, copies ...asyncCopy) hsabind.Status {
	for i := range copies {
		f.core.Observers.Transferring(c, copies[i].Transfer)
	}
	ordered := f.orderCopies(c, dependencies, copies...)
	for _, one := range copies {
		if !one.To.Empty() {
			f.core.Work.AddCopy(work.Copy{
				Transfer: one.Transfer.Transfer, Completion: one.completion, Waits: one.waits, Function: c.Name(), By: c.Stack(),
			})
		}
	}
	status := c.ForwardHSA()
	ordered.End(status == hsabind.Success)
	refusal.HSATransfer(f.core, c, status)
	f.core.Doorbell()
	for _, one := range copies {
		if status != hsabind.Success {
			f.core.Work.WithdrawCopy(one.Transfer.Transfer, one.completion)
		}
		f.core.Observers.Transferred(c, one.Transfer, status == hsabind.Success)
	}
	return status
}

type batchArgs struct {
	Operations          call.Pointer[rocm.CopyOperation]
	Count, Dependencies call.Uint32
	List                call.Pointer[hsabind.Signal]
}

func (f *Frontend) copyBatch(c call.Call, a *batchArgs) hsabind.Status {
	var copies []asyncCopy
	for _, operation := range a.Operations.List(uint64(a.Count.Get())) {
		if operation.Version != rocm.CopyOperationVersion || operation.Completion == 0 {
			return c.ForwardHSA()
		}
		for _, bytes := range transfersOf(&operation) {
			t := observe.Transfer{Transfer: bytes}
			if !f.allow(c, &t) {
				return hsabind.ErrorInvalidArgument
			}
			waits := a.Dependencies.Get() > 0 || operation.WaitFunction != 0
			copies = append(copies, asyncCopy{t, f.core.Work.Watch(operation.Completion), waits, operation.Completion})
		}
	}
	return f.submit(c, a.List.List(uint64(a.Dependencies.Get())), copies...)
}

// transfersOf leaves out indirect copies, whose addresses the GPU reads when it gets to them.
func transfersOf(p *rocm.CopyOperation) (all []mem.Transfer) {
	count := uint64(p.Entries)
	to := call.Pointer[mem.Address](p.Destination).List(count)
	switch {
	case p.Type == rocm.CopyBroadcast:
		for _, one := range to {
			all = append(all, mem.Linear(one, p.Source, p.Size))
		}
	case p.Type != rocm.CopyLinear && p.Type != rocm.CopySwap:
	case count > 0:
		all = mem.Linears(to, call.Pointer[mem.Address](p.Source).List(count), call.Pointer[uint64](p.Size).List(count))
	case p.Type == rocm.CopySwap:
		all = append(all, mem.Transfer{To: mem.Line(p.Destination, p.DestinationSize), From: mem.Line(p.Source, p.Size)})
	default:
		all = append(all, mem.Linear(p.Destination, p.Source, p.Size))
	}
	return all
}
