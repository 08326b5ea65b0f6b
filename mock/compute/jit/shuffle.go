package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// An instruction that reads lanes of other chunks starts a run. The register is first staged, in
// host registers or in Frame.shuffled, so that each chunk of the wave sees the whole of it as it was.

// isShuffle reports whether an instruction does nothing but move values between lanes, in a way that is translated.
func isShuffle(in *isa.Inst) bool {
	switch in.Op {
	case op.PermLane16, op.PermLaneX16:
		return in.Operands[isa.Src0].Kind == isa.Vector
	case op.BPermute, op.BPermuteInactive, op.Swizzle:
		return true
	}
	return false
}

// stagedRegister returns the register that an instruction reads across chunks, if there is one.
func (t *translator) stagedRegister(in *isa.Inst) (uint16, bool) {
	switch {
	case !in.IsDPP && !isShuffle(in):
		return 0, false
	case in.Op == op.BPermute || in.Op == op.BPermuteInactive:
		return in.Operands[isa.Data].Reg, true
	case in.Op == op.Swizzle:
		return in.Operands[isa.Addr].Reg, !t.staysInChunks(func(lane int) int { return alu.SwizzledLane(int(in.Imm), lane) })
	}
	return in.Operands[isa.Src0].Reg, !in.IsDPP || in.DPP.FetchInactive || !t.staysInChunks(func(lane int) int { return alu.SourceLane(in.DPP, lane) })
}

func (t *translator) staysInChunks(source func(lane int) int) bool {
	for lane := range t.WaveSize {
		if from := source(lane); from != alu.NoLane && from^lane >= int(t.width/4) {
			return false
		}
	}
	return true
}

func fetchesInactive(in *isa.Inst) bool {
	return in.DPP.FetchInactive || in.Op == op.BPermuteInactive || in.Encoding == isa.VOP3 && isShuffle(in) && in.OpSel&1 != 0
}

// firstStaged is the first of the registers that hold the staged one, on AVX-512.
const firstStaged = x86.Vec(manyRegisters)

// stage copies a register to where shuffled reads it, with zeros in the lanes that are no source.
func (t *translator) stage(in *isa.Inst, reg uint16) {
	if t.permutesAhead(in) {
		t.permuteAhead(in)
		return
	}
	if t.width == 64 {
		for chunk := range t.WaveSize / 16 {
			if to, from := firstStaged+x86.Vec(chunk), vectorAt(reg).Plus(64*chunk); fetchesInactive(in) {
				t.LoadVector(t.width, to, from)
			} else {
				t.LoadMask(passingMask, scalarAt(isa.EXEC).Plus(2*chunk))
				t.Zeroing(x86.MOVUPS, passingMask, to, 0, from)
			}
		}
		return
	}
	t.stageInFrame(vectorAt(reg), fetchesInactive(in))
}

func (t *translator) stageInFrame(register x86.Operand, fetchesInactive bool) {
	copyOrClear := func(b *builder, active func(offset int) value) {
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			b.store(frame.At(shuffledOffset+offset), b.and(b.load(register.Plus(offset)), active(offset)))
		}
	}
	if fetchesInactive {
		t.straight(func(b *builder) { copyOrClear(b, func(int) value { return b.constant(allOnes) }) })
	} else {
		t.forLanes(scalarAt(isa.EXEC), copyOrClear)
	}
}

// shuffled gives each lane the staged value of another, which must be in the wave.
func (r *run) shuffled(from value) value {
	if r.width != 64 {
		return r.lookUp(from)
	}
	pick := func(pair x86.Vec) value {
		return r.once(expression{x86.PERMI2D, arguments{from}, int(pair)}, true, func(dst x86.Vec, _ registers) {
			r.Vector(x86.PERMI2D, r.width, dst, firstStaged+2*pair, (firstStaged + 2*pair + 1).Direct(), x86.NoImmediate)
		})
	}
	if r.WaveSize == 32 {
		return pick(0)
	}
	return r.choose(r.less(from, r.constant(32)), pick(0), pick(1))
}

// lookUp is shuffled on AVX2. It is quick when a chunk takes from just one other, as in a butterfly.
func (b *builder) lookUp(from value) value {
	const lanes, staged = 8, shuffledOffset
	elsewhere := b.and(b.xor(from, b.unary(x86.BROADCASTD, from)), b.constant(1<<32-lanes))
	return b.append(node{args: arguments{from, elsewhere}, emit: func(dst x86.Vec, args registers) {
		done, list := b.NewLabel(), frame.At(factorsOffset)
		b.TestVector(b.width, args[1])
		b.JumpIf(x86.NotEqual, b.outOfLine(func() {
			b.StoreVector(b.width, list, args[0])
			for lane := range lanes {
				b.Do(x86.Load, x86.Long, x86.AX, list.Plus(4*lane))
				b.Vector(x86.BROADCASTD, b.width, temporary, 0, frame.At(staged).Indexed(x86.AX, 4), x86.NoImmediate)
				b.Vector(x86.PBLENDD, b.width, dst, dst, temporary.Direct(), 1<<lane)
			}
			b.Jump(done)
		}))
		b.Vector(x86.MOVDTo, 16, args[0], 0, x86.AX.Direct(), x86.NoImmediate)
		b.Immediate(x86.And, x86.Long, x86.AX.Direct(), -lanes)
		b.Vector(x86.PERMD, b.width, dst, args[0], frame.At(staged).Indexed(x86.AX, 4), x86.NoImmediate)
		b.Bind(done)
	}})
}

