package race

import "github.com/hsasan/hsasan/internal/gpuevent"

// Workgroups with one outline use LDS alike. So once the screen has passed every turn of one, only the
// steps of the others are read, and those are already the entries of a log.

// screenedOutlines are those of which a workgroup has passed, in this dispatch.
type screenedOutlines struct {
	passed    [4]screenedOutline
	count     int
	candidate *gpuevent.Outline // the present workgroup's, until any of its accesses to LDS is judged
}

type screenedOutline struct {
	*gpuevent.Outline
	repeats []repeatedLoad // for each step, as every workgroup may go through the same table
}

func (s *screenedOutlines) find(outline *gpuevent.Outline) *screenedOutline {
	for i := range min(s.count, len(s.passed)) {
		if s.passed[i].Outline == outline {
			return &s.passed[i]
		}
	}
	return nil
}

func (s *screenedOutlines) forget() {
	for i := range s.passed {
		s.passed[i].Outline = nil
	}
	s.count, s.candidate = 0, nil
}

func (s *screenedOutlines) endWorkgroup() {
	if s.candidate != nil && !s.candidate.UpdatesLDS {
		oldest := &s.passed[s.count%len(s.passed)]
		oldest.Outline, oldest.repeats = s.candidate, append(oldest.repeats[:0], make([]repeatedLoad, len(s.candidate.Steps))...)
		s.count++
	}
	s.candidate = nil
}

// readSteps is Read for a workgroup whose outline has been screened.
func (o *observer) readSteps(j *gpuevent.Journal, repeats []repeatedLoad) {
	s, turns := &o.global, j.Outline.Turns
	for i := 0; i < len(turns) && !s.off; i++ {
		if steps := len(turns[i].Steps); steps > 0 {
			o.readTurn(j, &turns[i], repeats[:steps])
			repeats = repeats[steps:]
		}
		if i+1 < len(turns) {
			if s.shadow.release(); s.writers != 0 {
				o.checkTurn(s)
			}
			s.advance()
		}
	}
	o.boundLog(s)
}

// readTurn defers all of a turn's stores or none, as their order matters once any meets another.
func (o *observer) readTurn(j *gpuevent.Journal, turn *gpuevent.Turn, repeats []repeatedLoad) {
	s, areClaimed := &o.global, true
	for i := range turn.Steps {
		step := &turn.Steps[i]
		r := &j.Records[step.Index]
		if r.Base >= gpuevent.StackWindow {
			continue
		}
		switch at := o.siteOf(j.Expander, r); {
		case r.Kind == gpuevent.GlobalGather:
			o.logGather(j, r)
		case r.Kind == gpuevent.GlobalLoad:
			if !repeats[i].isKnown(r.Placement, o.index) {
				s.log.addStep(at, r, step, s.now)
			}
		case at.storesPlainly():
			e := s.log.addStep(at, r, step, s.now)
			hull := e.roughHull()
			s.written, s.writers, at.wrote = s.written.union(hull), s.writers|e.waves(), at.wrote.union(hull)
			areClaimed = areClaimed && o.deferred.claim(r.Placement, step.Stride, step.Count)
		default:
			areClaimed = false
		}
	}
	if areClaimed {
		o.deferSteps(j, turn.Steps)
	} else {
		o.enterStores(j, turn.Stores)
	}
}

func (o *observer) deferSteps(j *gpuevent.Journal, steps []gpuevent.Step) {
	for i := range steps {
		if r := &j.Records[steps[i].Index]; r.Kind == gpuevent.GlobalStore && r.Base < gpuevent.StackWindow {
			o.deferred.keepStep(j, &steps[i], o.cellFor(&o.global, o.siteOf(j.Expander, r), int(r.Wave), plain))
		}
	}
}

// enterStores is for those whose steps are in the log already, if they are plain.
func (o *observer) enterStores(j *gpuevent.Journal, indexes []int) {
	s := &o.global
	for _, index := range indexes {
		r := &j.Records[index]
		switch at := o.siteOf(j.Expander, r); {
		case r.Base >= gpuevent.StackWindow:
		case at.storesPlainly():
			var w written
			w.old, w.values = r.Stored(j.Values)
			o.enterOwn()
			o.enterRuns(s, o.cellFor(s, at, int(r.Wave), plain), r.Placement, at.size, &w)
			o.competed = false
		default:
			o.recallStore(s, r, j.Values)
		}
	}
}
