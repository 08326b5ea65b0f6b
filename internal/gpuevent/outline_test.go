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

// accesses counts those to global memory in one turn.
type accesses map[Record]int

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
		want, wantStores := []accesses{{}}, [][]int{nil}
		for i, r := range other {
			switch last := len(want) - 1; r.Kind {
			case Opens:
				want, wantStores = append(want, accesses{}), append(wantStores, nil)
			case GlobalStore:
				wantStores[last] = append(wantStores[last], i)
				fallthrough
			case GlobalLoad, GlobalGather:
				want[last][r]++
			default:
			}
		}
		require.Len(t, outline.Turns, len(want))
		var steps []Step
		for i, turn := range outline.Turns {
			got := accesses{}
			for _, step := range turn.Steps {
				r := other[step.Index]
				for n := range step.Count {
					if got[r]++; r.Kind == GlobalStore {
						require.Equal(t, r, other[step.Stores[n]])
					}
					r.Base, r.Wave = r.Base+step.Stride, r.Wave+step.WaveStep
				}
			}
			require.Equal(t, want[i], got)
			require.Equal(t, wantStores[i], turn.Stores)
			steps = append(steps, turn.Steps...)
		}
		require.Equal(t, steps, outline.Steps)
	})
}
