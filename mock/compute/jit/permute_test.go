//go:build !race

package jit_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

func TestButterfliesAndNearMissesMatchTheInterpreter(t *testing.T) {
	forEachWidth(t, func(b bench) {
		var in isa.Inst
		for _, opcode := range isa.Opcodes(b.Arch) {
			if opcode.Op == op.BPermute {
				var err error
				in, err = b.Decode(kt.Encode(b.Arch, opcode, [isa.NumRoles]uint32{isa.Dst: 1, isa.Addr: 0, isa.Data: 1}, 0))
				require.NoError(b, err)
			}
		}
		code := translateAlone(b.T, &in, jit.Options{Vectors: b.vectors, WaveSize: b.WaveSize})
		b.want.Wave32 = b.WaveSize == 32
		for flipped := range uint32(600) {
			for lane := range uint32(alu.WaveSize) {
				b.want.V[0][lane], b.want.V[1][lane] = 4*lane^flipped, b.Uint32()
			}
			b.want.V[0][b.IntN(b.WaveSize)] ^= b.Uint32N(4) / 3 << b.IntN(9)
			b.want.SetPair(isa.EXEC, math.MaxUint64^b.Uint64N(4)/3<<b.IntN(b.WaveSize))
			b.got.Registers = b.want.Registers
			interpreter(&in)(&b.want.Registers)
			require.Equal(b, 1, code.Run(b.got, 0))
			require.Equal(b, b.want.V[1], b.got.V[1], flipped)
		}
	})
}
