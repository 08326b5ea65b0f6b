package hip

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/report"
)

// symbolArgs has the symbol in To or in From.
type symbolArgs struct {
	To, From     mem.Address
	Size, Offset uint64
	_            call.Word
}

type symbolAsyncArgs struct {
	symbolArgs
	Stream rocm.Stream
}

func (a *symbolArgs) upload() mem.Transfer   { return mem.Transfer{From: mem.Line(a.From, a.Size)} }
func (a *symbolArgs) download() mem.Transfer { return mem.Transfer{To: mem.Line(a.To, a.Size)} }

func (f *Frontend) copyToSymbol(c call.Call, a *symbolArgs) hsabind.HIPError {
	return f.symbolCopy(c, observe.Transfer{Transfer: a.upload(), Blocking: true}, a, a.To, report.Write)
}

func (f *Frontend) copyToSymbolAsync(c call.Call, a *symbolAsyncArgs) hsabind.HIPError {
	return f.symbolCopy(c, onStream(c, a.upload(), a.Stream), &a.symbolArgs, a.To, report.Write)
}

func (f *Frontend) copyFromSymbol(c call.Call, a *symbolArgs) hsabind.HIPError {
	return f.symbolCopy(c, observe.Transfer{Transfer: a.download(), Blocking: true}, a, a.From, report.Read)
}

func (f *Frontend) copyFromSymbolAsync(c call.Call, a *symbolAsyncArgs) hsabind.HIPError {
	return f.symbolCopy(c, onStream(c, a.download(), a.Stream), &a.symbolArgs, a.From, report.Read)
}

// symbolCopy looks the symbol up only when HIP, which knows its size, has refused the copy.
func (f *Frontend) symbolCopy(c call.Call, t observe.Transfer, a *symbolArgs, symbol mem.Address, direction report.Direction) hsabind.HIPError {
	if t.OfSymbol = true; !f.allow(c, &t, false) {
		return hsabind.HIPErrorInvalidValue
	}
	t.Symbol = f.symbolBytes(t.Stream, symbol, a)
	status := f.forward(c, t)
	if status == hsabind.HIPSuccess {
		return status
	}
	if variable, ok := f.findSymbol(symbol); ok && mem.Add(a.Offset, a.Size) > variable.Size() {
		bad := mem.SpanOf(variable.Start, max(a.Offset, variable.Size())).End
		finding := bounds.In(c, report.GlobalBufferOverflow, bad)
		finding.Access = &report.Access{Direction: direction, Address: report.Address(mem.SpanOf(variable.Start, a.Offset).End), Size: a.Size}
		if found := f.core.Bounds.LocateInOurs(variable.Start, nil).Variable; found != nil {
			finding.Regions = []diagnose.Region{diagnose.Variable(found, bad)}
		}
		f.core.Verdict.Report(finding)
	} else {
		f.refusals.SymbolTransfer(c, t, status)
	}
	return c.ForwardHIP() // fails again, which restores HIP's last error
}

// symbolBytes is empty unless the check for stream races needs it.
func (f *Frontend) symbolBytes(stream rocm.Stream, symbol mem.Address, a *symbolArgs) mem.Span {
	if f.core.Streams != nil && !f.capturing(stream) {
		if variable, ok := f.findSymbol(symbol); ok && mem.Add(a.Offset, a.Size) <= variable.Size() {
			return mem.SpanOf(variable.Start+mem.Address(a.Offset), a.Size)
		}
	}
	return mem.Span{}
}

func (f *Frontend) findSymbol(symbol mem.Address) (mem.Span, bool) {
	var start mem.Address
	var size uint64
	address, length := f.core.HIP.Function("hipGetSymbolAddress"), f.core.HIP.Function("hipGetSymbolSize")
	found := address != 0 && length != 0 &&
		address.Call(uintptr(unsafe.Pointer(&start)), uintptr(symbol)) == 0 && length.Call(uintptr(unsafe.Pointer(&size)), uintptr(symbol)) == 0
	return mem.SpanOf(start, size), found
}