// isActive reports, for each lane, whether another is active.
func (r *run) isActive(other value) value {
	exec := isa.Operand{Kind: isa.Scalar, Reg: isa.EXEC}
	bits := r.shift(x86.Right, r.dword(exec, 0), other)
	if r.WaveSize == 64 {
		bits = r.or(bits, r.shift(x86.Right, r.dword(exec, 1), r.sub(other, r.constant(32))))
	}
	return r.field(bits, isa.Field{Bits: 1}, true)
}

// moved gives each lane the value of one that is known now, or zero if that is none or is no source.
// It also returns the lanes whose source is active.
func (r *run) moved(in *isa.Inst, source func(lane int) int) (v, isActive value) {
	reg, isStaged := r.stagedRegister(in)
	exists := r.perLane(func(lane int) uint32 { return ^uint32(int32(source(lane)) >> 31) })
	if isStaged {
		exists = r.and(exists, r.perLane(func(lane int) uint32 { return uint32(int32(source(lane)-r.WaveSize) >> 31) }))
		from := r.perLane(func(lane int) uint32 { return uint32(source(lane) & (r.WaveSize - 1)) })
		return r.and(r.shuffled(from), exists), r.and(r.isActive(from), exists)
	}
	from := r.perLane(func(lane int) uint32 { return uint32(source(lane) & int(r.width/4-1)) })
	isActive = r.and(r.op(x86.PERMD, from, r.scalarMask(isa.EXEC)), exists)
	return r.and(r.op(x86.PERMD, from, r.vector(reg)), isActive), isActive
}

func (r *run) shuffle(in *isa.Inst) bool {
	dst := in.Operands[isa.Dst].Reg
	if in.Op == op.Swizzle {
		result, _ := r.moved(in, func(lane int) int { return alu.SwizzledLane(int(in.Imm), lane) })
		r.setVector(dst, result)
		return true
	}
	if r.permutesAhead(in) {
		r.setVector(dst, r.append(node{form: loading, op: x86.MOVUPS, from: frame.At(permutedOffset), stride: byLanes, stableUntil: forever}))
		return true
	}
	from := r.sourceLanes(in)
	result := r.shuffled(from)
	if in.Encoding == isa.VOP3 && in.OpSel&3 == 0 { // a lane with no source keeps its value
		result = r.choose(r.isActive(from), result, r.vector(dst))
	}
	if !r.refused {
		r.setVector(dst, result)
	}
	return !r.refused
}

func (r *run) sourceLanes(in *isa.Inst) value {
	if in.Encoding == isa.DS {
		within := uint32(alu.PermutedLanes(in) - 1)
		from := r.and(r.shiftBy(x86.Right, r.add(r.vector(in.Operands[isa.Addr].Reg), r.constant(uint32(in.Imm))), 2), r.constant(within))
		if int(within) < r.WaveSize-1 {
			from = r.or(from, r.perLane(func(lane int) uint32 { return uint32(lane) &^ within }))
		}
		return from
	}
	selectors := r.dword(in.Operands[isa.Src1], 0)
	if in.Has(isa.Src2) {
		shifts := r.perLane(func(lane int) uint32 { return uint32(lane % 16 * 4) })
		selectors = r.shiftWide(x86.Right, number{selectors, r.dword(in.Operands[isa.Src2], 0)}, shifts)[0]
	}
	otherRow := 0
	if in.Op == op.PermLaneX16 {
		otherRow = 16
	}
	return r.or(r.low(selectors, 4), r.perLane(func(lane int) uint32 { return uint32(lane&^15 ^ otherRow) }))
}

// permuted returns a DPP instruction's first source, and the lanes that it may write.
func (r *run) permuted(in *isa.Inst) (source, enabled value) {
	dpp, enabledLanes := in.DPP, alu.EnabledLanes(in.DPP)
	source, isActive := r.moved(in, func(lane int) int { return alu.SourceLane(dpp, lane) })
	enabled = r.perLane(func(lane int) uint32 {
		if alu.SourceLane(dpp, lane) == alu.NoLane && !dpp.BoundControl {
			return 0
		}
		return -uint32(enabledLanes >> lane & 1)
	})
	if !dpp.BoundControl && !dpp.FetchInactive {
		enabled = r.and(enabled, isActive)
	}
	return source, enabled
}
