package hazard

import (
	"math"
	"slices"
	"sort"

	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// What a lane keeps of the operations that the host has not waited for.
const (
	leastRemembered = 256
	mostRemembered  = leastRemembered + 32 // forgetting many costs as much as forgetting one
	mostWeight      = 64 << 20
	mostUnsettled   = 32 << 20
)

// entry is an operation in a history. Each new one is compared with many, so that must need no look at the operation itself.
type entry struct {
	op      *Op
	time    Time
	outline footprint.Outline
}

func (g *Graph) remember(e *entry) {
	op := e.op
	if op.Actor == Host && g.pending == 0 {
		return // all that is still to be compared comes after it
	}
	l := &g.lanes[op.lane]
	i := len(l.history)
	for i > 0 && l.history[i-1].time > op.time {
		i--
	}
	l.history, l.weight = slices.Insert(l.history, i, *e), l.weight+e.outline.Weight
	g.dropRepeated(l, i)
	for l.unsettled += e.outline.Unsettled; l.unsettled > mostUnsettled; {
		g.settleOldest(l)
	}
	if len(l.history) > mostRemembered {
		g.forget(l, len(l.history)-leastRemembered)
	}
	for l.weight > mostWeight && len(l.history) > 1 {
		g.forget(l, 1)
	}
}

func (g *Graph) settleOldest(l *lane) {
	i := slices.IndexFunc(l.history, func(e entry) bool { return e.outline.Unsettled > 0 })
	e := &l.history[i]
	l.weight, l.unsettled = l.weight-e.outline.Weight, l.unsettled-e.outline.Unsettled
	e.op.bytes.Settle()
	e.outline = e.op.bytes.Outline()
	l.weight += e.outline.Weight
	g.dropRepeated(l, i)
}

// dropRepeated lets an operation stand for a recent one with the same footprint: what races with that races with it too.
// That holds only while their addresses are those of the same buffers.
func (g *Graph) dropRepeated(l *lane, i int) {
	const reach = 16
	if e := &l.history[i]; e.outline.Waits || g.awaitsDescription(e.op.past) {
		return
	}
	renewed := g.renewals.latest()
	for earlier := i - 1; earlier >= max(i-reach, 0) && l.history[earlier].time >= renewed; earlier-- {
		if l.history[earlier].outline == l.history[i].outline && l.history[earlier].op.bytes.Equal(l.history[i].op.bytes) {
			l.drop(earlier, earlier+1)
			return
		}
	}
}

func (l *lane) drop(from, to int) {
	for i := from; i < to; i++ {
		e := &l.history[i]
		l.weight, l.unsettled = l.weight-e.outline.Weight, l.unsettled-e.outline.Unsettled
		e.op.bytes.Retire()
	}
	l.history = slices.Delete(l.history, from, to)
}

// forget drops a lane's oldest operations too early, and keeps them from getting others accused, for want of their links.
func (g *Graph) forget(l *lane, count int) {
	isOpen := func(op *Op) bool { return op.Actor != Host && !g.done.Has(op) }
	if last := l.history[count-1].op; isOpen(last) {
		g.unseen.absorb(last.past)
	}
	for i := range count {
		if e := &l.history[i]; e.outline.Waits && isOpen(e.op) {
			g.Waits(e.op, FromSignals)
		}
	}
	l.drop(0, count)
}

// prune drops the operations that are before all that is still to be compared.
func (g *Graph) prune() {
	oldest := Time(math.MaxUint64)
	for i := range g.lanes {
		if pending := g.lanes[i].pending; len(pending) > 0 {
			oldest = min(oldest, pending[0].time)
		}
	}
	for i := range g.lanes {
		l := &g.lanes[i]
		for j := len(l.history) - 1; j >= 0 && l.history[j].op.doneAt == 0; j-- {
			if op := l.history[j].op; op.Actor == Host {
				op.doneAt = op.time
			} else if g.done.Has(op) {
				op.doneAt = g.now
			}
		}
		over := 0
		for over < len(l.history) && l.history[over].op.doneAt != 0 && l.history[over].op.doneAt < oldest {
			over++
		}
		l.drop(0, over)
	}
	if !g.Idle() {
		return
	}
	g.renewals.list = g.renewals.list[:0]
	if g.links+len(g.unseen) > 0 && len(g.suspects) == 0 && g.done.covers(g.Everything()) {
		for i := range g.lanes {
			g.lanes[i].links = nil
		}
		g.links, g.unseen = 0, g.unseen[:0]
	}
}

// Idle reports whether nothing that has been submitted can be in a new race.
func (g *Graph) Idle() bool {
	for i := range g.lanes {
		if len(g.lanes[i].history) > 0 {
			return false
		}
	}
	return g.pending == 0
}

// renewals lists when addresses became those of a new buffer. The uses of two buffers do not race, as the runtime orders them.
type renewals struct {
	list    []renewal
	horizon Time // of the last that was dropped from the list
}

type renewal struct {
	mem.Span
	time Time // of the first operation that may use the new buffer
}

// Renew says that the operations from now on find another buffer in r.
func (g *Graph) Renew(r mem.Span) {
	const most = 4096
	if g.Idle() {
		return
	}
	all := &g.renewals
	if all.list = append(all.list, renewal{r, g.now + 1}); len(all.list) > most {
		all.horizon = all.list[most/2-1].time
		all.list = slices.Delete(all.list, 0, most/2)
	}
}

func (r *renewals) latest() Time {
	if len(r.list) == 0 {
		return 0
	}
	return r.list[len(r.list)-1].time
}

// between reports whether an address changed its buffer between two operations.
func (r *renewals) between(earlier, later Time, a mem.Address) bool {
	list := r.list[sort.Search(len(r.list), func(i int) bool { return r.list[i].time > earlier }):]
	for ; len(list) > 0 && list[0].time <= later; list = list[1:] {
		if list[0].Has(a) {
			return true
		}
	}
	return earlier < r.horizon
}
