//go:build !race

package jit_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Instructions keep to the first few registers, so that their operands overlap often.
const usedRegisters = 12

// randomInstruction returns a form of op with random operands and modifiers, or nil if it hit on none.
func randomInstruction(random *rand.Rand, arch isa.Arch, op *isa.Opcode) *isa.Inst {
	layout := op.Encoding.Layout()
	word := random.Uint64()
	for range random.IntN(4) {
		word &= random.Uint64()
	}
	set := func(f isa.Field, value uint32) { word = word&^f.Put(math.MaxUint32) | f.Put(value) }
	for role, field := range layout.Operands {
		reg := random.Uint32N(usedRegisters - 4)
		switch kind := random.IntN(8); {
		case isa.Role(role) == isa.Carry && !strings.Contains(op.Name, "_co_") && !strings.Contains(op.Name, "64_") &&
			!strings.Contains(op.Name, "scale"):
			continue // those bits are modifiers
		case field.Naming == isa.ByVector:
		case field.Bits == 9 && kind < 5:
			reg += 256
		case field.Bits >= 8 && kind >= 6:
			reg = [...]uint32{128, 129, 131, 144, 159, 160, 170, 193, 208, 240, 243, 248, 255}[random.IntN(13)]
		case kind == 5:
			reg = isa.VCC
		default:
			reg &^= 1
		}
		set(field.Field, reg)
	}
	if op.Encoding >= isa.VOP1 && op.Encoding <= isa.VOP2 && random.IntN(3) == 0 {
		set(isa.Field{Bits: 9}, 249+random.Uint32N(2)) // SDWA or DPP
		set(isa.Field{Shift: 32, Bits: 8}, random.Uint32N(usedRegisters-4))
	}
	set(layout.Opcode, op.Number)
	in, err := isa.Decode(arch, binary.LittleEndian.AppendUint64(nil, word&^uint64(layout.Mask)|uint64(layout.Match)))
	if err != nil || in.Opcode != op {
		return nil
	}
	return &in
}

var edges = []uint32{0, 0, 1, 1 << 31, 1<<31 - 1, 1<<32 - 1, 0x7f800000, 0xff800000, 0x7ff00000, 0x7c008000, 0x4f000000, 0x4f800000, 0x41e00000}

func randomWord(random *rand.Rand, ordinary bool) uint32 {
	number := random.NormFloat64() * 100
	kind := random.IntN(8)
	if ordinary {
		kind = 0
	}
	return [...]uint32{
		math.Float32bits(float32(number)), uint32(math.Float64bits(number) >> 32), uint32(int32(number)),
		random.Uint32(), random.Uint32() & 0x0f0f0f0f, random.Uint32() >> random.IntN(32),
		edges[random.IntN(len(edges))], edges[random.IntN(len(edges))],
	}[kind]
}

// wordPools saves making new words for every trial.
var wordPools = sync.OnceValue(func() map[bool][]uint32 {
	random, pools := rand.New(rand.NewPCG(0, 0)), map[bool][]uint32{}
	for i := range 1 << 16 {
		pools[i%2 == 0] = append(pools[i%2 == 0], randomWord(random, i%2 == 0))
	}
	return pools
})

func randomize(random *rand.Rand, r *alu.Registers) {
	ordinary := random.IntN(4) == 0 // so that guarded translations run too
	for reg := range usedRegisters {
		r.S[reg] = randomWord(random, ordinary)
		pool := wordPools()[ordinary]
		first := random.IntN(len(pool) - alu.WaveSize)
		for lane := range alu.WaveSize {
			r.V[reg][lane] = pool[first+lane]
			r.V[isa.FirstAGPR+reg][lane] = ^r.V[reg][lane]
		}
	}
	masks := [...]uint64{math.MaxUint64, math.MaxUint64, random.Uint64(), 1 << random.IntN(64), 0}
	r.SetPair(isa.EXEC, masks[random.IntN(len(masks))])
	r.SetPair(isa.VCC, masks[2+random.IntN(3)])
	r.SCC, r.S[isa.M0] = random.Uint32N(2), random.Uint32()
	r.Mode = alu.DoubleDenormals | alu.SingleDenormals*alu.Mode(min(random.IntN(4), 1))
}

func interpreter(in *isa.Inst) alu.Func {
	if in.Encoding == isa.DS {
		return alu.CompileShuffle(in)
	}
	return alu.Compile(in)
}

// bench runs instructions both ways, from the same random state.
type bench struct {
	*testing.T
	*rand.Rand
	vectors   jit.Vectors
	want, got *jit.Frame
}

