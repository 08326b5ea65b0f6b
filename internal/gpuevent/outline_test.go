package gpuevent

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawRecords(t *rapid.T) (records []Record) {
	kinds, patterns := []Kind{GlobalLoad, GlobalLoad, GlobalStore, GlobalStore, GlobalGather, Opens}, [2]Pattern{}
	for range rapid.IntRange(1, 8).Draw(t, "loops") {
		operation := rapid.IntRange(0, len(kinds)-1).Draw(t, "operation")
		r := Record{Operation: uint32(operation), Kind: kinds[operation], Wave: rapid.Uint8Max(2).Draw(t, "wave")}
		r.Pattern, r.Base = &patterns[rapid.IntRange(0, 1).Draw(t, "pattern")], 64*rapid.Uint64Range(10, 13).Draw(t, "base")
		if r.Kind >= GlobalGather {
			r.Pattern = nil
		}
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

// requireRepeats returns their records.
func requireRepeats(t *rapid.T, outline *Outline, records []Record) map[int]bool {
	isRepeat := map[int]bool{}
	for first, repeats := range outline.Repeats {
		for _, i := range repeats {
			require.Equal(t, storePlace{records[first].Placement, records[first].Wave}, storePlace{records[i].Placement, records[i].Wave})
			require.False(t, slices.ContainsFunc(records[first:i], func(r Record) bool { return r.Kind == Opens }))
			isRepeat[i] = true
		}
	}
	return isRepeat
}

func TestStepsStandForTheRecordsThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		outline, other := NewOutline(records), slices.Clone(records)
		for i := range other {
			other[i].Base += 4096 * uint64(other[i].Kind)
		}
		require.True(t, outline.Fits(other))
		moved := rapid.IntRange(0, len(other)-1).Draw(t, "moved")
		if other[moved].Base += 4; !outline.Fits(other) {
			return
		}
		want, wantStores := []accesses{{}}, [][]int{nil}
		isRepeat := requireRepeats(t, outline, other)
		for i, r := range other {
			if isRepeat[i] {
				continue
			}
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

func TestASeriesEndsWhereAWorkgroupIsOutOfStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, count := drawRecords(t), rapid.IntRange(3, 7).Draw(t, "count")
		outline := NewOutline(first)
		var records []Record
		for n := range uint64(count) {
			for _, r := range first {
				if r.Base += n * 4096 * uint64(r.Kind); r.Pattern == nil {
					r.Base = n * n
				}
				records = append(records, r)
			}
			records = append(records, Record{Kind: Begins})
		}
		require.Equal(t, count, outline.Series(records))
		require.Equal(t, count-1, outline.Series(records[:len(records)-1]))

		odd := rapid.IntRange(2, count-1).Draw(t, "odd")
		r := &(&Journal{Records: records, Outline: outline}).Nth(odd)[rapid.IntRange(0, len(first)-1).Draw(t, "record")]
		switch change := rapid.IntRange(0, 3).Draw(t, "change"); {
		case change == 0 && r.Pattern != nil:
			r.Base += 4
		case change == 1:
			r.Pattern = &Pattern{}
		case change == 2:
			r.Active++
		default:
			r.Wave++
		}
		require.Equal(t, odd, outline.Series(records))
	})
}
