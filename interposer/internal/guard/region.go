package guard

import (
	"bytes"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Level is which of the host's accesses to a page are heard of.
type Level = byte

// The levels.
const (
	Open Level = iota
	Writes
	All
)

var protections = [...]uintptr{Open: unix.PROT_READ | unix.PROT_WRITE, Writes: unix.PROT_READ, All: unix.PROT_NONE}

// Region is a buffer's pages.
type Region struct {
	mem.Span
	Kind Kind

	set        *Set
	slot       uint32
	view       mem.Address
	wasPrivate bool
	levels     []Level // of each page
	claims     []claim

	// These last as long as there is a claim.
	opened    map[mem.Address]openings    // by page
	allOpened openings                    // of every page at once
	signals   map[mem.Address]hazard.Past // by page: what a flag there would tell the host
}

// claim is some pages, and the work that uses them.
type claim struct {
	mem.Span
	level Level
	by    hazard.Past
}

// openings is when the host was first and last let at a page, or 0.
type openings struct{ first, last hazard.Time }

func (o openings) add(now hazard.Time) openings {
	if o.first == 0 {
		o.first = now
	}
	return openings{o.first, now}
}

// since returns a time no later than the first opening from a given time on, if there was one.
func (o openings) since(time hazard.Time) (hazard.Time, bool) {
	return max(o.first, time), o.last >= time
}

// Claim protects the region's pages in a range until the host knows that an operation is over.
func (r *Region) Claim(op *hazard.Op, span mem.Span, level Level) {
	const mostClaims = 64 // the oldest two then become one
	added := claim{span.Pages().Within(r.Span), level, op.Past()}
	if len(r.claims) == 0 {
		atomic.OrUint32(r.state(), cabi.GuardClaimed)
		r.set.claimed = append(r.set.claimed, r)
		atomic.StoreUint32(&r.set.Shared.GuardsClaimed, uint32(len(r.set.claimed)))
	}
	if i := slices.IndexFunc(r.claims, func(c claim) bool { return c.Span == added.Span && c.level == level }); i >= 0 {
		r.claims[i].by = hazard.Join(added.by, r.claims[i].by)
	} else if r.claims = append(r.claims, added); len(r.claims) > mostClaims {
		a, b := r.claims[0], r.claims[1]
		r.claims[1] = claim{mem.Between(min(a.Start, b.Start), max(a.End, b.End)), max(a.level, b.level), hazard.Join(a.by, b.by)}
		r.claims = slices.Delete(r.claims, 0, 1)
	}
	if levels := r.levelsOf(added.Span); bytes.Count(levels, []Level{All}) < len(levels) {
		r.change(added.Span, func(_ mem.Address, now Level) Level { return max(now, level) })
	}
}

func (r *Region) levelsOf(pages mem.Span) []Level {
	return r.levels[(pages.Start-r.Start)/mem.PageSize : (pages.End-r.Start)/mem.PageSize]
}

// change gives each of some pages the level that it should have.
func (r *Region) change(pages mem.Span, wanted func(page mem.Address, now Level) Level) {
	levels := r.levelsOf(pages)
	pageAt := func(i int) mem.Address { return pages.Start + mem.Address(i)*mem.PageSize }
	for i := 0; i < len(levels); {
		first, level, differs := i, wanted(pageAt(i), levels[i]), false
		for ; i < len(levels) && wanted(pageAt(i), levels[i]) == level; i++ {
			differs, levels[i] = differs || levels[i] != level, level
		}
		if differs && !protect(mem.Between(pageAt(first), pageAt(i)), protections[level]) {
			r.OpenAll() // there are too many mappings
			return
		}
	}
}

func (r *Region) release() {
	var over mem.Span
	r.claims = slices.DeleteFunc(r.claims, func(c claim) bool {
		known := r.set.Graph.KnowsAll(c.by)
		if known && over.Size() == 0 {
			over = c.Span
		} else if known {
			over = mem.Between(min(over.Start, c.Start), max(over.End, c.End))
		}
		return known
	})
	if over.Size() > 0 {
		r.change(over, func(page mem.Address, now Level) (needed Level) {
			for i := 0; i < len(r.claims) && needed < now; i++ {
				if r.claims[i].Has(page) {
					needed = max(needed, r.claims[i].level)
				}
			}
			return min(now, needed)
		})
	}
	if len(r.claims) == 0 {
		r.opened, r.allOpened, r.signals = nil, openings{}, nil
		atomic.AndUint32(r.state(), ^uint32(cabi.GuardClaimed))
	}
}

// Hears reports whether an access to a range would be heard of.
func (r *Region) Hears(span mem.Span, write bool) bool {
	levels := r.levelsOf(span.Pages().Within(r.Span))
	return slices.Contains(levels, All) || write && slices.Contains(levels, Writes)
}

// Open lets the host at the pages of a range. From now on, it may have seen any flag in them.
func (r *Region) Open(span mem.Span, write bool) {
	const mostOpened = 1 << 12 // each costs a fault, and may cost two mappings
	if len(r.claims) == 0 {
		return
	}
	pages, level := span.Pages().Within(r.Span), Writes
	if len(r.opened)+int(pages.Size()/mem.PageSize) > mostOpened {
		r.OpenAll()
		return
	}
	if write {
		level = Open
	}
	if r.opened == nil {
		r.opened = map[mem.Address]openings{}
	}
	for page := pages.Start; page < pages.End; page += mem.PageSize {
		r.opened[page] = r.opened[page].add(r.set.Graph.Now())
		r.tell(page)
	}
	r.change(pages, func(_ mem.Address, now Level) Level { return min(now, level) })
}

// OpenAll is Open for every page.
func (r *Region) OpenAll() {
	protect(r.Span, protections[Open])
	clear(r.levels)
	r.allOpened = r.allOpened.add(r.set.Graph.Now())
	for page := range r.signals {
		r.tell(page)
	}
}

func (r *Region) tell(page mem.Address) {
	if past, ok := r.signals[page]; ok {
		delete(r.signals, page)
		r.set.Graph.Seen(past, r.set.Graph.Now())
	}
}

// Signalled says that an operation, which has claimed them, may raise a flag in some bytes. The host learns of it if it looks there.
func (r *Region) Signalled(op *hazard.Op, span mem.Span) {
	graph := r.set.Graph
	if at, ok := r.allOpened.since(op.Time()); ok {
		graph.Seen(op.Past(), at)
	}
	if r.signals == nil {
		r.signals = map[mem.Address]hazard.Past{}
	}
	pages := span.Pages().Within(r.Span)
	for page := pages.Start; page < pages.End; page += mem.PageSize {
		if at, ok := r.opened[page].since(op.Time()); ok {
			graph.Seen(op.Past(), at)
		} else {
			r.signals[page] = hazard.Join(op.Past(), r.signals[page])
		}
	}
}
