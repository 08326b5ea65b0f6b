package canary

import (
	"cmp"
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/shadow"
)

type state uint8

const (
	absent state = iota
	unarmed
	arming
	armed
	overwritten // by a bug that has had its report
)

// guard is what is known of one chunk's canary.
type guard struct {
	ref     heap.Ref
	since   order.Tick // when it was last seen whole, or last overwritten
	freed   mem.Span   // a part of a cached chunk that holds the canary too
	writers int32      // calls that are overrunning it
	state   state
	phase   uint8 // where in the repeating pattern it starts
	overrun bool  // it has been overwritten
	waiting bool  // its place is in table.waiting
}

// table needs Check.mu, and pointers into it last only while that is held. A guard lies at
// its chunk's ID, so that one whose chunk went unannounced is soon replaced.
type table struct {
	guards  []guard
	armed   int
	waiting []shadow.ID // to be armed

	uses map[heap.Ref]*uses // of armed guards
	due  []*uses            // those that a wait has to look at
}

func (t *table) find(ref heap.Ref) *guard {
	if int(ref.ID) < len(t.guards) && t.guards[ref.ID].ref == ref && t.guards[ref.ID].state != absent {
		return &t.guards[ref.ID]
	}
	return nil
}

// add leaves a guard that is there already as it is.
func (t *table) add(ref heap.Ref) {
	if t.find(ref) != nil {
		return
	}
	for len(t.guards) <= int(ref.ID) {
		t.guards = append(t.guards, guard{})
	}
	g := &t.guards[ref.ID]
	t.remove(g.ref)
	*g = guard{ref: ref, waiting: g.waiting}
	t.set(g, unarmed)
}

// remove reports whether the guard's canary may be in memory.
func (t *table) remove(ref heap.Ref) bool {
	g := t.find(ref)
	if g == nil {
		return false
	}
	written := g.state != unarmed
	t.set(g, absent)
	return written
}

func (t *table) set(g *guard, to state) {
	if g.state == armed {
		t.armed--
		t.dropUses(g.ref)
	}
	switch g.state = to; to {
	case armed:
		t.armed++
	case unarmed, overwritten:
		t.wait(g)
	default:
	}
}

func (t *table) wait(g *guard) {
	if !g.waiting {
		g.waiting, t.waiting = true, append(t.waiting, g.ref.ID)
	}
}

func (t *table) takeWaiting() (taken []guard) {
	for _, id := range t.waiting {
		g := &t.guards[id]
		if g.waiting = false; g.state == unarmed || g.state == overwritten {
			taken = append(taken, *g)
		}
	}
	t.waiting = t.waiting[:0]
	return taken
}

// allArmed lists the armed chunks, the oldest first.
func (t *table) allArmed() []heap.Ref {
	refs := make([]heap.Ref, 0, t.armed)
	for i := 0; len(refs) < t.armed; i++ {
		if t.guards[i].state == armed {
			refs = append(refs, t.guards[i].ref)
		}
	}
	slices.SortFunc(refs, func(a, b heap.Ref) int { return cmp.Compare(a.Born, b.Born) })
	return refs
}
