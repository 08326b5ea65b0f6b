//go:build !race

package jit_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/op"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// Instructions keep to the first few registers, so that their operands overlap often.
const usedRegisters = 12

// randomInstruction returns a form of an opcode with random operands and modifiers, or nil if it hit on none.
func randomInstruction(random *rand.Rand, m kt.Machine, opcode *isa.Opcode) *isa.Inst {
	layout, code := m.Layout(opcode.Encoding), make([]byte, 12)
	sparseness := random.IntN(4)
	for i := range code {
		code[i] = byte(random.Uint32())
		for range sparseness {
			code[i] &= byte(random.Uint32())
		}
	}
	set := func(shift, bits uint8, value uint32) { isa.Field{Shift: shift, Bits: bits}.Set(code, value) }
	for role, field := range layout.Operands {
		if isa.Role(role) != isa.Carry || hasCarry[opcode.Op] { // otherwise those bits are modifiers
			field.Set(code, randomOperand(random, opcode, field))
		}
	}
	switch extension := [...]uint32{249, 250, 233, 234}[random.IntN(4)]; { // SDWA or DPP
	case opcode.Encoding == isa.VOPD:
		set(0, 17, randomOperand(random, opcode, layout.Operands[isa.Src0])|random.Uint32N(usedRegisters)<<9)
		set(22, 4, random.Uint32N(14))
		set(56, 8, random.Uint32N(usedRegisters))
	case opcode.Encoding.IsVectorALU() && random.IntN(3) == 0:
		layout.Operands[isa.Src0].Set(code, extension)
		set(8*layout.Size, 8, random.Uint32N(usedRegisters-4))
	}
	layout.Opcode.Set(code, opcode.Number)
	set(0, 32, binary.LittleEndian.Uint32(code)&^layout.Mask|layout.Match)
	in, err := m.Decode(code)
	if err != nil || in.Opcode != opcode && (in.Dual == nil || in.Dual.Opcode != opcode) || !staysInBounds(&in) {
		return nil
	}
	return &in
}

var hasCarry = map[op.Code]bool{
	op.AddCo: true, op.SubCo: true, op.SubRevCo: true, op.AddCoCi: true, op.SubCoCi: true, op.SubRevCoCi: true, op.MadWide: true, op.DivScale: true,
}

func randomOperand(random *rand.Rand, opcode *isa.Opcode, field isa.OperandField) uint32 {
	reg := random.Uint32N(usedRegisters - 4)
	if opcode.HasOpSel && opcode.Encoding != isa.VOP3 && random.IntN(3) == 0 && field.Bits >= 8 {
		reg |= 128 // the high half
	}
	switch kind := random.IntN(8); {
	case field.Naming == isa.ByVectorPair:
		return reg / 2
	case field.Naming == isa.ByVector:
		return reg
	case field.Bits == 9 && kind < 5:
		return reg + 256
	case field.Bits >= 8 && kind >= 6:
		return [...]uint32{128, 129, 131, 144, 159, 160, 170, 193, 208, 240, 243, 248, 255}[random.IntN(13)]
	case kind == 5:
		return [...]uint32{isa.VCC, isa.VCC, isa.M0, isa.Null}[random.IntN(4)]
	}
	return reg & 6
}

func staysInBounds(in *isa.Inst) bool {
	return !slices.ContainsFunc(in.Operands[:], func(o isa.Operand) bool {
		return o.Kind == isa.Vector && o.Reg%isa.FirstAGPR+uint16(o.Regs) > usedRegisters
	})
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
	r.SCC, r.S[isa.M0] = random.Uint32N(2), [...]uint32{random.Uint32(), random.Uint32N(4)}[random.IntN(2)]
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
	kt.Machine
}

