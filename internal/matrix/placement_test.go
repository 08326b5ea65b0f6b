package matrix_test

import (
	"testing"

	kt "github.com/hsasan/hsasan/internal/kerneltest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/mock/isa"
)

func product(t *testing.T, shape string, m matrix.Modifiers) matrix.Product {
	s, err := matrix.ParseShape(shape)
	require.NoError(t, err)
	require.Equal(t, shape, s.String())
	return matrix.Product{Shape: s, Modifiers: m, WaveSize: 64}
}

func slot(lane, element int) matrix.Slot { return matrix.Slot{Lane: lane, Element: element} }

// A product cannot show an order of k that is wrong in both A and B. These slots are
// the answers of AMD's matrix instruction calculator, for A[i][k], B[k][j] and D[i][j] of one block.
func TestPlacements(t *testing.T) {
	for _, c := range []struct {
		shape string
		matrix.Modifiers
		block, i, j, term int
		a, b, d           matrix.Slot
	}{
		{"32x32x1x2,f32,f32,f32", matrix.Modifiers{}, 1, 28, 18, 0, slot(60, 0), slot(50, 0), slot(50, 28)},
		{"16x16x4x1,f32,f32,f32", matrix.Modifiers{}, 0, 6, 15, 3, slot(54, 0), slot(63, 0), slot(31, 2)},
		{"32x32x2x1,f32,f32,f32", matrix.Modifiers{BLGP: 1}, 0, 14, 25, 1, slot(46, 0), slot(25, 0), slot(57, 6)},
		{"4x4x1x16,f32,f32,f32", matrix.Modifiers{}, 8, 3, 1, 0, slot(35, 0), slot(33, 0), slot(33, 3)},
		{"4x4x4x16,f16,f16,f32", matrix.Modifiers{CBSZ: 4, ABID: 9, BLGP: 6}, 1, 2, 3, 3, slot(38, 3), slot(39, 3), slot(7, 2)},
		{"16x16x4x4,i8,i8,i32", matrix.Modifiers{CBSZ: 2, ABID: 2, BLGP: 3}, 2, 2, 8, 2, slot(34, 2), slot(56, 2), slot(8, 10)},
		{"32x32x4x2,bf16,bf16,f32", matrix.Modifiers{CBSZ: 1, ABID: 1, BLGP: 1}, 1, 21, 3, 2, slot(53, 2), slot(3, 2), slot(35, 25)},
		{"32x32x8x1,f16,f16,f32", matrix.Modifiers{}, 0, 17, 9, 4, slot(49, 0), slot(41, 0), slot(9, 9)},
		{"16x16x16x1,f16,f16,f32", matrix.Modifiers{BLGP: 2}, 0, 10, 2, 8, slot(42, 0), slot(34, 0), slot(34, 2)},
		{"16x16x8x1,bf16,bf16,f32", matrix.Modifiers{}, 0, 8, 10, 6, slot(56, 0), slot(58, 0), slot(42, 0)},
		{"16x16x8x1,xf32,xf32,f32", matrix.Modifiers{}, 0, 15, 12, 7, slot(63, 1), slot(60, 1), slot(60, 3)},
		{"32x32x16x1,fp8,bf8,f32", matrix.Modifiers{}, 0, 16, 25, 11, slot(48, 3), slot(57, 3), slot(25, 8)},
		{"16x16x32x1,i8,i8,i32", matrix.Modifiers{}, 0, 15, 15, 24, slot(63, 0), slot(63, 0), slot(63, 3)},
		{"16x16x4x1,f64,f64,f64", matrix.Modifiers{}, 0, 8, 4, 2, slot(40, 0), slot(36, 0), slot(4, 2)},
		{"4x4x4x4,f64,f64,f64", matrix.Modifiers{}, 2, 3, 1, 3, slot(59, 0), slot(57, 0), slot(57, 0)},
		{"16x16x32x1,f16,f16,f32,sparse", matrix.Modifiers{}, 0, 14, 4, 14, slot(62, 2), slot(52, 4), slot(52, 2)},
		{"32x32x32x1,i8,i8,i32,sparse", matrix.Modifiers{}, 0, 22, 12, 14, slot(54, 6), slot(44, 12), slot(44, 10)},
	} {
		p := product(t, c.shape, c.Modifiers)
		assert.Equal(t, c.a, p.SlotOfA(c.block, c.i, c.term), "A of %+v", c)
		assert.Equal(t, c.b, p.SlotOfB(c.block, c.j, c.term), "B of %+v", c)
		block, i, j := p.ResultAt(c.d)
		assert.Equal(t, []int{c.block, c.i, c.j}, []int{block, i, j}, "D of %+v", c)
	}
}

