package hazard

import (
	"slices"
	"sort"
)

// link is order that no call asked for: an operation may have waited, through memory, for some past.
type link struct {
	from Past
	to   Time
}

func (g *Graph) link(from Past, to point) {
	const mostLinks = 32 // of a lane; the oldest two then become one that orders more
	l := &g.lanes[to.lane]
	i := sort.Search(len(l.links), func(i int) bool { return l.links[i].to >= to.time })
	if i < len(l.links) && l.links[i].to == to.time {
		l.links[i].from = Join(l.links[i].from, from)
	} else if l.links = slices.Insert(l.links, i, link{from, to.time}); len(l.links) > mostLinks {
		l.links[0].from = Join(l.links[0].from, l.links[1].from)
		l.links = slices.Delete(l.links, 1, 2)
	} else {
		g.links++
	}
	if to.lane == hostLane || g.known.has(to) {
		g.assume(from)
	}
}

// follow adds to a past, which must not be shared, all that links put before it.
func (g *Graph) follow(past *Past) {
	for grew := g.links > 0; grew; {
		grew = false
		for i := range *past {
			for _, l := range g.lanes[i].links {
				if l.to <= (*past)[i] && !past.covers(l.from) {
					past.absorb(l.from)
					grew = true
				}
			}
		}
	}
}

// followed returns a past with all that links put before it.
func (g *Graph) followed(past Past) Past {
	if g.links > 0 {
		past = slices.Clone(past)
		g.follow(&past)
	}
	return past
}

func (g *Graph) assume(past Past) {
	g.known.absorb(past)
	g.follow(&g.known)
}

// Precedes reports whether an operation is known to happen before another.
func (g *Graph) Precedes(a, b *Op) bool { return b.past.Has(a) || g.followed(b.past).Has(a) }

// Sources is whom an operation may wait for, besides those that write what it polls.
type Sources uint8

// The sources.
const (
	FromHost    Sources = 1 << iota
	FromSignals         // anything that may raise a flag
	FromAll
)

// wait stands for all the operations of a lane that may still be waiting.
type wait struct {
	first, last Time // 0 if there is none
	sources     Sources
}

// Waits says that an operation holds up those after it, for a time that no call tells.
func (g *Graph) Waits(op *Op, sources Sources) {
	w := &g.lanes[op.lane].wait
	if w.first == 0 || op.time < w.first {
		w.first = op.time
	}
	w.last, w.sources = max(w.last, op.time), w.sources|sources
}

// endWaits links the waits in a past that is over from all that can have ended them by now.
func (g *Graph) endWaits(over Past) {
	for i, reached := range over {
		w := &g.lanes[i].wait
		if w.first == 0 || reached < w.first {
			continue
		}
		ended := *w
		if w.first = reached + 1; w.first > w.last {
			*w = wait{}
		}
		if from := g.pastOf(ended.sources); len(from) > 0 {
			g.link(from, point{i, ended.first})
		}
	}
}

func (g *Graph) pastOf(sources Sources) Past {
	from := slices.Clone(g.unseen)
	if sources&FromHost != 0 {
		from.absorb(g.known)
	}
	if sources&FromSignals != 0 {
		from.absorb(g.signallers)
	}
	if sources&FromAll != 0 {
		from.absorb(g.Everything())
	}
	return from
}

// Waited is Waits for an operation that has just ended.
func (g *Graph) Waited(op *Op, sources Sources) {
	if from := g.pastOf(sources); len(from) > 0 {
		g.link(from, op.point)
	}
}

// Obscure is Describe for a kernel whose accesses are not seen. It may raise any flag, and wait for any.
func (g *Graph) Obscure(op *Op, sources Sources) {
	g.unseen.absorb(op.past)
	g.Waits(op, sources|FromSignals)
	g.Describe(op, nil)
}

// Announces says that the host may learn of an operation without a call, as soon as that can have run.
func (g *Graph) Announces(op *Op) {
	if op.Actor == Kernel && op.startedAt != 0 {
		g.link(op.past, point{hostLane, op.startedAt + 1})
		return
	}
	g.announcements = append(g.announcements, op)
	g.announceReady()
}

func (g *Graph) announceReady() {
	const mostWaiting = 1024
	for i := 0; i < len(g.announcements); {
		if op := g.announcements[i]; len(g.announcements) > mostWaiting || !g.awaitsDescription(op.sure) {
			g.announcements = slices.Delete(g.announcements, i, i+1)
			g.assume(op.past)
		} else {
			i++
		}
	}
}

// Seen says that the host may have learnt of some past right after a given time.
func (g *Graph) Seen(past Past, at Time) { g.link(past, point{hostLane, at + 1}) }

// Signallers is the past of every operation that may have raised a flag.
func (g *Graph) Signallers() Past { return g.pastOf(FromSignals) }

func (g *Graph) noteSignals(op *Op) {
	if op.Actor != Host {
		for range op.bytes.Signals() {
			g.signallers.absorb(op.past)
			break
		}
	}
}