// agree reports whether any of the code was run as translated.
func (b bench) agree(program []*isa.Inst) (ranTranslated bool) {
	randomize(b.Rand, &b.want.Registers)
	b.want.Wave32, b.got.Wave32 = b.WaveSize == 32, b.WaveSize == 32
	for _, file := range []int{0, isa.FirstAGPR} {
		copy(b.got.V[file:][:usedRegisters], b.want.V[file:])
	}
	b.got.S, b.got.SCC, b.got.Mode = b.want.S, b.want.SCC, b.want.Mode
	program = b.interpret(program)
	instructions := make([]jit.Instruction, len(program)+1)
	for i, in := range program {
		instructions[i] = jit.Instruction{Inst: in, Next: i + 1, Target: -1}
		if b.IntN(8) == 0 { // ends a run, so that what is dead by then is not stored
			instructions[i].Target = i + 1
		}
	}
	code, err := jit.Translate(instructions, jit.Options{Vectors: b.vectors, WaveSize: b.WaveSize, FlushSingles: b.got.Mode&alu.SingleDenormals == 0})
	require.NoError(b, err)
	for i := 0; i < len(program); i++ {
		stopped := code.Run(b.got, i)
		ranTranslated = ranTranslated || stopped > i
		if i = stopped; i < len(program) {
			interpreter(program[i])(&b.got.Registers)
		}
	}
	b.forgiveNaNs(program[len(program)-1])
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
				if got := b.got.V[reg][lane]; got != want {
					b.Fatalf("%v in mode %#x: v%d, lane %d is %#x, want %#x", program, b.want.Mode, reg, lane, got, want)
				}
			}
		}
	}
}

func formatOf(bits uint16) alu.Format {
	return map[uint16]alu.Format{16: alu.Half, 32: alu.Single, 64: alu.Double}[bits]
}

// eachFloatResult calls f with the place of each float that an instruction writes, in each lane.
func eachFloatResult(in *isa.Inst, f func(dst *isa.Operand, lane int)) {
	if !in.Encoding.IsVectorALU() && !alu.IsUniform(in) {
		return
	}
	for _, form := range alu.Forms(in) {
		for lane := 0; lane < int(in.WaveSize) && form.Dst.Type.IsFloat(); lane++ {
			f(&form.Dst, lane)
		}
	}
}

func isNaN(r *alu.Registers, dst *isa.Operand, lane int) bool {
	format := formatOf(dst.Type.Bits)
	if dst.Type.Class == isa.Brain {
		format = alu.Brain
	}
	return math.IsNaN(format.Decode(r.Lane(dst, lane) >> dst.Select.Field().Shift))
}

func (b bench) forgiveNaNs(in *isa.Inst) {
	eachFloatResult(in, func(dst *isa.Operand, lane int) { b.forgiveNaN(dst, lane, in.Unused == isa.UnusedSext) })
}

// forgiveNaN allows for which NaN an operation gives, which is not specified. It changes the bits of that result alone.
func (b bench) forgiveNaN(dst *isa.Operand, lane int, signExtended bool) {
	if !isNaN(&b.want.Registers, dst, lane) || !isNaN(&b.got.Registers, dst, lane) {
		return
	}
	bits := (uint64(1)<<dst.Type.Bits - 1) << dst.Select.Field().Shift
	if dst.Select != isa.Whole && signExtended {
		bits |= -bits
	}
	b.got.SetLane(dst, lane, b.got.Lane(dst, lane)&^bits|b.want.Lane(dst, lane)&bits)
}

// interpret runs the program up to its first instruction that gives a NaN, whose bits later ones could show.
func (b bench) interpret(program []*isa.Inst) []*isa.Inst {
	for i, in := range program {
		interpreter(in)(&b.want.Registers)
		sawNaN := false
		eachFloatResult(in, func(dst *isa.Operand, lane int) { sawNaN = sawNaN || isNaN(&b.want.Registers, dst, lane) })
		if sawNaN {
			return program[:i+1]
		}
	}
	return program
}

var changesOrReadsState = []op.Code{op.SetReg, op.GetReg, op.SetRounding, op.SetDenormals, op.IndexingOn, op.IndexingOff}

// isComparable leaves out what cuts floats into pieces, and so may show a NaN's bits, and changes of mode.
func isComparable(in *isa.Inst) bool {
	if in == nil || in.Matrix != nil || interpreter(in) == nil || slices.Contains(changesOrReadsState, in.Op) {
		return false
	}
	dst := in.Operands[isa.Dst]
	return !dst.Type.IsFloat() || dst.Select == isa.Whole || uint16(dst.Select.Field().Bits) == dst.Type.Bits
}

