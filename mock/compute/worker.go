package compute

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

const (
	defaultWaveSlots = 256
	// maxResidentWaves is about what a large GPU holds. A dispatch that makes no progress, and
	// no hostcall, gets up to this many, in case it was written with such a GPU in mind.
	maxResidentWaves = 4096
	// stallTime is how long it takes, without a workgroup ending, to count as no progress.
	stallTime = 50 * time.Millisecond
	// keptWorkgroups is how many an idle worker keeps for the next dispatch.
	keptWorkgroups = 4
	// sleepAfter is how long nothing but s_sleep loops run before the worker sleeps too.
	sleepAfter = 200 * time.Microsecond
)

// worker runs workgroups on one goroutine. It normally has one resident; when that one
// spins, perhaps on a workgroup that has not started, it lets more in and takes turns.
type worker struct {
	*launch
	memory              addressCache
	announced, recalled accessScratchpad
	shelf               gpuevent.Shelf

	next, end         uint64 // claimed and not started
	ended             uint64 // not yet added to Dispatch.Finished
	resident          []*workgroup
	stalled, admitted time.Time // since when no workgroup has ended, and none has been let in
	spare             []*workgroup
	oldest            atomic.Uint64 // no earlier workgroup is this worker's
}

func (w *worker) join(l *launch) {
	w.launch, w.next, w.end, w.stalled = l, 0, 0, time.Time{}
	w.memory.bind(w)
	w.oldest.Store(l.claimed.Load())
	l.reports.add(w)
}

func (w *worker) leave() {
	for _, g := range w.resident {
		g.endObserving()
	}
	w.publishProgress()
	w.reports.remove(w)
	w.launch = nil
	w.spare = append(w.spare, w.resident...)
	w.resident = slices.Delete(w.resident, 0, len(w.resident))
	w.spare = slices.Delete(w.spare, min(len(w.spare), keptWorkgroups), len(w.spare))
	for _, g := range w.spare {
		g.release()
	}
}

func (w *worker) run() error {
	for len(w.resident) > 0 || w.admit() {
		if w.failure.Load() != nil {
			return nil
		}
		if q := w.question.Load(); q != nil {
			if err := w.answer(q); err != nil {
				return err
			}
		}
		best, err := w.round()
		if err != nil {
			return err
		}
		if best == finished {
			w.stalled = time.Time{}
			continue
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
		w.handleStall(best)
	}
	if w.Finished.Load()+w.ended < w.groupCount {
		return w.ctx.Err()
	}
	return nil
}

// round gives each resident workgroup a turn, and returns the best progress that any made.
func (w *worker) round() (progress, error) {
	best, kept := sleeping, 0
	for i, g := range w.resident {
		w.memory.revalidate()
		jit.ResetFloatMode()
		p, err := g.takeTurn()
		if err != nil {
			return best, err
		}
		best = max(best, p)
		if p != finished {
			w.resident[kept], w.resident[i] = g, w.resident[kept]
			kept++
		}
	}
	for _, g := range w.resident[kept:] {
		w.ended++
		w.spare = append(w.spare, g)
	}
	clear(w.resident[kept:])
	w.resident = w.resident[:kept]
	return best, nil
}

// handleStall follows a round in which no workgroup ended.
func (w *worker) handleStall(best progress) {
	now := time.Now()
	if w.stalled.IsZero() {
		w.stalled, w.admitted = now, now
	}
	w.publishProgress()
	if w.Stalled != nil {
		w.Stalled(best != computing)
	}
	w.spread()
	// Waiting need not look like polling, so even workgroups that seem busy get company in time.
	if best == computing && now.Sub(w.admitted) < stallTime*time.Duration(len(w.resident)) {
		return
	}
	room := w.waveSlots()
	switch {
	case w.Cooperative:
		room = math.MaxInt
	case best != computing && now.Sub(w.stalled) > stallTime && !w.interrupted.Load():
		room = maxResidentWaves
	}
	before := len(w.resident)
	for wanted := min(before+1+before/4, room/w.workers/w.wavesPerGroup); len(w.resident) < wanted && w.admit(); {
		w.admitted = now
	}
	switch {
	case len(w.resident) > before:
	case best == sleeping && now.Sub(w.stalled) > sleepAfter:
		time.Sleep(sleepAfter / 10)
	default:
		runtime.Gosched()
	}
}

// admit starts one more workgroup, if any is left.
func (w *worker) admit() bool {
	if w.next == w.end && !w.refill() {
		return false
	}
	var g *workgroup
	if n := len(w.spare); n > 0 {
		g, w.spare = w.spare[n-1], w.spare[:n-1]
	} else {
		g = &workgroup{worker: w}
	}
	if w.Groups != nil {
		g.start(w.Groups[w.next])
	} else {
		g.start(w.next)
	}
	w.next++
	w.resident = append(w.resident, g)
	return true
}

func (w *worker) refill() bool {
	w.publishProgress()
	if w.ctx.Err() != nil {
		return false
	}
	w.spreadWhenDue()
	w.next, w.end = w.claim()
	switch {
	case len(w.resident) > 0:
		w.oldest.Store(w.resident[0].index)
	case w.next < w.end:
		w.oldest.Store(w.next)
	default:
		w.oldest.Store(math.MaxUint64)
	}
	return w.next < w.end
}

func (w *worker) publishProgress() {
	if w.ended > 0 {
		w.Finished.Add(w.ended)
		w.ended = 0
	}
}
