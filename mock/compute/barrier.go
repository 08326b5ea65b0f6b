package compute

import (
	"slices"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// A wave arrives at its workgroup's barrier, and then waits until all that have not ended have arrived.
// From gfx12 on these are two instructions, and the wave may work between them.

func barrierHandler(in *isa.Inst) handler {
	switch {
	case in.Op == op.Barrier:
		return func(w *wave, _ *instruction) { w.Arrived, w.state = true, waiting }
	case !in.NamesWorkgroupBarrier():
		return nil
	case in.Op == op.BarrierWait:
		return func(w *wave, _ *instruction) {
			if w.Arrived {
				w.state = waiting
			}
		}
	}
	return func(w *wave, _ *instruction) {
		if in.Is(op.WritesSCC) {
			w.SCC = uint32(choose(slices.ContainsFunc(w.group.waves, func(other *wave) bool { return other.Arrived }), 0, 1))
		}
		w.Arrived = true
	}
}

func (g *workgroup) allHaveArrived() bool {
	for _, w := range g.waves {
		if !w.Arrived && w.state != ended {
			return false
		}
	}
	return true
}

func (g *workgroup) openBarrier() {
	g.announceOpening()
	for _, w := range g.waves {
		if w.Arrived = false; w.state == waiting {
			w.state = running
		}
	}
}

// waitsAtBarrier reports whether an instruction is a barrier, or the second half of one.
func waitsAtBarrier(in *isa.Inst) bool { return in.Op == op.Barrier || in.Op == op.BarrierWait }
