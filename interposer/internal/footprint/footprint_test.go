package footprint

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

type byteSet map[mem.Address]bool

func (s byteSet) add(r mem.Span) {
	for a := r.Start; a < r.End; a++ {
		s[a] = true
	}
}

func (s byteSet) sorted() []mem.Address { return slices.Sorted(maps.Keys(s)) }

// drawFootprint records as two workers would.
func drawFootprint(t *rapid.T, use Use) (*Footprint, byteSet) {
	var workers [2]pages
	want := byteSet{}
	for range rapid.IntRange(0, 24).Draw(t, "runs") {
		size := rapid.OneOf(rapid.IntRange(1, 70), rapid.IntRange(1, 70), rapid.IntRange(1, 5000)).Draw(t, "size")
		if rapid.IntRange(0, 40).Draw(t, "wide") == 20 {
			size += 9 * mem.PageSize
		}
		near := rapid.SampledFrom([]mem.Address{0, 0, mem.Address(groupSize) - 2*mem.PageSize, 64 * mem.Address(groupSize)}).Draw(t, "near")
		r := mem.SpanOf(near+mem.Address(rapid.IntRange(mem.PageSize, 3*mem.PageSize).Draw(t, "start")), uint64(size))
		workers[rapid.IntRange(0, 1).Draw(t, "worker")].addRuns(use, r.Start, []run{{0, r.Size()}})
		want.add(r)
	}
	f := &Footprint{}
	workers[0].list = append(workers[0].list, workers[1].list...)
	workers[0].moveTo(f)
	return f, want
}

func TestSetsHoldExactlyTheirBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, inA := drawFootprint(t, Write)
		b, inB := drawFootprint(t, Read)
		held, common := byteSet{}, byteSet{}
		for run := range a.Bytes[Write].Runs(mem.Everything()) {
			held.add(run)
		}
		require.Equal(t, inA.sorted(), held.sorted())

		for run := range Common(a.Bytes[Write], b.Bytes[Read]) {
			common.add(run)
		}
		maps.DeleteFunc(inA, func(at mem.Address, _ bool) bool { return !inB[at] })
		require.Equal(t, inA.sorted(), common.sorted())
		require.True(t, len(common) == 0 || new(a.Outline()).MayConflict(new(b.Outline())))
	})
}

func TestPatternsGiveEveryLanesBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p pattern
		stride, lanes := rapid.Int32Range(-24, 24).Draw(t, "stride"), rapid.Uint64Min(1).Draw(t, "lanes")
		for range 3 { // the later ones may keep the pattern, or cross 4 GiB
			origin := 5<<32 + rapid.Int64Range(-2000, 2000).Draw(t, "origin")
			a, want, got := &gpuevent.Access{Low: &alu.Lanes{}, High: &alu.Lanes{}, Base: 16}, byteSet{}, byteSet{}
			for lane := range alu.EachLane(lanes) {
				address := origin + int64(lane)*int64(stride)
				a.Low[lane], a.High[lane] = uint32(address), uint32(address>>32)
				want.add(mem.SpanOf(mem.Address(address+16), 4))
			}
			for left := lanes; left != 0; {
				base, taken, _ := p.fit(a, left, 4)
				for _, r := range p.runs {
					got.add(mem.Between(base+mem.Address(r.start), base+mem.Address(r.end)))
				}
				left &^= taken
			}
			require.Equal(t, want.sorted(), got.sorted())
		}
	})
}
