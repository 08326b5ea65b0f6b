package race

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// wordReach is how many bytes one word of claims stands for.
const wordReach = 64 * 4

// claimChunk has a bit for each dword that a deferred store may have.
type claimChunk [chunkSize / wordReach]atomic.Uint64

var spareClaims = sync.Pool{New: func() any { return new(claimChunk) }}

// claims is one goroutine's way into those of a dispatch.
type claims struct {
	table  *table[claimChunk]
	recent recent[claimChunk]

	last       *claimChunk
	lastNumber uint64
}

// wordsOf yields the bits of an aligned store, in numbered words.
func wordsOf(f footprint, yield func(word, bits uint64) bool) bool {
	switch {
	case f.Dwords == nil: // it is scattered
		for lane := range alu.EachLane(f.Active) {
			for word, bits := range gpuevent.DwordsOver(f.Address(lane), f.Address(lane)+uint64(f.Size)) {
				if !yield(word, bits) {
					return false
				}
			}
		}
	case f.Active != f.Lanes: // some of adjacent dwords
		word, low, high := gpuevent.DwordSet{Bits: f.Active}.From(f.Base / 4)
		return (low == 0 || yield(uint64(word), low)) && (high == 0 || yield(uint64(word+1), high))
	default:
		for _, set := range f.Dwords {
			if word, low, high := set.From(f.Base / 4); low != 0 && !yield(uint64(word), low) || high != 0 && !yield(uint64(word+1), high) {
				return false
			}
		}
	}
	return true
}

// take reports whether no dword of an aligned store was claimed before. If one was, others may be claimed all the same.
func (c *claims) take(f footprint) bool { return wordsOf(f, c.takeBits) }

func (c *claims) takeBits(word, bits uint64) bool { return c.word(word).Or(bits)&bits == 0 }

// takeBytes is take for consecutive ones.
func (c *claims) takeBytes(start, end uint64) bool {
	for word, bits := range gpuevent.DwordsOver(start, end) {
		if !c.takeBits(word, bits) {
			return false
		}
	}
	return true
}

// spacing is some evenly spaced places.
type spacing struct{ stride, count uint64 }

var once = spacing{count: 1}

// takeSpaced is take for a store at each of some places. Where its runs of bytes follow each other, they are taken together.
func (c *claims) takeSpaced(f footprint, near, far spacing) bool {
	runs := f.Runs()
	_, lanes := runs.Next()
	if size := uint64(lanes) * uint64(f.Size); size%4 != 0 || near.stride != size && far.stride != size && runs.More() {
		return eachPlace(f.Base, near, far, func(base uint64) bool {
			return c.take(footprint{Pattern: f.Pattern, Base: base, Active: f.Active})
		})
	}
	for runs = f.Runs(); runs.More(); {
		lane, lanes := runs.Next()
		size, spacings := uint64(lanes)*uint64(f.Size), [...]spacing{near, far}
		for _, i := range [...]int{0, 1, 0} {
			if spacings[i].stride == size {
				size, spacings[i] = size*spacings[i].count, once
			}
		}
		if !eachPlace(f.Address(lane), spacings[0], spacings[1], func(start uint64) bool { return c.takeBytes(start, start+size) }) {
			return false
		}
	}
	return true
}

func eachPlace(first uint64, near, far spacing, yield func(uint64) bool) bool {
	for m := range far.count {
		for n := range near.count {
			if !yield(first + m*far.stride + n*near.stride) {
				return false
			}
		}
	}
	return true
}

// yield undoes a take that has succeeded.
func (c *claims) yield(f footprint) {
	wordsOf(f, func(word, bits uint64) bool {
		c.word(word).And(^bits)
		return true
	})
}

func (c *claims) word(number uint64) *atomic.Uint64 {
	const words = uint64(len(claimChunk{}))
	if c.last == nil || c.lastNumber != number/words {
		c.last, c.lastNumber = c.recent.find(c.table, number*wordReach, &spareClaims), number/words
	}
	return &c.last[number%words]
}

// holds reports whether nothing has contested a claim that was taken.
func (c *claims) holds(f footprint) bool {
	return wordsOf(f, func(word, bits uint64) bool { return bits&^c.word(word).Load() == 0 })
}

// contest is for the dispatch's end. It takes away the claims on the dwords of some bytes, and reports whether there were any.
func (c *claims) contest(bytes interval) (met bool) {
	for number, bits := range dwordBits(bytes) {
		if chunk := c.recent.find(c.table, number*wordReach, nil); chunk != nil {
			if word := &chunk[number%uint64(len(chunk))]; word.Load()&bits != 0 {
				word.And(^bits)
				met = true
			}
		}
	}
	return met
}

// contestWritten is contest for all that a shadow has.
func (c *claims) contestWritten(shadow *directory) (met bool) {
	for number, pages := range shadow.chunks {
		for i := range pages {
			p, start := pages[i].Load(), number*chunkSize+uint64(i)*pageSize
			for line := uint64(0); p != nil && line < pageLines; line++ {
				written, origin := p.written(line), start+line*lineSize
				met = written != 0 && c.contest(interval{origin + written.first(), origin + written.end()}) || met
			}
		}
	}
	return met
}
