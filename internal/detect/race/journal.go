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

func (o *observer) siteOf(e gpuevent.Expander, r *gpuevent.Record) *site {
	i := 2*int(r.Operation) + int(r.Kind.Space())
	if known := o.recorded.byOperation; i < len(known) && known[i] != nil {
		return known[i]
	}
	return o.findSite(e, r, i)
}

func (o *observer) findSite(e gpuevent.Expander, r *gpuevent.Record, i int) *site {
	at, known := o.sites.find(e.Access(r)), o.recorded.byOperation
	if at.serial != o.detector.serial {
		o.meet(at)
	}
	known = append(known, make([]*site, max(i+1-len(known), 0))...)
	known[i], o.recorded.byOperation = at, known
	return at
}

// Read implements gpuevent.Observer. Accesses to LDS are put off; see held.go.
func (o *observer) Read(j *gpuevent.Journal) {
	defer o.global.shadow.release()
	held, turnStart, usesLDS := &o.held, 0, false
	held.Expander = j.Expander
	if screened := o.screened.find(j.Outline); screened != nil {
		o.readSteps(j, screened.repeats)
		return
	}
	o.screened.candidate = j.Outline
	var arrival *gpuevent.Record // the turn's first
	var lastLoads [maxWaves]*gpuevent.Record
	for i := range j.Records {
		r := &j.Records[i]
		switch r.Kind {
		case gpuevent.GlobalLoad:
			if lastLoads[r.Wave%maxWaves] = r; !o.global.off && r.Base < gpuevent.StackWindow {
				if at := o.siteOf(j.Expander, r); !o.global.log.repeats(at, r, o.global.now, o.synced.has(int(r.Wave))) {
					o.logLoad(&o.global, at, r.Placement, int(r.Wave))
				}
			}
		case gpuevent.GlobalGather:
			if lastLoads[r.Wave%maxWaves] = r; !o.global.off && r.Base < gpuevent.StackWindow {
				o.logGather(j, r)
			}
		case gpuevent.GlobalStore:
			if !o.global.off && r.Base < gpuevent.StackWindow {
				o.recallStore(&o.global, r, j.Values)
			}
		case gpuevent.LDSLoad:
			lastLoads[r.Wave%maxWaves], usesLDS = r, true
		case gpuevent.LDSStore, gpuevent.LDSUpdate:
			held.writers, usesLDS = held.writers|only(int(r.Wave)), true
		case gpuevent.Arrives:
			if arrival == nil {
				arrival = r
			}
		case gpuevent.Exits:
			o.exit(int(r.Wave))
		case gpuevent.Opens:
			if o.global.shadow.release(); arrival != nil && o.departures.waves != 0 {
				o.Arrive(j.Arrival(arrival))
			}
			held.latest, turnStart, arrival = batch{j.Records[turnStart:i], j.Values}, i+1, nil
			o.Open()
		default:
		}
	}
	if arrival != nil {
		o.Arrive(j.Arrival(arrival))
	}
	if o.boundLog(&o.global); usesLDS {
		o.hold(batch{j.Records[turnStart:], j.Values})
	}
	o.noteLastLoads(lastLoads[:min(o.group.Waves, maxWaves)], j.Values)
}

// noteLastLoads takes a record, or nil, for each wave.
func (o *observer) noteLastLoads(records []*gpuevent.Record, values []byte) {
	for wave, r := range records {
		switch {
		case r == nil:
		case r.Kind == gpuevent.GlobalGather:
			o.lastLoads[wave] = r.Base + uint64(r.Scatter(values).Offsets[gpuevent.FirstLane(r.Active)])
		default:
			o.lastLoads[wave] = r.Address(gpuevent.FirstLane(r.Active))
		}
	}
}

func (o *observer) recallStore(s *space, r *gpuevent.Record, values []byte) {
	at, w := o.siteOf(o.held.Expander, r), written{kind: plain}
	if s == &o.global && at.storesPlainly() && o.deferred.claim(r.Placement, 0, 1) {
		c := o.cellFor(s, at, int(r.Wave), plain)
		o.deferred.keep(r, c, values)
		o.noteWrite(s, at, r.Placement, c)
		return
	}
	if w.old, w.values = r.Stored(values); at.role != stores {
		w.kind, w.values = signal, nil
	}
	o.enterWrite(s, at, r.Placement, int(r.Wave), &w)
}
