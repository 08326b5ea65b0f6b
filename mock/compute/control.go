package compute

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/isa"
)

// controlHandler handles the instructions that steer a wave or talk to the device around it.
func controlHandler(in *isa.Inst) handler {
	dst, src := &in.Operands[isa.Dst], &in.Operands[isa.Src0]
	if in.HasNoEffect() {
		return func(*wave, *op) {}
	}
	switch in.Name {
	case "s_endpgm", "s_endpgm_saved":
		return func(w *wave, _ *op) { w.state = ended }
	case "s_barrier":
		return func(w *wave, _ *op) { w.state = waiting }
	case "s_sleep":
		return func(w *wave, _ *op) { w.slept, w.Budget = true, w.Budget-timeSlice/4 }
	case "s_trap":
		return trap
	case "s_sendmsg":
		return messageHandler(in)
	case "s_memtime":
		return clockHandler(in, time.Nanosecond)
	case "s_memrealtime":
		return clockHandler(in, 10*time.Nanosecond)
	case "buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_wbl2", "buffer_invl2", "buffer_inv":
		return fence

	case "s_getpc_b64":
		return func(w *wave, _ *op) { w.SetLane(dst, 0, uint64(w.pc())) }
	case "s_setpc_b64":
		return setPCHandler(src)
	case "s_swappc_b64":
		return callHandler(dst, func(w *wave) Address { return Address(w.Scalar(src)) })
	case "s_call_b64":
		return callHandler(dst, func(w *wave) Address { return w.pc() + Address(4*in.Imm) })
	}
	if strings.HasPrefix(in.Name, "ds_gws_") {
		return gwsHandler(in)
	}
	return branchHandler(in.Name)
}

func branchHandler(name string) handler {
	var taken func(w *wave) bool
	switch name {
	case "s_branch":
		taken = func(*wave) bool { return true }
	case "s_cbranch_scc0":
		taken = func(w *wave) bool { return w.SCC == 0 }
	case "s_cbranch_scc1":
		taken = func(w *wave) bool { return w.SCC != 0 }
	case "s_cbranch_vccz":
		taken = func(w *wave) bool { return w.Pair(isa.VCC) == 0 }
	case "s_cbranch_vccnz":
		taken = func(w *wave) bool { return w.Pair(isa.VCC) != 0 }
	case "s_cbranch_execz":
		taken = func(w *wave) bool { return w.Exec() == 0 }
	case "s_cbranch_execnz":
		taken = func(w *wave) bool { return w.Exec() != 0 }
	default:
		return nil
	}
	return func(w *wave, o *op) {
		if taken(w) {
			w.index = o.Target
			w.Budget -= o.LoopCost()
		}
	}
}

const (
	// maxTrackedCalls bounds the record of calls, which wild code may never return from.
	maxTrackedCalls = 1 << 16
	// jumpCost is what an indirect jump takes from the time slice.
	jumpCost = 16
)

// jumpSite remembers where an indirect jump last went.
type jumpSite struct{ last atomic.Pointer[function] }

func (s *jumpSite) jump(w *wave, target Address) {
	fn := s.last.Load()
	if fn == nil || fn.entry != target || fn.leavesMemory {
		fn = w.group.engine.functionAt(w.group.Dispatch, target)
		s.last.Store(fn)
	}
	w.position = position{fn, fn.start}
	w.Budget -= jumpCost
}

func callHandler(link *isa.Operand, targetOf func(*wave) Address) handler {
	var site jumpSite
	return func(w *wave, _ *op) {
		target := targetOf(w)
		w.SetLane(link, 0, uint64(w.pc()))
		if len(w.calls) == maxTrackedCalls {
			w.calls = slices.Delete(w.calls, 0, maxTrackedCalls/2)
		}
		w.calls = append(w.calls, w.position)
		site.jump(w, target)
	}
}

// setPCHandler makes a return if the jump goes to where the innermost call was made,
// and else a tail call or a long branch.
func setPCHandler(src *isa.Operand) handler {
	var site jumpSite
	return func(w *wave, _ *op) {
		target := Address(w.Scalar(src))
		if n := len(w.calls); n > 0 && w.calls[n-1].pc() == target {
			w.position, w.calls = w.calls[n-1], w.calls[:n-1]
		} else {
			site.jump(w, target)
		}
	}
}

func trap(w *wave, o *op) {
	const debugTrap = 3 // ignored without a debugger
	if id := uint32(o.Inst.Imm & 0xff); id != debugTrap {
		w.fail(&TrapError{w.site(o, w.FirstLane()), id})
	}
}

func messageHandler(in *isa.Inst) handler {
	const interrupt, eventMask = 1, 1<<24 - 1
	if in.Imm&15 != interrupt {
		return nil
	}
	return func(w *wave, _ *op) {
		w.group.interrupted.Store(true)
		if raise := w.group.Interrupt; raise != nil {
			raise(w.S[isa.M0] & eventMask)
		}
	}
}

func clockHandler(in *isa.Inst, tick time.Duration) handler {
	return func(w *wave, _ *op) {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
		w.SetLane(&in.Operands[isa.Data], 0, uint64(time.Duration(now.Nano())/tick))
	}
}

// fence orders earlier stores before later loads, which is the one ordering that x86 does not give.
func fence(*wave, *op) {
	var unshared atomic.Uint32
	unshared.Add(1)
}
