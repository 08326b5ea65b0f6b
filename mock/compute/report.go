package compute

import (
	"slices"
	"sync"
	"time"
)

// reportDelay is how long a worker that found a bug waits for earlier workgroups to find it first.
const reportDelay = 200 * time.Millisecond

// reportLog lets each instruction of a dispatch be reported once, from the earliest
// workgroup where that is cheap, so that a report is the same from run to run.
type reportLog struct {
	mu           sync.Mutex
	reported     map[reportKey]bool
	suppressions map[Address]int // for each instruction
	workers      []*worker
}

// reportKey is what is reported once.
type reportKey struct {
	pc         Address
	misaligned bool
	address    Address // for an access that was suppressed
}

func (r *reportLog) add(w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = append(r.workers, w)
}

func (r *reportLog) remove(w *worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = slices.DeleteFunc(r.workers, func(other *worker) bool { return other == w })
}

// take reports whether it falls to g to report something.
func (r *reportLog) take(g *workgroup, key reportKey) bool {
	isEarlier := func(other *worker) bool { return other != g.worker && other.oldest.Load() < g.oldest.Load() }
	r.mu.Lock()
	defer r.mu.Unlock()
	for began := time.Now(); !r.reported[key] && slices.ContainsFunc(r.workers, isEarlier) && time.Since(began) < reportDelay; {
		r.mu.Unlock()
		time.Sleep(reportDelay / 1000)
		r.mu.Lock()
	}
	if r.reported[key] {
		return false
	}
	if r.reported == nil {
		r.reported = map[reportKey]bool{}
	}
	r.reported[key] = true
	return true
}

// maxSuppressions bounds how often an instruction is reported again, as each time costs a diagnosis.
const maxSuppressions = 64

func (r *reportLog) has(key reportKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reported[key]
}

// reopen lets an instruction be reported again, at any other address.
func (r *reportLog) reopen(pc, suppressed Address) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.suppressions == nil {
		r.suppressions = map[Address]int{}
	}
	r.suppressions[pc]++
	r.reported[reportKey{pc: pc}] = r.suppressions[pc] >= maxSuppressions
	r.reported[reportKey{pc: pc, address: suppressed}] = true
}

// report tells the checker of a violation, unless the instruction has had one already.
func (w *wave) report(o *instruction, lane int, v Violation) {
	g := w.group
	if g.reports.has(reportKey{pc: o.pc(), address: v.Address}) || !g.reports.take(g, reportKey{pc: o.pc()}) {
		return
	}
	v.Site = w.site(o, lane)
	if checker, ok := g.Checker.(SuppressingChecker); !ok || v.Space != Global {
		g.Checker.Violated(v)
	} else if checker.Suppresses(v) {
		g.reports.reopen(o.pc(), v.Address)
	}
}

func (w *wave) reportMisaligned(o *instruction, t *transfer, lane int, addr uint64) {
	g := w.group
	if checker, ok := g.Checker.(AlignmentChecker); ok && g.reports.take(g, reportKey{pc: o.pc(), misaligned: true}) {
		v := Violation{Site: w.site(o, lane), Space: spaceOf(addr), Address: Address(addr), Size: t.Size, Write: true}
		if v.Space != Global {
			v.Address = Address(uint32(addr))
		}
		checker.Misaligned(v)
	}
}
