//go:build !race

package jit_test

import (
	"math/rand/v2"
	"testing"

	kt "github.com/hsasan/hsasan/internal/kerneltest"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// BenchmarkTranslate gives the cost that package compute weighs against interpreting.
func BenchmarkTranslate(b *testing.B) {
	if jit.Widest() == jit.NoVectors {
		b.Skip("this CPU has no AVX2")
	}
	random, byName := rand.New(rand.NewPCG(0, 0)), map[string]*isa.Opcode{}
	for _, op := range isa.Opcodes(isa.GFX90A) {
		byName[op.Name] = op
	}
	typical := []string{"v_mov_b32", "v_add_co_u32", "v_lshlrev_b64", "v_fma_f32", "v_cmp_lt_i32", "s_and_b64", "global_load_dword", "s_waitcnt"}
	var code []jit.Instruction
	for len(code) < 1000 {
		if in := randomInstruction(random, kt.Machine{Arch: isa.GFX90A}, byName[typical[random.IntN(len(typical))]]); in != nil {
			code = append(code, jit.Instruction{Inst: in, Next: len(code) + 1, Target: -1})
		}
	}
	code = append(code, jit.Instruction{Next: -1, Target: -1})
	b.ReportAllocs()
	for b.Loop() {
		_, err := jit.Translate(code, jit.Options{Vectors: jit.Widest()})
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(code)), "ns/instruction")
}
