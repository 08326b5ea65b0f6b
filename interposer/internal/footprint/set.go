package footprint

import (
	"iter"
	"math/bits"
	"slices"
	"sort"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// bitmap has a bit for each byte of a page.
type bitmap [mem.PageSize / 64]uint64

// set marks the bytes at the offsets from start to before end.
func (b *bitmap) set(start, end uint) {
	first, last := start/64%uint(len(b)), (end-1)/64%uint(len(b))
	head, tail := ^uint64(0)<<(start%64), ^uint64(0)>>(63-(end-1)%64)
	if first == last {
		b[first] |= head & tail
		return
	}
	b[first] |= head
	for i := first + 1; i < last; i++ {
		b[i] = ^uint64(0)
	}
	b[last] |= tail
}

// next returns the first offset from a given one whose bit is as wanted, or else the page's size.
func (b *bitmap) next(from uint, wanted bool) uint {
	for ; from < mem.PageSize; from = from&^63 + 64 {
		word := b[from/64]
		if !wanted {
			word = ^word
		}
		if word >>= from % 64; word != 0 {
			return from + uint(bits.TrailingZeros64(word))
		}
	}
	return mem.PageSize
}

// end returns the offset after the last byte, of which there must be one.
func (b *bitmap) end() uint {
	last := len(b) - 1
	for b[last] == 0 {
		last--
	}
	return uint(64*last + bits.Len64(b[last]))
}

// piece is all the bytes of a span, or those of a span within one page that a bitmap has.
type piece struct {
	mem.Span
	holes *bitmap
}

// runs yields the stretches of a piece's bytes inside r.
func (p piece) runs(r mem.Span, yield func(mem.Span) bool) bool {
	if r = r.Within(p.Span); p.holes == nil {
		return yield(r)
	}
	page := mem.PageOf(r.Start)
	for at, end := uint(r.Start-page), uint(r.End-page); ; {
		start := p.holes.next(at, true)
		if start >= end {
			return true
		}
		if at = min(p.holes.next(start, false), end); !yield(mem.Between(page+mem.Address(start), page+mem.Address(at))) {
			return false
		}
	}
}

// Set is a set of bytes. Its pieces are in order, and do not overlap.
type Set []piece

// add appends a piece that starts no lower than the last.
func (s Set) add(p piece) Set {
	if n := len(s); n > 0 && p.holes == nil && s[n-1].holes == nil && s[n-1].End >= p.Start {
		s[n-1].End = max(s[n-1].End, p.End)
		return s
	}
	return append(s, p)
}

// Hull runs from the first byte to the last.
func (s Set) Hull() mem.Span {
	if len(s) == 0 {
		return mem.Span{}
	}
	return mem.Between(s[0].Start, s[len(s)-1].End)
}

// from drops the pieces that end at or before an address.
func (s Set) from(a mem.Address) Set {
	return s[sort.Search(len(s), func(i int) bool { return s[i].End > a }):]
}

// Runs yields the stretches of consecutive bytes inside r. One may be cut where a page ends.
func (s Set) Runs(r mem.Span) iter.Seq[mem.Span] {
	return func(yield func(mem.Span) bool) {
		for _, p := range s.from(r.Start) {
			if p.Start >= r.End || !p.runs(r, yield) {
				return
			}
		}
	}
}

// Spans yields ranges that hold all the bytes, and none but the gaps within a page besides.
func (s Set) Spans() iter.Seq[mem.Span] {
	return func(yield func(mem.Span) bool) {
		for i := 0; i < len(s) && yield(s[i].Span); i++ {
		}
	}
}

// Common yields the stretches that are in both sets.
func Common(a, b Set) iter.Seq[mem.Span] {
	return func(yield func(mem.Span) bool) {
		for len(a) > 0 && len(b) > 0 {
			switch p, q := a[0], b[0]; {
			case p.End <= q.Start:
				a = a.from(q.Start)
			case q.End <= p.Start:
				b = b.from(p.Start)
			case !common(p, q, yield):
				return
			case p.End < q.End:
				a = a[1:]
			default:
				b = b[1:]
			}
		}
	}
}

func common(p, q piece, yield func(mem.Span) bool) bool {
	switch {
	case p.holes == nil:
		return q.runs(p.Span, yield)
	case q.holes != nil:
		both := *p.holes
		for i := range both {
			both[i] &= q.holes[i]
		}
		p.holes = &both
	}
	return p.runs(q.Span, yield)
}

func (s Set) equal(other Set) bool {
	return slices.EqualFunc(s, other, func(p, q piece) bool {
		return p.Span == q.Span && (p.holes == q.holes || p.holes != nil && q.holes != nil && *p.holes == *q.holes)
	})
}
