package race

import (
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Workgroups with one outline use LDS alike. So once the screen has passed every turn of one, only the
// steps of the others are read, and those are already the entries of a log.

// screenedOutlines are those of which a workgroup has passed, in this dispatch.
type screenedOutlines struct {
	passed    [4]*gpuevent.Outline
	count     int
	candidate *gpuevent.Outline // the present workgroup's, until any of its accesses to LDS is judged
}

func (s *screenedOutlines) has(outline *gpuevent.Outline) bool {
	return outline != nil && slices.Contains(s.passed[:], outline)
}

func (s *screenedOutlines) endWorkgroup() {
	if s.candidate != nil && !s.candidate.UpdatesLDS {
		s.passed[s.count%len(s.passed)] = s.candidate
		s.count++
	}
	s.candidate = nil
}

// readSteps is Read for a workgroup whose outline has been screened.
func (o *observer) readSteps(j *gpuevent.Journal) {
	s := &o.global
	for i := 0; i < len(j.Outline.Steps) && !s.off; i++ {
		step := &j.Outline.Steps[i]
		switch r := &j.Records[step.Index]; {
		case r.Kind == gpuevent.Opens:
			if s.shadow.release(); s.writers != 0 {
				o.checkTurn(s)
			}
			s.advance()
		case r.Base >= gpuevent.StackWindow:
		case r.Kind == gpuevent.GlobalGather:
			o.logGather(j, r)
		case r.Kind == gpuevent.GlobalLoad:
			if at := o.siteOf(j.Expander, r); step.Stride != 0 || !at.repeat.isKnown(r.Placement, o.index) {
				s.log.addStep(at, r, step, s.now)
			}
		default:
			o.storeStep(j, r, step)
		}
	}
	o.boundLog(s)
}

func (o *observer) storeStep(j *gpuevent.Journal, r *gpuevent.Record, step *gpuevent.Step) {
	s, at := &o.global, o.siteOf(j.Expander, r)
	if at.role != stores || at.id == 0 {
		o.recallStore(s, r, j.Values)
		return
	}
	if step.Count > 0 {
		e := s.log.addStep(at, r, step, s.now)
		hull := e.roughHull()
		s.written, s.writers, at.wrote = s.written.union(hull), s.writers|e.waves(), at.wrote.union(hull)
	}
	if c := newCell(s.now, int(r.Wave), false, plain, at.id); !o.deferred.add(r, c, j.Values) {
		var w written
		w.old, w.values = r.Stored(j.Values)
		o.enterOwn()
		o.enterRuns(s, c, r.Placement, at.size, &w)
		o.competed = false
	}
}
