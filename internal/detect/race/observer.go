package race

import (
	"math"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// waveSet has a bit for each wave of a workgroup.
type waveSet uint32

const allWaves waveSet = math.MaxUint32

func only(wave int) waveSet         { return 1 << (wave % maxWaves) }
func (s waveSet) has(wave int) bool { return s&only(wave) != 0 }

// space is what an observer knows of LDS or of global memory.
type space struct {
	gpuevent.Space
	shadow cursor
	log    accessLog
	off    bool // nothing more that the workgroup does here is judged

	first, now, last turn // the workgroup's
	since            turn // loads can conflict with no write from before it
	written          interval
	writers          waveSet // with written, of this turn

	lastLoads [maxWaves]uint64 // the address of each wave's last plain load
}

// observer watches one workgroup at a time.
type observer struct {
	gpuevent.Ignore
	detector      *Detector
	group         *gpuevent.Workgroup
	index         uint64 // which in Next is no longer the group's
	lds, global   space
	sites         siteCache
	globalWriters []*site // of this dispatch

	// synced are the waves that may have waited for another since the last barrier.
	synced waveSet
	// polled says that a wave waited with plain loads, whose earlier ones then prove nothing either.
	polled     bool
	competed   bool      // the current write has met another wave's
	ldsWritten []byteSet // for each line, by this workgroup
	ldsSummed  []byteSet // by this turn's atomic adds, and not stored to; empty until there is one
	departures departures
	settled    settledSums
	repeats    outlineRepeats
	series     seriesLog
	spareLog   accessLog
	deferred   deferredStores
	recorded   recordedSites

	pending, found conflicts // pending are this turn's within the workgroup
	values         [mostStored]byte
}

// mostStored is the bytes of a wave's widest store.
const mostStored = len(alu.Lanes{}) * 16

// departures follows the waves that wrote to LDS, and then ended where others went on to a barrier.
type departures struct {
	waves    waveSet
	written  interval
	turns    [maxWaves]turn
	barriers [maxWaves]party  // that each one missed
	arrival  gpuevent.Arrival // the first of this turn, if it has a Wave
}

func newObserver() *observer {
	return &observer{lds: space{Space: gpuevent.LDS, shadow: cursor{directory: &directory{}}}, pending: conflicts{}, found: conflicts{}}
}

func (o *observer) join(d *Detector, hasNarrowStores bool) {
	o.detector, o.global.shadow = d, cursor{directory: &d.global, shared: true}
	o.deferred.claims = claims{table: &d.claims, ofBytes: hasNarrowStores}
	o.sites.trim()
	o.recorded.forget()
	o.repeats.forget()
}

func (o *observer) leave() {
	o.detector, o.group, o.global.shadow = nil, nil, cursor{}
	clear(o.global.log.entries)
	o.global.log.reset()
	o.series.reset()
	o.settled.forget()
	o.deferred.recycleFrom(0)
	o.deferred.claims = claims{}
	clear(o.found)
	o.globalWriters = slices.Delete(o.globalWriters, 0, len(o.globalWriters))
}

func (o *observer) begin(index uint64) {
	group := o.group
	o.index, o.departures.waves, o.departures.written = index, 0, nothing
	// Turns in LDS go on from the last workgroup's, which spares clearing the shadow.
	if o.lds.now > math.MaxUint32/2 {
		o.lds.shadow, o.lds.now = cursor{directory: &directory{}}, 0
	}
	o.lds.begin(uint64(o.lds.now)+1, math.MaxUint32)
	o.lds.off, o.lds.since = group.Waves == 1, o.lds.first
	o.ldsWritten = append(o.ldsWritten[:0], make([]byteSet, (len(group.LDS)+lineSize-1)/lineSize)...)
	o.deferred.beginWorkgroup()
	o.global.begin(index<<o.detector.epochBits, (index+1)<<o.detector.epochBits-1)
}

func (s *space) begin(first, last uint64) {
	s.first, s.now, s.last, s.off = turn(first), turn(first), turn(last), last > math.MaxUint32
	s.written, s.writers = nothing, 0
}

func (s *space) isOwn(c cell) bool { return c.turn()-s.first <= s.now-s.first }

// isOrdered reports whether a write is the workgroup's own, from before a barrier.
func (s *space) isOrdered(c cell) bool { return s.isOwn(c) && c.turn() != s.now }

func (o *observer) spaceOf(which gpuevent.Space) *space {
	if which == gpuevent.LDS {
		return &o.lds
	}
	return &o.global
}

// Access implements gpuevent.Observer.
func (o *observer) Access(a *gpuevent.Access) {
	s, at, wave := o.spaceOf(a.Space), o.sites.find(a), a.Number
	if at.serial != o.detector.serial {
		o.meet(at)
	}
	if at.narrow && at.role != updates {
		o.synced |= only(wave)
	}
	o.judgeAccess(s, at, a)
	if at.role == acquires || at.returns {
		o.synced |= only(wave)
		o.global.off = o.global.off || s == &o.global
	}
}

func (o *observer) judgeAccess(s *space, at *site, a *gpuevent.Access) {
	lanes, wave := a.Lanes, a.Number
	if at.role == updates && s == &o.lds && len(o.ldsSummed) > 0 {
		lanes = o.outsideSums(a)
	}
	if at.adds && s == &o.global {
		lanes = o.settled.outside(a, o.index)
	}
	for lanes != 0 && !s.off && at.role != acquires {
		f := at.footprint(a, lanes, &s.log)
		lanes &^= f.Active
		switch {
		case f.Base >= gpuevent.StackWindow: // private memory, which the next workgroup reuses
		case at.role == reads:
			o.load(s, at, a, f, wave)
		default:
			o.write(s, at, a, f, wave)
		}
		o.boundLog(s)
	}
}

func (o *observer) boundLog(s *space) {
	if s.log.weight > thinningWeight {
		o.checkTurn(s)
		s.log.thin(o.detector.epochBits)
	}
}

// meet prepares a site for this dispatch.
func (o *observer) meet(at *site) {
	at.serial, at.polls, at.repeat, at.wrote, at.novel = o.detector.serial, unknown, repeatedLoad{}, nothing, 0
	if at.role >= stores {
		if at.id = o.detector.writerID(at); at.space == gpuevent.Global {
			o.globalWriters = append(o.globalWriters, at)
		}
	}
}

func (o *observer) load(s *space, at *site, a *gpuevent.Access, f footprint, wave int) {
	address := f.Address(gpuevent.FirstLane(f.Active))
	s.lastLoads[wave%maxWaves] = address
	if s.writers&^only(wave) != 0 && !o.synced.has(wave) && hullOf(f, at.extent).overlaps(s.written) && o.isPoll(s, at, a, f, wave) {
		o.synced, o.polled = allWaves, true
		o.global.off = o.global.off || s == &o.global
		return
	}
	o.logLoad(s, at, f, wave)
}

func (o *observer) logLoad(s *space, at *site, f footprint, wave int) {
	synced := o.synced.has(wave)
	if s == &o.lds && !synced || s == &o.global && !at.repeat.isKnown(f, o.index) {
		s.log.add(at, f, s.now, wave, synced)
	}
}

// isPoll reports whether a load reads what another wave has written, and would have waited until it had.
// Atomic loads of LDS look like plain ones, as do those of workgroup scope on most architectures.
func (o *observer) isPoll(s *space, at *site, a *gpuevent.Access, f footprint, wave int) bool {
	if at.polls != unknown {
		return at.polls == yes
	}
	if s == &o.global {
		o.enterOwn()
	}
	for _, lane := range [...]int{gpuevent.FirstLane(f.Active), gpuevent.LastLane(f.Active)} {
		address := f.Address(lane)
		var c cell
		if p := s.shadow.hold(address, false); p != nil {
			c = p.cellAt(address)
		}
		s.shadow.release()
		// In global memory, the store that cleared a flag keeps its cell from the atomics that set it.
		mayHideAtomic := s == &o.global && f.Highest == 0 && s.isOwn(c)
		if c != 0 && (c.turn() == s.now && c.wave() != wave || mayHideAtomic) {
			return at.polls.settle(func() bool { return gpuevent.WouldWait(a.Wave) })
		}
	}
	return false
}

// Fence implements gpuevent.Observer.
func (o *observer) Fence(gpuevent.Wave) { o.global.off = true }

// Arrive implements gpuevent.Observer.
func (o *observer) Arrive(a *gpuevent.Arrival) {
	if o.departures.arrival.Wave == nil && !a.IsPast {
		o.departures.arrival = *a
	}
}

// Exit implements gpuevent.Observer.
func (o *observer) Exit(w gpuevent.Wave) {
	if wave := w.Number(); o.lds.writers.has(wave) {
		o.departures.waves |= only(wave)
		o.departures.turns[wave%maxWaves] = o.lds.now
	}
}

// Open implements gpuevent.Observer.
func (o *observer) Open() {
	if o.global.writers != 0 {
		o.checkTurn(&o.global)
	}
	for wave := range alu.EachLane(uint64(o.departures.waves)) {
		if o.departures.turns[wave] == o.lds.now {
			a := &o.departures.arrival
			barrier := &site{siteKey: siteKey{calls: a.Calls}, pc: a.PC, callers: a.Wave.Site(0).Callers}
			o.departures.barriers[wave] = party{site: barrier, group: o.index, wave: a.Number, lane: gpuevent.FirstLane(a.Lanes)}
			o.departures.written = o.departures.written.union(o.lds.written)
		}
	}
	o.endTurn()
	o.lds.advance()
	o.global.advance()
	if o.departures.waves == 0 {
		o.lds.since = o.lds.now
	}
}

func (s *space) advance() {
	if s.written, s.writers = nothing, 0; s.now < s.last {
		s.now++
	} else {
		s.off = true
	}
}

// End implements gpuevent.Observer. The last turn's loads from global memory wait for checkDispatch.
func (o *observer) End() {
	o.endTurn()
	o.detector.returnObserver(o)
}

// Next implements gpuevent.Observer.
func (o *observer) Next() {
	o.endTurn()
	o.begin(o.group.Index)
}

func (o *observer) endTurn() {
	if o.polled {
		log := &o.global.log
		for i := log.startOf(o.global.now); i < len(log.entries); i++ {
			log.entries[i].synced = true
		}
	} else if o.checkTurn(&o.lds); len(o.pending) > 0 {
		o.found.merge(o.pending)
	}
	if len(o.pending) > 0 {
		clear(o.pending)
	}
	o.lds.log.reset()
	o.ldsSummed = o.ldsSummed[:0]
	clear(o.lds.lastLoads[:]) // those of an orderly turn are never heard of
	o.synced, o.polled, o.departures.arrival.Wave = 0, false, nil
}
