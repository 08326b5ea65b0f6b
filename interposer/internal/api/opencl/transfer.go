package opencl

import (
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/report"
)

// use is a part of a memory object that a call reads or writes. Only the object is known if Size is 0.
type use struct {
	Object       memory
	Offset, Size uint64
	Direction    report.Direction
	Host         mem.Address // the other side of a copy, if that is the host's
}

// events is the three arguments that end every enqueuing call.
type events [3]call.Word

func transfer[A interface{ uses() []use }](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *A) status {
		if refused := f.check(c, (*a).uses()...); refused != success {
			return refused
		}
		return f.forwardTransfer(c)
	})
}

// sharedTransfer is for shared virtual memory, which the runtime does not hold to any bounds.
func sharedTransfer[A interface{ transfer() mem.Transfer }](f *Frontend, name string) call.Hook {
	return call.Checked(name, func(c call.Call, a *A) status {
		if f.core.Verdict.Report(f.core.Bounds.Transfer(c, (*a).transfer(), order.Now)) {
			return invalidValue
		}
		return f.forwardTransfer(c)
	}).With(call.PinsAsNeeded)
}

func (f *Frontend) forwardTransfer(c call.Call) status {
	result := status(c.Forward())
	if result.isMistake() {
		f.refusals.Transfer(c, result.String())
	}
	return result
}

func (f *Frontend) transferHooks() []call.Hook {
	return []call.Hook{
		transfer[readArgs](f, "clEnqueueReadBuffer"),
		transfer[writeArgs](f, "clEnqueueWriteBuffer"),
		transfer[copyArgs](f, "clEnqueueCopyBuffer"),
		transfer[fillArgs](f, "clEnqueueFillBuffer"),
		transfer[objectArgs[[12]call.Word]](f, "clEnqueueReadBufferRect"),
		transfer[objectArgs[[12]call.Word]](f, "clEnqueueWriteBufferRect"),
		transfer[copyRectangleArgs](f, "clEnqueueCopyBufferRect"),
		transfer[objectArgs[[4]call.Word]](f, "clEnqueueUnmapMemObject"),
		call.Checked("clEnqueueMapBuffer", f.mapBuffer),
		sharedTransfer[sharedCopyArgs](f, "clEnqueueSVMMemcpy"),
		sharedTransfer[sharedFillArgs](f, "clEnqueueSVMMemFill"),
	}
}

// check returns the status for a call that is left out after a report.
func (f *Frontend) check(c call.Call, uses ...use) status {
	for _, u := range uses {
		var access *report.Access
		if u.Size > 0 {
			access = &report.Access{Direction: u.Direction, Address: report.Address(u.Offset), Size: u.Size}
		}
		if f.usesReleased(c, u.Object, access) {
			return invalidMemory
		}
		if f.core.Verdict.Report(f.overflow(c, u, access)) {
			return invalidValue
		}
	}
	return success
}

func (f *Frontend) overflow(c call.Call, u use, access *report.Access) *diagnose.Finding {
	if o := f.find(u.Object); o != nil && access != nil && mem.Add(u.Offset, u.Size) > o.size {
		bad := max(u.Offset, o.size)
		finding := bounds.In(c, report.HeapBufferOverflow, mem.Address(bad))
		finding.Access, finding.Regions = access, []diagnose.Region{o.region(bad)}
		return finding
	}
	if u.Host == 0 {
		return nil
	}
	return f.core.Bounds.OnHost(c, mem.SpanOf(u.Host, u.Size), diagnose.DirectionOf(u.Direction == report.Read))
}

type readArgs struct {
	_            queue
	Buffer       memory
	_            call.Word
	Offset, Size uint64
	Host         mem.Address
	_            events
}

func (a readArgs) uses() []use { return []use{{a.Buffer, a.Offset, a.Size, report.Read, a.Host}} }

type writeArgs readArgs

func (a writeArgs) uses() []use { return []use{{a.Buffer, a.Offset, a.Size, report.Write, a.Host}} }

type copyArgs struct {
	_                          queue
	From, To                   memory
	FromOffset, ToOffset, Size uint64
	_                          events
}

func (a copyArgs) uses() []use {
	return []use{{a.From, a.FromOffset, a.Size, report.Read, 0}, {a.To, a.ToOffset, a.Size, report.Write, 0}}
}

type fillArgs struct {
	_            queue
	Buffer       memory
	_            [2]call.Word
	Offset, Size uint64
	_            events
}

func (a fillArgs) uses() []use { return []use{{a.Buffer, a.Offset, a.Size, report.Write, 0}} }

type objectArgs[Rest any] struct {
	_      queue
	Object memory
	_      Rest
}

func (a objectArgs[Rest]) uses() []use { return []use{{Object: a.Object}} }

type copyRectangleArgs struct {
	_        queue
	From, To memory
	_        [7]call.Word
	_        events
}

func (a copyRectangleArgs) uses() []use { return []use{{Object: a.From}, {Object: a.To}} }

type sharedCopyArgs struct {
	_        queue
	_        call.Word
	To, From mem.Address
	Size     uint64
	_        events
}

func (a sharedCopyArgs) transfer() mem.Transfer { return mem.Linear(a.To, a.From, a.Size) }

type sharedFillArgs struct {
	_    queue
	To   mem.Address
	_    [2]call.Word
	Size uint64
	_    events
}

func (a sharedFillArgs) transfer() mem.Transfer { return mem.Transfer{To: mem.Line(a.To, a.Size)} }

type mapArgs struct {
	_            queue
	Buffer       memory
	_            [2]call.Word
	Offset, Size uint64
	_            events
	Status       call.Pointer[status]
}

func (f *Frontend) mapBuffer(c call.Call, a *mapArgs) uintptr {
	if f.check(c, use{a.Buffer, a.Offset, a.Size, report.UnknownDirection, 0}) != success {
		refuse(a.Status)
		return 0
	}
	return c.Forward()
}
