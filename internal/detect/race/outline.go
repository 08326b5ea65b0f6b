package race

import "github.com/hsasan/hsasan/internal/gpuevent"

// Of a workgroup that has an outline, only the steps are read, and those are already the entries of a log.

// outlineRepeats notices the steps in which every workgroup goes through the same table. It lasts for a dispatch.
type outlineRepeats struct {
	recent [4]struct {
		outline *gpuevent.Outline
		steps   []repeatedLoad
	}
	count int
}

func (all *outlineRepeats) of(outline *gpuevent.Outline) []repeatedLoad {
	for i := range all.recent {
		if all.recent[i].outline == outline {
			return all.recent[i].steps
		}
	}
	oldest := &all.recent[all.count%len(all.recent)]
	oldest.outline, oldest.steps = outline, append(oldest.steps[:0], make([]repeatedLoad, len(outline.Steps))...)
	all.count++
	return oldest.steps
}

func (all *outlineRepeats) forget() {
	for i := range all.recent {
		all.recent[i].outline = nil
	}
}

// readSteps takes the records of one of a journal's workgroups.
func (o *observer) readSteps(j *gpuevent.Journal, records []gpuevent.Record) {
	s, turns, repeats := &o.global, j.Outline.Turns, o.repeats.of(j.Outline)
	for i := 0; i < len(turns) && !s.off; i++ {
		if steps := len(turns[i].Steps); steps > 0 {
			o.readTurn(j, records, &turns[i], repeats[:steps])
			repeats = repeats[steps:]
		}
		if i+1 < len(turns) {
			if s.shadow.release(); s.writers != 0 {
				o.checkTurn(s)
			}
			s.advance()
		}
	}
	s.shadow.release()
	o.boundLog(s)
}

// readTurn defers all of a turn's stores or none, as their order matters once any meets another.
func (o *observer) readTurn(j *gpuevent.Journal, records []gpuevent.Record, turn *gpuevent.Turn, repeats []repeatedLoad) {
	s, areClaimed := &o.global, true
	for i := range turn.Steps {
		step := &turn.Steps[i]
		r := &records[step.Index]
		if r.Base >= gpuevent.StackWindow {
			continue
		}
		switch at := o.siteOf(j, r); {
		case r.Kind == gpuevent.GlobalGather:
			o.logGather(s, at, j, r)
		case r.Kind == gpuevent.GlobalLoad:
			if !repeats[i].isKnown(r.Placement, o.index) {
				s.log.addStep(at, r, step, s.now)
			}
		case at.storesPlainly():
			e := s.log.addStep(at, r, step, s.now)
			hull := e.roughHull()
			s.written, s.writers, at.wrote = s.written.union(hull), s.writers|e.waves(), at.wrote.union(hull)
			areClaimed = areClaimed && o.deferred.claimStep(r, step, once, j.Values)
		default:
			areClaimed = false
		}
	}
	if areClaimed {
		o.deferSteps(j, records, turn.Steps)
	} else {
		o.enterStores(j, records, turn.Stores)
	}
}

func (o *observer) deferSteps(j *gpuevent.Journal, records []gpuevent.Record, steps []gpuevent.Step) {
	for i := range steps {
		if r := &records[steps[i].Index]; r.Kind == gpuevent.GlobalStore && r.Base < gpuevent.StackWindow {
			o.deferred.keepStep(records, &steps[i], o.cellFor(&o.global, o.siteOf(j, r), int(r.Wave), plain), j.Values)
		}
	}
}

// enterStores is for those whose steps are in the log already, if they are plain.
func (o *observer) enterStores(j *gpuevent.Journal, records []gpuevent.Record, indexes []int) {
	s := &o.global
	for _, index := range indexes {
		r := &records[index]
		switch at := o.siteOf(j, r); {
		case r.Base >= gpuevent.StackWindow:
		case at.storesPlainly():
			o.enterOwn()
			before, after := r.Stored(j.Values)
			o.enterLogged(o.cellFor(s, at, int(r.Wave), plain), r.Placement, before, after)
		default:
			o.recallStore(s, at, j, r)
		}
	}
}
