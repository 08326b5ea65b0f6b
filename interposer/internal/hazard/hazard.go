// Package hazard finds operations that touch the same bytes, and that nothing orders.
//
// The order has two parts. What the program's calls ask for is known when an operation is submitted, and is its Past.
// What is handed over through memory is known only later, and is kept as links. So two operations that the calls leave
// unordered are only suspects, until all that could link them has run.
//
// The host is one timeline, since its threads may hand work over in ways that no runtime sees.
package hazard

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/footprint"
)

// Actor is what carries an operation out.
type Actor uint8

// The actors.
const (
	Runtime Actor = iota // a copy, a fill, or anything else that a call describes
	Kernel
	Host
)

// Op is an operation. The caller sets its exported fields.
type Op struct {
	Actor  Actor
	Origin any // for the caller's report

	point
	// sure is itself, and all that is over when it starts. To that, past adds what the host may have known to be at the submission.
	sure, past Past
	bytes      *footprint.Footprint
	startedAt  Time // 0 until it may be running
	doneAt     Time // when the host learnt of its end
}

// Past is that of whatever the calls order after the operation.
func (op *Op) Past() Past { return op.sure }

// Time is when it was submitted.
func (op *Op) Time() Time { return op.time }

// Footprint is nil until the operation has been described.
func (op *Op) Footprint() *footprint.Footprint { return op.bytes }

type lane struct {
	last    *Op
	pending []*Op   // not yet described, in order
	history []entry // described, and not known to be before all that is still to be compared
	// Of the history's footprints, as their outlines have it.
	weight, unsettled int
	wait              wait
	links             []link // to this lane's operations, in order
}

// Graph is the operations of a process. It is not safe for concurrent use.
type Graph struct {
	// Accuse is asked once about each new suspect, which it may annotate, and says whether to keep it.
	Accuse func(*Race) bool

	now   Time
	lanes []lane

	// known is what the host may know to be over, and done what a call has told it is.
	known, done Past
	// signallers are before every operation that may have raised a flag, and unseen before those whose bytes we lack.
	signallers, unseen Past

	pending, links int
	running        []*Op
	announcements  []*Op
	renewals       renewals
	suspects       []*Race
}

// New returns a graph with no operations.
func New(accuse func(*Race) bool) *Graph {
	return &Graph{Accuse: accuse, lanes: make([]lane, 1), known: Past{0}, done: Past{0}}
}

// Now is the time of the latest operation.
func (g *Graph) Now() Time { return g.now }

// Pending counts the operations that have not been described.
func (g *Graph) Pending() int { return g.pending }

// Knows reports whether all that the host does from now on is after an operation.
func (g *Graph) Knows(op *Op) bool { return g.known.Has(op) }

// IsDone reports whether a call has told the host that an operation is over.
func (g *Graph) IsDone(op *Op) bool { return g.done.Has(op) }

// KnowsAll is Knows for every operation of a past.
func (g *Graph) KnowsAll(past Past) bool { return g.known.covers(past) }

// Submit adds an operation after some past, and after all that the host knows to be over.
// Describe or Obscure must follow.
func (g *Graph) Submit(op *Op, after Past) {
	g.now++
	g.known[hostLane], g.done[hostLane] = g.now, g.now
	op.sure = append(make(Past, 0, len(g.lanes)), g.done...)
	op.sure.absorb(after)
	if op.time = g.now; op.Actor != Host {
		op.lane = g.chooseLane(&op.sure)
	}
	op.sure[op.lane] = op.time
	if op.past = op.sure; !op.sure.covers(g.known) {
		op.past = slices.Clone(g.known)
		op.past.absorb(op.sure)
	}
	l := &g.lanes[op.lane]
	l.last, l.pending = op, append(l.pending, op)
	g.pending++
}

// chooseLane returns a lane that ends in a past: the one that ends latest, which is mostly the stream's own.
// When lanes run out, it makes the past longer, which can only hide a race.
func (g *Graph) chooseLane(past *Past) int {
	const mostLanes = 256
	latest, oldest := hostLane, hostLane+1
	for i := hostLane + 1; i < len(g.lanes); i++ {
		last := g.lanes[i].last
		if past.Has(last) && (latest == hostLane || last.time > g.lanes[latest].last.time) {
			latest = i
		}
		if last.time < g.lanes[oldest].last.time {
			oldest = i
		}
	}
	switch {
	case latest != hostLane:
		return latest
	case len(g.lanes) == mostLanes:
		past.absorb(g.lanes[oldest].last.sure)
		return oldest
	}
	g.lanes = append(g.lanes, lane{})
	past.absorb(make(Past, len(g.lanes)))
	return len(g.lanes) - 1
}

// Everything is the past of all that has been submitted.
func (g *Graph) Everything() Past {
	all := make(Past, len(g.lanes))
	for i := hostLane + 1; i < len(all); i++ {
		all[i] = g.lanes[i].last.time
	}
	return all
}

// Running says that an operation may be having effects that are yet to be described.
func (g *Graph) Running(op *Op) {
	op.startedAt, g.running = g.now, append(g.running, op)
}

// Started is Running for an operation that is known to be, so that all before it is over.
func (g *Graph) Started(op *Op) {
	g.Running(op)
	g.endWaits(op.sure)
}

// Describe gives an operation its footprint, which may be nil for none, and compares that with those of others.
func (g *Graph) Describe(op *Op, bytes *footprint.Footprint) {
	l := &g.lanes[op.lane]
	if len(l.pending) > 1 && l.pending[0] == op {
		l.pending[0], l.pending = nil, l.pending[1:]
	} else {
		l.pending = remove(l.pending, op)
	}
	g.running = remove(g.running, op)
	g.pending--
	if op.bytes = bytes; bytes != nil {
		described := entry{op, op.time, bytes.Outline()}
		g.compare(&described)
		g.remember(&described)
		g.noteSignals(op)
	}
	g.announceReady()
	if op.Actor == Kernel && g.done.Has(op) {
		g.prune()
	}
}

// remove searches from the end.
func remove(ops []*Op, op *Op) []*Op {
	for i := len(ops) - 1; i >= 0; i-- {
		if ops[i] == op {
			return slices.Delete(ops, i, i+1)
		}
	}
	return ops
}

// Finished is a call telling the host that some past is over.
func (g *Graph) Finished(past Past) {
	if g.done.covers(past) {
		return
	}
	g.endWaits(past)
	g.done.absorb(past)
	g.assume(past)
	g.prune()
}

// awaitsDescription reports whether a past has an operation that is not yet described.
func (g *Graph) awaitsDescription(past Past) bool {
	for i := range past {
		if pending := g.lanes[i].pending; len(pending) > 0 && past.Has(pending[0]) {
			return true
		}
	}
	return false
}
