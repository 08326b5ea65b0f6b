package instrumented

import (
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/inspect"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// From clang 20 on, an instrumented kernel keeps its __shared__ variables in a buffer from its own
// malloc, with redzones between them. That buffer is known by their pattern in the shadow.

// explainInLDS makes a finding an overflow of LDS, if its bad byte is in such a buffer.
func (k *Check) explainInLDS(f *diagnose.Finding, d *work.Dispatch, bad mem.Address) {
	const alignment, widestRedzone = 8, 1 << 16
	variables := inspect.MovedLDS(d)
	if len(variables) < 2 { // the first is the compiler's own
		return
	}
	last := variables[len(variables)-1]
	for offset := bad % alignment; offset < last.End+min(last.End, widestRedzone)+64; offset += alignment {
		if !k.hasPattern(bad-offset, variables) {
			continue
		}
		nearest := variables[1] // a redzone follows its variable
		for _, v := range variables[2:] {
			if v.Start <= offset {
				nearest = v
			}
		}
		region := diagnose.Segment(d, gpuevent.LDS, bad)
		region.Span, region.Moved = mem.SpanOf(bad-offset+nearest.Start, nearest.Size()), true
		f.Kind, f.Address, f.Regions = report.LDSBufferOverflow, bad, []diagnose.Region{region}
		return
	}
}

// hasPattern reports whether a buffer starts at an address, and each variable in it ends at a redzone.
func (k *Check) hasPattern(base mem.Address, variables []mem.Span) bool {
	_, afterHeader := k.core.Shadow.FirstPoisoned(shadow.Address(base-1), shadow.Address(base))
	return afterHeader && !slices.ContainsFunc(variables, func(v mem.Span) bool {
		first, found := k.core.Shadow.FirstPoisoned(shadow.Address(base+v.Start), shadow.Address(base+v.End+1))
		return !found || first != shadow.Address(base+v.End)
	})
}
