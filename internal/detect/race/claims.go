package race

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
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
}

// take reports whether no dword of an aligned store was claimed before. If one was, others may be claimed all the same.
func (c *claims) take(f footprint) bool {
	var room [1]gpuevent.DwordSet
	sets, first, _ := dwordsOf(f, &room)
	for _, set := range sets {
		word, low, high := set.From(first)
		if low != 0 && c.word(word).Or(low)&low != 0 || high != 0 && c.word(word+1).Or(high)&high != 0 {
			return false
		}
	}
	return true
}

// takeBytes is take for consecutive ones.
func (c *claims) takeBytes(bytes interval) bool {
	for number, bits := range dwordBits(bytes) {
		if c.word(int(number)).Or(bits)&bits != 0 {
			return false
		}
	}
	return true
}

// yield undoes a take that has succeeded.
func (c *claims) yield(f footprint) {
	var room [1]gpuevent.DwordSet
	sets, first, _ := dwordsOf(f, &room)
	for _, set := range sets {
		word, low, high := set.From(first)
		c.word(word).And(^low)
		c.word(word + 1).And(^high)
	}
}

func (c *claims) word(number int) *atomic.Uint64 {
	chunk := c.recent.find(c.table, uint64(number)*wordReach, &spareClaims)
	return &chunk[uint(number)%uint(len(chunk))]
}

// holds reports whether nothing has contested a claim that was taken.
func (c *claims) holds(f footprint) bool {
	var room [1]gpuevent.DwordSet
	sets, first, _ := dwordsOf(f, &room)
	for _, set := range sets {
		word, low, high := set.From(first)
		if low&^c.word(word).Load() != 0 || high != 0 && high&^c.word(word+1).Load() != 0 {
			return false
		}
	}
	return true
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
