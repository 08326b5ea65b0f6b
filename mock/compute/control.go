package compute

import (
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// controlHandler handles the instructions that steer a wave or talk to the device around it.
func controlHandler(in *isa.Inst) handler {
	dst, src := &in.Operands[isa.Dst], &in.Operands[isa.Src0]
	if in.HasNoEffect() || in.ReleasesRegisters() {
		return func(*wave, *instruction) {}
	}
	switch in.Op {
	case op.InvalidateWorkgroup: // its waves share a core
		return func(*wave, *instruction) {}
	case op.Invalidate, op.WriteBack:
		return fence
	case op.GWSInit, op.GWSBarrier:
		return gwsHandler(in)
	case op.End:
		return func(w *wave, _ *instruction) { w.state = ended }
	case op.Barrier, op.BarrierSignal, op.BarrierWait:
		return barrierHandler(in)
	case op.Sleep:
		return func(w *wave, _ *instruction) { w.slept, w.Budget = true, w.Budget-timeSlice/4 }
	case op.Trap:
		return trap
	case op.SendMessage:
		return messageHandler(in)
	case op.MemTime:
		return clockHandler(&in.Operands[isa.Data], 1)
	case op.MemRealTime:
		return clockHandler(&in.Operands[isa.Data], cyclesPerTick)
	case op.AskMessage:
		return questionHandler(in)

	case op.GetPC:
		return func(w *wave, _ *instruction) { w.SetLane(dst, 0, uint64(w.pc())) }
	case op.SetPC:
		return setPCHandler(src)
	case op.SwapPC:
		return callHandler(dst, func(w *wave) Address { return Address(w.Scalar(src)) })
	case op.Call:
		return callHandler(dst, func(w *wave) Address { return w.pc() + Address(4*in.Imm) })
	}
	return branchHandler(in.Op)
}

func branchHandler(operation op.Code) handler {
	var taken func(w *wave) bool
	switch operation {
	case op.Branch:
		taken = func(*wave) bool { return true }
	case op.BranchSCC0:
		taken = func(w *wave) bool { return w.SCC == 0 }
	case op.BranchSCC1:
		taken = func(w *wave) bool { return w.SCC != 0 }
	case op.BranchVCCZ:
		taken = func(w *wave) bool { return w.VCC() == 0 }
	case op.BranchVCCNZ:
		taken = func(w *wave) bool { return w.VCC() != 0 }
	case op.BranchExecZ:
		taken = func(w *wave) bool { return w.Exec() == 0 }
	case op.BranchExecNZ:
		taken = func(w *wave) bool { return w.Exec() != 0 }
	default:
		return nil
	}
	return func(w *wave, o *instruction) {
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
	if fn == nil || fn.entry != target || fn.leavesMemory || fn.generation.Load() != w.group.engine.generation.Load() {
		fn = w.group.engine.functionAt(w.group.launch, target)
		s.last.Store(fn)
	}
	w.position = position{fn, fn.start}
	if w.Budget -= jumpCost; w.group.Heap != nil {
		w.enterHeap()
	}
}

func callHandler(link *isa.Operand, targetOf func(*wave) Address) handler {
	var site jumpSite
	return func(w *wave, _ *instruction) {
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
	return func(w *wave, _ *instruction) {
		target := Address(w.Scalar(src))
		if n := len(w.calls); n > 0 && w.calls[n-1].pc() == target {
			w.position, w.calls = w.calls[n-1], w.calls[:n-1]
			if w.heapCall != nil {
				w.leaveHeap()
			}
		} else {
			site.jump(w, target)
		}
	}
}

func trap(w *wave, o *instruction) {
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
	return func(w *wave, _ *instruction) {
		w.group.interrupted.Store(true)
		if raise := w.group.Interrupt; raise != nil {
			raise(w.S[isa.M0] & eventMask)
		}
	}
}

// cyclesPerTick gives the 100 MHz of the real-time clock.
const cyclesPerTick = 10

func clockHandler(dst *isa.Operand, cycles uint64) handler {
	return func(w *wave, _ *instruction) { w.SetLane(dst, 0, alu.Cycles()/cycles) }
}

// questionHandler answers the messages that kernels send; the others are for trap handlers.
func questionHandler(in *isa.Inst) handler {
	const doorbell, realTime = 128, 131
	switch dst := &in.Operands[isa.Dst]; in.Imm {
	case realTime:
		return clockHandler(dst, cyclesPerTick)
	case doorbell:
		return func(w *wave, _ *instruction) { w.SetLane(dst, 0, 0) }
	}
	return nil
}

// fence orders earlier stores before later loads, which is the one ordering that x86 does not give.
func fence(*wave, *instruction) {
	var unshared atomic.Uint32
	unshared.Add(1)
}
