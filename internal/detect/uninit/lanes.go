package uninit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// laneMap has the lane from which each lane takes a value, or alu.NoLane where it gets zero.
type laneMap [alu.WaveSize]int8

// laneTaints has a taint for each of some lanes.
type laneTaints struct {
	lanes  uint64
	taints [alu.WaveSize]taint
}

func (l *laneTaints) put(lane int, t taint) {
	l.taints[lane] = t
	l.lanes = l.lanes&^(1<<lane) | when(t.bits != 0, uint64(1)<<lane)
}

// dppLanes returns the lanes that a DPP instruction writes, and where their first sources are.
func dppLanes(dpp isa.DPP, exec uint64) (active uint64, from *laneMap) {
	active, from = exec&alu.EnabledLanes(dpp), &laneMap{}
	for lane := range alu.EachLane(active) {
		source := alu.SourceLane(dpp, lane)
		if source == alu.NoLane || exec>>source&1 == 0 && !dpp.FetchInactive {
			source = alu.NoLane
			active &^= when(!dpp.BoundControl, uint64(1)<<lane)
		}
		from[lane] = int8(source)
	}
	return active, from
}

// asResultOf returns the taint of a dword that an undefined selector chose.
func asResultOf(selector taint) taint {
	selector.computed = true
	return selector.with(allBits)
}

// lanePlan is for the instructions that move whole registers between lanes. It is nil for others.
func lanePlan(in *isa.Inst) plan {
	dst, a, b := &in.Operands[isa.Dst], &in.Operands[isa.Src0], &in.Operands[isa.Src1]
	lastLane := uint32(in.WaveSize - 1)
	chosenLane := func(w *wave) int { return int(uint32(w.state.Scalar(b)) & lastLane) }
	switch in.Op {
	case op.ReadFirstLane:
		return func(w *wave) { w.readLane(dst, w.get(a, 0, w.state.FirstLane())) }
	case op.ReadLane:
		return func(w *wave) {
			t := w.get(a, 0, chosenLane(w))
			if selector := w.get(b, 0, 0); selector.bits&lastLane != 0 {
				t = asResultOf(selector)
			}
			w.readLane(dst, t)
		}
	case op.WriteLane:
		return func(w *wave) { w.set(dst, 0, chosenLane(w), w.get(a, 0, 0)) }
	case op.Swap:
		if dst.Type.Bits != 32 {
			return nil
		}
		return func(w *wave) {
			for lane := range alu.EachLane(w.state.Exec() & (w.suspects(dst) | w.suspects(a))) {
				old := w.get(dst, 0, lane)
				w.set(dst, 0, lane, w.get(a, 0, lane))
				w.set(a, 0, lane, old)
			}
		}
	case op.BPermute, op.BPermuteInactive:
		return shufflePlan(in, isa.Data, isa.Addr, lastLane<<2|3)
	case op.Permute:
		return shufflePlan(in, isa.Data, isa.Addr, 0)
	case op.Swizzle:
		return shufflePlan(in, isa.Addr, isa.Data, 0)
	case op.PermLane16, op.PermLaneX16, op.PermLane64:
		return shufflePlan(in, isa.Src0, isa.Src1, 0)
	}
	return nil
}

func (w *wave) readLane(dst *isa.Operand, t taint) { w.writeScalar(dst, uint64(t.bits), t) }

// shufflePlan learns where values go by running the instruction on the lanes' numbers.
// A lane's result is undefined if some bits of its selector are.
func shufflePlan(in *isa.Inst, dataRole, selectorRole isa.Role, selectorBits uint32) plan {
	const probeDst, probeData, probeSelector = 0, 1, 2
	const kept, zero = alu.WaveSize + 1, 0 // other results are a lane's number plus one
	dst, data, selector := &in.Operands[isa.Dst], &in.Operands[dataRole], &in.Operands[selectorRole]
	renamed := *in
	renamed.Operands[isa.Dst].Reg, renamed.Operands[dataRole].Reg = probeDst, probeData
	if selector.Kind == isa.Vector {
		renamed.Operands[selectorRole].Reg = probeSelector
	}
	run := alu.Compile(&renamed)
	if in.Encoding == isa.DS {
		run = alu.CompileShuffle(&renamed)
	}
	if run == nil || data.Kind != isa.Vector {
		return nil
	}
	return func(w *wave) {
		if w.suspects(dst)|w.suspects(data)|w.suspects(selector) == 0 {
			return
		}
		if w.probe == nil {
			w.probe = &alu.Registers{}
		}
		probe := w.probe
		if probe.S, probe.Wave32 = w.state.S, w.state.Wave32; selector.Kind == isa.Vector {
			probe.V[probeSelector] = w.state.V[selector.Reg]
		}
		for lane := range alu.WaveSize {
			probe.V[probeDst][lane], probe.V[probeData][lane] = kept, uint32(lane)+1
		}
		run(probe)
		var received [alu.WaveSize]taint
		for lane := range alu.EachLane(w.state.Exec()) {
			switch t, source := w.get(selector, 0, lane), probe.V[probeDst][lane]; {
			case t.bits&selectorBits != 0:
				received[lane] = asResultOf(t)
			case source == kept:
				received[lane] = w.get(dst, 0, lane)
			case source != zero:
				received[lane] = w.get(data, 0, int(source)-1)
			}
		}
		for lane := range alu.EachLane(w.state.Exec()) {
			w.set(dst, 0, lane, received[lane])
		}
	}
}
