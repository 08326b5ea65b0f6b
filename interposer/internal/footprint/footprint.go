// Package footprint says which bytes an operation touches, and how. It records those of a kernel that the mock runs.
package footprint

import (
	"iter"
	"math"
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Use is a way to touch a byte.
type Use uint8

// The uses.
const (
	Read   Use = iota
	Poll       // a read that may be waiting for another's write: atomic, volatile, or in a loop that spins
	Write      // this and those that follow change the byte
	Update     // an atomic that builds a result
	Count      // the same, and what it returns may tell that others have got there
	Flag       // a write that is meant to be seen at once: atomic, volatile, or next after a fence
	Life       // an allocation or a free
	Uses
)

// Changes reports whether the use is more than a read.
func (u Use) Changes() bool { return u >= Write }

// FlagSize is the most bytes that can be waited for with one load.
const FlagSize = 8

// Footprint keeps its meaning once its operation has been given it.
type Footprint struct {
	Bytes   [Uses]Set // until it is settled, a kernel's may lack some of what is Read
	sites   []site
	lookups []lookup
	holding gpuevent.Holding // for those
}

// site is roughly what one instruction has touched.
type site struct {
	where *gpuevent.Site
	use   Use
	hull  mem.Span
	line  uint64 // a bit for each address modulo 64, which tells the fields of a structure apart
}

// Of is the footprint of one use of some bytes.
func Of(use Use, r mem.Span) *Footprint {
	f := &Footprint{}
	if r.Size() > 0 {
		f.Bytes[use] = Set{{Span: r}}
	}
	return f
}

// SetBox makes one side of a copy the bytes of a use. Of very many rows, it keeps the first.
func (f *Footprint) SetBox(use Use, b mem.Box) {
	const mostRows = 1 << 16
	if b.Empty() {
		return
	}
	if b.Hull().Size() == b.Bytes() {
		f.Bytes[use] = Set{{Span: b.Hull()}}
		return
	}
	for row := range b.Rows() {
		if f.Bytes[use] = f.Bytes[use].add(piece{Span: row}); len(f.Bytes[use]) == mostRows {
			return
		}
	}
}

// Equal reports whether two footprints are settled, and have the same bytes.
func (f *Footprint) Equal(other *Footprint) bool {
	if len(f.lookups)+len(other.lookups) > 0 {
		return false
	}
	for use := range f.Bytes {
		if !f.Bytes[use].equal(other.Bytes[use]) {
			return false
		}
	}
	return true
}

// Outline is what can be said of a footprint in a few words.
type Outline struct {
	touched, changed blur
	// Weight is about how much memory the footprint takes, besides that which Settle would free.
	Weight, Unsettled int
	Waits             bool
}

// blur holds some bytes, and more.
type blur struct {
	hull  mem.Span
	pages uint64 // a bit for each page's hash
}

func (b *blur) add(r mem.Span) {
	const golden, mostPages = 0x9e3779b97f4a7c15, 16
	if b.pages == 0 {
		b.hull = r
	}
	b.hull = mem.Between(min(b.hull.Start, r.Start), max(b.hull.End, r.End))
	if r.Size() > mostPages*mem.PageSize {
		b.pages = math.MaxUint64
	}
	for page := mem.PageOf(r.Start); page < r.End && b.pages != math.MaxUint64; page += mem.PageSize {
		b.pages |= 1 << (uint64(page) * golden >> 58)
	}
}

func (b *blur) meets(other *blur) bool {
	return b.pages&other.pages != 0 && b.hull.Overlaps(other.hull)
}

// Outline sums a footprint up.
func (f *Footprint) Outline() (o Outline) {
	o.Weight, o.Unsettled, o.Waits = len(f.sites)*int(unsafe.Sizeof(site{})), f.holding.Size(), f.Waits()
	for use, set := range f.Bytes {
		for _, p := range set {
			if o.Weight += int(unsafe.Sizeof(p)); p.holes != nil {
				o.Weight += int(unsafe.Sizeof(*p.holes))
			}
			if o.touched.add(p.Span); Use(use).Changes() {
				o.changed.add(p.Span)
			}
		}
	}
	for i := range f.lookups {
		o.touched.add(f.lookups[i].hull)
	}
	return o
}

// MayConflict is false only if neither footprint changes a byte that the other has.
func (o *Outline) MayConflict(other *Outline) bool {
	return o.changed.meets(&other.touched) || other.changed.meets(&o.touched)
}

// Waits reports whether the operation may have waited for another's write.
func (f *Footprint) Waits() bool { return len(f.Bytes[Poll]) > 0 || len(f.Bytes[Count]) > 0 }

// Signals yields ranges around the bytes that somebody may be waiting to see changed: those of atomics, and lone words.
func (f *Footprint) Signals() iter.Seq2[Use, mem.Span] {
	return func(yield func(Use, mem.Span) bool) {
		for use := Write; use <= Flag; use++ {
			for _, p := range f.Bytes[use] {
				if (use != Write || p.hasLoneWord()) && !yield(use, p.Span) {
					return
				}
			}
		}
	}
}

func (p piece) hasLoneWord() bool {
	return !p.runs(p.Span, func(run mem.Span) bool { return run.Size() > FlagSize })
}

// IsLoneWord reports whether a byte is written with no more neighbours than a flag has.
func (f *Footprint) IsLoneWord(a mem.Address) bool {
	for run := range f.Bytes[Write].Runs(mem.Between(a-min(a, FlagSize), a+FlagSize+1)) {
		if run.Has(a) {
			return run.Size() <= FlagSize
		}
	}
	return false
}

// SiteOf returns the instruction that most likely made a use of a byte, or nil.
func (f *Footprint) SiteOf(use Use, a mem.Address) *gpuevent.Site {
	var best *site
	for i := range f.sites {
		s := &f.sites[i]
		if s.use != use || !s.hull.Has(a) || s.line>>(a%64)&1 == 0 {
			continue
		}
		if best == nil || s.hull.Size() < best.hull.Size() || s.hull.Size() == best.hull.Size() && s.where.PC < best.where.PC {
			best = s
		}
	}
	if best == nil {
		return nil
	}
	return best.where
}
