package host

import (
	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/bounds"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/report"
)

type releaseArgs struct {
	Range mem.Span
	How   cabi.Release
}

// release hears of host memory that is being given up while some of it is pinned.
func (f *Frontend) release(c call.Call, a *releaseArgs) {
	if f.mlocked.UnpinIn(c, a.Range); a.How == cabi.ReleaseMlocked {
		return
	}
	heapBlock := a.How == cabi.ReleaseFree || a.How == cabi.ReleaseRealloc
	found := f.core.Pins.Drop(a.Range, func(p *pin.Pin) bool { return p.IsPrograms() && (!heapBlock || p.TakenFor(a.Range)) })
	if len(found) == 0 {
		return
	}
	for _, p := range found {
		f.core.Unpinned(c, p.Span)
	}
	unpin := "hsa_amd_memory_unlock"
	if found[0].Kind == pin.HIP {
		unpin = "hipHostUnregister"
	}
	finding := bounds.In(c, report.FreeWhilePinned, a.Range.Start)
	finding.Detail, finding.By.Trim = a.How.String(), diagnose.TrimASan
	finding.Regions = []diagnose.Region{diagnose.Pin(found[0], max(a.Range.Start, found[0].Start))}
	finding.Hints = []string{"Unpin it first, with " + unpin + ". The GPU still uses these pages, which the next allocation may be given."}
	f.core.Verdict.Report(finding)
}
