package hang

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
)

// describe makes the report of a kernel from its waves. Its own stack is that of the likeliest cause.
func (w *Watch) describe(k Kernel, waves []survey.Wave) *report.Report {
	slices.SortFunc(waves, func(a, b survey.Wave) int {
		return cmp.Or(cmp.Compare(a.Activity, b.Activity), compareIDs(a.Workgroup, b.Workgroup), compareIDs(a.WorkItem, b.WorkItem))
	})
	first := waves[0]
	f := &diagnose.Finding{Kind: report.KernelTimeout, By: diagnose.WorkItem(k.Dispatch, first.Site)}
	if a := mem.Address(first.Address); first.Activity == survey.Polling && first.Space == gpuevent.Global {
		f.Regions = diagnose.Regions(w.core.Heap.SnapshotAt(a), a)
	} else if first.Activity == survey.Polling {
		f.Regions = []diagnose.Region{diagnose.Segment(k.Dispatch, first.Space, a)}
	}
	r := diagnose.Describe(f, w.core.Verdict.Symbols)
	r.Waves = w.group(waves)
	if d := r.Dispatch; d != nil {
		total := uint64(d.Grid[0]) * uint64(d.Grid[1]) * uint64(d.Grid[2])
		r.Hints = append(r.Hints, progress(k.Finished, total, waves))
	}
	return r
}

func compareIDs(a, b [3]uint32) int {
	return cmp.Or(cmp.Compare(a[2], b[2]), cmp.Compare(a[1], b[1]), cmp.Compare(a[0], b[0]))
}

func progress(finished, total uint64, waves []survey.Wave) string {
	resident := map[[3]uint32]bool{}
	for _, wave := range waves {
		resident[wave.Workgroup] = true
	}
	text := fmt.Sprintf("Workgroups: %d finished, %d running", finished, len(resident))
	if waiting := total - min(total, finished+uint64(len(resident))); waiting > 0 {
		text += fmt.Sprintf(", %d not started", waiting)
		if waves[0].Activity == survey.Polling {
			text += ". Only a cooperative launch may wait for a later workgroup"
		}
	}
	return text + "."
}

// group counts the waves that do the same at the same lines.
func (w *Watch) group(waves []survey.Wave) (groups []report.Waves) {
	activities := [...]report.Activity{survey.Polling: report.Polling, survey.Running: report.Running, survey.AtBarrier: report.AtBarrier}
	for _, wave := range waves {
		group := report.Waves{
			Count: 1, Activity: activities[wave.Activity], First: report.Lane{Workgroup: wave.Workgroup, WorkItem: wave.WorkItem},
			Stack: diagnose.DeviceStack(wave.Site, w.core.Verdict.Symbols), Address: report.Address(wave.Address), Value: wave.Value,
		}
		if wave.Space == gpuevent.LDS {
			group.Memory = "LDS"
		}
		i := slices.IndexFunc(groups, func(g report.Waves) bool {
			return g.Activity == group.Activity && slices.EqualFunc(g.Stack, group.Stack, sameLine)
		})
		if i >= 0 {
			groups[i].Count++
		} else {
			groups = append(groups, group)
		}
	}
	return groups
}

func sameLine(a, b report.Frame) bool {
	return a.PC == b.PC || a.Line > 0 && a.Line == b.Line && a.File == b.File && a.Function == b.Function
}
