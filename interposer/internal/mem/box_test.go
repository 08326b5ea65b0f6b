package mem

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOverlapIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 5000 {
		extent := [3]uint64{1 + random.Uint64N(4), 1 + random.Uint64N(3), 1 + random.Uint64N(2)}
		var boxes [2]Box
		var owners [512]int
		shared := false
		for i := range boxes {
			pitch := extent[0] + random.Uint64N(8)
			boxes[i] = BoxAt(1, pitch, pitch*(extent[1]+random.Uint64N(2)), [3]uint64{random.Uint64N(20), random.Uint64N(2)}, extent)
			for row := range boxes[i].Rows() {
				require.True(t, boxes[i].Hull().Covers(row))
				for a := row.Start; a < row.End; a++ {
					owners[a]++
					shared = shared || owners[a] > 1
				}
			}
		}
		_, _, found := Overlap(boxes[0], boxes[1])
		require.Equal(t, shared, found, "%+v", boxes)
	}
}

func TestHugeBoxesDoNotWrapAround(t *testing.T) {
	require.Equal(t, Span{4096, MaxAddress}, Line(4096, math.MaxUint64).Hull())
	require.Equal(t, Span{4096, MaxAddress}, Rectangle(4096, 1<<63, 8, 5).Hull())
	require.True(t, Rectangle(4096, 4, 8, 2).Empty(), "the runtime refuses rows wider than their pitch")
}
