package footprint

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/isa"
)

// Recorder is the tool that takes one kernel's footprint.
type Recorder struct {
	Arguments mem.Span // are left out
	Done      func(*Footprint)
	// IsOneBuffer, if set, lets a footprint be unsettled.
	IsOneBuffer func(mem.Span) bool

	mu   sync.Mutex
	idle []*observer
	few  [2]*observer // room for them
}

// Observers outlive a dispatch, since what they know of a kernel's code makes its next launch cheap.
var spareObservers = sync.Pool{New: func() any { return &observer{} }}

// Subscriptions implements gpuevent.Tool.
func (*Recorder) Subscriptions() gpuevent.Events {
	return gpuevent.GlobalAccesses | gpuevent.Fences | gpuevent.AllowsJournal
}

// Begin implements gpuevent.Tool.
func (r *Recorder) Begin(*gpuevent.Workgroup) gpuevent.Observer {
	r.mu.Lock()
	defer r.mu.Unlock()
	var o *observer
	if n := len(r.idle); n > 0 {
		o, r.idle = r.idle[n-1], r.idle[:n-1]
	} else {
		o = spareObservers.Get().(*observer)
	}
	o.recorder, o.fenced = r, 0
	return o
}

// Finish implements gpuevent.Finisher.
func (r *Recorder) Finish() {
	f := &Footprint{}
	if len(r.idle) > 0 {
		all := &r.idle[0].pages
		for i, o := range r.idle {
			o.endSweeps()
			if o.moveSitesTo(f); i > 0 {
				all.list = append(all.list, o.pages.list...)
				o.pages.reset()
			}
		}
		f.addTileStarts(all)
		all.moveTo(f)
	}
	for _, o := range r.idle {
		o.recorder = nil
		spareObservers.Put(o)
	}
	r.Done(f)
}

// tileRead is a load through a buffer descriptor. Tensile's products fetch whole tiles, and drop what lies past
// their part of a matrix, so only the lowest byte that such an instruction loads is surely one that the program needs.
const tileRead = Uses

func (f *Footprint) addTileStarts(to *pages) {
	var lowest map[gpuevent.Address]*site
	for i := range f.sites {
		if s := &f.sites[i]; s.use == tileRead {
			if lowest == nil {
				lowest = map[gpuevent.Address]*site{}
			}
			if other := lowest[s.where.PC]; other == nil || s.hull.Start < other.hull.Start {
				lowest[s.where.PC] = s
			}
		}
	}
	for _, s := range lowest {
		s.use, s.hull = Read, mem.SpanOf(s.hull.Start, 1)
		offset := uint16(s.hull.Start % mem.PageSize)
		to.list = append(to.list, page{key: keyOf(s.hull.Start, Read), start: offset, end: offset + 1})
	}
}

// mostKnown bounds what is remembered of instructions, as that keeps decoded code alive.
const mostKnown = 1 << 13

// observer watches one workgroup at a time.
type observer struct {
	gpuevent.Ignore
	recorder *Recorder
	pages    pages
	fenced   uint64 // the waves that have stored no single word since a fence

	recent [512]*instruction
	known  map[instructionKey]*instruction
	used   []*instruction // in this dispatch
	sweeps sweeps

	holding gpuevent.Holding // for the spools
}

// End implements gpuevent.Observer.
func (o *observer) End() {
	r := o.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle == nil {
		r.idle = r.few[:0]
	}
	r.idle = append(r.idle, o)
}

// Next implements gpuevent.Observer.
func (o *observer) Next() { o.fenced = 0 }

// Fence implements gpuevent.Observer.
func (o *observer) Fence(w gpuevent.Wave) { o.fenced |= 1 << w.Number() }

// Access implements gpuevent.Observer.
func (o *observer) Access(a *gpuevent.Access) {
	key := instructionKey{part: a.Part, calls: a.Calls, size: a.Size}
	if a.Direction == isa.Store && o.fenced>>a.Number&1 != 0 && isOneWord(a) {
		key.fenced = true
		o.fenced &^= 1 << a.Number
	}
	in := o.find(key, a)
	for lanes := a.Lanes; lanes != 0; {
		base, taken, repeated := in.pattern.fit(a, lanes, in.size)
		if lanes &^= taken; !o.counts(uint64(base)) || repeated && in.line != 0 {
			continue
		}
		if o.widen(in, mem.SpanOf(base, in.pattern.width), bits.RotateLeft64(in.pattern.line, int(base%64))); in.use != tileRead {
			o.pages.addRuns(in.use, base, in.pattern.runs)
		}
		if in.alsoPolls {
			o.pages.addRuns(Poll, base, in.pattern.runs)
		}
	}
}

// counts reports whether an access is to memory that other operations may use.
func (o *observer) counts(lowest uint64) bool {
	return lowest < gpuevent.StackWindow && !o.recorder.Arguments.Has(mem.Address(lowest))
}

// widen adds an access to an instruction's site.
func (o *observer) widen(in *instruction, hull mem.Span, line uint64) {
	if in.line == 0 {
		o.used = append(o.used, in)
	} else {
		hull = mem.Between(min(hull.Start, in.hull.Start), max(hull.End, in.hull.End))
	}
	in.hull, in.line = hull, in.line|line
}

func (o *observer) find(key instructionKey, a *gpuevent.Access) *instruction {
	const golden, indexBits = 0x9e3779b97f4a7c15, 9
	recent := &o.recent[(uint64(uintptr(unsafe.Pointer(key.part)))+key.calls)*golden>>(64-indexBits)]
	if in := *recent; in != nil && in.instructionKey == key {
		return in
	}
	in := o.known[key]
	if in == nil {
		if o.known == nil {
			o.known = map[instructionKey]*instruction{}
		}
		in = newInstruction(key, a)
		o.known[key] = in
	}
	*recent = in
	return in
}

func (o *observer) moveSitesTo(f *Footprint) {
	if f.sites == nil {
		f.sites = make([]site, 0, len(o.used))
	}
	lookups := len(f.lookups)
	for _, in := range o.used {
		if kept := o.endScattered(in); len(kept.list) > 0 {
			f.lookups = append(f.lookups, lookup{kept, in.size, len(f.sites)})
		}
		if f.sites = append(f.sites, in.site); in.alsoPolls {
			f.sites = append(f.sites, site{in.where, Poll, in.hull, in.line})
		}
		in.line = 0
	}
	if len(f.lookups) > lookups {
		f.holding.Take(&o.holding)
	}
	o.holding.Release()
	clear(o.used)
	if o.used = o.used[:0]; len(o.known) > mostKnown {
		o.known = nil
		clear(o.recent[:])
	}
}
