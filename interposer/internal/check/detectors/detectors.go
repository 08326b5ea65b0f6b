// Package detectors attaches the tools of internal/detect to the kernels that the mock runs, and reports their findings.
package detectors

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/detect/barrier"
	"github.com/hsasan/hsasan/internal/detect/race"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/kernelfilter"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Selection is the kernels that the option "kernels" names. All detectors share one.
type Selection struct {
	core     *core.Core
	filter   kernelfilter.Filter
	answers  sync.Map // by symbol, as demangling and matching take longer than a small launch
	launched atomic.Bool
	matched  atomic.Bool
}

var _ observe.Exit = (*Selection)(nil)

// NewSelection returns the selection, which is to be added to the observers.
func NewSelection(c *core.Core) *Selection {
	return &Selection{core: c, filter: kernelfilter.Parse(c.Options.Kernels)}
}

// Selects reports whether a kernel is to be watched.
func (s *Selection) Selects(k *code.Kernel) bool {
	if len(s.filter) == 0 || k == nil {
		return len(s.filter) == 0
	}
	answer, known := s.answers.Load(k.Name)
	if !known {
		answer = s.filter.Selects(k.DisplayName())
		s.answers.Store(k.Name, answer)
		s.launched.Store(true)
		s.matched.CompareAndSwap(false, answer.(bool))
	}
	return answer.(bool)
}

// Exited implements observe.Exit. A mistyped pattern must not pass for a clean run.
func (s *Selection) Exited() {
	if s.launched.Load() && !s.matched.Load() {
		s.core.Verdict.Sink.Notice("no kernel that ran matches kernels=%s, so none was prechecked, or checked for races or uninitialised values.",
			s.core.Options.Kernels)
	}
}

// Races returns the checks of detect_races. Where the device does not show what kernels do, it says so and returns none.
func Races(s *Selection) []observe.Kernels {
	if !s.core.FollowsKernels() {
		s.core.Verdict.Sink.Notice("kernels are not checked for races or divergent barriers: detect_races needs precheck, or device=mock and mock_checks=1.")
		return nil
	}
	// A divergent barrier may be the cause of a race, so it is reported first.
	return []observe.Kernels{check{s, watchBarriers}, check{s, (&atomics{verdict: &s.core.Verdict}).watchAccesses}}
}

// check gives each selected kernel a tool.
type check struct {
	selection *Selection
	newTool   func(*work.Dispatch, detect.Reporter) gpuevent.Tool
}

// Watch implements observe.Kernels.
func (k check) Watch(d *work.Dispatch) gpuevent.Tool {
	if !k.selection.Selects(d.Kernel) {
		return nil
	}
	return k.newTool(d, Reporter(k.selection.core, d))
}

func watchBarriers(d *work.Dispatch, report detect.Reporter) gpuevent.Tool {
	// OpenMP's runtimes park their workers at one barrier, and release them from another, with one lane.
	// Assembly is written for the hardware's barrier, which counts waves wherever they are.
	if k := d.Kernel; k != nil && (k.Object.Assembled || strings.HasPrefix(k.Name, "__omp_offloading_") || strings.Contains(k.Name, "._omp_fn.")) {
		return nil
	}
	return barrier.New(report)
}

func (a *atomics) watchAccesses(d *work.Dispatch, report detect.Reporter) gpuevent.Tool {
	shape := race.Shape{Grid: d.Grid}
	for i, width := range d.Workgroup {
		shape.Workgroup[i] = uint32(width)
	}
	detector := race.New(shape, report)
	detector.IsAtomic = a.has
	return detector
}
