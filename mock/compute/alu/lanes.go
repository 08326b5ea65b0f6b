package alu

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// compileLaneMove handles the vector instructions that do not work lane by lane.
func compileLaneMove(in *isa.Inst) Func {
	dst, a, b := &in.Operands[isa.Dst], &in.Operands[isa.Src0], &in.Operands[isa.Src1]
	switch in.Op {
	case op.ReadFirstLane:
		return func(r *Registers) { r.SetLane(dst, 0, r.Lane(a, r.FirstLane())) }
	case op.ReadLane:
		return func(r *Registers) { r.SetLane(dst, 0, r.Lane(a, int(r.Scalar(b)%uint64(in.WaveSize)))) }
	case op.WriteLane:
		return func(r *Registers) { r.SetLane(dst, int(r.Scalar(b)%uint64(in.WaveSize)), r.Scalar(a)) }
	case op.Swap:
		return func(r *Registers) { r.swap(*dst, *a, in.OpSel) }
	case op.SwapRel:
		return func(r *Registers) {
			first, hasFirst := r.relative(*a, splitIndex[0])
			if second, hasSecond := r.relative(*dst, splitIndex[1]); hasFirst && hasSecond {
				r.swap(second, first, 0)
			}
		}
	case op.PermLane16, op.PermLaneX16:
		return permuteRows(in)
	case op.SwapRows:
		return swapAcross(dst, a, 16)
	case op.SwapHalves:
		return swapAcross(dst, a, 32)
	case op.PermLane64:
		if in.WaveSize == 32 {
			return func(*Registers) {}
		}
		return pull(dst, a, fetchInactive, func(_ *Registers, lane int) int { return lane ^ 32 })
	}
	return nil
}

// swap exchanges two registers, or the halves that opSel picks.
func (r *Registers) swap(dst, src isa.Operand, opSel uint8) {
	part := func(high uint8) isa.Field { return isa.Field{Shift: 16 * (high & 1), Bits: uint8(dst.Type.Bits)} }
	to, from := part(opSel>>3), part(opSel)
	for lane := range EachLane(r.Exec()) {
		old := to.Get(r.Lane(&dst, lane))
		r.SetLane(&dst, lane, uint64(insert(uint32(r.Lane(&dst, lane)), to, from.Get(r.Lane(&src, lane)))))
		r.SetLane(&src, lane, uint64(insert(uint32(r.Lane(&src, lane)), from, old)))
	}
}

// swapAcross exchanges the odd groups of dst's lanes with the even groups of src's.
func swapAcross(dst, src *isa.Operand, group int) Func {
	if src.Kind != isa.Vector {
		return nil
	}
	return func(r *Registers) {
		first, second := r.V[dst.Reg], r.V[src.Reg]
		for lane := range EachLane(r.Exec()) {
			if lane&group != 0 {
				r.V[dst.Reg][lane] = second[lane^group]
			} else {
				r.V[src.Reg][lane] = first[lane^group]
			}
		}
	}
}

// permuteRows picks from a lane's own row of sixteen, or from the neighbouring one. Two scalars
// hold a selector for each lane of a row, or else a vector register has each lane's.
func permuteRows(in *isa.Inst) Func {
	low, high, other := &in.Operands[isa.Src1], &in.Operands[isa.Src2], 16*int(bit[int64](in.Op == op.PermLaneX16))
	absent := [...]inactiveSource{keepOld, fetchInactive, readZero, fetchInactive}[in.OpSel&3]
	return pull(&in.Operands[isa.Dst], &in.Operands[isa.Src0], absent, func(r *Registers, lane int) int {
		selector := r.Lane(low, lane)
		if high.Kind != isa.Absent {
			selector = (uint64(uint32(selector)) | r.Lane(high, lane)<<32) >> (lane % 16 * 4)
		}
		return (lane&^15 ^ other) + int(selector&15)
	})
}

// PermutedLanes is the size of the groups within which ds_permute and ds_bpermute move values.
func PermutedLanes(in *isa.Inst) int {
	if g := in.Target().Generation; g == target.GFX10 || g == target.GFX11 {
		return 32
	}
	return int(in.WaveSize)
}

// CompileShuffle handles the DS instructions that move data between lanes and touch no memory.
func CompileShuffle(in *isa.Inst) Func {
	dst, addr, data := &in.Operands[isa.Dst], &in.Operands[isa.Addr], &in.Operands[isa.Data]
	within := PermutedLanes(in) - 1
	addressed := func(r *Registers, lane int) int {
		return lane&^within + int((r.V[addr.Reg][lane]+uint32(in.Imm))/4)&within
	}
	switch in.Op {
	case op.BPermute:
		return pull(dst, data, readZero, addressed)
	case op.BPermuteInactive:
		return pull(dst, data, fetchInactive, addressed)
	case op.Swizzle:
		return pull(dst, addr, readZero, func(_ *Registers, lane int) int { return SwizzledLane(int(in.Imm), lane) })
	case op.Permute:
		return func(r *Registers) {
			var received Lanes
			for lane := range EachLane(r.Exec()) {
				received[addressed(r, lane)] = r.V[data.Reg][lane]
			}
			for lane := range EachLane(r.Exec()) {
				r.V[dst.Reg][lane] = received[lane]
			}
		}
	}
	return nil
}

// inactiveSource is what a lane does if the one that it takes from is inactive.
type inactiveSource uint8

const (
	readZero inactiveSource = iota
	keepOld
	fetchInactive
)

// pull gives each lane the value of another.
//
//go:noinline
func pull(dst, src *isa.Operand, absent inactiveSource, from func(r *Registers, lane int) int) Func {
	if src.Kind != isa.Vector {
		return nil
	}
	return func(r *Registers) {
		values, exec := r.V[src.Reg], r.Exec()
		for lane := range EachLane(exec) {
			switch source := from(r, lane) & (WaveSize - 1); {
			case exec>>source&1 != 0 || absent == fetchInactive:
				r.V[dst.Reg][lane] = values[source]
			case absent == readZero:
				r.V[dst.Reg][lane] = 0
			}
		}
	}
}

// SwizzledLane returns the lane from which ds_swizzle takes a value.
func SwizzledLane(pattern, lane int) int {
	const quadMode, rotateMode, rotateRight = 0x8000, 0xc000, 0x400
	and, or, xor := pattern&31, pattern>>5&31, pattern>>10&31
	switch {
	case pattern >= rotateMode && pattern&rotateRight != 0:
		return lane&(32|and) | (lane-or)&31&^and
	case pattern >= rotateMode:
		return lane&(32|and) | (lane+or)&31&^and
	case pattern >= quadMode:
		return quadLane(pattern, lane)
	}
	return lane&32 | (lane&and | or) ^ xor
}