// agree reports whether any of the code was run as translated.
func (b bench) agree(program []*isa.Inst) (ranTranslated bool) {
	randomize(b.Rand, &b.want.Registers)
	for _, file := range []int{0, isa.FirstAGPR} {
		copy(b.got.V[file:][:usedRegisters], b.want.V[file:])
	}
	b.got.S, b.got.SCC, b.got.Mode = b.want.S, b.want.SCC, b.want.Mode
	instructions := make([]jit.Instruction, len(program)+1)
	for i, in := range program {
		instructions[i] = jit.Instruction{Inst: in, Next: i + 1, Target: -1}
		interpreter(in)(&b.want.Registers)
	}
	code, err := jit.Translate(instructions, jit.Options{Vectors: b.vectors, FlushSingles: b.got.Mode&alu.SingleDenormals == 0})
	require.NoError(b, err)
	for i := 0; i < len(program); i++ {
		stopped := code.Run(b.got, i)
		ranTranslated = ranTranslated || stopped > i
		if i = stopped; i < len(program) {
			interpreter(program[i])(&b.got.Registers)
		}
	}
	if b.want.S != b.got.S || b.want.SCC != b.got.SCC {
		require.Equal(b, b.want.S, b.got.S, "%v", program)
		require.Equal(b, b.want.SCC, b.got.SCC, "%v", program)
	}
	b.requireSameVectors(program)
	return ranTranslated
}

func (b bench) requireSameVectors(program []*isa.Inst) {
	for _, file := range []int{0, isa.FirstAGPR} {
		for reg := file; reg < file+usedRegisters; reg++ {
			for lane, want := range b.want.V[reg] {
				if got := b.got.V[reg][lane]; got != want && !b.bothNaN(program[len(program)-1], lane) {
					b.Fatalf("%v in mode %#x: v%d, lane %d is %#x, want %#x", program, b.want.Mode, reg, lane, got, want)
				}
			}
		}
	}
}

// bothNaN allows for which NaN an operation gives, which is not specified.
func (b bench) bothNaN(in *isa.Inst, lane int) bool {
	for _, form := range alu.Regularize(in) {
		format := map[uint16]alu.Format{16: alu.Half, 32: alu.Single, 64: alu.Double}[form.Dst.Type.Bits]
		shift := form.Dst.Select.Field().Shift
		want := format.Decode(b.want.Lane(&form.Dst, lane) >> shift)
		got := format.Decode(b.got.Lane(&form.Dst, lane) >> shift)
		if form.Dst.Type.Class != isa.Float || want != got && !(math.IsNaN(want) && math.IsNaN(got)) {
			return false
		}
	}
	return true
}

// isComparable leaves out what cuts floats into pieces, and so may show a NaN's bits, and changes of mode.
func isComparable(in *isa.Inst) bool {
	if in == nil || interpreter(in) == nil || strings.Contains(in.Name, "setreg") || strings.Contains(in.Name, "gpr_idx") {
		return false
	}
	dst := in.Operands[isa.Dst]
	return dst.Type.Class != isa.Float || dst.Select == isa.Whole || uint16(dst.Select.Field().Bits) == dst.Type.Bits
}

func forEachWidth(t *testing.T, test func(b bench)) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("this CPU has no AVX2")
	}
	for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
		t.Run(vectors.String(), func(t *testing.T) {
			t.Parallel()
			test(bench{t, rand.New(rand.NewPCG(uint64(vectors), 0)), vectors, &jit.Frame{}, &jit.Frame{}})
		})
	}
}

func effort(full int) int {
	if testing.Short() {
		return full / 20
	}
	return full
}

func TestEachOpcodeMatchesTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		translated := map[string]bool{}
		for _, arch := range []isa.Arch{isa.GFX90A, isa.GFX942} {
			for _, op := range isa.Opcodes(arch) {
				for range effort(24) {
					if in := randomInstruction(b.Rand, arch, op); isComparable(in) && b.agree([]*isa.Inst{in}) {
						translated[op.Name] = true
					}
				}
			}
		}
		require.Greater(b, len(translated), 300)
	})
}

// TestRunsMatchTheInterpreter checks fusion: values and masks passed in host registers, and spills.
func TestRunsMatchTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		var pool []*isa.Inst
		for _, op := range isa.Opcodes(isa.GFX942) {
			for range 10 {
				in := randomInstruction(b.Rand, isa.GFX942, op)
				if isComparable(in) && in.Operands[isa.Dst].Type.Class != isa.Float && !strings.Contains(in.Name, "exec") &&
					(in.Encoding.IsVectorALU() && !strings.Contains(in.Name, "cmp") || b.IntN(10) == 0) && b.agree([]*isa.Inst{in}) {
					pool = append(pool, in)
				}
			}
		}
		for range effort(400) {
			program := make([]*isa.Inst, 1+b.IntN(60))
			for i := range program {
				program[i] = pool[b.IntN(len(pool))]
			}
			b.agree(program)
		}
	})
}
