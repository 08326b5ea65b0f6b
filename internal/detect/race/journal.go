package race

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// recordedSites finds the site of a record. It lasts for a dispatch.
type recordedSites struct {
	byOperation []*site // for each, that in global memory and that in LDS
}

func (r *recordedSites) forget() {
	clear(r.byOperation)
	r.byOperation = r.byOperation[:0]
}

func (o *observer) siteOf(j *gpuevent.Journal, r *gpuevent.Record) *site {
	i := 2*int(r.Operation) + int(r.Kind.Space())
	if known := o.recorded.byOperation; i < len(known) && known[i] != nil {
		return known[i]
	}
	return o.findSite(j, r, i)
}

func (o *observer) findSite(j *gpuevent.Journal, r *gpuevent.Record, i int) *site {
	at, known := o.sites.find(j.Access(r)), o.recorded.byOperation
	if at.serial != o.detector.serial {
		o.meet(at)
	}
	known = append(known, make([]*site, max(i+1-len(known), 0))...)
	known[i], o.recorded.byOperation = at, known
	return at
}

// Read implements gpuevent.Observer.
func (o *observer) Read(j *gpuevent.Journal) {
	s := o.spaceOf(j.Records[0].Kind.Space())
	defer s.shadow.release()
	switch {
	case j.IsUnshared:
	case j.Outline != nil:
		o.readSeries(j)
	default:
		o.readRecords(s, j, j.Records)
	}
}

func (o *observer) readRecords(s *space, j *gpuevent.Journal, records []gpuevent.Record) {
	var lastLoads [maxWaves]*gpuevent.Record
	for i := range records {
		r := &records[i]
		if r.Kind == gpuevent.Opens {
			s.shadow.release()
			o.Open()
			continue
		}
		if s.off || r.Base >= gpuevent.StackWindow {
			continue
		}
		switch at := o.siteOf(j, r); r.Kind {
		case gpuevent.GlobalLoad, gpuevent.LDSLoad:
			if lastLoads[r.Wave%maxWaves] = r; s == &o.lds || !s.log.repeats(at, r, s.now, o.synced.has(int(r.Wave))) {
				o.logLoad(s, at, r.Placement, int(r.Wave))
			}
		case gpuevent.GlobalGather, gpuevent.LDSGather:
			lastLoads[r.Wave%maxWaves] = r
			o.logGather(s, at, j, r)
		case gpuevent.GlobalUpdate, gpuevent.LDSUpdate:
			if start, end := r.Extent(j.Values); s == &o.lds || !at.adds || !o.settled.covers(interval{start, end}, o.index) {
				s.shadow.release()
				o.judgeAccess(s, at, j.Access(r))
			}
		default:
			o.recallStore(s, at, j, r)
		}
	}
	s.shadow.release()
	o.boundLog(s)
	s.noteLastLoads(lastLoads[:min(o.group.Waves, maxWaves)], j.Values)
}

// noteLastLoads takes a record, or nil, for each wave.
func (s *space) noteLastLoads(records []*gpuevent.Record, values []byte) {
	for wave, r := range records {
		switch {
		case r == nil:
		case r.Kind.IsScattered():
			s.lastLoads[wave] = r.Base + uint64(r.Scatter(values).Offsets[gpuevent.FirstLane(r.Active)])
		default:
			s.lastLoads[wave] = r.Address(gpuevent.FirstLane(r.Active))
		}
	}
}

func (o *observer) recallStore(s *space, at *site, j *gpuevent.Journal, r *gpuevent.Record) {
	f, wave := r.Placement, int(r.Wave)
	if r.Kind.IsScattered() {
		f = o.scatteredFootprint(s, at, j, r)
	}
	if s == &o.global && at.storesPlainly() {
		if c := o.cellFor(s, at, wave, plain); o.deferStore(f, c, r, j.Values) {
			o.noteWrite(s, at, f, c)
			return
		}
	}
	w := written{kind: plain}
	if w.old, w.values = r.Stored(j.Values); at.role != stores {
		w.kind, w.values = signal, nil
	}
	f.Refine()
	o.enterWrite(s, at, f, wave, &w)
}

// deferStore reports whether a store has been dealt with, apart from its workgroup's others.
func (o *observer) deferStore(f footprint, c cell, r *gpuevent.Record, values []byte) bool {
	switch d := &o.deferred; {
	case d.closed:
		return false
	case d.supersede(r, c, values):
	case !d.claimRecord(r, values):
		return false
	case isDense(r, values):
		d.keep(r, c, values)
	default:
		before, after := r.Stored(values)
		f.Refine()
		o.enterRuns(&o.global, c, f, uint32(len(after)/alu.WaveSize), &written{old: before, values: after})
	}
	return true
}
