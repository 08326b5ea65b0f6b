package ranges_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/ranges"
)

func TestAgreesWithAnArray(t *testing.T) {
	const size = 300
	random := rand.New(rand.NewPCG(1, 2))
	var model [size]int // zero for no value
	isSet := func(value int) bool { return value != 0 }
	m := ranges.New[int]()
	for step := 1; step < 3000; step++ {
		start := random.Uint64N(size)
		end := min(size, start+random.Uint64N(uint64(1+step%40)))
		overlapped, value := slices.ContainsFunc(model[start:end], isSet), step*random.IntN(2)
		if value == 0 {
			require.Equal(t, overlapped, m.Clear(start, end))
		} else {
			require.Equal(t, overlapped, m.Set(start, end, value))
		}
		for i := start; i < end; i++ {
			model[i] = value
		}

		probe := random.Uint64N(size)
		found, ok := m.Find(probe)
		require.Equal(t, model[probe], found.Value)
		require.Equal(t, isSet(model[probe]), ok)
		next, ok := m.Next(probe)
		distance := slices.IndexFunc(model[probe:], isSet)
		if require.Equal(t, distance >= 0, ok); ok {
			require.Equal(t, probe+uint64(distance), max(probe, next.Start))
		}
	}
	_, ok := m.Find(math.MaxUint64)
	require.False(t, ok)
}
