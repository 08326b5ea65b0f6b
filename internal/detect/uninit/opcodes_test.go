package uninit

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// Instructions keep to the first few registers, so that their operands overlap often.
const usedRegisters = 12

func randomInstruction(random *rand.Rand, m kt.Machine, opcode *isa.Opcode) (*isa.Inst, bool) {
	layout, word := m.Layout(opcode.Encoding), random.Uint64()&random.Uint64()&random.Uint64()
	set := func(f isa.Field, value uint32) { word = word&^f.Put(math.MaxUint32) | f.Put(value) }
	for role, field := range layout.Operands {
		reg := random.Uint32N(usedRegisters - 4)
		switch {
		case isa.Role(role) == isa.Carry && random.IntN(2) == 0: // those bits may be modifiers
			continue
		case field.Bits == 9 && random.IntN(4) > 0:
			reg += 256
		case field.Naming != isa.ByVector:
			reg &^= 1
		}
		set(field.Field, reg)
	}
	if opcode.Encoding >= isa.VOP1 && opcode.Encoding <= isa.VOP2 && random.IntN(2) == 0 {
		set(isa.Field{Bits: 9}, 249+random.Uint32N(2)) // SDWA or DPP
		set(isa.Field{Shift: 32, Bits: 8}, random.Uint32N(usedRegisters-4))
		set(isa.Field{Shift: 56, Bits: 8}, random.Uint32N(2)*0xff)
	}
	set(layout.Opcode, opcode.Number)
	in, err := m.Decode(append(binary.LittleEndian.AppendUint64(nil, word&^uint64(layout.Mask)|uint64(layout.Match)), 1, 0, 0, 0))
	return &in, err == nil && in.Opcode == opcode && in.Operands[isa.Carry].Reg < usedRegisters+when(in.Operands[isa.Carry].Reg == isa.VCC, uint16(isa.VCC))
}

// cell is 32 bits of a wave's state.
type cell struct {
	isa.Operand
	lane int
}

func (c *cell) in(r *alu.Registers) *uint32 {
	switch c.Kind {
	case isa.Vector:
		return &r.V[c.Reg][c.lane]
	case isa.Scalar:
		return &r.S[c.Reg]
	}
	return &r.SCC
}

// cellsOf lists the state that an instruction's operands name, and the condition codes.
func cellsOf(in *isa.Inst) []cell {
	cells := []cell{{Operand: sccOperand}}
	seen := map[isa.Operand]bool{}
	operands := append(in.Operands[:], maskOperand(isa.VCC, 2))
	if in.Dual != nil {
		operands = append(operands, in.Dual.Operands[:]...)
	}
	for _, o := range operands {
		for n := range uint16(o.Regs) {
			one := isa.Operand{Kind: o.Kind, Reg: o.Reg + n}
			if seen[one] || o.Kind != isa.Vector && (o.Kind != isa.Scalar || one.Reg >= isa.M0) {
				continue
			}
			seen[one] = true
			for lane := range max(1, when(o.Kind == isa.Vector, uint32(in.WaveSize))) {
				cells = append(cells, cell{one, int(lane)})
			}
		}
	}
	return cells
}

// idleWave is a wave that is nowhere.
type idleWave struct{ gpuevent.Wave }

func (idleWave) PC() Address            { return 0 }
func (idleWave) Site(int) gpuevent.Site { return gpuevent.Site{} }

// trial compares a plan with the interpreter, which is run with many values in place of the undefined bits.
// It counts the bits that vary though the plan calls them defined, and those that it calls undefined in vain.
func trial(random *rand.Rand, in *isa.Inst, run alu.Func, state *alu.Registers) (missed, needless int) {
	const fillings = 40
	reported := false
	w := &wave{registers: &registers{}, state: state, Wave: idleWave{}, observer: &observer{
		tool: NewTool(nil, nil, func(Finding) { reported = true }),
	}}
	cells, from := cellsOf(in), &load{space: gpuevent.LDS, lanes: 1}
	values, masks := make([]uint32, len(cells)), make([]uint32, len(cells))
	share := 3 + len(cells)/alu.WaveSize*when(in.Matrix != nil, 30)
	for i, c := range cells {
		values[i] = []uint32{random.Uint32(), random.Uint32(), 0, random.Uint32N(32), random.Uint32() & 0x0f0f0f0f}[random.IntN(5)]
		if random.IntN(share) == 0 {
			masks[i] = []uint32{allBits, 0xff << (8 * random.IntN(4)), 0xffff << (16 * random.IntN(2)), 1 << random.IntN(32)}[random.IntN(4)]
		}
		if c.Kind == isa.Special {
			values[i], masks[i] = values[i]&1, masks[i]&1
			w.setScalar(sccRegister, taint{load: from}.with(masks[i]))
		}
		*c.in(state) = values[i]
		w.set(&c.Operand, 0, c.lane, taint{load: from}.with(masks[i]))
	}
	exec := random.Uint64() | random.Uint64()
	state.SetPair(isa.EXEC, exec)
	if planFor(in)(w); reported {
		return 0, 0
	}
	first, varying := make([]uint32, len(cells)), make([]uint32, len(cells))
	for filling := range fillings {
		for i := range cells {
			*cells[i].in(state) = values[i] ^ masks[i]&random.Uint32()
		}
		state.SetPair(isa.EXEC, exec)
		run(state)
		for i := range cells {
			if filling == 0 {
				first[i] = *cells[i].in(state)
			}
			varying[i] |= first[i] ^ *cells[i].in(state)
		}
	}
	for i, c := range cells {
		undefined := w.get(&c.Operand, 0, c.lane).bits
		missed += int(when(varying[i]&^undefined != 0, uint32(1)))
		needless += int(when(undefined&^varying[i] != 0, uint32(1)))
	}
	return missed, needless
}

