package hazard

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Side is one operation of a race, and how it touches the bytes.
type Side struct {
	*Op
	Use footprint.Use
}

// Race is two operations that touch some bytes unordered. Earlier is the one that was submitted first.
type Race struct {
	Earlier, Later Side
	Bytes          mem.Span
	// Accuse sets these. Key is the same for the races of one place in the program, and Note is for its report.
	Key, Note any

	settledAt Time // when nothing before either was left to hear of
}

// compare looks at an operation beside each that the calls do not order it with.
func (g *Graph) compare(e *entry) {
	for i := range g.lanes {
		history, reached := g.lanes[i].history, e.op.past.reached(i)
		for j := len(history) - 1; j >= 0 && history[j].time > reached; j-- {
			switch other := &history[j]; {
			case !e.outline.MayConflict(&other.outline):
			case other.time < e.time:
				g.comparePair(other.op, e.op)
			case !other.op.past.Has(e.op):
				g.comparePair(e.op, other.op)
			}
		}
	}
}

func (g *Graph) comparePair(earlier, later *Op) {
	var found *Race
	earlier.bytes.SettleFor(later.bytes)
	later.bytes.SettleFor(earlier.bytes)
	for a := range footprint.Uses {
		first := earlier.bytes.Bytes[a]
		for b := footprint.Use(0); len(first) > 0 && b < footprint.Uses; b++ {
			second := later.bytes.Bytes[b]
			if len(second) == 0 || !a.Changes() && !b.Changes() || !first.Hull().Overlaps(second.Hull()) {
				continue
			}
			if race := g.meet(Side{earlier, a}, Side{later, b}); found == nil {
				found = race
			}
		}
	}
	if found != nil && !g.ordered(found) {
		g.suspect(found)
	}
}

// meet links two uses that hand work over, and returns the race of two that conflict.
func (g *Graph) meet(earlier, later Side) *Race {
	const mostTries = 64
	tries := 0
	for bytes := range footprint.Common(earlier.bytes.Bytes[earlier.Use], later.bytes.Bytes[later.Use]) {
		forward, backward := learns(later, earlier), learns(earlier, later)
		if forward {
			g.link(earlier.past, later.point)
		}
		if backward {
			g.link(later.past, earlier.point)
		}
		if forward || backward || tries == mostTries {
			break
		}
		if conflict(earlier, later, bytes.Start) && !g.renewals.between(earlier.time, later.time, bytes.Start) {
			return &Race{Earlier: earlier, Later: later, Bytes: bytes}
		}
		tries++
	}
	return nil
}

// learns reports whether one use of a byte may tell its operation that the other has got there.
// What the host's polling tells it is for the caller to say.
func learns(reader, writer Side) bool {
	switch {
	case reader.Actor == Host, !writer.Use.Changes(), writer.Use == footprint.Life:
		return false
	case reader.Use == footprint.Count:
		return writer.Use != footprint.Write
	case reader.Use == footprint.Read: // the host may poll with small copies
		return reader.Actor == Runtime && writer.Use == footprint.Flag && reader.bytes.Bytes[footprint.Read].Hull().Size() <= footprint.FlagSize
	}
	return reader.Use == footprint.Poll
}

// conflict reports whether two uses of a byte need an order, given that one changes it and neither learns from the other.
func conflict(a, b Side, at mem.Address) bool {
	if a.Use > b.Use {
		a, b = b, a
	}
	switch {
	case b.Use == footprint.Life:
		return true
	case a.Use > footprint.Write: // both are atomic
		return false
	case a.Use == footprint.Poll: // of the host
		return b.Use == footprint.Write && !b.bytes.IsLoneWord(at)
	case b.Use == footprint.Flag: // an atomic store may compile to a plain one
		return a.Actor == Runtime || a.Actor == Kernel && a.Use == footprint.Read
	}
	return true
}

func (g *Graph) ordered(r *Race) bool {
	return g.Precedes(r.Earlier.Op, r.Later.Op) || g.Precedes(r.Later.Op, r.Earlier.Op)
}

func (g *Graph) suspect(r *Race) {
	const mostSuspects, mostAlike = 256, 4
	if len(g.suspects) == mostSuspects || !g.Accuse(r) {
		return
	}
	alike := 0
	for _, other := range g.suspects {
		if other.Key == r.Key {
			alike++
		}
	}
	if alike < mostAlike {
		g.suspects = append(g.suspects, r)
	}
}

// Suspects counts the races that are not yet judged.
func (g *Graph) Suspects() int { return len(g.suspects) }

// Judge returns the suspects that nothing can order any more. With last, it waits for no unrelated operation to end.
func (g *Graph) Judge(last bool) (races []*Race) {
	g.suspects = slices.DeleteFunc(g.suspects, func(r *Race) bool {
		if r.settledAt == 0 && g.settled(r.Earlier.past) && g.settled(r.Later.past) {
			r.settledAt = g.now
		}
		mayLink := func(op *Op) bool {
			return op.startedAt <= r.settledAt && (!last || op.past.Has(r.Earlier.Op) || op.past.Has(r.Later.Op))
		}
		switch {
		case r.settledAt == 0 || slices.ContainsFunc(g.running, mayLink):
			return false
		case g.ordered(r):
			return true
		case !g.settled(g.followed(r.Earlier.past)) || !g.settled(g.followed(r.Later.past)):
			r.settledAt = 0
			return false
		}
		races = append(races, r)
		return true
	})
	return races
}

// settled reports whether every operation in a past has been described, and has ended its wait.
func (g *Graph) settled(past Past) bool {
	for i, reached := range past {
		if first := g.lanes[i].wait.first; first != 0 && first <= reached {
			return false
		}
	}
	return !g.awaitsDescription(past)
}
