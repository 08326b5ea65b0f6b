package race

import (
	"math"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// screen follows LDS by dwords, with a bit for each.
type screen struct {
	words, rows int
	// The rows of bits are, in order: written in the turns that passed, written in this one, and written in it by each wave.
	bits        []uint64
	first, last int      // the words that this turn has written
	updated     interval // holds the bytes of its updates
}

const (
	everRow = iota
	turnRow
	firstWaveRow
)

func (s *screen) begin(ldsBytes, waves int) {
	const spare = 3 // for sets that are shifted past the end
	if len(s.bits) > 0 {
		clear(s.row(everRow)) // the others are clear between turns
	}
	if s.words, s.rows = ldsBytes/4/64+spare, firstWaveRow+waves; len(s.bits) < s.rows*s.words {
		s.bits = make([]uint64, s.rows*s.words)
	}
}

func (s *screen) row(n int) []uint64 { return s.bits[n*s.words:][:s.words] }

// writtenIn returns the bytes of an address's line that turns which passed may have written.
func (s *screen) writtenIn(address uint64) byteSet {
	const lineDwords = lineSize / 4
	x := s.bits[address/4/64] >> (address / 4 % 64 / lineDwords * lineDwords) & math.MaxUint16
	x = (x | x<<24) & 0x000000ff000000ff
	x = (x | x<<12) & 0x000f000f000f000f
	x = (x | x<<6) & 0x0303030303030303
	return byteSet((x | x<<3) & 0x1111111111111111 * 0xf)
}

// dwordsOf returns those of an access, which is to be moved up by some. One that is not aligned counts for the next of each too.
func dwordsOf(r footprint, room *[1]gpuevent.DwordSet) (sets []gpuevent.DwordSet, first, last uint64) {
	base, sets := r.Base, r.Dwords
	if r.Active != r.Lanes {
		lane := gpuevent.FirstLane(r.Active)
		room[0].Bits = r.Active >> lane
		base, sets = r.Address(lane), room[:]
	}
	return sets, base / 4, (base + 3) / 4
}

// passes reports whether no wave uses a dword that another writes, in the records of a turn.
func (s *screen) passes(earlier, latest *batch, writers waveSet) bool {
	s.first, s.last, s.updated = s.words, 0, nothing
	shared := s.enterWrites(earlier) | s.enterWrites(latest) | s.checkLoads(earlier.records, writers) | s.checkLoads(latest.records, writers)
	if s.updated != nothing && (!s.wasWritten(s.updated) || isUsed(s.updated, earlier.records) || isUsed(s.updated, latest.records)) {
		shared = 1
	}
	ever, all := s.row(everRow), s.row(turnRow)
	for word := s.first; word <= s.last; word++ {
		if shared == 0 {
			ever[word] |= all[word]
		}
		for at := turnRow*s.words + word; at < s.rows*s.words; at += s.words {
			s.bits[at] = 0
		}
	}
	return shared == 0
}

// wasWritten reports whether turns that passed have written all of some bytes, so that updates there add nothing to know.
func (s *screen) wasWritten(bytes interval) bool {
	for word, bits := range dwordBits(bytes) {
		if bits&^s.row(everRow)[word] != 0 {
			return false
		}
	}
	return true
}

// isUsed reports whether a load or a store may touch some bytes. Updates do not conflict with each other.
func isUsed(bytes interval, records []gpuevent.Record) bool {
	for i := range records {
		if r := &records[i]; (r.Kind == gpuevent.LDSLoad || r.Kind == gpuevent.LDSStore) && hullOf(r.Placement, r.Size).overlaps(bytes) {
			return true
		}
	}
	return false
}

func (s *screen) enterWrites(b *batch) (shared uint64) {
	all := s.row(turnRow)
	enter := func(own []uint64, word int, low, high uint64) {
		shared |= low&all[word]&^own[word] | high&all[word+1]&^own[word+1]
		all[word], all[word+1], own[word], own[word+1] = all[word]|low, all[word+1]|high, own[word]|low, own[word+1]|high
		s.first, s.last = min(s.first, word), max(s.last, word+1)
	}
	for i := range b.records {
		switch r := &b.records[i]; {
		case r.Kind == gpuevent.LDSUpdate:
			scatter := r.Scatter(b.values)
			s.updated = s.updated.union(interval{r.Base, r.Base + uint64(scatter.Highest+scatter.Size)})
		case r.Kind != gpuevent.LDSStore:
		case isOneSet(r):
			word, low, high := gpuevent.DwordSet{Bits: r.Active}.From(r.Base / 4)
			enter(s.row(firstWaveRow+int(r.Wave)), word, low, high)
		default:
			var room [1]gpuevent.DwordSet
			for sets, dword, last := dwordsOf(r.Placement, &room); dword <= last; dword++ {
				for _, set := range sets {
					word, low, high := set.From(dword)
					enter(s.row(firstWaveRow+int(r.Wave)), word, low, high)
				}
			}
		}
	}
	return shared
}

// isOneSet is a short cut for some lanes of adjacent dwords. It reports whether lane 0 would have had one in LDS.
func isOneSet(r *gpuevent.Record) bool { return r.Active != r.Lanes && r.Base&(1<<63|3) == 0 }

func (s *screen) checkLoads(records []gpuevent.Record, writers waveSet) (shared uint64) {
	all := s.row(turnRow)
	check := func(own []uint64, word int, low, high uint64) {
		shared |= low&all[word]&^own[word] | high&all[word+1]&^own[word+1]
	}
	for i := range records {
		switch r := &records[i]; {
		case r.Kind != gpuevent.LDSLoad || writers == only(int(r.Wave)):
		case isOneSet(r):
			word, low, high := gpuevent.DwordSet{Bits: r.Active}.From(r.Base / 4)
			check(s.row(firstWaveRow+int(r.Wave)), word, low, high)
		default:
			var room [1]gpuevent.DwordSet
			sets, dword, last := dwordsOf(r.Placement, &room)
			if int(dword/64) > s.last || int(last+uint64(r.Highest+r.Size)/4)/64 < s.first {
				continue
			}
			for ; dword <= last; dword++ {
				for _, set := range sets {
					word, low, high := set.From(dword)
					check(s.row(firstWaveRow+int(r.Wave)), word, low, high)
				}
			}
		}
	}
	return shared
}
