package alu

import "github.com/hsasan/hsasan/mock/isa"

// permutation is a DPP control worked out for each lane.
type permutation struct {
	from       [WaveSize]int8 // or NoLane
	enabled    uint64
	zeroAbsent bool
	anySource  uint64 // all ones if inactive lanes are sources too
}

// NoLane is the source of a lane that a DPP control gives none.
const NoLane = -1

func newPermutation(dpp isa.DPP) *permutation {
	p := &permutation{zeroAbsent: dpp.BoundControl, enabled: EnabledLanes(dpp), anySource: -bit[uint64](dpp.FetchInactive)}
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
	if dpp.Eights {
		return lane&^7 + int(dpp.Selectors>>(lane%8*3)&7)
	}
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
	case isa.RowXor:
		return lane ^ count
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
		case from != NoLane && (exec|p.anySource)>>from&1 != 0:
			v[lane] = original[from]
		case p.zeroAbsent:
			v[lane] = 0
		default:
			active &^= 1 << lane
		}
	}
	return active
}
