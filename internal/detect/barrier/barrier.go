// Package barrier finds barriers that the work-items of a workgroup do not agree on.
//
// Hardware only counts the waves that have arrived, at whichever barrier and with whichever lanes, and does not wait for
// those that have ended. So a divergent barrier does not hang; it orders less than the program says. Early returns
// are legal, and look like any other lanes that are inactive: only lanes that come back show that they skipped it.
package barrier

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Detector watches one dispatch, and reports when that ends.
type Detector struct {
	report detect.Reporter

	mu    sync.Mutex
	found map[place]divergence // for each barrier, that of the lowest workgroup
}

// place is an instruction and the calls that led to it.
type place struct {
	pc    gpuevent.Address
	calls uint64
}

type divergence struct {
	detect.Finding
	group uint64
}

// New returns the detector for a dispatch.
func New(report detect.Reporter) *Detector { return &Detector{report: report} }

// Subscriptions implements gpuevent.Tool.
func (*Detector) Subscriptions() gpuevent.Events {
	return gpuevent.Barriers | gpuevent.LDSAccesses | gpuevent.AllowsJournal
}

var spareObservers = sync.Pool{New: func() any { return new(observer) }}

// Begin implements gpuevent.Tool.
func (d *Detector) Begin(group *gpuevent.Workgroup) gpuevent.Observer {
	o := spareObservers.Get().(*observer)
	*o = observer{detector: d, group: group, skips: slices.Grow(o.skips[:0], group.Waves)[:group.Waves]}
	return o
}

// Finish implements gpuevent.Finisher.
func (d *Detector) Finish() {
	for _, found := range slices.SortedFunc(maps.Values(d.found), func(a, b divergence) int {
		return cmp.Compare(a.group, b.group)
	}) {
		d.report(found.Finding)
	}
}

func (d *Detector) add(barrier place, found divergence) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.found == nil {
		d.found = map[place]divergence{}
	}
	if known, ok := d.found[barrier]; !ok || found.group < known.group {
		d.found[barrier] = found
	}
}

// observer watches one workgroup, until it has found something: the waves are out of step from there on.
type observer struct {
	gpuevent.Ignore
	detector *Detector
	group    *gpuevent.Workgroup
	done     bool

	first      gpuevent.Wave // to arrive at this barrier; it is stopped there until that opens
	firstLanes uint64
	barrier    place
	reached    bool   // by some lane
	began      uint64 // the waves whose skip is this barrier

	skips    []skip // for each wave
	skipping uint64 // the waves that have one
}

// skip is a barrier that a wave reached with only some of its lanes.
type skip struct {
	place
	site    gpuevent.Site
	arrived uint64
	access  *detect.Event // the first to LDS by one of the other lanes
}

// rejoins reports whether lanes that skipped the barrier run together with lanes that reached it.
func (s *skip) rejoins(lanes uint64) bool {
	return lanes&^s.arrived != 0 && (lanes&s.arrived != 0 || s.arrived == 0)
}

// Arrive implements gpuevent.Observer.
func (o *observer) Arrive(a *gpuevent.Arrival) {
	if o.done {
		return
	}
	w, here, wave, lanes := a.Wave, place{a.PC, a.Calls}, a.Number, a.Lanes
	s := &o.skips[wave]
	if o.skipping>>wave&1 != 0 && s.rejoins(lanes) {
		if o.skipping &^= 1 << wave; s.access != nil {
			o.reportSkip(s)
			return
		}
	}
	before := o.skipping
	if all := o.group.Lanes(wave); o.skipping>>wave&1 == 0 && lanes&all != all {
		o.skipping |= 1 << wave
		*s = skip{place: here, site: w.Site(gpuevent.FirstLane(lanes)), arrived: lanes}
	}
	if a.IsPast {
		return
	}
	o.began |= o.skipping &^ before
	if o.reached = o.reached || lanes != 0; o.first == nil {
		o.first, o.firstLanes, o.barrier = w, lanes, here
	} else if here != o.barrier {
		higher, lower := w.Site(gpuevent.FirstLane(lanes)), o.first.Site(gpuevent.FirstLane(o.firstLanes))
		lower.PC = o.barrier.pc // that wave is past the instruction
		if wave < o.first.Number() {
			higher, lower = lower, higher
		}
		o.report(here, detect.Finding{
			Event:   detect.Event{Site: higher, Label: detect.BarrierLabel},
			Related: []detect.Event{{Site: lower, Label: detect.BarrierLabel}},
			Detail:  "waves met at different barriers",
			Hints:   []string{"Each wave takes the other's barrier for its own. Every work-item of a workgroup must reach the same barriers, in the same order."},
		})
	}
}

// Open implements gpuevent.Observer. A barrier that no lane reached is in an arm that the whole workgroup left out.
func (o *observer) Open() {
	if !o.reached {
		o.skipping &^= o.began
	}
	o.first, o.reached, o.began = nil, false, 0
}

// Read implements gpuevent.Observer. An opening in a journal is that of an orderly turn, which tells nothing.
func (o *observer) Read(j *gpuevent.Journal) {
	for i := 0; i < len(j.Records) && o.skipping != 0; i++ {
		if r := &j.Records[i]; r.Kind.Space() == gpuevent.LDS && r.Active&^o.skips[r.Wave].arrived != 0 {
			o.Access(j.Access(r))
		}
	}
}

// Next implements gpuevent.Observer.
func (o *observer) Next() {
	o.done, o.skipping = false, 0
	o.Open()
}

// Access implements gpuevent.Observer.
func (o *observer) Access(a *gpuevent.Access) {
	if o.skipping == 0 || o.done {
		return
	}
	wave := a.Number
	s := &o.skips[wave]
	late := a.Lanes &^ s.arrived & o.group.Lanes(wave)
	if o.skipping>>wave&1 == 0 || late == 0 {
		return
	}
	if lane := bits.TrailingZeros64(late); s.access == nil {
		s.access = &detect.Event{
			Title: detect.LaterTitle, Site: a.Wave.Site(lane),
			Access: &detect.Access{Space: a.Space, Direction: a.Direction, Address: a.Address(lane), Size: a.Size},
		}
	}
	// On their own, the lanes may be in the arm of an early return that the compiler put last.
	if s.rejoins(a.Lanes) {
		o.reportSkip(s)
	}
}

func (o *observer) reportSkip(s *skip) {
	o.report(s.place, detect.Finding{
		Event: detect.Event{Site: s.site, Label: detect.BarrierLabel}, Related: []detect.Event{*s.access},
		Location: &detect.Location{Space: gpuevent.LDS, Address: s.access.Access.Address},
		Detail:   "work-items skipped the barrier and then used LDS",
		Hints:    []string{"The barrier is under a condition that differs between work-items. Move it out of the branch or the loop."},
	})
}

func (o *observer) report(barrier place, f detect.Finding) {
	f.Kind, o.done = detect.BarrierDivergence, true
	o.detector.add(barrier, divergence{Finding: f, group: o.group.Index})
}

// End implements gpuevent.Observer.
func (o *observer) End() { spareObservers.Put(o) }
