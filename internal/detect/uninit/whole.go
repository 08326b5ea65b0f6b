package uninit

import (
	"encoding/binary"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// A kernel that copies unwritten global memory mostly moves whole dwords of it, in many lanes. These short cuts take such lanes together.

// wholeArrival is a load that has found nothing written in some lanes.
type wholeArrival struct {
	load  *load
	to    *isa.Operand
	lanes uint64
}

// wholeBuffer returns the buffer that has all of an access, if each lane has whole dwords of it and of vector registers.
func (g *globalSpace) wholeBuffer(a *gpuevent.Access, data *isa.Operand) (*buffer, Range) {
	if a.Space != gpuevent.Global || data.Kind != isa.Vector || a.Size != 4*uint32(data.Regs) || a.Transposes || !isInDwords(a) {
		return nil, Range{}
	}
	r, ok := hull(a)
	if !ok {
		return nil, r
	}
	return g.bufferOver(r), r
}

// loadWhole returns the lanes that are left, less those that find all written. A page that has not been seen has no marks yet.
func (w *wave) loadWhole(r *reading, lanes uint64) (left uint64) {
	a := r.Access
	b, bounds := w.global.wholeBuffer(a, &a.Result)
	if b == nil || w.Inst().ToLDS {
		return lanes
	}
	memory, all := w.Global(bounds.Start), firstBytes(a.Size)
	if uint64(len(memory)) < bounds.Size() {
		return lanes
	}
	var whole uint64
	for lane := range alu.EachLane(lanes) {
		addr := a.Address(lane)
		if marks := b.marksAt(addr) & all; marks != all {
			lanes &^= when(marks == 0 && !b.mayBeUnwritten(laneRange(a, lane)), uint64(1)<<lane)
			continue // without touching the page, which would then count as written
		}
		var changed uint32
		for at := addr - bounds.Start; at < addr-bounds.Start+Address(a.Size); at += 4 {
			changed |= binary.LittleEndian.Uint32(memory[at:]) ^ uint32(b.pattern)
		}
		if changed == 0 {
			if whole |= 1 << lane; r.load == nil {
				r.load = w.newLoad(a)
			}
			r.load.addresses[lane] = addr
		}
	}
	if whole != 0 {
		w.trace(a.Wave, true)
		r.load.lanes, w.whole = whole, wholeArrival{r.load, &a.Result, whole}
	}
	return lanes &^ whole
}

// finishWhole leaves out a dword that was written at the last moment.
func (w *wave) finishWhole() {
	a, pattern := w.whole, uint32(w.tool.memory.pattern)
	for reg := a.to.Reg; reg < a.to.Reg+uint16(a.to.Regs); reg++ {
		taints, values, lanes := w.taintsOf(reg), &w.state.V[reg], w.lanes[reg]
		for lane := range alu.EachLane(a.lanes) {
			if values[lane] == pattern {
				taints[lane] = taint{load: a.load, bits: allBits, lane: uint8(lane)}
				lanes |= 1 << lane
			}
		}
		w.setLanes(reg, lanes)
	}
	w.whole = wholeArrival{}
}

// storeWhole returns the lanes that are left. It takes those that have only moved what the first has loaded.
func (w *wave) storeWhole(a *gpuevent.Access, lanes uint64) (left uint64) {
	g, first := &w.global, lowest(lanes)
	b, _ := g.wholeBuffer(a, &a.Value)
	if b == nil {
		return lanes
	}
	model, whole := w.vector(a.Value.Reg, first), lanes
	for reg := a.Value.Reg; reg < a.Value.Reg+uint16(a.Value.Regs); reg++ {
		whole &= w.lanes[reg]
		taints, values := w.taintsOf(reg), &w.state.V[reg]
		for lane := range alu.EachLane(whole) {
			if t := &taints[lane]; t.load != model.load || t.bits != allBits || t.computed || values[lane] != uint32(b.pattern) {
				whole &^= 1 << lane
			}
		}
	}
	if whole>>first&1 == 0 {
		return lanes
	}
	for lane := range alu.EachLane(whole) {
		g.markCopy(b, a.Address(lane), firstBytes(a.Size), model, first)
	}
	return lanes &^ whole
}
