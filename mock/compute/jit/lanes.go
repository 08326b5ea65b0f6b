package jit

import (
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// laneMove translates the instructions that move one lane to or from a scalar register.
func (t *translator) laneMove(in *isa.Inst) bool {
	dst, src, lane := in.Operands[isa.Dst], in.Operands[isa.Src0], in.Operands[isa.Src1]
	switch {
	case in.Name == "v_readfirstlane_b32" && src.Kind == isa.Vector:
		t.Do(x86.TrailingZeros, x86.Quad, x86.CX, scalarAt(isa.EXEC))
	case in.Name == "v_readlane_b32" && src.Kind == isa.Vector && isPlain(lane),
		in.Name == "v_writelane_b32" && isPlain(src) && isPlain(lane):
		t.loadScalar(x86.CX, lane)
	default:
		return false
	}
	t.Immediate(x86.And, x86.Long, x86.CX.Direct(), alu.WaveSize-1)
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
	if move.Name != "v_mov_b32" || move.Size != 4 || src.Kind != isa.Vector || off.Name != "s_set_gpr_idx_off" ||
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

// copyActive copies the active lanes of a whole register.
func (b *builder) copyActive(to, from x86.Operand) {
	for offset := 0; offset < lanesBytes; offset += int(b.width) {
		b.store(to.Plus(offset), b.choose(b.activeAt(offset), b.load(from.Plus(offset)), b.load(to.Plus(offset))))
	}
}

// activeAt returns EXEC for the chunk that starts offset bytes into a register.
func (b *builder) activeAt(offset int) value { return b.maskOf(scalarAt(isa.EXEC).Plus(offset / 32)) }

func isShuffle(in *isa.Inst) bool { return in.Name == "ds_bpermute_b32" || in.Name == "ds_swizzle_b32" }

// shuffledRegister returns the register that an instruction reads across lanes, if there is one.
func shuffledRegister(in *isa.Inst) (uint16, bool) {
	switch {
	case in.IsDPP:
		return in.Operands[isa.Src0].Reg, true
	case in.Name == "ds_swizzle_b32":
		return in.Operands[isa.Addr].Reg, true
	}
	return in.Operands[isa.Data].Reg, isShuffle(in)
}

// offer copies a register to where shuffled reads it, with zeros in the inactive lanes.
func (t *translator) offer(reg uint16) {
	t.straight(func(b *builder) {
		for offset := 0; offset < lanesBytes; offset += int(b.width) {
			b.store(frame.At(shuffledOffset+offset), b.and(b.activeAt(offset), b.load(vectorAt(reg).Plus(offset))))
		}
	})
}

// shuffled gives each lane the offered value of another, or zero if from is no lane.
func (r *run) shuffled(from value) value {
	lanes := int(r.width / 4)
	chunk, result := r.and(from, r.constant(-uint32(lanes))), r.constant(0)
	for first := 0; first < alu.WaveSize; first += lanes {
		candidates := r.op(x86.PERMD, from, r.load(frame.At(shuffledOffset+4*first)))
		result = r.or(result, r.and(r.equal(chunk, r.constant(uint32(first))), candidates))
	}
	return result
}

func (r *run) shuffle(in *isa.Inst) {
	from := r.perLane(func(lane int) uint32 { return uint32(alu.SwizzledLane(int(in.Imm), lane)) })
	if in.Name == "ds_bpermute_b32" {
		address := r.add(r.vector(in.Operands[isa.Addr].Reg), r.constant(uint32(in.Imm)))
		from = r.field(address, isa.Field{Shift: 2, Bits: 6}, false)
	}
	r.setVector(in.Operands[isa.Dst].Reg, r.shuffled(from))
}

// permuted returns a DPP instruction's first source, and the lanes that it may write.
func (r *run) permuted(dpp isa.DPP) (source, enabled value) {
	from := r.perLane(func(lane int) uint32 { return uint32(alu.SourceLane(dpp, lane)) })
	enabled = r.perLane(func(lane int) uint32 { return -uint32(alu.EnabledLanes(dpp) >> lane & 1) })
	if !dpp.BoundControl {
		low, high := r.broadcast(scalarAt(isa.EXEC)), r.broadcast(scalarAt(isa.EXEC+1))
		active := r.or(r.shift(x86.Right, low, from), r.shift(x86.Right, high, r.sub(from, r.constant(32))))
		enabled = r.and(enabled, r.field(active, isa.Field{Bits: 1}, true))
	}
	return r.shuffled(from), enabled
}
