package hip

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/report"
)

type ipcHandleArgs struct {
	_       call.Word
	Pointer mem.Address
}

// ipcGetHandle warns of a handle taken from inside a buffer. What the importer then gets,
// the buffer's start or that pointer, depends on the HIP release.
func (f *Frontend) ipcGetHandle(c call.Call, a *ipcHandleArgs) hsabind.HIPError {
	target, ok := f.core.Heap.At(a.Pointer)
	if !ok || !target.Family.IsHIP() {
		return c.ForwardHIP()
	}
	if f.core.Verdict.Report(f.core.Bounds.Range(c, mem.SpanOf(a.Pointer, 1), report.Read, order.Now)) {
		return hsabind.HIPErrorInvalidValue
	}
	if buffer := target.User; buffer.Has(a.Pointer) && a.Pointer != buffer.Start {
		f.core.Verdict.NoticeOnce("warning: hipIpcGetMemHandle was given an interior pointer, %d bytes inside a %d-byte buffer. "+
			"The handle shares the whole buffer, and the importer may get its start instead; "+
			"share the start and send the offset.\n%s", a.Pointer-buffer.Start, buffer.Size(), userFrame{f, c})
	}
	return c.ForwardHIP()
}

// userFrame is symbolized only if it is printed.
type userFrame struct {
	*Frontend
	call call.Call
}

func (u userFrame) String() string {
	frame, _ := u.core.Verdict.Symbols.Host(u.call.Stack().Stack).UserFrame()
	return report.FormatStack(report.Stack{frame})
}
