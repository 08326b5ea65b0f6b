package race

import (
	"math"
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
)

// A journal mostly has a series of workgroups whose steps move on evenly. If all their stores can be deferred, the
// series is logged as one workgroup would be. It is spelled out only if one of its loads may have met a write.

// series is some consecutive workgroups.
type series struct {
	count      int
	first, end int // of its steps
}

// seriesStep is the entry of the first workgroup, and how the others' differ.
type seriesStep struct {
	entry
	advance uint64
	hull    interval         // of them all
	gather  gpuevent.Shelved // in place of a pattern
}

// seriesLog is that of one observer.
type seriesLog struct {
	list    []series
	steps   []seriesStep
	holding gpuevent.Holding
}

// weight is as in an accessLog.
func (l *seriesLog) weight() int {
	return 2*len(l.steps) + l.holding.Size()/int(unsafe.Sizeof(entry{}))
}

func (l *seriesLog) reset() {
	l.holding.Release()
	clear(l.steps)
	l.list, l.steps = l.list[:0], l.steps[:0]
}

// readSeries is Read for a journal with an outline.
func (o *observer) readSeries(j *gpuevent.Journal) {
	hasRepeats := j.Outline.Repeats != nil
	if (j.Count > 1 || hasRepeats) && o.logSeries(j) {
		return
	}
	for n := range j.Count {
		if n > 0 {
			o.endTurn()
			o.begin(o.index + 1)
		}
		if hasRepeats {
			o.readRecords(&o.global, j, j.Nth(n))
		} else {
			o.readSteps(j, j.Nth(n))
		}
	}
}

// logSeries reports whether it could.
func (o *observer) logSeries(j *gpuevent.Journal) bool {
	l, turns := &o.series, uint64(1)<<o.detector.epochBits
	if l.weight() > thinningWeight {
		o.spellOutAll()
	}
	if uint64(len(j.Outline.Turns)) > turns || (o.index+uint64(j.Count))*turns > math.MaxUint32 || j.Count > longestSeries {
		return false
	}
	s := series{count: j.Count, first: len(l.steps)}
	for n := range j.Outline.Turns {
		for i := range j.Outline.Turns[n].Steps {
			o.addSeriesStep(j, &j.Outline.Turns[n].Steps[i], o.global.now+turn(n))
		}
	}
	if !o.claimSeries(j, l.steps[s.first:]) {
		l.steps = slices.Delete(l.steps, s.first, len(l.steps))
		return false
	}
	for i := range j.Outline.Steps {
		if logged := &l.steps[s.first+i]; logged.site.role == stores {
			logged.site.wrote = logged.site.wrote.union(logged.hull)
			o.deferSeries(j, &j.Outline.Steps[i], logged.turn)
		}
	}
	s.end = len(l.steps)
	l.list = append(l.list, s)
	return true
}

// longestSeries is as many workgroups as one block has room for the widest stores of.
const longestSeries = blockLines * lineSize / mostStored

func (o *observer) addSeriesStep(j *gpuevent.Journal, step *gpuevent.Step, now turn) {
	l, r := &o.series, &j.Records[step.Index]
	l.steps = slices.Grow(l.steps, 1)[:len(l.steps)+1]
	s := &l.steps[len(l.steps)-1]
	s.footprint, s.site, s.count, s.turn, s.wave = r.Placement, o.siteOf(j, r), 1, now, r.Wave
	if s.spread(step); r.Pattern == nil {
		s.gather = j.Shelve(step.Index, &l.holding)
		s.hull = interval{s.gather.Start, s.gather.End}
		return
	}
	s.highest, s.advance = r.Highest, j.Advance(step.Index)
	first, distance := s.roughHull(), s.advance*uint64(j.Count-1)
	s.hull = first.union(interval{first.start + distance, first.end + distance})
}

