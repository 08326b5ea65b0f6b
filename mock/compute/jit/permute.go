package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// On AVX2, HIP's shuffles are made by a routine before their run, which finds the result in Frame.permuted.
// Most are a step of a butterfly, and one look at the whole wave tells that.

// permutation identifies such a routine.
type permutation struct{ lanes int } // among which it permutes

func (t *translator) permutesAhead(in *isa.Inst) bool {
	return t.width != 64 && in.Op == op.BPermute && in.Imm == 0
}

func (t *translator) permuteAhead(in *isa.Inst) {
	p := permutation{min(alu.PermutedLanes(in), t.WaveSize)}
	t.Do(x86.LoadAddress, x86.Quad, offsets, vectorAt(in.Operands[isa.Addr].Reg))
	t.Do(x86.LoadAddress, x86.Quad, data, vectorAt(in.Operands[isa.Data].Reg))
	t.call(t.addressOf(p, "shuffle", func(t *translator) {
		t.permuteAsButterfly(p, t.outOfLine(func() { t.permuteAnyhow(p) }))
	}))
}

// permuteAsButterfly is for a whole wave in which each lane's source is its own number with the same bits flipped.
func (t *translator) permuteAsButterfly(p permutation, otherwise x86.Label) {
	const flipped, chunk = x86.CX, x86.AX
	t.compareMask(scalarAt(isa.EXEC), allLanes)
	t.JumpIf(x86.NotEqual, otherwise)
	t.Do(x86.Load, x86.Long, flipped, offsets.At(0))
	t.Immediate(x86.Compare, x86.Long, flipped.Direct(), int32(4*p.lanes))
	t.JumpIf(x86.AboveOrEqual, otherwise)
	t.Immediate(x86.And, x86.Long, flipped.Direct(), -int32(t.width))
	t.straight(func(b *builder) {
		first, wrong := b.broadcast(offsets.At(0)), b.constant(0)
		own := func(offset int) value { return b.table(func(i uint32) uint32 { return uint32(offset) + 4*i }) }
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			wrong = b.or(wrong, b.xor(b.xor(first, own(offset)), b.stable(b.load(offsets.At(offset)))))
		}
		b.jumpIfAny(wrong, otherwise)
		order := b.shiftBy(x86.Right, b.xor(first, own(0)), 2)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			b.store(frame.At(permutedOffset+offset), b.append(node{args: arguments{order}, emit: func(dst x86.Vec, args registers) {
				b.Set(chunk, uint64(offset))
				b.Do(x86.Xor, x86.Long, chunk, flipped.Direct())
				b.compute(x86.PERMD, dst, args[0], data.At(0).Indexed(chunk, 1))
			}}))
		}
	})
	t.Return()
}

func (t *translator) permuteAnyhow(p permutation) {
	t.stageInFrame(data.At(0), false)
	t.straight(func(b *builder) {
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			from := b.and(b.shiftBy(x86.Right, b.load(offsets.At(offset)), 2), b.constant(uint32(p.lanes-1)))
			b.store(frame.At(permutedOffset+offset), b.lookUp(b.or(from, b.constant(uint32(offset/4&^(p.lanes-1))))))
		}
	})
	t.Return()
}
