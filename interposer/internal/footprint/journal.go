package footprint

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// sweep is accesses of one instruction at evenly spaced bases: in a loop, or in one workgroup after another.
// For a step of an outline, each of those is in turn some that are spaced otherwise.
type sweep struct {
	gpuevent.Placement // of the first
	outer, inner       spacing
	in                 *instruction
	operation          uint32
}

// ended is sweeps that differ only in their evenly spaced bases, as those of one wave after another do.
type ended struct {
	sweep
	waves spacing
}

// sweeps holds those that may yet grow. Their bytes have not been added.
type sweeps struct {
	slots *[sweepSlots]sweep // by operation and wave
	open  []*sweep

	outline *gpuevent.Outline
	steps   []sweep // for each of its own

	ended [17]ended // by operation
	runs  []run

	instructions [127]struct { // that records have lately been of
		operation uint32
		in        *instruction
	}
	knowsAny bool
}

const sweepSlots = 512

// Read implements gpuevent.Observer.
func (o *observer) Read(j *gpuevent.Journal) {
	if j.Outline != nil {
		o.readSteps(j)
		return
	}
	if o.sweeps.slots == nil {
		o.sweeps.slots = new([sweepSlots]sweep)
	}
	for i := range j.Records {
		switch r := &j.Records[i]; {
		case r.Kind.Space() == gpuevent.LDS: // as are all the others
			return
		case r.Kind == gpuevent.Opens:
		case o.fenced != 0 && (r.Kind == gpuevent.GlobalStore || r.Kind == gpuevent.GlobalScatter):
			o.Access(j.Access(r))
		case r.Kind.IsScattered():
			o.addScattered(o.instructionOf(j, r), j, i)
		case r.Active != r.Lanes && bits.OnesCount64(r.Active&^(r.Active<<1)) > 2: // the next is unlikely to have the same lanes
			o.addSomeDwords(o.instructionOf(j, r), r.Placement)
		default:
			const spread = 37
			s := &o.sweeps.slots[(r.Operation+spread*uint32(r.Wave))%sweepSlots]
			if s.operation == r.Operation && s.Pattern == r.Pattern && s.Active == r.Active && s.outer.reaches(r.Base-s.Base) {
				continue
			}
			if s.in == nil {
				o.sweeps.open = append(o.sweeps.open, s)
			}
			o.beginSweep(s, j, r, once)
		}
	}
}

func (o *observer) readSteps(j *gpuevent.Journal) {
	all := &o.sweeps
	if all.outline != j.Outline {
		o.endSteps()
		all.outline, all.steps = j.Outline, append(all.steps, make([]sweep, len(j.Outline.Steps))...)
	}
	for i := range j.Outline.Steps {
		step, s := &j.Outline.Steps[i], &all.steps[i]
		r := &j.Records[step.Index]
		if r.Kind != gpuevent.GlobalGather {
			o.sweepStep(s, j, step)
			continue
		}
		o.addScattered(o.instructionOf(j, r), j, step.Index)
	}
}

func (o *observer) sweepStep(s *sweep, j *gpuevent.Journal, step *gpuevent.Step) {
	for n := range j.Count {
		switch r := &j.Nth(n)[step.Index]; {
		case s.in == nil || !s.outer.reaches(r.Base-s.Base):
			o.beginSweep(s, j, r, spacing{step.Stride, uint64(step.Count)})
		case n > 0 && r.Base != s.Base && s.outer.stride == j.Advance(step.Index): // the rest go on in the same way
			s.outer.count += uint64(j.Count - 1 - n)
			return
		}
	}
}

func (o *observer) instructionOf(j *gpuevent.Journal, r *gpuevent.Record) *instruction {
	known := &o.sweeps.instructions[r.Operation%uint32(len(o.sweeps.instructions))]
	if known.in == nil || known.operation != r.Operation {
		a := j.Access(r)
		known.operation, known.in = r.Operation, o.find(instructionKey{part: a.Part, size: a.Size}, a)
		o.sweeps.knowsAny = true
	}
	return known.in
}

func (o *observer) beginSweep(s *sweep, j *gpuevent.Journal, r *gpuevent.Record, inner spacing) {
	if s.in != nil {
		o.addSweep(s)
	}
	s.in = o.instructionOf(j, r)
	s.Placement, s.outer, s.inner, s.operation = r.Placement, once, inner, r.Operation
}

func (o *observer) endSteps() {
	for i := range o.sweeps.steps {
		if s := &o.sweeps.steps[i]; s.Pattern != nil {
			o.addSweep(s)
		}
	}
	clear(o.sweeps.steps)
	o.sweeps.outline, o.sweeps.steps = nil, o.sweeps.steps[:0]
}

func (o *observer) endSweeps() {
	if !o.sweeps.knowsAny {
		return
	}
	clear(o.sweeps.instructions[:])
	o.sweeps.knowsAny = false
	o.endSteps()
	slices.SortFunc(o.sweeps.open, func(a, b *sweep) int {
		return cmp.Or(cmp.Compare(a.operation, b.operation), cmp.Compare(a.Base, b.Base))
	})
	for _, s := range o.sweeps.open {
		o.addSweep(s)
		*s = sweep{}
	}
	o.sweeps.open = o.sweeps.open[:0]
	for i := range o.sweeps.ended {
		o.addEnded(&o.sweeps.ended[i])
	}
}

func (o *observer) addSweep(s *sweep) {
	last := &o.sweeps.ended[s.operation%uint32(len(o.sweeps.ended))]
	moved := *s
	if moved.Base = last.Base; moved != last.sweep || !last.waves.reaches(s.Base-last.Base) {
		o.addEnded(last)
		*last = ended{*s, once}
	}
}

func (o *observer) addEnded(e *ended) {
	if e.in != nil {
		o.addSpaced(e.in, e.Placement, [...]spacing{e.inner, e.waves, e.outer})
		*e = ended{}
	}
}
