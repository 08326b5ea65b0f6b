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

// Each divides what is in v2 on by what is in v0 on, as compilers do, and then overwrites all but the quotient, in v4 on.
var divisions = map[alu.Format][]string{
	alu.Single: {
		"v_div_scale_f32 v6, s[0:1], v0, v0, v2", "v_rcp_f32 v7, v6", "v_div_scale_f32 v8, vcc, v2, v0, v2", "v_fma_f32 v9, -v6, v7, 1.0",
		"v_fmac_f32 v7, v9, v7", "v_mul_f32 v9, v8, v7", "v_fma_f32 v10, -v6, v9, v8", "v_fmac_f32 v9, v10, v7", "v_fma_f32 v6, -v6, v9, v8",
		"v_div_fmas_f32 v6, v6, v7, v9", "v_div_fixup_f32 v4, v6, v0, v2",
	},
	alu.Double: {
		"v_div_scale_f64 v[4:5], s[0:1], v[0:1], v[0:1], v[2:3]", "v_rcp_f64 v[6:7], v[4:5]", "v_div_scale_f64 v[8:9], vcc, v[2:3], v[0:1], v[2:3]",
		"v_fma_f64 v[10:11], -v[4:5], v[6:7], 1.0", "v_fmac_f64 v[6:7], v[6:7], v[10:11]", "v_fma_f64 v[10:11], -v[4:5], v[6:7], 1.0",
		"v_fmac_f64 v[6:7], v[6:7], v[10:11]", "v_mul_f64 v[10:11], v[8:9], v[6:7]", "v_fma_f64 v[4:5], -v[4:5], v[10:11], v[8:9]",
		"v_div_fmas_f64 v[4:5], v[4:5], v[6:7], v[10:11]", "v_div_fixup_f64 v[4:5], v[4:5], v[0:1], v[2:3]",
	},
}

// awkwardFloat favours the ends of the range, and fractions of nearly all ones or zeros.
func awkwardFloat(random *rand.Rand, exponentBits, fractionBits int) uint64 {
	top, all := uint64(1)<<exponentBits-1, uint64(1)<<fractionBits-1
	exponent := [...]uint64{random.Uint64N(top), random.Uint64N(top), 0, top - random.Uint64N(4), random.Uint64N(60), top/2 + random.Uint64N(9) - 4}
	fraction := [...]uint64{random.Uint64() & all, random.Uint64() & all >> random.IntN(fractionBits), random.Uint64N(3), all - random.Uint64N(3)}
	return (random.Uint64N(2)<<exponentBits|exponent[random.IntN(len(exponent))])<<fractionBits | fraction[random.IntN(len(fraction))]
}

// A step that is taken alone is handed back if any lane has awkward operands, so these are in one lane.
func TestStepsOfDivisionsMatchTheInterpreter(t *testing.T) {
	for format, lines := range map[alu.Format][]string{
		alu.Single: {"v_div_scale_f32 v4, vcc, v0, v0, v2", "v_div_scale_f32 v4, vcc, v2, v0, v2", "v_div_fixup_f32 v4, v6, v0, v2"},
		alu.Double: {
			"v_div_scale_f64 v[4:5], vcc, v[0:1], v[0:1], v[2:3]", "v_div_scale_f64 v[4:5], vcc, v[2:3], v[0:1], v[2:3]",
			"v_div_fixup_f64 v[4:5], v[6:7], v[0:1], v[2:3]",
		},
	} {
		for _, encoded := range kt.Assemble(t, isa.GFX90A, lines...) {
			in, err := isa.Decode(isa.GFX90A, encoded)
			require.NoError(t, err)
			for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
				compareStepOfDivision(t, &in, format, jit.Options{Vectors: vectors})
			}
		}
	}
}

