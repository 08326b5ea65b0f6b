package footprint

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// lookup is an instruction's reads of one buffer, which are still on a shelf. Which bytes they had matters only if
// an unordered operation changes some of that buffer, and a program mostly waits for a kernel before it does so.
type lookup struct {
	spool
	size uint32 // of a lane's bytes
	site int
}

// SettleFor makes sure that Bytes has all that another footprint may conflict with.
func (f *Footprint) SettleFor(other *Footprint) {
	for use := Write; use < Uses && len(f.lookups) > 0; use++ {
		changed := other.Bytes[use]
		if slices.ContainsFunc(f.lookups, func(l lookup) bool { return changed.from(l.hull.Start).Hull().Overlaps(l.hull) }) {
			f.Settle()
		}
	}
}

// Settle makes sure that Bytes has everything.
func (f *Footprint) Settle() {
	if len(f.lookups) == 0 {
		return
	}
	var all pages
	for i := range f.lookups {
		l := &f.lookups[i]
		var w window
		f.sites[l.site].line |= all.unspool(&l.spool, &w, Read, l.size) | all.close(&w, Read, l.size)
	}
	for _, p := range f.Bytes[Read] {
		if p.holes == nil {
			all.add(Read, p.Start, p.End)
		} else {
			all.list = append(all.list, page{key: keyOf(p.Start, Read), holes: p.holes})
		}
	}
	f.Bytes[Read], f.lookups = nil, nil
	f.holding.Release()
	all.moveTo(f)
}

// Retire is for a footprint that will not be compared again.
func (f *Footprint) Retire() {
	for i := range f.lookups {
		f.lookups[i].list = nil
	}
	f.holding.Release()
}

// Spans is Set.Spans for every use, but what is not settled comes as ranges within one buffer each.
func (f *Footprint) Spans(yield func(mem.Span) bool) {
	for _, set := range f.Bytes {
		for span := range set.Spans() {
			if !yield(span) {
				return
			}
		}
	}
	for i := 0; i < len(f.lookups) && yield(f.lookups[i].hull); i++ {
	}
}
