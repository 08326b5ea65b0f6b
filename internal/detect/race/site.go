package race

import (
	"iter"
	"math"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/isa"
)

// role is what an access means to the detector.
type role uint8

const (
	reads    role = iota
	acquires      // a load that is marked as atomic or volatile
	stores
	releases // a store that is marked so
	updates
)

// siteKey is one part of an instruction, reached through some calls.
type siteKey struct {
	part  *isa.Part
	calls uint64
	size  uint32
	space gpuevent.Space
}

// site is what one observer knows of an instruction.
type site struct {
	siteKey
	role role
	// narrow says that it is atomic for its own workgroup only, and plain to the others.
	narrow bool
	// returns says that it is an update whose result the program may use.
	returns bool
	// adds says that it is an update that is a sum whatever its values, for every workgroup.
	adds bool
	// extent is how many of a lane's bytes the program surely asked for.
	extent   uint32
	patterns [2]*gpuevent.Pattern // the latest first
	novel    int                  // how many accesses in a row have had neither

	serial uint64 // of the dispatch that the next fields belong to
	id     siteID
	polls  verdict
	repeat repeatedLoad
	wrote  interval

	lastEntries [maxWaves]uint32 // indexes into a log, which may be stale

	pc        gpuevent.Address
	callers   []gpuevent.Address
	access    *isa.Access
	scalar    bool
	buffered  bool // it goes through a buffer descriptor
	following iter.Seq[*isa.Inst]

	speculated, tested verdict
}

// verdict is an answer that is worked out once, when it is needed.
type verdict uint8

const (
	unknown verdict = iota
	no
	yes
)

func (v *verdict) settle(answer func() bool) bool {
	if *v == unknown {
		if *v = no; answer() {
			*v = yes
		}
	}
	return *v == yes
}

// siteCache finds an observer's sites. It outlives dispatches: a key's pointer keeps its code from being mistaken for another's.
type siteCache struct {
	recent [1024]*site
	all    map[siteKey]*site
}

func (c *siteCache) find(a *gpuevent.Access) *site {
	const golden, indexBits = 0x9e3779b97f4a7c15, 10
	key := siteKey{a.Part, a.Calls, a.Size, a.Space}
	recent := &c.recent[(uint64(uintptr(unsafe.Pointer(a.Part)))+key.calls)*golden>>(64-indexBits)]
	if s := *recent; s != nil && s.siteKey == key {
		return s
	}
	if *recent = c.all[key]; *recent == nil {
		*recent = newSite(key, a)
		c.all[key] = *recent
	}
	return *recent
}

// trim bounds the cache, and with it the decoded code that it keeps alive.
func (c *siteCache) trim() {
	const maxSites = 1 << 14
	if c.all == nil || len(c.all) > maxSites {
		*c = siteCache{all: map[siteKey]*site{}}
	}
}

func newSite(key siteKey, a *gpuevent.Access) *site {
	in, where := a.Wave.Inst(), a.Wave.Site(0)
	s := &site{
		siteKey: key, extent: a.Size, patterns: [2]*gpuevent.Pattern{gpuevent.OneAddress, gpuevent.OneAddress},
		pc: where.PC, callers: where.Callers, access: a.Access, scalar: in.Encoding == isa.SMEM,
		buffered: in.Encoding == isa.MUBUF,
	}
	var afterReturn iter.Seq[*isa.Inst]
	s.following, afterReturn = a.Wave.Following()
	scope := in.Scope()
	if in.ToLDS && a.Space == gpuevent.LDS {
		scope = isa.ScopeNone // the marks are the load's
	}
	// An update with no scope at all is hand-written, and is made in the cache that all workgroups share.
	s.narrow = scope == isa.ScopeWorkgroup && (a.Direction != isa.Update || in.BypassesCache())
	switch marked := scope > isa.ScopeWorkgroup; {
	case a.Direction == isa.Update:
		s.role, s.returns = updates, a.Result.Kind != isa.Absent && !isDropped(a.Result, s.following, afterReturn)
		s.adds = !s.narrow && !s.returns && updateKind(a, false, false) == sum
	case a.Direction == isa.Load && (marked || in.SLC && gpuevent.WouldWait(a.Wave)): // a non-temporal load can see what others write
		s.role = acquires
	case a.Direction == isa.Store && (marked || in.Encoding == isa.Flat && gpuevent.IsAwaited(a.Wave)):
		s.role = releases
	case a.Direction == isa.Store:
		s.role = stores
	case s.scalar && a.Size > 8: // its size may have been rounded up to a power of two
		s.extent = a.Size/2 + 4
	}
	return s
}

// footprint returns the addresses of as many of some lanes as one pattern can hold.
func (s *site) footprint(a *gpuevent.Access, lanes uint64, log *accessLog) footprint {
	base, ok := s.patterns[0].Fit(a, lanes)
	if !ok {
		s.patterns[0], s.patterns[1] = s.patterns[1], s.patterns[0]
		base, ok = s.patterns[0].Fit(a, lanes)
	}
	if s.novel++; ok {
		s.novel = 0
		return footprint{Pattern: s.patterns[0], Base: base, Active: lanes}
	}
	if isLogged := s.role == reads || s.role == stores; isLogged || s.patterns[0] == gpuevent.OneAddress {
		s.patterns[0] = new(gpuevent.Pattern)
		log.weight += patternWeight
	}
	p := s.patterns[0]
	base = p.Describe(a, lanes)
	return footprint{Pattern: p, Base: base, Active: p.Lanes}
}

// repeatedLoad notices a load that every wave makes, as of a kernel's argument.
type repeatedLoad struct {
	footprint
	lowest, second uint64 // of the workgroups that have made it
}

// isKnown reports whether two lower workgroups have logged the same load. Any store that would conflict with this one
// does with theirs, which a finding prefers.
func (r *repeatedLoad) isKnown(f footprint, group uint64) bool {
	switch {
	case r.Base != f.Base || r.Pattern != f.Pattern || r.Active != f.Active:
		r.Pattern, r.Base, r.Active, r.lowest, r.second = f.Pattern, f.Base, f.Active, group, math.MaxUint64
	case group < r.lowest:
		r.lowest, r.second = group, r.lowest
	case group > r.lowest:
		r.second = min(r.second, group)
	}
	return group > r.second
}

// storesPlainly reports whether the site is an unmarked store that a cell can name.
func (s *site) storesPlainly() bool { return s.role == stores && s.id != 0 }
