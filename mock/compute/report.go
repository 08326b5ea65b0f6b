package compute

import (
	"slices"
	"sync"
	"time"
)

// deference is how long a worker that found a bug waits for earlier workgroups to find it first.
const deference = 200 * time.Millisecond

// reportLog lets each instruction of a dispatch be reported once, from the earliest
// workgroup where that is cheap, so that a report is the same from run to run.
type reportLog struct {
	mu       sync.Mutex
	reported map[Address]bool
	workers  []*worker
}

func (r *reportLog) enrol(w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = append(r.workers, w)
}

func (r *reportLog) dismiss(w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = slices.DeleteFunc(r.workers, func(other *worker) bool { return other == w })
}

// take reports whether it falls to g to report the instruction at pc.
func (r *reportLog) take(g *workgroup, pc Address) bool {
	isEarlier := func(other *worker) bool { return other != g.worker && other.oldest.Load() < g.oldest.Load() }
	r.mu.Lock()
	defer r.mu.Unlock()
	for began := time.Now(); !r.reported[pc] && slices.ContainsFunc(r.workers, isEarlier) && time.Since(began) < deference; {
		r.mu.Unlock()
		time.Sleep(deference / 1000)
		r.mu.Lock()
	}
	if r.reported[pc] {
		return false
	}
	if r.reported == nil {
		r.reported = map[Address]bool{}
	}
	r.reported[pc] = true
	return true
}

// report tells the checker of a violation, unless the instruction has had one already.
func (w *wave) report(o *op, lane int, v Violation) {
	if g := w.group; g.reports.take(g, o.pc()) {
		v.Site = w.site(o, lane)
		g.Checker.Violated(v)
	}
}
