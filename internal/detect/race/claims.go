package race

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// wordReach is how many bytes one word stands for, with a bit for each dword.
const wordReach = 64 * 4

const chunkWords = chunkSize / wordReach

// claimChunk has a bit for each unit that a deferred store may have.
type claimChunk [chunkWords]atomic.Uint64

var spareClaims = sync.Pool{New: func() any { return new(claimChunk) }}

// claims is one goroutine's way into those of a dispatch.
type claims struct {
	table   *table[claimChunk]
	recent  recent[claimChunk]
	ofBytes bool // the unit is a byte, for all of the dispatch; otherwise it is a dword, which takes a quarter of the work

	last       *claimChunk
	lastNumber uint64 // plus one
}

// suits takes the bits of a store's addresses and strides, and reports whether it can be claimed.
func (c *claims) suits(bits uint64) bool { return c.ofBytes || bits%4 == 0 }

// unitsOver yields those that hold some bytes, as bits of numbered words.
func (c *claims) unitsOver(start, end uint64) iter.Seq2[uint64, uint64] {
	if c.ofBytes {
		start, end = 4*start, 4*end
	}
	return gpuevent.DwordsOver(start, end)
}

// eachWord yields the units of a store in that way, and reports whether it got to the end.
func (c *claims) eachWord(f footprint, yield func(word, bits uint64) bool) bool {
	sets, first := f.Dwords, f.Base/4
	switch {
	case f.Dwords == nil || f.Active != f.Lanes && c.ofBytes:
		return c.eachWordOfRuns(f, yield)
	case f.Active != f.Lanes: // some of adjacent dwords
		sets = []gpuevent.BitSet{{Bits: f.Active}}
	case c.ofBytes:
		sets, first = f.Bytes, f.Base
	}
	for _, set := range sets {
		if word, low, high := set.From(first); low != 0 && !yield(uint64(word), low) || high != 0 && !yield(uint64(word+1), high) {
			return false
		}
	}
	return true
}

func (c *claims) eachWordOfRuns(f footprint, yield func(word, bits uint64) bool) bool {
	for runs := f.Runs(); runs.More(); {
		lane, lanes := runs.Next()
		for word, bits := range c.unitsOver(f.Address(lane), f.Address(lane)+uint64(lanes)*uint64(f.Size)) {
			if !yield(word, bits) {
				return false
			}
		}
	}
	return true
}

// take reports whether no unit of a store was claimed before. If one was, others may be claimed all the same.
func (c *claims) take(f footprint) bool {
	if c.ofBytes || f.Active != f.Lanes {
		return c.eachWord(f, c.takeBits)
	}
	for _, set := range f.Dwords { // the same, without a call for each word
		word, low, high := set.From(f.Base / 4)
		if low != 0 && c.word(uint64(word)).Or(low)&low != 0 || high != 0 && c.word(uint64(word+1)).Or(high)&high != 0 {
			return false
		}
	}
	return true
}

func (c *claims) takeBits(word, bits uint64) bool { return c.word(word).Or(bits)&bits == 0 }

// takeBytes is take for consecutive ones.
func (c *claims) takeBytes(start, end uint64) bool {
	for word, bits := range c.unitsOver(start, end) {
		if !c.takeBits(word, bits) {
			return false
		}
	}
	return true
}

// takeLanes is take for a scattered store.
func (c *claims) takeLanes(base uint64, offsets *alu.Lanes, lanes, size uint64) bool {
	if size != 4 || c.ofBytes {
		for lane := range alu.EachLane(lanes) {
			if start := base + uint64(offsets[lane]); !c.takeBytes(start, start+size) {
				return false
			}
		}
		return true
	}
	// Locked instructions would wait for each word in turn to come into the cache, so all are looked at first.
	var words [alu.WaveSize]*atomic.Uint64
	var taken uint64
	for lane := range alu.EachLane(lanes) {
		start := base + uint64(offsets[lane])
		words[lane] = &c.recent.find(c.table, start, &spareClaims)[start%chunkSize/wordReach]
		taken |= words[lane].Load() >> (start / 4 % 64)
	}
	for ; lanes != 0 && taken&1 == 0; lanes &= lanes - 1 {
		lane := gpuevent.FirstLane(lanes)
		dword := (base + uint64(offsets[lane])) / 4 % 64
		taken = words[lane].Or(1<<dword) >> dword
	}
	return taken&1 == 0
}

// spacing is some evenly spaced places.
type spacing struct{ stride, count uint64 }

var once = spacing{count: 1}

// takeSpaced is take for a store at each of some places. Where its runs of bytes follow each other, they are taken together.
func (c *claims) takeSpaced(f footprint, near, far spacing) bool {
	runs := f.Runs()
	_, lanes := runs.Next()
	if size := uint64(lanes) * uint64(f.Size); !c.suits(size) || near.stride != size && far.stride != size && runs.More() {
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
	c.eachWord(f, func(word, bits uint64) bool {
		c.word(word).And(^bits)
		return true
	})
}

func (c *claims) word(number uint64) *atomic.Uint64 {
	if c.lastNumber != number/chunkWords+1 {
		c.moveTo(number)
	}
	return &c.last[number%chunkWords]
}

func (c *claims) moveTo(word uint64) {
	c.last, c.lastNumber = c.recent.find(c.table, word*wordReach, &spareClaims), word/chunkWords+1
}

// holds reports whether nothing has contested a claim that was taken.
func (c *claims) holds(f footprint) bool {
	return c.eachWord(f, func(word, bits uint64) bool { return bits&^c.word(word).Load() == 0 })
}

// contest is for the dispatch's end. It takes away the claims on the units of some bytes, and reports whether there were any.
func (c *claims) contest(bytes interval) (met bool) {
	for number, bits := range c.unitsOver(bytes.start, bytes.end) {
		if chunk := c.recent.find(c.table, number*wordReach, nil); chunk != nil {
			if word := &chunk[number%chunkWords]; word.Load()&bits != 0 {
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
