package compute

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/isa"
)

// On a GPU the waves of a workgroup stay close together, and real code gets away with relying on it: all
// waves read a word of LDS, and then, with no barrier between, one work-item overwrites it. Run from barrier
// to barrier, a later wave would read the new value. So a wave pauses for the others between the two.

// catchesUp follows the end of a wave's time slice, and reports whether it may run a little further. Left just
// before such a load, it would be overtaken by waves that have paused.
func (w *wave) catchesUp() bool {
	const grace = timeSlice / 8
	may := !w.isOverdue && !w.slept
	if w.isOverdue = true; may {
		w.Budget = grace
	}
	return may
}

// markPauses finds, after each load from LDS, the first conditions that guard a store to it.
func (fn *function) markPauses() {
	var pending []int
	for i := range fn.ops {
		if o := &fn.ops[i]; accessesLDS(o.Inst, op.Load) {
			pending = append(pending, o.Next)
		}
	}
	for seen := make([]bool, len(fn.ops)); len(pending) > 0; {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if i < 0 || seen[i] || fn.ops[i].Inst == nil || waitsAtBarrier(fn.ops[i].Inst) {
			continue
		}
		seen[i] = true
		o := &fn.ops[i]
		if o.pauses = fn.guardsStore(i); !o.pauses {
			pending = append(pending, o.Next, o.Target)
		}
	}
}

// guardsStore reports whether an instruction lets some waves or lanes skip a store to LDS.
func (fn *function) guardsStore(guard int) bool {
	o := &fn.ops[guard]
	end, masks := o.Target, o.Inst.WritesExec()
	if masks {
		end = len(fn.ops)
	}
	for i := o.Next; i > guard && i < min(end, guard+lookahead); i++ {
		switch in := fn.ops[i].Inst; {
		case in == nil || waitsAtBarrier(in) || masks && in.WritesExec():
			return false
		case accessesLDS(in, op.Store):
			return true
		}
	}
	return false
}

// accessesLDS counts flat accesses, by which volatile and unoptimised code reaches LDS.
func accessesLDS(in *isa.Inst, operation op.Code) bool {
	return in != nil && in.Op == operation && (in.Encoding == isa.DS || in.Encoding == isa.Flat)
}
