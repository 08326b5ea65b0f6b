package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// laneMove translates the instructions that move one lane to or from a scalar register.
func (t *translator) laneMove(in *isa.Inst) bool {
	dst, src, lane := in.Operands[isa.Dst], in.Operands[isa.Src0], in.Operands[isa.Src1]
	switch {
	case in.Op == op.ReadFirstLane && src.Kind == isa.Vector:
		t.withExec(x86.TrailingZeros, x86.CX)
	case in.Op == op.ReadLane && src.Kind == isa.Vector && isPlain(lane),
		in.Op == op.WriteLane && isPlain(src) && isPlain(lane):
		t.loadScalar(x86.CX, lane)
	default:
		return false
	}
	t.Immediate(x86.And, x86.Long, x86.CX.Direct(), int32(t.WaveSize-1))
	if dst.Kind == isa.Vector {
		t.loadScalar(x86.AX, src)
		t.Do(x86.Store, x86.Long, x86.AX, vectorAt(dst.Reg).Indexed(x86.CX, 4))
	} else {
		t.Do(x86.Load, x86.Long, x86.AX, vectorAt(src.Reg).Indexed(x86.CX, 4))
		t.Do(x86.Store, x86.Long, x86.AX, scalarAt(dst.Reg))
	}
	return true
}

// indexedMove translates the three instructions with which compilers index an array
// that is kept in registers: indexing on, one move, and indexing off.
func (t *translator) indexedMove(i int) int {
	const indexesSource, indexesDestination, m0Fields = 1, 8, 0xf0ff
	if !t.follows(i+1) || !t.follows(i+2) {
		return 0
	}
	on, move, off := t.code[i].Inst, t.code[i+1].Inst, t.code[i+2].Inst
	index, dst, src := on.Operands[isa.Src0], move.Operands[isa.Dst], move.Operands[isa.Src0]
	if move.Op != op.Mov || dst.Regs != 1 || dst.Reg >= isa.FirstAGPR || move.Size != 4 || src.Kind != isa.Vector || off.Op != op.IndexingOff ||
		!isPlain(index) || on.Imm != indexesSource && on.Imm != indexesDestination {
		return 0
	}
	from, to, indexed := vectorAt(src.Reg), vectorAt(dst.Reg), src.Reg
	if on.Imm == indexesSource {
		from = from.Indexed(x86.SI, 1)
	} else {
		to, indexed = to.Indexed(x86.SI, 1), dst.Reg
	}
	t.loadScalar(x86.SI, index)
	t.Immediate(x86.And, x86.Long, x86.SI.Direct(), 0xff)
	t.Immediate(x86.Compare, x86.Long, x86.SI.Direct(), int32(isa.FirstAGPR-indexed))
	t.JumpIf(x86.AboveOrEqual, t.handBack(i))
	t.Do(x86.Load, x86.Long, x86.AX, scalarAt(isa.M0))
	t.Immediate(x86.And, x86.Long, x86.AX.Direct(), ^m0Fields)
	t.Do(x86.LoadAddress, x86.Long, x86.AX, x86.AX.At(int(on.Imm)<<12).Indexed(x86.SI, 1))
	t.Do(x86.Store, x86.Long, x86.AX, scalarAt(isa.M0))
	t.Shift(x86.Left, x86.Long, x86.SI, 8)
	t.straight(func(b *builder) { b.copyActive(to, from) })
	return 3
}

// relativeMove translates a move whose source or destination M0 is added to.
func (t *translator) relativeMove(i int) bool {
	in := t.code[i].Inst
	dst, src := in.Operands[isa.Dst], in.Operands[isa.Src0]
	if in.Size != 4 || src.Kind != isa.Vector {
		return false
	}
	from, to, indexed := vectorAt(src.Reg), vectorAt(dst.Reg).Indexed(x86.SI, 1), dst.Reg
	if in.Op == op.MovRelS {
		from, to, indexed = from.Indexed(x86.SI, 1), vectorAt(dst.Reg), src.Reg
	}
	t.Do(x86.Load, x86.Long, x86.SI, scalarAt(isa.M0))
	t.Immediate(x86.Compare, x86.Long, x86.SI.Direct(), int32(isa.FirstAGPR-indexed))
	t.JumpIf(x86.AboveOrEqual, t.handBack(i))
	t.Shift(x86.Left, x86.Long, x86.SI, 8)
	t.straight(func(b *builder) { b.copyActive(to, from) })
	return true
}

// copyActive copies the active lanes of a whole register.
func (b *builder) copyActive(to, from x86.Operand) { b.copyLanes(to, from, b.activeAt) }

func (b *builder) copyLanes(to, from x86.Operand, active func(offset int) value) {
	for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
		b.store(to.Plus(offset), b.choose(active(offset), b.load(from.Plus(offset)), b.load(to.Plus(offset))))
	}
}

// activeAt returns EXEC for the chunk that starts offset bytes into a register.
func (b *builder) activeAt(offset int) value { return b.maskAt(scalarAt(isa.EXEC), offset) }
