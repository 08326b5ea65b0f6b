package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// timeSlice is how many instructions a wave's loops may run before others get a turn.
const timeSlice = 16 << 10

type waveState = jit.State

const (
	running = jit.Running
	waiting = jit.Waiting
	ended   = jit.Ended
	paused  = ended + 1 // only until the others have had a turn; see pacing.go
	failed  = ended + 2
)

// position is an instruction of a function.
type position struct {
	fn    *function
	index int
}

// wave is the work-items that share a program counter.
type wave struct {
	*jit.Frame
	position  // of the next instruction
	state     waveState
	slept     bool // it ran s_sleep in this time slice
	isOverdue bool // that has ended
	changed   bool // the current instruction is an update that changed memory
	err       error

	group     *workgroup
	number    int // within the workgroup
	calls     []position
	scratch   *scratchMemory
	gwsTicket uint64
	heapCall  *heapCall
	tracers   []gpuevent.Observer
	recalled  *instruction // of the record that was expanded last

	idsShape idsShape
}

// idsShape is what Frame.IDs was computed for.
type idsShape struct {
	size     [3]uint32
	waveSize int
	packed   bool
}

func (w *wave) start(lanes int) {
	g := w.group
	w.position, w.state, w.calls, w.gwsTicket = position{g.entry, g.entry.start}, running, w.calls[:0], 0
	w.Budget, w.Polls, w.slept, w.isOverdue, w.Arrived = timeSlice, 0, false, false, false
	w.Mode, w.HardwareID = g.kernel.mode(g.target), uint32(w.number) // on compute unit 0
	w.TakeExit()                                                     // which a dispatch without tools may have left
	w.Wave32 = g.waveSize == 32
	w.SetPair(isa.EXEC, 1<<lanes-1)
	w.reserveScratch(g.scratchSize)
	w.LDS = jit.Segment{Host: hostAddress(g.lds), Size: uint64(g.LDSSize), HasMargins: true}
	w.Spans = uintptr(unsafe.Pointer(&g.memory.spans))
	w.setScalarRegisters()
	w.setWorkItemIDs()
}

// From gfx12 on, the workgroup's IDs are in these scalar registers.
const ttmp7, ttmp8, ttmp9 = 115, 116, 117

func (w *wave) setScalarRegisters() {
	g := w.group
	regs := append(w.S[:0], g.userSGPRs[:g.kernel.userRegisters()]...)
	if g.kernel.properties()&wantsScratchBuffer != 0 {
		w.SetPair(0, isa.BufferSwizzled|w.scratchAddress())
	}
	wants := g.kernel.resources2()
	for i, id := range &g.id {
		if wants&(wantsWorkgroupX<<i) != 0 {
			regs = append(regs, id)
		}
	}
	if wants&wantsWorkgroupInfo != 0 {
		info := uint32(len(g.waves))
		if w.number == 0 {
			info |= 1 << 31
		}
		regs = append(regs, info)
	}
	if g.target.Generation >= target.GFX12 {
		const waveNumberShift = 25
		w.S[ttmp9], w.S[ttmp7], w.S[ttmp8] = g.id[0], g.id[1]&0xffff|g.id[2]<<16, uint32(w.number)<<waveNumberShift
	}
	if wants&wantsWaveOffset != 0 {
		w.S[len(regs)] = 0 // each wave has scratch of its own
	}
}

func (w *wave) setWorkItemIDs() {
	g := w.group
	if shape := (idsShape{g.size, g.waveSize, g.target.Has(target.PackedWorkItemIDs)}); shape != w.idsShape {
		w.idsShape = shape
		for lane := range g.waveSize {
			id := g.workItem(w.number*g.waveSize + lane)
			if shape.packed {
				id[0] |= id[1]<<10 | id[2]<<20
			}
			w.IDs[0][lane], w.IDs[1][lane], w.IDs[2][lane] = id[0], id[1], id[2]
		}
	}
	copy(w.V[:g.idRegisters()], w.IDs[:])
}

// idRegisters is how many vector registers a wave starts with.
func (l *launch) idRegisters() int {
	if l.target.Has(target.PackedWorkItemIDs) {
		return 1
	}
	return l.kernel.workItemIDs()
}

// run executes instructions until a wave stops or its time slice is over, and returns that wave. It may be a later
// one, or none if the round is over, since translated code passes the turn on by itself.
func (w *wave) run() (*wave, waveState) {
	g := w.group
	if len(g.Tools) > 0 {
		return w.runObserved()
	}
	for w.state == running && w.Budget > 0 {
		if code := w.fn.translation(w.op(), freely, w.Mode, &g.engine.tuning); code != nil {
			number, index, sampled := g.team.Run(code, w.Frame, w.index)
			if g.catchUp(); number < 0 {
				return nil, running
			}
			w = g.waves[number]
			if w.index = index; sampled {
				w.fn.translationFor(freely, w.Mode).code.Load().Learn(w.Frame, index)
				continue
			}
			if w.Budget <= 0 {
				break
			}
			if w.refillSpan(w.op()) {
				continue
			}
		}
		o := w.op()
		w.index, g.team.Remaining = o.Next, 0 // the instruction may change what a new wave would inherit
		if o.step(w); o.pauses {
			return w, paused
		}
	}
	return w, w.state
}

// endSlice starts a new time slice, and judges the one that has ended.
func (w *wave) endSlice() progress {
	p := computing
	switch {
	case w.slept:
		p = sleeping
	case w.Polls > 0:
		p = polling
	}
	w.Budget, w.Polls, w.slept, w.isOverdue = timeSlice, 0, false, false
	return p
}

// poll notes an access of the kind that a waiting wave repeats.
func (w *wave) poll() {
	w.Polls++
	w.Budget -= jit.PollCost
}

func (w *wave) fail(err error) {
	if w.state != failed {
		w.state, w.err = failed, err
	}
}

// site describes one lane at an instruction. Spills use lanes that hold no work-item; the first stands in for those.
func (w *wave) site(o *instruction, lane int) Site {
	g, first := w.group, w.number*w.group.waveSize
	if first+lane >= g.items() {
		lane = 0
	}
	s := Site{PC: o.pc(), Workgroup: g.id, WorkItem: g.workItem(first + lane)}
	for i := len(w.calls) - 1; i >= 0; i-- {
		s.Callers = append(s.Callers, w.calls[i].pc())
	}
	return s
}

func (p position) op() *instruction { return &p.fn.ops[p.index] }
func (p position) pc() Address      { return p.op().pc() }