func forEachWidth(t *testing.T, test func(b bench)) {
	if jit.Widest() == jit.NoVectors {
		t.Skip("this CPU has no AVX2")
	}
	for vectors := jit.AVX2; vectors <= jit.Widest(); vectors *= 2 {
		for _, m := range kt.Machines() {
			// The older architectures have few opcodes of their own.
			if slices.Contains([]isa.Arch{isa.GFX900, isa.GFX906, "gfx1100"}, m.Arch) {
				continue
			}
			t.Run(fmt.Sprint(vectors, " ", m), func(t *testing.T) {
				t.Parallel()
				test(bench{t, rand.New(rand.NewPCG(uint64(vectors), seed())), vectors, &jit.Frame{}, &jit.Frame{}, m})
			})
		}
	}
}

func translateAlone(t *testing.T, in *isa.Inst, options jit.Options) *jit.Code {
	t.Helper()
	code, err := jit.Translate([]jit.Instruction{{Inst: in, Next: 1, Target: -1}, {Next: -1, Target: -1}}, options)
	require.NoError(t, err)
	return code
}

func seed() uint64 {
	n, _ := strconv.ParseUint(os.Getenv("HSASAN_TEST_SEEDS"), 10, 64)
	return n
}

func effort(full int) int {
	if testing.Short() {
		return full/6 + 1
	}
	return full
}

func TestEachOpcodeMatchesTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		translated := map[string]bool{}
		for _, opcode := range isa.Opcodes(b.Arch) {
			for range effort(12) {
				if in := randomInstruction(b.Rand, b.Machine, opcode); isComparable(in) && b.agree([]*isa.Inst{in}) {
					translated[opcode.Name] = true
				}
			}
		}
		require.Greater(b, len(translated), 300)
	})
}

// changesOfExec returns instructions that enable lanes, disable them or do both.
func (b bench) changesOfExec() (list []*isa.Inst) {
	for _, opcode := range isa.Opcodes(b.Arch) {
		if !opcode.Encoding.IsScalarALU() || !slices.Contains([]op.Code{op.And, op.AndN2, op.Or, op.Xor, op.Mov}, opcode.Op) {
			continue
		}
		for _, dst := range []uint32{isa.EXEC, 2} {
			for _, sources := range [][2]uint32{{isa.EXEC, 4}, {6, isa.EXEC}, {4, 6}} {
				in, err := b.Decode(kt.Encode(b.Arch, opcode, [isa.NumRoles]uint32{isa.Dst: dst, isa.Src0: sources[0], isa.Src1: sources[1]}, 0))
				if err == nil && in.WritesExec() {
					list = append(list, &in)
				}
			}
		}
	}
	return list
}

// TestRunsMatchTheInterpreter checks fusion and liveness: values and masks passed in host registers, scalar
// instructions moved out of the way, results that are not stored or not merged, and spills.
func TestRunsMatchTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		var pool []*isa.Inst
		for _, opcode := range isa.Opcodes(b.Arch) {
			for range 3 {
				in := randomInstruction(b.Rand, b.Machine, opcode)
				if isComparable(in) && !slices.Contains([]op.Code{op.MovRelS, op.MovRelD, op.MovRelSD, op.MovRelSD2, op.SwapRel}, in.Op) &&
					(in.Encoding.IsVectorALU() && in.Op != op.Compare || b.IntN(10) == 0) && b.agree([]*isa.Inst{in}) {
					pool = append(pool, in)
				}
			}
		}
		// Floats end a program early, so half of the programs have none.
		integers := slices.DeleteFunc(slices.Clone(pool), func(in *isa.Inst) bool { return in.Operands[isa.Dst].Type.IsFloat() || in.Dual != nil })
		steering := b.changesOfExec()
		for trial := range effort(200) {
			pool := [...][]*isa.Inst{pool, integers}[trial%2]
			program := make([]*isa.Inst, 1+b.IntN(60))
			for i := range program {
				if program[i] = pool[b.IntN(len(pool))]; b.IntN(10) == 0 {
					program[i] = steering[b.IntN(len(steering))]
				}
			}
			b.agree(program)
		}
	})
}
