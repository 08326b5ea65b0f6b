package jit

import (
	"math"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Code that journals keeps a bit for each dword of LDS that a wave has loaded or stored in the present turn. At the end of
// an orderly one, as gpuevent has it, the code drops the withheld records and goes on (screen_code.go). It leaves the end of any other to its caller.

const (
	// A chunk is as much of LDS as has its bits in one vector. A row has one to spare at each end.
	chunkWords  = 4
	chunkBytes  = chunkWords * 64 * 4
	mostLDS     = 160 << 10
	screenWords = (mostLDS/chunkBytes + 2) * chunkWords
)

type dwordRow [screenWords]uint64

// Conduct is what a wave has done in the present turn.
type Conduct struct {
	chunks    uint64 // of its rows that it may have changed, modulo 64
	usedLanes uint64 // for LDS
	// Barrier is one more than the index of that at which translated code has arrived, with ArrivedLanes; or 0.
	Barrier      uint32
	WroteLDS     bool
	ArrivedLanes uint64
}

// Presence is which of a wave's lanes take part in orderly turns. Those that have missed a barrier have mostly returned.
type Presence struct {
	Lanes, Remaining uint64 // those that hold a work-item, and those that have reached the first barrier that some missed
	Skipped          uint32 // that barrier, as Conduct has it
}

// Attention is some reasons for the code to stop at the end of a turn.
type Attention uint8

// The first two last for the turn, and the others for its workgroup.
const (
	hasUpdates Attention = 1 << iota
	// HasUnrecorded says that LDS was accessed without a record.
	HasUnrecorded
	// HasSkips says that observers know of lanes that have missed a barrier.
	HasSkips
	// HasDepartures says that a wave has written to LDS, and then missed a barrier by ending.
	HasDepartures
)

// Screen is the part of a Team that tells whether a turn is orderly.
type Screen struct {
	Attention Attention
	// HasAbsences says that some wave's Remaining may not be all its lanes.
	HasAbsences bool
	lastChunk   int

	watched, written dwordRow
}

// StartScreening is needed, besides KeepJournal, before a workgroup runs code with Watch.Journals.
// It returns that workgroup's LDSWatched and LDSWritten.
func (t *Team) StartScreening(ldsBytes int) (watched, written gpuevent.LDSDwords) {
	t.withheld.keep()
	t.Attention, t.HasAbsences, t.lastChunk = 0, false, (ldsBytes+chunkBytes-1)/chunkBytes
	watched, written = t.part(&t.watched), t.part(&t.written)
	clear(watched)
	clear(written)
	return watched, written
}

func (s *Screen) part(row *dwordRow) []uint64 { return row[chunkWords : (s.lastChunk+1)*chunkWords] }

// Admit follows StartScreening, for each wave.
func (s *Screen) Admit(f *Frame, lanes uint64) {
	f.Conduct, f.Presence = Conduct{}, Presence{Lanes: lanes, Remaining: lanes}
	clear(s.part(&f.loaded))
	clear(s.part(&f.stored))
}

// wordsUsedBy yields some that hold all the bits that the turn has set.
func (s *Screen) wordsUsedBy(waves []*Frame) func(yield func(word int) bool) {
	var chunks uint64
	for _, f := range waves {
		chunks |= f.Conduct.chunks
	}
	return func(yield func(int) bool) {
		for word := chunkWords; chunks != 0 && word < (s.lastChunk+1)*chunkWords; word++ {
			if chunks>>(word/chunkWords%64)&1 != 0 && !yield(word) {
				return
			}
		}
	}
}

// SharesLDS reports whether, by the turn's records, a wave has used a dword that is watched or that another has written.
func (t *Team) SharesLDS(waves []*Frame) bool {
	for word := range t.wordsUsedBy(waves) {
		var used, stored uint64
		for _, f := range waves {
			own := f.loaded[word] | f.stored[word]
			if own&(stored|t.watched[word])|f.stored[word]&used != 0 {
				return true
			}
			used, stored = used|own, stored|f.stored[word]
		}
	}
	return t.Attention&hasUpdates != 0 && t.updatesMatter(waves)
}

// updatesMatter reports false if the withheld ones lie among dwords that earlier turns have written, and that this one has not loaded or stored.
func (t *Team) updatesMatter(waves []*Frame) bool {
	records, values := t.withheld.look()
	lowest, highest := uint64(math.MaxUint64-4), uint64(0)
	for i := range records {
		if records[i].Kind == gpuevent.LDSUpdate {
			start, end := records[i].Extent(values)
			lowest, highest = min(lowest, start), max(highest, end)
		}
	}
	for word, bits := range gpuevent.DwordsOver(lowest, highest) {
		word += chunkWords
		matter := t.watched[word] | ^t.written[word]
		for _, f := range waves {
			matter |= f.loaded[word] | f.stored[word]
		}
		if bits&matter != 0 {
			return true
		}
	}
	return false
}

// EndTurn is for one whose end the code has left to its caller.
func (t *Team) EndTurn(waves []*Frame) {
	for word := range t.wordsUsedBy(waves) {
		for _, f := range waves {
			t.written[word] |= f.stored[word]
			f.loaded[word], f.stored[word] = 0, 0
		}
	}
	for _, f := range waves {
		f.Conduct = Conduct{}
	}
	t.Attention &^= hasUpdates | HasUnrecorded
	t.withheld.take()
}
