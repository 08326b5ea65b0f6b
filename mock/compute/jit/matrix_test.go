//go:build !race

package jit_test

import (
	"math"
	"testing"

	kt "github.com/hsasan/hsasan/internal/kerneltest"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// matrixRegisters is how many of each file the operands lie in, so that they often overlap.
const matrixRegisters = 48

// randomProduct returns a form of a matrix instruction with random operands and modifiers.
func (b bench) randomProduct(op *isa.Opcode) *isa.Inst {
	modifiers := b.Uint64() & (1<<15 | 3<<59)
	if b.IntN(2) == 0 {
		modifiers |= b.Uint64() & (0x7f<<8 | 7<<61)
	}
	dst := 2 * b.Uint32N(8)
	addends := []uint32{256 + dst, 256 + 2*b.Uint32N(8), 128, 242}
	if op.Matrix.Sparse {
		addends = addends[:2]
	}
	in, err := b.Decode(kt.Encode(b.Arch, op, [isa.NumRoles]uint32{
		isa.Dst: dst, isa.Src0: 256 + 2*b.Uint32N(20), isa.Src1: 256 + 2*b.Uint32N(20), isa.Src2: addends[b.IntN(len(addends))],
	}, modifiers))
	require.NoError(b, err)
	return &in
}

func (b bench) randomizeMatrices() {
	// The first mask keeps every type of element finite, and the last makes many of them denormal.
	mask := [...]uint32{0xbbbbbbbb, math.MaxUint32, 0x80838083}[b.IntN(3)]
	for _, file := range []int{0, isa.FirstAGPR} {
		for i := range matrixRegisters * alu.WaveSize {
			b.want.V[file+i/alu.WaveSize][i%alu.WaveSize] = b.Uint32() & mask
		}
	}
	b.want.SetPair(isa.EXEC, b.Uint64())
	b.got.Registers = b.want.Registers
}

// requireSameResults allows only for which NaN a sum gives.
func (b bench) requireSameResults(in *isa.Inst) {
	dst, element := in.Operands[isa.Dst], in.Matrix.D
	part := isa.Operand{Kind: isa.Vector, Regs: uint8((element.Bits() + 31) / 32), Type: dst.Type}
	for n := 0; n < int(dst.Regs)*32/element.Bits() && element != matrix.I32; n++ {
		if part.Reg = dst.Reg + uint16(n*element.Bits()/32); element.Bits() == 16 {
			part.Select = isa.Word0 + isa.Select(n%2)
		}
		for lane := range b.WaveSize {
			b.forgiveNaN(&part, lane, false)
		}
	}
	for reg := range b.want.V {
		if b.want.V[reg] != b.got.V[reg] {
			b.Fatalf("%s: register %d is\n%#x, want\n%#x", in, reg, b.got.V[reg], b.want.V[reg])
		}
	}
}

func TestMatrixInstructionsMatchTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		for _, op := range isa.Opcodes(b.Arch) {
			for translated := 0; op.Matrix != nil && !op.Matrix.Mixed && translated < effort(6); {
				in := b.randomProduct(op)
				b.randomizeMatrices()
				code, err := jit.Translate([]jit.Instruction{{Inst: in, Next: 1, Target: -1}, {}}, jit.Options{Vectors: b.vectors, WaveSize: b.WaveSize})
				require.NoError(b, err)
				if code.Run(b.got, 0) == 0 {
					require.Less(b, in.Operands[isa.Src2].Reg, in.Operands[isa.Dst].Reg, "%s is not translated", in)
					continue
				}
				translated++
				alu.Compile(in)(&b.want.Registers)
				b.requireSameResults(in)
			}
		}
	})
}
