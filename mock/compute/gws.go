package compute

import (
	"sync"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// globalWaveSync holds the GPUs' global barriers, on which cooperative launches build grid.sync().
type globalWaveSync struct {
	mu       sync.Mutex
	barriers map[gwsKey]gwsBarrier
}

type gwsKey struct {
	gpu      int
	resource uint32
}

type gwsBarrier struct {
	arrived  uint32
	openings uint64
}

func gwsHandler(in *isa.Inst) handler {
	return func(w *wave, o *instruction) {
		const resources = 64
		gws := &w.group.engine.gws
		key := gwsKey{w.group.GPU, (w.S[isa.M0]>>16 + uint32(in.Imm)) % resources}
		gws.mu.Lock()
		defer gws.mu.Unlock()
		if gws.barriers == nil {
			gws.barriers = map[gwsKey]gwsBarrier{}
		}
		b := gws.barriers[key]
		if in.Op == op.GWSInit {
			b.arrived = 0
		} else if !b.pass(w, uint32(w.Lane(&in.Operands[isa.Addr], w.FirstLane()))) {
			w.repeat(o)
		}
		gws.barriers[key] = b
	}
}

// pass counts the wave in on its first try, and reports whether the others have come too.
func (b *gwsBarrier) pass(w *wave, others uint32) bool {
	if w.gwsTicket == 0 {
		w.gwsTicket = b.openings + 1
		if b.arrived++; b.arrived > others {
			b.arrived = 0
			b.openings++
		}
	}
	if b.openings < w.gwsTicket {
		return false
	}
	w.gwsTicket = 0
	return true
}

// repeat ends the time slice, and has the next one begin with o again.
func (w *wave) repeat(o *instruction) {
	for &w.fn.ops[w.index] != o {
		w.index--
	}
	w.poll()
	w.Budget = 0
}
