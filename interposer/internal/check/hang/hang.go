// Package hang says where kernels are that do not end: after kernel_timeout, on request, and when one cannot go on after a report.
package hang

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

const (
	tick = 100 * time.Millisecond

	// How long a kernel may finish no workgroup after a bad access: if it keeps making those, and otherwise.
	strayingPatience, patience = 2 * time.Second, 10 * time.Second
)

// Kernel is one that the mock is running.
type Kernel struct {
	*work.Dispatch
	Started  time.Time
	Finished uint64 // workgroups
	Reported bool   // it has made a bad access
	Survey   func() []survey.Wave
}

// Watch is safe for concurrent use.
type Watch struct {
	core    *core.Core
	running func() []Kernel // nil on a device that does not show its kernels

	surveying sync.Mutex

	// These belong to the goroutine that keeps time.
	histories map[*work.Dispatch]history
	inFlight  []*work.Dispatch
	changed   time.Time // when that did
}

// history is what has been seen of a kernel.
type history struct {
	finished             uint64
	progressed, surveyed time.Time
	excused              bool // its time-out was suppressed
}

// Start keeps time for kernels, if the options need that. Running may be nil.
func Start(c *core.Core, running func() []Kernel) *Watch {
	w := &Watch{core: c, running: running}
	if c.Options.Checks && (c.Options.KernelTimeout > 0 || running != nil && !c.Options.HaltOnError) {
		go w.keepTime()
	}
	return w
}

func (w *Watch) timeout() time.Duration {
	return time.Duration(w.core.Options.KernelTimeout) * time.Second
}

func (w *Watch) keepTime() {
	defer w.core.Verdict.Contain("the watch for kernels that hang")
	for range time.Tick(tick) {
		if w.running == nil {
			w.lookFromOutside()
			continue
		}
		histories := map[*work.Dispatch]history{}
		for _, k := range w.running() {
			histories[k.Dispatch] = w.look(k, w.histories[k.Dispatch])
		}
		w.histories = histories
	}
}

func (w *Watch) look(k Kernel, h history) history {
	now := time.Now()
	if !k.Reported || k.Finished != h.finished || h.progressed.IsZero() {
		h.finished, h.progressed = k.Finished, now
	}
	if w.timeout() > 0 && now.Sub(k.Started) >= w.timeout() && !h.excused {
		if waves := w.survey(k); waves != nil {
			r := w.describe(k, waves)
			r.Detail = w.timeoutDetail()
			w.timedOut(r)
			h.excused = true
		}
	}
	if stalled := now.Sub(h.progressed); stalled >= strayingPatience && now.Sub(h.surveyed) >= time.Second {
		waves := w.survey(k)
		strays := slices.ContainsFunc(waves, func(wave survey.Wave) bool { return wave.Strays })
		if h.surveyed = now; strays || waves != nil && stalled >= patience && w.timeout() == 0 {
			w.core.Verdict.Sink.Describe(fmt.Sprintf("the kernel has finished no workgroup in the %d s since its bad access, "+
				"so the program cannot go on.", int(stalled.Seconds())), w.describe(k, waves))
			w.core.Verdict.FailRun()
			w.core.Verdict.Halt()
		}
	}
	return h
}

// lookFromOutside cannot tell a kernel that runs from one that waits for another queue.
// So it counts the time in which no kernel has ended, and no stream has waited for the host.
func (w *Watch) lookFromOutside() {
	started := w.core.Work.Started()
	ended := slices.ContainsFunc(w.inFlight, func(d *work.Dispatch) bool { return !slices.Contains(started, d) })
	if ended || len(w.inFlight) == 0 || w.core.Timeline.Blocked() || w.core.Work.Holding() {
		w.changed = time.Now()
	}
	if w.inFlight = started; time.Since(w.changed) >= w.timeout() {
		r := w.describeInFlight(started)
		r.Detail = w.timeoutDetail()
		w.timedOut(r)
		w.changed = time.Now()
	}
}

func (w *Watch) timeoutDetail() string {
	return fmt.Sprintf("still running after %d s", w.core.Options.KernelTimeout)
}

// timedOut ends the run, also with halt_on_error=0, unless the report is suppressed.
func (w *Watch) timedOut(r *report.Report) {
	if w.core.Verdict.Emit(r) {
		w.core.Verdict.Halt()
	}
}

func (w *Watch) survey(k Kernel) []survey.Wave {
	w.surveying.Lock()
	defer w.surveying.Unlock()
	return k.Survey()
}

// Show prints where the running kernels are, after a reason, and reports whether there are any.
func (w *Watch) Show(reason string) (shown bool) {
	sink := w.core.Verdict.Sink
	if w.running == nil {
		started := w.core.Work.Started()
		if started != nil {
			sink.Describe(reason+" while kernels are in flight:", w.describeInFlight(started))
		}
		return started != nil
	}
	for _, k := range w.running() {
		if waves := w.survey(k); waves != nil {
			sink.Describe(fmt.Sprintf("%s while a kernel has been running for %.1f s:", reason, time.Since(k.Started).Seconds()), w.describe(k, waves))
			shown = true
		}
	}
	return shown
}

func (w *Watch) describeInFlight(started []*work.Dispatch) *report.Report {
	f := &diagnose.Finding{
		Kind: report.KernelTimeout, By: diagnose.Actor{OnGPU: true, GPU: started[0].GPU},
		Hints: []string{"A GPU does not say where its waves are. With device=mock, this gives their lines."},
	}
	f.SuspectInFlight(started)
	return diagnose.Describe(f, w.core.Verdict.Symbols)
}
