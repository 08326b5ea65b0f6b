package lanewise

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute/alu"
)

func TestEachWidthMatchesThePortableCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	compare := func() {
		for range 200 {
			var low, high, offsets alu.Lanes
			origin, sameHigh := random.Uint32(), random.Uint32()
			var want uint64
			for lane := range low {
				lowError, highError := random.Uint32N(3)/2<<random.IntN(32), random.Uint32N(3)/2<<random.IntN(32)
				offsets[lane] = random.Uint32()
				if low[lane], high[lane] = offsets[lane]+origin+lowError, sameHigh+highError; lowError|highError == 0 {
					want |= 1 << lane
				}
			}
			require.Equal(t, want, Matching(&low, &high, &offsets, origin, sameHigh))
			require.Equal(t, want, matchingPortable(&low, &high, &offsets, origin, sameHigh))
			var a, b [64]byte
			for i := range a {
				a[i] = byte(low[i])
				b[i] = a[i] ^ byte(^want>>i&1)<<random.IntN(8)
			}
			require.Equal(t, ^want, DifferingBytes(&a, &b))
			require.Equal(t, ^want, differingBytesPortable(&a, &b))
			var lines [2]uint64
			copied := make([]byte, 2*len(a))
			CopyLines(copied, lines[:], append(b[:], b[:]...), append(a[:], b[:]...))
			require.Equal(t, append(a[:], b[:]...), copied)
			require.Equal(t, [2]uint64{^want, 0}, lines)
			limit := low[random.IntN(len(low))]
			require.Equal(t, atMostPortable(&low, limit), AtMost(&low, limit))
		}
	}
	defer func(wide, narrow bool) { useAVX512, useAVX2 = wide, narrow }(useAVX512, useAVX2)
	compare()
	useAVX512 = false
	compare()
	useAVX2 = false
	compare()
}

func TestSpreadMatchesThePortableOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		var values alu.Lanes
		for lane := range values {
			values[lane] = random.Uint32()
		}
		lanes, stride := random.Uint64()&random.Uint64()>>random.IntN(64)|1<<random.IntN(64), random.Uint32N(17)
		wantLeast, wantGreatest := spreadPortable(&values, lanes, stride)
		least, greatest := Spread(&values, lanes, stride)
		require.Equal(t, [2]uint32{wantLeast, wantGreatest}, [2]uint32{least, greatest})
	}
}

func TestStreamingIsCopying(t *testing.T) {
	random, rows := rand.NewChaCha8([32]byte{}), Rows{Lines: 2, Count: 3, Pitch: 5 * lineSize}
	before := make([]byte, rows.Count*rows.Pitch)
	_, _ = random.Read(before)
	after := slices.Clone(before)
	for i := 0; i < len(after); i += 7 {
		after[i]++
	}
	for _, start := range []int{0, 4} { // aligned or not
		size := rows.Lines * lineSize
		got, want := make([]byte, 1<<16)[start:][:rows.Count*size], make([]byte, rows.Count*size)
		var gotLines, wantLines [6]uint64
		StreamChanges(got, gotLines[:], before[:1], after[:1], rows)
		for n := range rows.Count {
			CopyLines(want[n*size:], wantLines[n*rows.Lines:][:rows.Lines], before[n*rows.Pitch:], after[n*rows.Pitch:])
		}
		require.Equal(t, want, got)
		require.Equal(t, wantLines, gotLines)

		sums, lanes := make([]uint32, 1<<14)[start:][:33], alu.Lanes{5: 1, 31: 2, 32: 3}
		StreamSums(sums[:32], lanes[:], 10)
		require.Equal(t, []uint32{10, 11, 12, 0}, []uint32{sums[0], sums[5], sums[31], sums[32]})
	}
}
