package alu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// smallIntegers has the bits of 0, 1, 2, 3 and -1 in each type.
var smallIntegers = map[matrix.Element][5]uint64{
	matrix.F32:  {0, single(1), single(2), single(3), single(-1)},
	matrix.XF32: {0, single(1) + 0x1fff, single(2), single(3), single(-1)},
	matrix.F64:  {0, double(1), double(2), double(3), double(-1)},
	matrix.F16:  {0, 0x3c00, 0x4000, 0x4200, 0xbc00},
	matrix.BF16: {0, 0x3f80, 0x4000, 0x4040, 0xbf80},
	matrix.FP8:  {0, 0x40, 0x48, 0x4c, 0xc0},
	matrix.BF8:  {0, 0x40, 0x44, 0x46, 0xc0},
	matrix.FP6:  {0, 0x08, 0x10, 0x14, 0x28},
	matrix.BF6:  {0, 0x0c, 0x10, 0x12, 0x2c},
	matrix.FP4:  {0, 2, 4, 5, 0xa},
	matrix.I8:   {0, 1, 2, 3, 0xff},
	matrix.I4:   {0, 1, 2, 3, 0xf},
	matrix.I32:  {0, 1, 2, 3, math.MaxUint32},
}

// fillMatrix gives an operand random small integers, and returns them.
func fillMatrix(random *rand.Rand, r *alu.Registers, o isa.Operand, e matrix.Element, ocp bool) map[matrix.Slot]float64 {
	values, numbers, bits := map[matrix.Slot]float64{}, [...]float64{0, 1, 2, 3, -1}, smallIntegers[e]
	switch {
	case e == matrix.U8 || e == matrix.U4:
		bits, numbers[4] = smallIntegers[e-1], float64(int(1)<<e.Bits()-1)
	case ocp && (e == matrix.FP8 || e == matrix.BF8): // their bias is one less
		numbers = [...]float64{0, 2, 4, 6, -2}
	}
	for n := range int(o.Regs) * 32 / e.Bits() * alu.WaveSize {
		s, choice := matrix.Slot{Lane: n % alu.WaveSize, Element: n / alu.WaveSize}, random.IntN(5)
		values[s] = numbers[choice]
		first := s.Element * e.Bits()
		holder := isa.Operand{Kind: isa.Vector, Reg: o.Reg + uint16(first/32), Regs: uint8((first%32 + e.Bits() + 31) / 32)}
		r.SetLane(&holder, s.Lane, r.Lane(&holder, s.Lane)|bits[choice]<<(first%32))
	}
	return values
}

func resultAt(r *alu.Registers, dst isa.Operand, e matrix.Element, s matrix.Slot) float64 {
	dst.Reg, dst.Regs = dst.Reg+uint16(s.Element*e.Bits()/32), uint8((e.Bits()+31)/32)
	raw := r.Lane(&dst, s.Lane) >> (s.Element * e.Bits() % 32)
	return map[matrix.Element]float64{
		matrix.F16: alu.Half.Decode(raw), matrix.BF16: alu.Brain.Decode(raw),
		matrix.F32: alu.Single.Decode(raw), matrix.F64: alu.Double.Decode(raw), matrix.I32: float64(int32(raw)),
	}[e]
}

// requireProduct checks an instruction against the definition, on integers whose sums are exact. No lane is active.
func requireProduct(t *testing.T, random *rand.Rand, in *isa.Inst) {
	r, p := &alu.Registers{}, in.Product()
	addend, index := in.Operands[isa.Src2], &r.V[in.Operands[isa.Src2].Reg]
	if p.Sparse {
		addend = in.Operands[isa.Dst]
		for lane := range index {
			index[lane] = random.Uint32()
		}
	}
	a, b := fillMatrix(random, r, in.Operands[isa.Src0], p.A, p.OCP), fillMatrix(random, r, in.Operands[isa.Src1], p.B, p.OCP)
	c := fillMatrix(random, r, addend, p.D, false)
	alu.Compile(in)(r)
	signed := func(values map[matrix.Slot]float64, s matrix.Slot, operand int) float64 {
		v := values[s]
		if p.Signs[operand].Abs {
			v = math.Abs(v)
		}
		return v * map[bool]float64{false: 1, true: -1}[p.Signs[operand].Negates(s.Element)]
	}
	_, _, results := p.PerLane()
	for n := range results * p.WaveSize {
		s := p.ResultSlot(n)
		want := signed(c, s, 2)
		block, i, j := p.ResultAt(s)
		for term := range p.Terms() {
			left, right := p.SlotOfA(block, i, term), p.SlotOfB(block, j, term)
			if p.Sparse {
				right.Element += int(index[left.Lane] >> (p.IndexShift() + 2*left.Element) & 3)
			}
			want += signed(a, left, 0) * signed(b, right, 1)
		}
		if got := resultAt(r, in.Operands[isa.Dst], p.D, s); got != want {
			t.Fatalf("%s: D[%d][%d] of block %d is %g, want %g", in, i, j, block, got, want)
		}
	}
}