func compareStepOfDivision(t *testing.T, in *isa.Inst, format alu.Format, options jit.Options) {
	t.Helper()
	regs, exponentBits, fractionBits := layoutOf(format)
	vector := func(reg uint16) *isa.Operand { return &isa.Operand{Kind: isa.Vector, Reg: reg, Regs: regs} }
	code := translateAlone(t, in, options)
	random, f, step, byNaN := rand.New(rand.NewPCG(uint64(options.Vectors), seed())), &jit.Frame{}, alu.Compile(in), 0
	f.Mode = alu.SingleDenormals | alu.DoubleDenormals
	f.SetExec(1)
	for range effort(20000) {
		for _, reg := range []uint16{0, 2, 6} {
			f.SetLane(vector(reg), 0, awkwardFloat(random, exponentBits, fractionBits))
		}
		if code.Run(f, 0) == 0 {
			continue
		}
		got, flags := f.Lane(vector(4), 0), f.Pair(isa.VCC)
		step(&f.Registers)
		want := f.Lane(vector(4), 0)
		if flags != f.Pair(isa.VCC) || want != got && !(math.IsNaN(format.Decode(want)) && math.IsNaN(format.Decode(got))) {
			t.Fatalf("%v of %#x / %#x is %#x and %d, want %#x", in, f.Lane(vector(2), 0), f.Lane(vector(0), 0), got, flags, want)
		}
		if math.IsNaN(format.Decode(f.Lane(vector(0), 0))) {
			byNaN++
		}
	}
	require.Positive(t, byNaN)
}

func layoutOf(format alu.Format) (regs uint8, exponentBits, fractionBits int) {
	if format == alu.Double {
		return 2, 11, 52
	}
	return 1, 8, 23
}

func TestWholeDivisionsMatchTheInterpreter(t *testing.T) {
	for format, lines := range divisions {
		regs, exponentBits, fractionBits := layoutOf(format)
		vector := func(reg uint16) *isa.Operand { return &isa.Operand{Kind: isa.Vector, Reg: reg, Regs: regs} }
		var program []jit.Instruction
		var steps []alu.Func
		for i, code := range kt.Assemble(t, isa.GFX90A, append(lines, "v_pk_mov_b32 v[6:7], 0, 0", "v_pk_mov_b32 v[8:9], 0, 0",
			"v_pk_mov_b32 v[10:11], 0, 0", "s_mov_b64 s[0:1], 0", "s_mov_b64 vcc, 0")...) {
			in, err := isa.Decode(isa.GFX90A, code)
			require.NoError(t, err)
			program, steps = append(program, jit.Instruction{Inst: &in, Next: i + 1, Target: -1}), append(steps, alu.Compile(&in))
		}
		for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
			code, err := jit.Translate(append(program, jit.Instruction{Next: -1, Target: -1}), jit.Options{Vectors: vectors})
			require.NoError(t, err)
			random, want, got := rand.New(rand.NewPCG(uint64(vectors), seed())), &jit.Frame{}, &jit.Frame{}
			want.Mode = alu.SingleDenormals | alu.DoubleDenormals
			want.SetExec(math.MaxUint64)
			got.SetExec(math.MaxUint64)
			for range effort(1000) {
				for i := range 2 * alu.WaveSize {
					want.SetLane(vector(uint16(i%2*2)), i/2, awkwardFloat(random, exponentBits, fractionBits))
				}
				copy(got.V[:4], want.V[:])
				for _, step := range steps {
					step(&want.Registers)
				}
				require.Equal(t, len(program), code.Run(got, 0), "no operands are handed back")
				for lane := range alu.WaveSize {
					if w, g := want.Lane(vector(4), lane), got.Lane(vector(4), lane); w != g && !(math.IsNaN(format.Decode(w)) && math.IsNaN(format.Decode(g))) {
						t.Fatalf("%#x / %#x is %#x, want %#x", want.Lane(vector(2), lane), want.Lane(vector(0), lane), g, w)
					}
				}
			}
		}
	}
}
