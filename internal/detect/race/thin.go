package race

import (
	"math/bits"
	"slices"
	"sync"
)

// thin keeps the log in proportion to the memory that is read, however often that is. It drops the
// stores, and the loads of nothing but what two others have read: one of those is seldom the writer's own.
func (l *accessLog) thin(epochBits int) {
	// Marking a long entry takes much time and saves little, so they stay as long as there is room.
	const long, room = 64, 1 << 20
	if l.seen == nil {
		l.seen = new(coverage)
	}
	for i := l.thinned; i < len(l.entries); i++ {
		l.entries[i].rewritten = l.entries[i].site.role == reads && l.isRewritten(i, epochBits)
	}
	kept := slices.DeleteFunc(l.entries[l.thinned:], func(e entry) bool {
		return e.site.role != reads || (e.count < long || l.thinned > room) && !l.seen.add(&e)
	})
	for i := range kept {
		if kept[i].IsSketch() {
			kept[i].Pattern = new(*kept[i].Pattern)
		}
	}
	l.sketches.recycle()
	l.thinned += len(kept)
	l.entries, l.weight = l.entries[:l.thinned], 0
}

// coverage has two bits for each dword that a log's loads have read.
type coverage struct {
	chunks table[coverageChunk]
	recent recent[coverageChunk]
}

type coverageChunk [chunkWords]struct{ once, twice uint64 }

var spareCoverage = sync.Pool{New: func() any { return new(coverageChunk) }}

// add marks what an entry read, and reports whether some of it had not yet been read twice.
func (c *coverage) add(e *entry) (needed bool) {
	if hull := e.roughHull(); (hull.end-hull.start)/wordReach < uint64(bits.OnesCount64(e.Active)) && c.hasTwice(hull) {
		return false // as for most lookups in a small table
	}
	var chunk *coverageChunk
	var chunkNumber uint64
	for n := range e.count {
		f := e.nth(n)
		for r := f.Runs(); r.More(); {
			lane, lanes := r.Next()
			start := f.Address(lane)
			for number, dwords := range dwordBits(interval{start, start + uint64(lanes)*uint64(e.site.extent)}) {
				if chunk == nil || chunkNumber != number/chunkWords {
					chunk, chunkNumber = c.recent.find(&c.chunks, number*wordReach, &spareCoverage), number/chunkWords
				}
				word := &chunk[number%chunkWords]
				needed = needed || dwords&^word.twice != 0
				word.once, word.twice = word.once|dwords, word.twice|word.once&dwords
			}
		}
	}
	return needed
}

func (c *coverage) hasTwice(bytes interval) bool {
	for number, dwords := range dwordBits(bytes) {
		if chunk := c.recent.find(&c.chunks, number*wordReach, nil); chunk == nil || dwords&^chunk[number%chunkWords].twice != 0 {
			return false
		}
	}
	return true
}
