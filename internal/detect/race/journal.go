package race

import "github.com/hsasan/hsasan/internal/gpuevent"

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
		o.readRecords(s, j)
	}
}

func (o *observer) readRecords(s *space, j *gpuevent.Journal) {
	var lastLoads [maxWaves]*gpuevent.Record
	for i := range j.Records {
		r := &j.Records[i]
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
		case gpuevent.LDSUpdate:
			s.shadow.release()
			o.judgeAccess(s, at, j.Access(r))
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
	f, wave, w := r.Placement, int(r.Wave), written{kind: plain}
	mayDefer := s == &o.global && at.storesPlainly()
	if r.Kind.IsScattered() {
		f = o.scatteredFootprint(s, at, j, r)
		mayDefer = mayDefer && o.deferred.claimScattered(r, r.Scatter(j.Values))
	} else {
		mayDefer = mayDefer && o.deferred.claim(f, 0, 1)
	}
	if mayDefer {
		c := o.cellFor(s, at, wave, plain)
		o.deferred.keep(r, c, j.Values)
		o.noteWrite(s, at, f, c)
		return
	}
	if w.old, w.values = r.Stored(j.Values); at.role != stores {
		w.kind, w.values = signal, nil
	}
	f.Refine()
	o.enterWrite(s, at, f, wave, &w)
}
