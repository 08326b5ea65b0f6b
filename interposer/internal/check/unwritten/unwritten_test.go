package unwritten

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/detect/uninit"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

func TestRowsArePaired(t *testing.T) {
	rows := func(to, from mem.Box) []uninit.Row { return slices.Collect(rowsOf(mem.Transfer{To: to, From: from})) }
	pitched := mem.Rectangle(1000, 100, 10, 2)
	require.Equal(t, []uninit.Row{{To: 1000, From: 500, Size: 10}, {To: 1100, From: 510, Size: 10}}, rows(pitched, mem.Line(500, 20)))
	require.Equal(t, []uninit.Row{{To: 500, From: 1000, Size: 10}, {To: 510, From: 1100, Size: 10}}, rows(mem.Line(500, 20), pitched))
	require.Equal(t, []uninit.Row{{To: 1000, Size: 10}, {To: 1100, Size: 10}}, rows(pitched, mem.Box{}))
}

func TestSpanSetMatchesAByteByByteModel(t *testing.T) {
	var set spanSet
	var model [200]bool
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		r := mem.SpanOf(mem.Address(random.IntN(150)), 1+random.Uint64N(50))
		adds := random.IntN(2) == 0
		if adds {
			set.add(r)
		} else {
			var taken [200]bool
			for _, part := range set.take(r) {
				require.True(t, r.Covers(part))
				copy(taken[part.Start:], slices.Repeat([]bool{true}, int(part.Size())))
			}
			require.Equal(t, model[r.Start:r.End], taken[r.Start:r.End])
		}
		copy(model[r.Start:], slices.Repeat([]bool{adds}, int(r.Size())))
	}
}