func TestPlacementsOnRDNA(t *testing.T) {
	for _, c := range []struct {
		shape string
		matrix.Layout
		waveSize, i, j, term int
		a, b, d              matrix.Slot
	}{
		{"16x16x16x1,f16,f16,f32", matrix.RDNA3, 32, 7, 12, 11, slot(7, 11), slot(12, 11), slot(28, 3)},
		{"16x16x16x1,bf16,bf16,bf16", matrix.RDNA3, 64, 6, 8, 14, slot(6, 14), slot(8, 14), slot(40, 2)},
		{"16x16x16x1,f16,f16,f32", matrix.RDNA4, 32, 5, 5, 13, slot(21, 5), slot(21, 5), slot(5, 5)},
		{"16x16x16x1,f16,f16,f16", matrix.RDNA4, 64, 9, 8, 13, slot(57, 1), slot(56, 1), slot(24, 1)},
		{"16x16x16x1,i8,i8,i32", matrix.RDNA4, 32, 15, 9, 14, slot(31, 6), slot(25, 6), slot(25, 7)},
		{"16x16x16x1,i4,i4,i32", matrix.RDNA4, 64, 7, 7, 15, slot(23, 7), slot(23, 7), slot(39, 3)},
		{"16x16x32x1,f16,f16,f32,sparse", matrix.RDNA4, 32, 15, 0, 15, slot(31, 7), slot(16, 12), slot(16, 7)},
		{"16x16x32x1,fp8,bf8,f32,sparse", matrix.RDNA4, 64, 11, 0, 13, slot(59, 1), slot(48, 0), slot(16, 3)},
		{"16x16x64x1,i4,i4,i32,sparse", matrix.RDNA4, 64, 13, 0, 23, slot(29, 7), slot(16, 12), slot(48, 1)},
	} {
		p := product(t, c.shape, matrix.Modifiers{})
		p.Layout, p.WaveSize = c.Layout, c.waveSize
		assert.Equal(t, c.a, p.SlotOfA(0, c.i, c.term), "A of %+v", c)
		assert.Equal(t, c.b, p.SlotOfB(0, c.j, c.term), "B of %+v", c)
		_, i, j := p.ResultAt(c.d)
		assert.Equal(t, []int{c.i, c.j}, []int{i, j}, "D of %+v", c)
	}
}

func TestIndexSets(t *testing.T) {
	assert.Equal(t, 24, product(t, "16x16x32x1,f16,f16,f32,sparse", matrix.Modifiers{ABID: 3}).IndexShift())
	assert.Equal(t, 16, product(t, "32x32x32x1,i8,i8,i32,sparse", matrix.Modifiers{ABID: 1}).IndexShift())
	assert.Zero(t, product(t, "32x32x32x1,i8,i8,i32,sparse", matrix.Modifiers{CBSZ: 1, ABID: 1}).IndexShift())
}

func TestEverySlotHoldsOneElement(t *testing.T) {
	for _, m := range kt.Machines() {
		for _, op := range isa.Opcodes(m.Arch) {
			if op.Matrix == nil {
				continue
			}
			in, err := m.Decode(kt.Encode(m.Arch, op, [isa.NumRoles]uint32{isa.Src0: 256, isa.Src1: 256, isa.Src2: 256}, 0))
			require.NoError(t, err)
			p := in.Product()
			_, _, perLaneD := p.PerLane()
			factors, results := map[matrix.Slot]bool{}, map[[3]int]bool{}
			for n := range p.WaveSize * perLaneD {
				block, i, j := p.ResultAt(p.ResultSlot(n))
				require.True(t, block < p.Blocks && i < p.M && j < p.N, op.Name)
				results[[3]int{block, i, j}] = true
				for term := range p.Terms() {
					factors[p.SlotOfA(block, i, term)] = true
				}
			}
			assert.Len(t, results, p.Blocks*p.M*p.N, op.Name)
			assert.Len(t, factors, p.Blocks*p.M*p.Terms(), op.Name)
		}
	}
}
