package precheck

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/check/trap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// doubt is why a trial is inconclusive.
type doubt string

func (d doubt) Error() string { return string(d) }

const (
	errWaits      doubt = "it waits for the host, another kernel or a workgroup that was not run"
	errLasts      doubt = "a workgroup did not end, and may be waiting"
	errOutOfTime  doubt = "the time for prechecks was spent"
	errChanged    doubt = "its memory was changed by others meanwhile"
	errUnreadable doubt = "its memory could not be read"
	errUnknown    doubt = "it uses host memory that the runtime does not know"
	errTooLarge   doubt = "it touches more memory than the host can copy"
	errCallsHost  doubt = "it asks the host for more than printf"
	errTraps      doubt = "it traps"
	errCutShort   doubt = "its queue could not be held"
)

// trial is one launch's run on the CPU.
type trial struct {
	check    *Check
	rt       *runtimes.Loaded
	dispatch *work.Dispatch
	held     work.Held
	turn     turn

	ctx    context.Context
	giveUp context.CancelCauseFunc
	view   view
	onCPU  compute.Dispatch

	unregistered sync.Map // the pages of host memory that it met, and that the GPU seems to have no access to

	mu               sync.Mutex
	progress         uint64 // workgroups that have ended and windows that have been copied
	polling, running stretch
}

// stretch is a run of turns.
type stretch struct {
	turns int
	began time.Time
}

// extend reports whether the stretch has become too long. It counts turns as well as time, since
// a busy host may leave the workgroups without a core.
func (s *stretch) extend(now time.Time, limit time.Duration) bool {
	const leastTurns = 16
	if s.turns++; s.turns == 1 {
		s.began = now
	}
	return s.turns >= leastTurns && now.Sub(s.began) > limit
}

// run returns how many workgroups ran to their end, and why the others did not.
func (t *trial) run(ctx context.Context) (finished uint64, why doubt) {
	if ctx.Err() != nil {
		return 0, errCutShort
	}
	t.ctx, t.giveUp = context.WithCancelCause(ctx)
	defer t.giveUp(nil)
	if t.turn.limit > 0 {
		defer time.AfterFunc(t.turn.limit, func() { t.giveUp(errOutOfTime) }).Stop()
	}
	t.view = view{source: t, window: t.turn.window, room: hostRoom(), fail: t.giveUp}
	defer t.view.close()
	if !t.prepare() {
		return 0, errTooLarge
	}
	err := t.check.engine.Run(t.ctx, &t.onCPU)
	if trapped, ok := errors.AsType[*compute.TrapError](err); ok && t.stands() {
		trap.At(t.check.core, t.dispatch, siteOf(trapped.Site))
	}
	if cause := context.Cause(t.ctx); cause != nil {
		err = cause
	}
	return t.onCPU.Finished.Load(), doubtOf(err)
}

func siteOf(s compute.Site) gpuevent.Site {
	site := gpuevent.Site{PC: gpuevent.Address(s.PC), Workgroup: s.Workgroup, WorkItem: s.WorkItem}
	for _, caller := range s.Callers {
		site.Callers = append(site.Callers, gpuevent.Address(caller))
	}
	return site
}

// handedOver is what the command processor gives a kernel's waves the addresses of.
type handedOver struct {
	packet hsabind.Packet
	queue  [256]byte // an amd_queue_t
}

func (t *trial) prepare() bool {
	page, ok := t.view.ownPage()
	if !ok {
		return false
	}
	d, given := t.dispatch, hsabind.At[handedOver](page)
	given.packet = t.held.Packet
	readDirectly(t.held.Queue, given.queue[:])
	shape := gridOf(d)
	t.onCPU = compute.Dispatch{
		Arch: isa.Arch(t.rt.Archs[d.GPU]), GPU: int(d.GPU),
		Packet: compute.Address(page), Queue: compute.Address(hsabind.AddressOf(&given.queue)), ID: t.held.Index,
		KernelObject: compute.Address(given.packet.KernelObject), Kernarg: compute.Address(given.packet.Kernarg),
		Grid: shape.items, Workgroup: shape.workgroup, LDSSize: d.LDSSize, ScratchSize: d.ScratchSize,
		Pages: &t.view, Interrupt: func(uint32) { t.answerHostcalls() }, Stalled: t.stalled,
	}
	if t.check.schedule.samples {
		t.onCPU.Groups = shape.sample(t.turn.number)
	}
	t.check.attach(d, &t.onCPU)
	return true
}

func doubtOf(err error) doubt {
	if why, ok := errors.AsType[doubt](err); ok || err == nil {
		return why
	}
	if _, ok := errors.AsType[*compute.TrapError](err); ok {
		return errTraps
	}
	if _, ok := errors.AsType[*compute.PageFaultError](err); ok {
		return errUnreadable
	}
	if errors.Is(err, context.Canceled) {
		return errCutShort
	}
	text, _, _ := strings.Cut(err.Error(), "\n")
	return doubt(text)
}

// stalled gives up on workgroups that wait for what cannot happen in a private copy of memory.
// Not every wait looks like polling: waves that spin on LDS seem to compute.
func (t *trial) stalled(polling bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if progress := t.onCPU.Finished.Load() + t.view.copies.Load(); progress != t.progress || t.view.fetching.Load() {
		t.progress, t.running, polling = progress, stretch{}, false
	}
	if !polling {
		t.polling = stretch{}
	}
	if now := time.Now(); t.polling.extend(now, t.turn.patience) {
		t.giveUp(errWaits)
	} else if t.running.extend(now, t.turn.endurance) {
		t.giveUp(errLasts)
	}
}

// stands reports whether all that the trial has done so far is what the device could do.
func (t *trial) stands() bool { return t.ctx.Err() == nil && t.view.isCurrent() }

// arguments is the kernel's kernarg segment.
func (t *trial) arguments() mem.Span {
	return mem.SpanOf(t.held.Packet.Kernarg, uint64(t.dispatch.Kernel.KernargSize))
}