// claimSeries makes the cheap tests first, since the claims of a series that fails keep its workgroups from deferring anything.
func (o *observer) claimSeries(j *gpuevent.Journal, steps []seriesStep) bool {
	for _, repeats := range j.Outline.Repeats {
		if slices.ContainsFunc(repeats, func(index int) bool { return !o.siteOf(j, &j.Records[index]).storesPlainly() }) {
			return false
		}
	}
	for i := range steps {
		s := &steps[i]
		if s.hull.end > gpuevent.StackWindow || s.Pattern == nil && s.gather.Offsets == nil {
			return false
		}
		if s.site.role != reads && (!s.site.storesPlainly() || s.advance == 0 && j.Count > 1 || !isDense(&j.Records[j.Outline.Steps[i].Index], j.Values)) {
			return false
		}
	}
	for i := range steps {
		step := &j.Outline.Steps[i]
		if steps[i].site.role == stores && !o.deferred.claimStep(&j.Records[step.Index], step, spacing{steps[i].advance, uint64(j.Count)}, j.Values) {
			return false
		}
	}
	return true
}

// deferSeries is for a step whose claims have succeeded. Of a store's repeats, the last counts.
func (o *observer) deferSeries(j *gpuevent.Journal, step *gpuevent.Step, now turn) {
	for _, first := range step.Stores {
		last, repeats := first, j.Outline.Repeats[first]
		if len(repeats) > 0 {
			last = repeats[len(repeats)-1]
		}
		r := &j.Records[last]
		changed := o.deferred.keepSeries(j, last, newCell(now, int(r.Wave), false, plain, o.siteOf(j, r).id), (turn(1) << o.detector.epochBits).lowestCell())
		for _, next := range repeats {
			before, after := j.Records[first].Stored(j.Values)
			lanewise.AddChanges(changed, before, after, rowsOf(j, first))
			first = next
		}
	}
}

// spellOut adds the entries of each of a series' workgroups to a log.
func (l *seriesLog) spellOut(s series, to *accessLog, epochBits int) {
	for n := range s.count {
		for i := range l.steps[s.first:s.end] {
			step := &l.steps[s.first+i]
			e := step.entry
			e.Base, e.turn = e.Base+step.advance*uint64(n), e.turn+turn(n)<<epochBits
			if step.Pattern == nil {
				scatter := gpuevent.Scatter{Size: e.site.size}
				base := step.gather.Scatter(n, e.Active, &scatter)
				e.footprint, e.highest = to.sketch(&scatter, base, e.Active), scatter.Highest
			} else if step.advance == 0 && n >= 2 { // as repeatedLoad has it
				continue
			}
			to.entries, to.weight = append(to.entries, e), to.weight+1
		}
	}
}

// spellOutAll keeps the memory of a long kernel in bounds, since a log can be thinned. It is called between two workgroups.
func (o *observer) spellOutAll() {
	for _, s := range o.series.list {
		o.series.spellOut(s, &o.global.log, o.detector.epochBits)
		o.boundLog(&o.global)
	}
	o.series.reset()
}

// eachLog is for the dispatch's end. It gives the observer, in turn, its own log and those of the series in which a load may
// have met a write: one in the shadow, or else a deferred one.
func (o *observer) eachLog(inShadow bool, do func()) {
	do()
	log := &o.global.log
	*log, o.spareLog = o.spareLog, *log
	for _, s := range o.series.list {
		if o.mayMeetWrite(o.series.steps[s.first:s.end], inShadow) {
			o.series.spellOut(s, log, o.detector.epochBits)
			do()
			clear(log.entries)
			log.reset()
		}
	}
	*log, o.spareLog = o.spareLog, *log
}

func (o *observer) mayMeetWrite(steps []seriesStep, inShadow bool) bool {
	for i := range steps {
		load := &steps[i]
		if load.site.role != reads || !o.detector.written.overlap(load.hull) || inShadow && !o.global.shadow.mayBeWritten(load.hull, 0) {
			continue
		}
		isInPlace := false
		for k := max(i-soon, 0); k < min(i+soon, len(steps)) && !inShadow && load.Pattern != nil; k++ {
			isInPlace = isInPlace || steps[k].advance == load.advance && steps[k].rewrites(&load.entry, o.detector.epochBits)
		}
		if !isInPlace {
			return true
		}
	}
	return false
}
