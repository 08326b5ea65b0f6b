package race

import (
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// entry is accesses of one instruction in one turn, at evenly spaced bases: a wave's in a loop, or one of each of some waves.
type entry struct {
	footprint // of the first
	site      *site
	stride    int64
	count     uint32
	highest   uint32 // the pattern's, which may be far away in memory
	turn      turn
	wave      uint8 // of the first
	waveStep  uint8 // 0 or 1
	synced    bool  // as in a cell
	rewritten bool  // isRewritten held when the log was thinned
}

func (e *entry) nth(n uint32) footprint {
	return footprint{Pattern: e.Pattern, Base: e.Base + uint64(e.stride)*uint64(n), Active: e.Active}
}

func (e *entry) waveOf(n uint32) int { return int(e.wave) + int(e.waveStep)*int(n) }

func (e *entry) waves() waveSet { return only(e.waveOf(e.count-1))<<1 - only(int(e.wave)) }

// extend makes an access the entry's next, if it can be.
func (e *entry) extend(f footprint, wave int) bool {
	distance := int64(f.Base - e.Base)
	switch {
	case e.Pattern != f.Pattern || e.Active != f.Active:
		return false
	case distance == 0 && wave == int(e.wave):
	case e.count == 1:
		e.stride, e.waveStep, e.count = distance, uint8(wave)-e.wave, 2
	case distance == e.stride*int64(e.count) && wave == e.waveOf(e.count) && e.count < longestEntry:
		e.count++
	default:
		return false
	}
	return true
}

func (e *entry) hull() interval {
	first := hullOf(e.footprint, e.site.extent)
	if e.count == 1 {
		return first
	}
	return first.union(hullOf(e.nth(e.count-1), e.site.extent))
}

// roughHull may hold more than hull does.
func (e *entry) roughHull() interval {
	last := e.Base + uint64(e.stride)*uint64(e.count-1)
	return interval{min(e.Base, last), max(e.Base, last) + uint64(e.highest) + uint64(e.site.extent)}
}

// sweeps reports whether a load goes through an array, or is wider than an atomic one can be.
func (e *entry) sweeps() bool {
	return e.site.size > 8 || len(e.site.access.Parts) > 1 || e.waveStep == 0 && e.count >= 4 && e.stride == int64(e.site.size)
}

// accessLog holds plain loads and stores, each entry where its first access was made.
type accessLog struct {
	entries []entry
	weight  int // the memory that it has taken since it was last thinned, in entries

	thinned int // how many entries have been through that
	seen    *coverage

	sketches sketches // for the entries that have not
}

const (
	longestEntry = 1 << 30
	// patternWeight is about the size of a pattern, in entries.
	patternWeight = 5
	// thinningWeight is how far a log grows before it is thinned.
	thinningWeight = 1 << 18
)

func (l *accessLog) reset() {
	if l.sketches.used > 0 {
		l.sketches.recycle()
	}
	if l.seen != nil {
		l.seen.chunks.recycle(&spareCoverage)
	}
	l.entries, l.weight, l.thinned, l.seen = l.entries[:0], 0, 0, nil
}

// repeats is add for a load that goes on with its wave's loop, and reports whether it is one.
func (l *accessLog) repeats(s *site, r *gpuevent.Record, now turn, synced bool) bool {
	last := s.lastEntries[r.Wave%maxWaves]
	if int(last) >= len(l.entries) {
		return false
	}
	e := &l.entries[last]
	if r.Base != e.Base+uint64(e.stride)*uint64(e.count) || e.Pattern != r.Pattern || e.Active != r.Active || e.site != s ||
		e.wave != r.Wave || e.waveStep != 0 || e.turn != now || e.synced != synced || e.stride == 0 || e.count == longestEntry {
		return false
	}
	e.count++
	return true
}

// add lengthens the site's last entry for the wave, or for the wave before, if it can.
func (l *accessLog) add(s *site, f footprint, now turn, wave int, synced bool) {
	for before := wave; before >= max(wave-1, 0); before-- {
		last := s.lastEntries[before%maxWaves]
		if int(last) >= len(l.entries) {
			continue
		}
		if e := &l.entries[last]; e.turn == now && e.site == s && e.synced == synced && e.waveOf(e.count-1) == before {
			if e.extend(f, wave) {
				s.lastEntries[wave%maxWaves] = last
				return
			}
			break
		}
	}
	s.lastEntries[wave%maxWaves] = uint32(len(l.entries))
	l.append(s, f, now, wave, synced)
}

func (l *accessLog) addStep(s *site, r *gpuevent.Record, step *gpuevent.Step, now turn) *entry {
	e := l.append(s, r.Placement, now, int(r.Wave), false)
	e.spread(step)
	return e
}

// spread makes an entry of one access stand for all of a step.
func (e *entry) spread(step *gpuevent.Step) {
	if step.Stride != 0 || step.WaveStep != 0 {
		e.stride, e.count, e.waveStep = int64(step.Stride), step.Count, step.WaveStep
	}
}

func (l *accessLog) append(s *site, f footprint, now turn, wave int, synced bool) *entry {
	l.entries = slices.Grow(l.entries, 1)[:len(l.entries)+1]
	e := &l.entries[len(l.entries)-1] // in place, since copying a structure that was just built stalls the processor
	e.Pattern, e.Base, e.Active, e.site, e.stride = f.Pattern, f.Base, f.Active, s, 0
	e.highest = f.Highest
	e.count, e.turn, e.wave, e.waveStep, e.synced, e.rewritten = 1, now, uint8(wave), 0, synced, false
	l.weight++
	return e
}

// startOf returns the index from which the entries are all of one turn.
func (l *accessLog) startOf(t turn) int {
	i := len(l.entries)
	for i > 0 && l.entries[i-1].turn == t {
		i--
	}
	return i
}

// soon is how many entries from a load the other half of an update in place is looked for.
const soon = 16

// isRewritten reports whether a load from global memory is a half of such an update.
func (l *accessLog) isRewritten(index, epochBits int) bool {
	load := &l.entries[index]
	for i := max(index-soon, 0); i < min(index+soon, len(l.entries)) && !load.rewritten; i++ {
		if l.entries[i].rewrites(load, epochBits) {
			return true
		}
	}
	return load.rewritten
}

// rewrites reports whether an entry stores to the very bytes of its workgroup's load, by the same waves or across a barrier.
func (e *entry) rewrites(load *entry, epochBits int) bool {
	return e.Base == load.Base && e.site.role == stores && e.turn>>epochBits == load.turn>>epochBits &&
		(e.turn != load.turn || e.wave == load.wave && e.waveStep == load.waveStep) &&
		e.count == load.count && e.stride == load.stride && e.Active == load.Active &&
		e.site.size >= load.site.extent && e.Offsets == load.Offsets
}
