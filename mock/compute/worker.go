package compute

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxResidentWaves is about what a large GPU holds. A kernel that needs more at once hangs there too.
	maxResidentWaves = 4096
	// patience is how many rounds may pass without a workgroup ending before another is let in,
	// in case the resident ones wait for it in a way that does not look like polling.
	patience = 1024
	// sleepAfter is how many rounds of nothing but s_sleep loops pass before the worker sleeps too.
	sleepAfter = 64
)

// worker runs workgroups on one goroutine. It normally has one resident; when that one
// spins, perhaps on a workgroup that has not started, it lets more in and takes turns.
type worker struct {
	*launch
	memory addressCache

	next, end     uint64 // claimed and not started
	ended         uint64 // not yet added to Dispatch.Finished
	resident      []*workgroup
	residentWaves int
	spare         []*workgroup
	oldest        atomic.Uint64 // no earlier workgroup is this worker's
}

func (w *worker) join(l *launch) {
	w.launch, w.next, w.end, w.residentWaves = l, 0, 0, 0
	w.memory.bind(w)
	w.oldest.Store(l.claimed.Load())
	l.reports.enrol(w)
}

func (w *worker) leave() {
	w.publishProgress()
	w.reports.dismiss(w)
	w.launch = nil
	w.spare = append(w.spare, w.resident...)
	w.resident = slices.Delete(w.resident, 0, len(w.resident))
	w.spare = slices.Delete(w.spare, min(len(w.spare), 1), len(w.spare))
	for _, g := range w.spare {
		g.release()
	}
}

func (w *worker) run() error {
	fruitless := 0
	for len(w.resident) > 0 || w.admit() {
		if w.failure.Load() != nil {
			return nil
		}
		best, err := w.round()
		if err != nil {
			return err
		}
		if best == finished {
			fruitless = 0
			continue
		}
		fruitless++
		if err := w.relieve(best, fruitless); err != nil {
			return err
		}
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
		w.residentWaves -= len(g.waves)
		w.spare = append(w.spare, g)
	}
	clear(w.resident[kept:])
	w.resident = w.resident[:kept]
	return best, nil
}

// relieve follows a round in which no workgroup ended.
func (w *worker) relieve(best progress, fruitless int) error {
	w.publishProgress()
	w.recruit()
	if best == computing && fruitless%patience != 0 {
		return w.ctx.Err()
	}
	admitted := false
	for range 1 + len(w.resident)/4 {
		hasRoom := w.Cooperative || w.residentWaves*max(w.crewSize, 1) < maxResidentWaves
		admitted = hasRoom && w.admit() || admitted
	}
	switch {
	case admitted || best == computing:
	case best == sleeping && fruitless > sleepAfter:
		time.Sleep(20 * time.Microsecond)
	default:
		runtime.Gosched()
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
	return w.ctx.Err()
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
	g.start(w.next)
	w.next++
	w.resident = append(w.resident, g)
	w.residentWaves += len(g.waves)
	return true
}

func (w *worker) refill() bool {
	w.publishProgress()
	if w.ctx.Err() != nil {
		return false
	}
	w.recruit()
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
