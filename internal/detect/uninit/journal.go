package uninit

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/isa"
)

// A store that comes near unwritten memory, or a copy of it, would stop the code in every wave. So once
// that has happened, a deferrable instruction is journaled in all the pages that have been seen, and the marks follow later.

// deferAround reports whether it could.
func (g *globalSpace) deferAround(a *gpuevent.Access, hull Range) bool {
	b := g.bufferOver(hull)
	if !g.mayBeQuiet || b == nil || a.Wave.Deferral() == gpuevent.Prompt {
		return false
	}
	seen := b.Range
	if b.suspect.Load() > 0 {
		seen = b.seenAround(hull.Start)
	}
	if seen.covers(hull) {
		a.Wave.Defer(seen.Start, seen.End, hull.Start)
		g.defers.Store(true)
	}
	return seen.covers(hull)
}

// recorded is what is known of a record's operation.
type recorded struct {
	isKnown, isDeferrable bool
	pc                    Address
	registers             *isa.Operand // that it loads or stores
	size                  uint32
}

func (o *observer) operationOf(j *gpuevent.Journal, r *gpuevent.Record) *recorded {
	if missing := int(r.Operation) + 1 - len(o.operations); missing > 0 {
		o.operations = append(o.operations, make([]recorded, missing)...)
	}
	known := &o.operations[r.Operation]
	if !known.isKnown {
		a := j.Access(r)
		if *known = (recorded{true, a.Wave.Deferral() != gpuevent.Prompt, a.Wave.PC(), &a.Value, a.Size}); a.Direction == isa.Load {
			known.registers = &a.Result
		}
		o.view = a.Wave
	}
	return known
}

// Read implements gpuevent.Observer.
func (o *observer) Read(j *gpuevent.Journal) {
	if j.Records[0].Kind.Space() != gpuevent.Global || j.Outline != nil && j.Outline.Repeats == nil && o.staysInWritten(j) {
		return
	}
	group := o.group.ID
	for i := range j.Records {
		switch r := &j.Records[i]; r.Kind {
		case gpuevent.Begins:
			group[0]++
		case gpuevent.GlobalLoad, gpuevent.GlobalGather:
			if op := o.operationOf(j, r); op.isDeferrable {
				o.waves[r.Wave].carry(op, r, j.Values, group)
			}
		case gpuevent.GlobalStore, gpuevent.GlobalScatter:
			if op := o.operationOf(j, r); op.isDeferrable {
				o.waves[r.Wave].recallStore(op, r, j.Values)
			}
		default:
		}
	}
	o.delivery.finish()
}

func (o *observer) scrubStale() {
	if len(o.stale) == 0 {
		return
	}
	for _, s := range o.stale {
		s.buffer.scrubPage(s.page, o.view)
	}
	clear(o.stale)
	o.stale = o.stale[:0]
}

// staysInWritten is a short cut for whole workgroups. It reports whether no deferrable step comes near a mark.
func (o *observer) staysInWritten(j *gpuevent.Journal) bool {
	for i := range j.Outline.Steps {
		step := &j.Outline.Steps[i]
		r := &j.Records[step.Index]
		if !o.operationOf(j, r).isDeferrable {
			continue
		}
		if r.Pattern == nil {
			return false
		}
		hull := extentOf(r, j.Values).swept(step.Stride * uint64(step.Count-1)).swept(j.Advance(step.Index) * uint64(j.Count-1))
		if !o.global.isWritten(hull) {
			return false
		}
	}
	return true
}

func extentOf(r *gpuevent.Record, values []byte) Range {
	start, end := r.Extent(values)
	return Range{Address(start), Address(end)}
}

// swept returns all that a range passes over as it moves, up or down.
func (r Range) swept(distance uint64) Range {
	return Range{min(r.Start, r.Start+Address(distance)), max(r.End, r.End+Address(distance))}
}

// placementOf needs room for the pattern of a scattered record.
func placementOf(r *gpuevent.Record, values []byte, room *gpuevent.Pattern) gpuevent.Placement {
	if r.Pattern != nil {
		return r.Placement
	}
	room.Sketch(r.Scatter(values), r.Active)
	return gpuevent.Placement{Pattern: room, Base: r.Base, Active: r.Active}
}

func (w *wave) recallStore(op *recorded, r *gpuevent.Record, values []byte) {
	cargo, hull := w.unload(op.registers), extentOf(r, values)
	b := w.global.bufferOver(hull)
	if b == nil || cargo == nil && b.suspect.Load() == 0 {
		return
	}
	to := placementOf(r, values, &w.sketch)
	if cargo != nil {
		_, stored := r.Stored(values)
		w.confirm(cargo, stored)
	}
	for runs := to.Runs(); runs.More(); {
		lane, lanes := runs.Next()
		run := Range{Address(to.Address(lane)), Address(to.Address(lane)) + Address(lanes)*Address(op.size)}
		if cargo != nil && run.Start%4 == 0 {
			w.deliverRun(cargo, lane, b, run)
		} else if run.Size() > lineSize || b.marksAt(run.Start)&firstBytes(uint32(run.Size())) != 0 {
			b.unmark(run)
		}
	}
}