// These have no rule, or one that lets some undefined source pass.
var lenient = []op.Code{
	op.MbcntLo, op.MbcntHi, op.Msad, op.QsadPk, op.MqsadPk, op.WholeQuads, op.QuadMask, op.BitReplicate, op.MovRelS, op.MovRelD,
	op.MovRelSD, op.MovRelSD2, op.SwapRel, op.PermLane16, op.PermLaneX16, op.PermLane64,
	op.GetReg, op.SetReg, op.IndexingOn, op.IndexingOff, op.SetIndex, op.SetIndexMode, op.WriteLane, op.Permute,
	op.DivFmas, op.MadWide, op.CvtStochasticFP8, op.CvtStochasticBF8, op.AddOverflow, op.SubOverflow,
}

// These only move bits, so that one which they call undefined must vary.
var exact = []op.Code{
	op.Mov, op.MovK, op.Swap, op.ReadFirstLane, op.Swizzle, op.Pack, op.PackLH, op.PackHH,
}

func TestRulesAgreeWithTheInterpreter(t *testing.T) {
	forms := 4
	if kt.Brief() {
		forms = 1
	}
	for _, m := range []kt.Machine{{Arch: isa.GFX942}, {Arch: "gfx1201"}} {
		random, tried := rand.New(rand.NewPCG(4, 4)), 0
		for _, opcode := range isa.Opcodes(m.Arch) {
			if !slices.Contains(lenient, opcode.Op) && (opcode.Matrix == nil || !opcode.Matrix.Sparse) {
				tried += tryForms(t, random, m, opcode, max(when(opcode.Matrix == nil, forms), 1))
			}
		}
		require.Greater(t, tried, 500*forms)
	}
}

func tryForms(t *testing.T, random *rand.Rand, m kt.Machine, opcode *isa.Opcode, forms int) (tried int) {
	var state *alu.Registers
	for attempts := 0; attempts < 200 && tried < forms; attempts++ {
		in, ok := randomInstruction(random, m, opcode)
		if !ok {
			continue
		}
		run := alu.Compile(in)
		if in.Encoding == isa.DS {
			run = alu.CompileShuffle(in)
		}
		if run == nil || in.Op == op.Swap && (in.Operands[isa.Dst].Type.Bits == 16 || in.Operands[isa.Src0].Kind != isa.Vector) {
			break
		}
		if tried++; state == nil {
			state = &alu.Registers{Mode: alu.SingleDenormals | alu.DoubleDenormals, Wave32: in.WaveSize == 32}
		}
		missed, needless := trial(random, in, run, state)
		if missed > 0 || needless > 0 && slices.Contains(exact, in.Op) && !in.Clamp && in.Dual == nil {
			t.Errorf("%v: %d values vary unnoticed, and %d are undefined in vain", in, missed, needless)
		}
	}
	return tried
}

// TestRulesAreExact tries every value of a few undefined bits.
func TestRulesAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	randomValue := func() value {
		return value{bits: random.Uint64N(64), undefined: random.Uint64N(64) & random.Uint64N(64)}
	}
	less := operation{relation: alu.Less, source: isa.Type{Class: isa.Signed, Bits: 6}}.compare
	equal := operation{relation: alu.Equal}.compare
	for range 2000 {
		a, b := randomValue(), randomValue()
		var varying [7]uint64
		results := func(x, y uint64) [7]uint64 {
			return [...]uint64{x & y, x | y, x ^ y, x + y, x - y, when(int8(x<<2) < int8(y<<2), allLanes), when(x == y, allLanes)}
		}
		for x := range uint64(64) {
			for y := uint64(0); y < 64 && x&^a.undefined == a.least(); y++ {
				for i, result := range results(x, y) {
					varying[i] |= when(y&^b.undefined == b.least(), result^results(a.bits, b.bits)[i])
				}
			}
		}
		for i, f := range [...]func(a, b value) value{and, or, xor, add, subtract, less, equal} {
			require.Equal(t, varying[i], f(a, b).undefined, "rule %d of %+v and %+v", i, a, b)
		}
	}
}
