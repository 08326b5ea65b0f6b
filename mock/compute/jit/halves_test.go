//go:build !race

package jit_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

func TestFusedHalvesAreRoundedOnce(t *testing.T) {
	in, err := isa.Decode(isa.GFX90A, kt.Assemble(t, isa.GFX90A, "v_fma_f16 v3, v0, v1, v2")[0])
	require.NoError(t, err)
	for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
		code := translateAlone(t, &in, jit.Options{Vectors: vectors})
		random, f := rand.New(rand.NewPCG(uint64(vectors), seed())), &jit.Frame{}
		f.SetExec(math.MaxUint64)
		var telling [2]int // normal sums, and denormal ones
		for telling[0] < effort(1000) || telling[1] < effort(30) {
			var halves [3]uint32
			var numbers [3]float64
			for i := range halves {
				halves[i] = uint32(awkwardFloat(random, 5, 10) & 0xffff)
				if random.IntN(2) == 0 {
					halves[i] = random.Uint32N(1<<16) & [...]uint32{0xffff, 0xbfff, 0x83ff}[random.IntN(3)]
				}
				numbers[i] = alu.Half.Decode(uint64(halves[i]))
			}
			sum := math.FMA(numbers[0], numbers[1], numbers[2])
			once := alu.Half.Encode(sum, alu.ToNearest)
			if math.IsNaN(sum) || once == alu.Half.Encode(float64(float32(sum)), alu.ToNearest) {
				continue
			}
			telling[1-min(once>>10&31, 1)]++
			lane := random.IntN(alu.WaveSize) // alone, so that no other lane takes it to the careful code
			clear(f.V[:4])
			f.V[0][lane], f.V[1][lane], f.V[2][lane] = halves[0], halves[1], halves[2]
			require.Equal(t, 1, code.Run(f, 0))
			require.EqualValues(t, once, f.V[3][lane]&0xffff, "%#x", halves)
		}
	}
}