func TestMatrixProducts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, m := range kt.Machines() {
		for _, op := range isa.Opcodes(m.Arch) {
			if op.Matrix == nil {
				continue
			}
			const modifiers = 0x7f<<8 | 7<<61
			operands := [isa.NumRoles]uint32{isa.Src0: 256 + 40, isa.Src1: 256 + 48, isa.Src2: 256 + 64}
			for _, extra := range []uint64{0, random.Uint64() & modifiers} {
				in, err := m.Decode(kt.Encode(m.Arch, op, operands, extra))
				require.NoError(t, err)
				if in.HasKnownTypes() {
					requireProduct(t, random, &in)
				} else {
					require.Nil(t, alu.Compile(&in))
				}
			}
		}
	}
}

func TestMixedProducts(t *testing.T) {
	const arch = isa.Arch("gfx950")
	random := rand.New(rand.NewPCG(1, 1))
	for a, left := range matrix.MixedElements {
		for b, right := range matrix.MixedElements {
			text := fmt.Sprintf("v_mfma_f32_32x32x64_f8f6f4 v[0:15], v[16:%d], v[24:%d], v[32:47] cbsz:%d blgp:%d", 15+left.Bits(), 23+right.Bits(), a, b)
			in, err := isa.Decode(arch, kt.Assemble(t, arch, text)[0])
			require.NoError(t, err)
			requireProduct(t, random, &in)
		}
	}
}

func TestScaledProduct(t *testing.T) {
	const arch = isa.Arch("gfx950")
	const text = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:15], 0, v24, v25 op_sel:[1,0,0] op_sel_hi:[0,1,0] blgp:4"
	in, err := isa.Decode(arch, kt.Assemble(t, arch, text)[0])
	require.NoError(t, err)
	require.Equal(t, text, in.String())
	require.EqualValues(t, 16, in.Size)

	r := &alu.Registers{}
	for lane := range alu.WaveSize {
		r.V[24][lane], r.V[25][lane] = 127<<8, 127<<16
	}
	// Term 80 of row 2 and of column 3: 8-bit elements lie in two runs of 16, and 4-bit ones in one of 32.
	r.V[4+4][2+16], r.V[12+2][3+32] = 0x38, 5 // 1 and 3
	r.V[24][2+32], r.V[25][3+32], r.V[25][4] = 130<<8, 126<<16, 0xff<<16
	alu.Compile(&in)(r)
	require.Equal(t, float32(8*3/2), math.Float32frombits(r.V[2][3]))
	require.Zero(t, r.V[1][3])
	require.True(t, math.IsNaN(alu.Single.Decode(uint64(r.V[2][4]))))
}

func TestMatrixDenormals(t *testing.T) {
	for arch, want := range map[isa.Arch]float32{isa.GFX908: 0x1p-24, isa.GFX90A: 0, isa.GFX942: 0x1p-24} {
		in, err := isa.Decode(arch, kt.Assemble(t, arch, "v_mfma_f32_4x4x4f16 a[0:3], v[0:1], v[2:3], a[0:3]")[0])
		require.NoError(t, err)
		r := &alu.Registers{}
		r.V[0][0], r.V[2][0] = 1, 0x3c00
		alu.Compile(&in)(r)
		require.Equal(t, want, math.Float32frombits(r.V[isa.FirstAGPR][0]), arch)
	}
}
