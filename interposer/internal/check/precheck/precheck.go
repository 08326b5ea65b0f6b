// Package precheck gives exact reports on a device that cannot be watched. It holds a launch, runs some or all of
// its workgroups on the CPU over a private copy of the memory that they touch, and then lets the device run it unchanged.
//
// Workgroups may run in any order, so what the chosen ones do first is something that the device could do too.
// When that is in doubt, the trial is given up, and nothing more is reported from it.
package precheck

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/check/detectors"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/verdict"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock/compute"
)

// Attach gives a run on the CPU the checker and the tools of its launch.
type Attach func(*work.Dispatch, *compute.Dispatch)

// Check is safe for concurrent use.
type Check struct {
	core      *core.Core
	selection *detectors.Selection
	attach    Attach
	reader    reader
	schedule  *schedule
	tally     tally

	engine    *compute.Engine
	codeEpoch atomic.Uint64 // of what the engine has decoded
	trials    sync.Map      // those under way, by their *work.Launch

	foreseen [math.MaxInt8 + 1]atomic.Pointer[diagnose.Finding] // for each GPU, an access that a fault would confirm
}

var _ interface {
	work.Gatekeeper
	verdict.Reviewer
	observe.Releases
	observe.Untracked
	observe.Unloading
	observe.Exit
} = (*Check)(nil)

// New returns the check, which is to be added to the core's observers.
func New(c *core.Core, selection *detectors.Selection, attach Attach) *Check {
	k := &Check{core: c, selection: selection, attach: attach, engine: compute.NewEngine(), reader: reader{doorbell: c.Doorbell}}
	k.schedule = newSchedule(c.Options.Precheck == options.PrecheckSample, time.Now())
	c.Work.SetGatekeeper(k)
	c.Verdict.Reviewer = k
	return k
}

// Prepare implements work.Gatekeeper. Looking a function up takes the dynamic linker's lock,
// which a library's constructor holds while it waits for its kernel.
func (k *Check) Prepare(rt *runtimes.Loaded, gpu mem.Place) {
	for _, name := range []string{
		"hsa_amd_signal_create", "hsa_signal_destroy", "hsa_signal_add_screlease", "hsa_signal_wait_scacquire", "hsa_amd_pointer_info",
		"hsa_amd_svm_attributes_get",
	} {
		rt.Real(name)
	}
	if target.Named(rt.Archs[gpu]) != nil {
		k.reader.prepare(rt, gpu)
	}
}

// Hold implements work.Gatekeeper. HIP's own kernels were checked as the copies that they make.
func (k *Check) Hold(d *work.Dispatch) work.Errand {
	if d.Kernel.IsHIPs() {
		return nil
	}
	k.tally.launched(d)
	rt := k.core.HSA.Load()
	switch {
	case rt == nil || !k.selection.Selects(d.Kernel):
		return nil
	case d.Kernel == nil:
		k.tally.gaveUp(d, "its code object cannot be read")
		return nil
	case d.Kernel.Instrumented():
		k.tally.gaveUp(d, "it was built with -fsanitize=address, and checks itself")
		return nil
	case target.Named(rt.Archs[d.GPU]) == nil:
		k.tally.gaveUp(d, doubt("hsasan cannot run the code of a "+rt.Archs[d.GPU]))
		return nil
	}
	turn, ok := k.schedule.admit(d, time.Now())
	if !ok {
		return nil
	}
	return func(ctx context.Context, held work.Held) {
		began := time.Now()
		if k.schedule.start(&turn, began) {
			k.try(ctx, &trial{check: k, rt: rt, dispatch: d, held: held, turn: turn})
		}
		k.schedule.end(turn, time.Since(began))
	}
}

func (k *Check) try(ctx context.Context, t *trial) {
	if epoch := k.core.Code.Epoch(); k.codeEpoch.Load() != epoch {
		k.engine.InvalidateCode()
		k.codeEpoch.Store(epoch)
	}
	d := t.dispatch
	k.trials.Store(&d.Launch, t)
	defer k.trials.Delete(&d.Launch)
	finished, why := t.run(ctx)
	d.Prechecked.Store(why == "" && finished == gridOf(d).count())
	k.schedule.noteWait(t.turn, why == errWaits || why == errLasts)
	k.tally.ran(d, finished, why)
}

// trialOf returns the trial that made a finding, or nil.
func (k *Check) trialOf(f *diagnose.Finding) *trial {
	t, _ := k.trials.Load(f.By.Launch)
	found, _ := t.(*trial)
	return found
}

// Doubts implements verdict.Reviewer.
func (k *Check) Doubts(f *diagnose.Finding) bool {
	t := k.trialOf(f)
	if t == nil || !t.stands() {
		return t != nil
	}
	// A GPU may have been given host memory in ways that we cannot see. If it has not, it is about to fault.
	if _, unsure := t.unregistered.Load(mem.PageOf(f.Address)); unsure {
		k.foreseen[t.dispatch.GPU].Store(f)
		t.giveUp(errUnknown)
		return true
	}
	return false
}

// Foreseen implements verdict.Reviewer.
func (k *Check) Foreseen(fault *diagnose.Finding) *diagnose.Finding {
	if fault.By.GPU < 0 {
		return nil
	}
	f := k.foreseen[fault.By.GPU].Load()
	if f == nil || mem.PageOf(f.Address) != mem.PageOf(fault.Address) ||
		!slices.Contains(fault.Suspects, diagnose.Kernels(*f.By.Launch)[0]) {
		return nil
	}
	f.Hints = append(f.Hints, "precheck found this on the CPU, and the GPU then faulted on that page.")
	return f
}

// Annotate implements verdict.Reviewer.
func (k *Check) Annotate(f *diagnose.Finding) bool {
	t := k.trialOf(f)
	if t == nil {
		return false
	}
	if p := t.overrunPin(f.Address); p != nil && f.Kind == report.WildAccess {
		f.Kind, f.Regions, f.Hints = report.HeapBufferOverflow, []diagnose.Region{diagnose.Pin(p, f.Address)}, nil
	}
	f.Hints = append(f.Hints, "precheck found this on the CPU, before the GPU ran the launch.")
	return true
}

// Releasing implements observe.Releases.
func (k *Check) Releasing(_ call.Call, r mem.Span, _ heap.Ref) {
	if rt := k.core.HSA.Load(); rt != nil {
		k.reader.awaitLateCopies(len(rt.GPUs), r)
	}
}

// Untracked implements observe.Untracked.
func (k *Check) Untracked() { k.tally.untracked.Store(true) }

// Unloading implements observe.Unloading.
func (k *Check) Unloading() { k.reader.clear() }

// Exited implements observe.Exit.
func (k *Check) Exited() {
	k.core.Verdict.Sink.Notice("%s", k.tally.describe(k.core.Options.Precheck, k.schedule.total()))
}
