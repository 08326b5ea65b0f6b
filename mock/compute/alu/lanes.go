package alu

import "github.com/hsasan/hsasan/mock/isa"

// compileLaneMove handles the vector instructions that do not work lane by lane.
func compileLaneMove(in *isa.Inst) Func {
	dst, a, b := &in.Operands[isa.Dst], &in.Operands[isa.Src0], &in.Operands[isa.Src1]
	switch in.Name {
	case "v_readfirstlane_b32":
		return func(r *Registers) { r.SetLane(dst, 0, r.Lane(a, r.FirstLane())) }
	case "v_readlane_b32":
		return func(r *Registers) { r.SetLane(dst, 0, r.Lane(a, int(r.Scalar(b)%WaveSize))) }
	case "v_writelane_b32":
		return func(r *Registers) { r.SetLane(dst, int(r.Scalar(b)%WaveSize), r.Scalar(a)) }
	case "v_swap_b32":
		return func(r *Registers) {
			for lane := range EachLane(r.Exec()) {
				old := r.Lane(dst, lane)
				r.SetLane(dst, lane, r.Lane(a, lane))
				r.SetLane(a, lane, old)
			}
		}
	}
	return nil
}

// permutation is a DPP control worked out for each lane.
type permutation struct {
	from       [WaveSize]int8 // or NoLane
	enabled    uint64
	zeroAbsent bool
}

// NoLane is the source of a lane that a DPP control gives none.
const NoLane = -1

func newPermutation(dpp isa.DPP) *permutation {
	p := &permutation{zeroAbsent: dpp.BoundControl, enabled: EnabledLanes(dpp)}
	for lane := range p.from {
		p.from[lane] = int8(SourceLane(dpp, lane))
	}
	return p
}

// EnabledLanes returns the lanes that a DPP instruction's row and bank masks let it write.
func EnabledLanes(dpp isa.DPP) (mask uint64) {
	for lane := range WaveSize {
		mask |= uint64(dpp.RowMask>>(lane/16)&(dpp.BankMask>>(lane/4%4))&1) << lane
	}
	return mask
}

// SourceLane returns the lane from which a lane of a DPP instruction takes its first source.
func SourceLane(dpp isa.DPP, lane int) int {
	control := int(dpp.Control)
	row, count := lane&^15, control&15
	within := func(source, first, size int) int {
		if source < first || source >= first+size {
			return NoLane
		}
		return source
	}
	switch control &^ 15 {
	case isa.RowShiftLeft:
		return within(lane+count, row, 16)
	case isa.RowShiftRight:
		return within(lane-count, row, 16)
	case isa.RowRotateRight:
		return row + (lane-count)&15
	case isa.RowNewBroadcast:
		return row + count
	}
	switch control {
	case isa.WaveShiftLeft:
		return within(lane+1, 0, WaveSize)
	case isa.WaveShiftRight:
		return within(lane-1, 0, WaveSize)
	case isa.WaveRotateLeft:
		return (lane + 1) % WaveSize
	case isa.WaveRotateRight:
		return (lane + WaveSize - 1) % WaveSize
	case isa.RowMirror:
		return lane ^ 15
	case isa.RowHalfMirror:
		return lane ^ 7
	case isa.RowBroadcast15:
		return within(row-1, 0, WaveSize)
	case isa.RowBroadcast31:
		return within(lane&32-1, 0, WaveSize)
	}
	return quadLane(control, lane)
}

func quadLane(selectors, lane int) int { return lane&^3 + selectors>>(lane&3*2)&3 }

// apply moves the values between lanes, and returns the lanes that stay active.
func (p *permutation) apply(v *values, exec uint64) uint64 {
	original, active := *v, exec&p.enabled
	for lane := range EachLane(active) {
		switch from := p.from[lane]; {
		case from != NoLane && exec>>from&1 != 0:
			v[lane] = original[from]
		case p.zeroAbsent:
			v[lane] = 0
		default:
			active &^= 1 << lane
		}
	}
	return active
}

// CompileShuffle handles the DS instructions that move data between lanes and touch no memory.
func CompileShuffle(in *isa.Inst) Func {
	dst, addr, data := in.Operands[isa.Dst].Reg, in.Operands[isa.Addr].Reg, in.Operands[isa.Data].Reg
	addressed := func(r *Registers, lane int) int { return int((r.V[addr][lane] + uint32(in.Imm)) / 4 % WaveSize) }
	switch in.Name {
	case "ds_bpermute_b32":
		return pull(dst, data, addressed)
	case "ds_swizzle_b32":
		return pull(dst, addr, func(_ *Registers, lane int) int { return SwizzledLane(int(in.Imm), lane) })
	case "ds_permute_b32":
		return func(r *Registers) {
			var received Lanes
			for lane := range EachLane(r.Exec()) {
				received[addressed(r, lane)] = r.V[data][lane]
			}
			for lane := range EachLane(r.Exec()) {
				r.V[dst][lane] = received[lane]
			}
		}
	}
	return nil
}

// pull gives each lane the value of another, or zero if that one is inactive.
//
//go:noinline
func pull(dst, src uint16, from func(r *Registers, lane int) int) Func {
	return func(r *Registers) {
		offered, exec := r.V[src], r.Exec()
		for lane := range EachLane(exec) {
			source := from(r, lane) & (WaveSize - 1)
			r.V[dst][lane] = offered[source] * uint32(exec>>source&1)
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
