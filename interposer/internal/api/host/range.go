package host

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

type hostRangeArgs struct {
	rangeArgs
	Written call.Word
}

// hostRange hears of a map clause that is longer than its block. LLVM's runtime would copy it through a buffer of its own.
func (f *Frontend) hostRange(c call.Call, a *hostRangeArgs) {
	f.core.Verdict.Report(f.core.Bounds.OnHost(c, mem.SpanOf(a.Start, a.Size), diagnose.DirectionOf(a.Written != 0)))
}
