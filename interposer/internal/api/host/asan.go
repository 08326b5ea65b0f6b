package host

import (
	"slices"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

type asanArgs struct {
	rangeArgs
	Flags call.Word
	PC    uintptr
}

// asanReport hears of a CPU access that ASan has found, on a thread that holds ASan's locks. One in our memory
// gets our report in place of ASan's. Where ASan has printed its own, or must go on to, we add what only we know.
func (f *Frontend) asanReport(c call.Call, a *asanArgs) {
	access := mem.SpanOf(a.Start, max(a.Size, 1))
	if _, ours := f.core.Heap.At(a.Start); !ours {
		return
	}
	bad, found := f.core.Bounds.FirstBad(access, order.Now)
	if !found {
		return
	}
	finding := &diagnose.Finding{
		Access: diagnose.AccessTo(access, diagnose.DirectionOf(a.Flags&cabi.AccessIsWrite != 0)),
		By:     diagnose.Actor{Call: f.core.Stacks.Put(framesFrom(c.PCs(), a.PC), c.Thread())},
	}
	finding.Explain(f.core.Bounds.LocateInOurs(bad, f.core.Bounds.Origin(access)))
	if f.core.Instrumented(finding); a.Flags&cabi.AlreadyPrinted == 0 && f.core.Options.HaltOnError {
		f.core.Verdict.Report(finding) // returns only if it is suppressed, which ASan will not respect
	}
	f.core.Verdict.Amend(finding)
}

// framesFrom drops ASan's reporting functions from a stack. Pc is the return address of
// their call, or, for a function like memcpy that ASan intercepts, shortly before that.
func framesFrom(pcs []uintptr, pc uintptr) []uintptr {
	const shortly = 256
	first := slices.Index(pcs, pc)
	if first < 0 {
		first = slices.IndexFunc(pcs, func(other uintptr) bool { return other-pc < shortly })
	}
	return pcs[max(first, 0):]
}
