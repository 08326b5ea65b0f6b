// Package trap explains a kernel's trap: a failed assert, an abort, or a bounds check that the compiler added.
package trap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/inspect"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// reasonPrefix starts the name of the frame in which clang 22 says why it traps: PREFIX CATEGORY $ REASON.
const reasonPrefix = "__clang_trap_msg$"

// At explains a trap on the mock. Unless that ends the run, the program then hears of it as it would from a GPU.
func At(c *core.Core, d *work.Dispatch, site gpuevent.Site) {
	r := diagnose.Describe(&diagnose.Finding{Kind: report.KernelAbort, Label: "TRAP", By: diagnose.WorkItem(d, site)}, c.Verdict.Symbols)
	reason := takeReason(r)
	array, isSubscript := inspect.SubscriptAt(c.Verdict.Sink.SourceLine(r.Stack[0]), r.Stack[0].Column)
	calls := func(names ...string) bool {
		return slices.ContainsFunc(r.Stack, func(f report.Frame) bool { return slices.Contains(names, f.Function) })
	}
	switch {
	case strings.Contains(reason, "out of bounds") || reason == "" && isSubscript:
		describeIndex(r, d, site, array)
		c.Verdict.Emit(r)
		return
	case calls("__assert_fail", "__assertfail"):
		r.Detail = "an assert failed"
	case calls("abort", "abort()"):
		r.Detail = "abort was called"
	default:
		r.Detail = strings.TrimSuffix("a work-item trapped: "+reason, ": ")
		if r.Stack[0].File != "" && r.Stack[0].Column == 0 {
			r.Hints = append(r.Hints, "The compiler has merged several traps, so the line is a guess; -O0 keeps them apart. "+
				"In a build with -fsanitize=array-bounds, this is an index out of bounds.")
		}
	}
	if c.Options.DetectAPIErrors {
		c.Verdict.Emit(r)
	} else {
		c.Verdict.Sink.Describe(r.Detail+" on the GPU.", r)
	}
}

func takeReason(r *report.Report) string {
	named, ok := strings.CutPrefix(r.Stack[0].Function, reasonPrefix)
	if !ok || len(r.Stack) == 1 {
		return ""
	}
	_, reason, _ := strings.Cut(named, "$")
	r.Stack = r.Stack[1:]
	return reason
}

func describeIndex(r *report.Report, d *work.Dispatch, site gpuevent.Site, array string) {
	r.Kind, r.Detail = report.IndexOutOfBounds, "index out of bounds"
	if array != "" {
		r.Detail += " for '" + array + "'"
	}
	if t := inspect.ArrayType(d, site.PC, array); t != "" {
		r.Detail += ", of type " + t
	} else if all := inspect.Arrays(d, site); all != "" {
		r.Hints = append(r.Hints, fmt.Sprintf("The kernel's arrays are %s.", all))
	}
}

// InFlight is At for a GPU, which says only that one of its queues has had an exception.
func InFlight(c *core.Core, gpu mem.Place) {
	if !c.Options.DetectAPIErrors || c.ExactKernels {
		return
	}
	f := &diagnose.Finding{
		Kind: report.KernelAbort, Detail: "a failed assert, an abort or another trap", By: diagnose.Actor{OnGPU: true, GPU: gpu},
		Hints: []string{"A GPU does not say where. With device=mock, this gives the line."},
	}
	f.SuspectInFlight(slices.DeleteFunc(c.Work.Started(), func(d *work.Dispatch) bool { return d.GPU != gpu }))
	c.Verdict.Report(f)
}
