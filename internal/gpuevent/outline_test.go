package gpuevent

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawRecords(t *rapid.T) (records []Record) {
	kinds, patterns := []Kind{GlobalLoad, GlobalLoad, GlobalStore, LDSLoad, LDSStore, GlobalGather, LDSUpdate, Arrives, Opens}, [2]Pattern{}
	for range rapid.IntRange(1, 8).Draw(t, "loops") {
		operation := rapid.IntRange(0, len(kinds)-1).Draw(t, "operation")
		r := Record{Operation: uint32(operation), Kind: kinds[operation], Wave: rapid.Uint8Max(2).Draw(t, "wave")}
		r.Pattern, r.Base = &patterns[rapid.IntRange(0, 1).Draw(t, "pattern")], 64*rapid.Uint64Range(10, 13).Draw(t, "base")
		stride, waves := rapid.SampledFrom([]int{0, 64, -64}).Draw(t, "stride"), rapid.Uint8Max(2).Draw(t, "waves")
		for range rapid.IntRange(1, 4).Draw(t, "trips") {
			records = append(records, r)
			r.Base, r.Wave = r.Base+uint64(stride), r.Wave+waves
		}
	}
	return records
}

// byTurn counts the global accesses between openings.
type byTurn []map[Record]int

func (turns *byTurn) add(r Record) {
	if len(*turns) == 0 || r.Kind == Opens {
		*turns = append(*turns, map[Record]int{})
	}
	if r.Kind.Space() == Global && r.Kind != Arrives {
		(*turns)[len(*turns)-1][r]++
	}
}

func TestStepsStandForTheRecordsThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		outline, other := NewOutline(records), slices.Clone(records)
		for i := range other {
			if other[i].Kind.Space() == Global {
				other[i].Base += 4096 * uint64(other[i].Operation)
			}
		}
		require.True(t, outline.Fits(other))
		moved := rapid.IntRange(0, len(other)-1).Draw(t, "moved")
		if other[moved].Base += 4; !outline.Fits(other) {
			return
		}
		require.NotContains(t, []Kind{LDSLoad, LDSStore}, other[moved].Kind)
		want, got := byTurn{{}}, byTurn{{}}
		var stores, storeSteps []int
		for i, r := range other {
			if want.add(r); r.Kind == GlobalStore {
				stores = append(stores, i)
			}
		}
		for _, step := range outline.Steps {
			r := other[step.Index]
			if r.Kind == GlobalStore {
				storeSteps = append(storeSteps, step.Index)
			} else if r.Kind != GlobalLoad {
				step.Count = 1
			}
			for range step.Count {
				got.add(r)
				r.Base, r.Wave = r.Base+step.Stride, r.Wave+step.WaveStep
			}
		}
		require.Equal(t, want, got)
		require.Equal(t, stores, storeSteps)
	})
}
