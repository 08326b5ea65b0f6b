package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
	"github.com/hsasan/hsasan/mock/isa"
)

// timeSlice is how many instructions a wave's loops may run before others get a turn.
const timeSlice = 16 << 10

type waveState uint8

const (
	running waveState = iota
	waiting           // at the workgroup's barrier
	ended
	failed
)

// position is an instruction of a function.
type position struct {
	fn    *function
	index int
}

// wave is 64 work-items that share a program counter.
type wave struct {
	*jit.Frame
	position // of the next instruction
	state    waveState
	slept    bool // it ran s_sleep in this time slice
	changed  bool // the current instruction is an update that changed memory
	err      error

	group     *workgroup
	number    int // within the workgroup
	calls     []position
	scratch   *scratchMemory
	gwsTicket uint64

	ids      [3]alu.Lanes // what the first vector registers start as
	idsShape idsShape
}

// idsShape is what wave.ids was computed for.
type idsShape struct {
	size   [3]uint32
	packed bool
}

func (w *wave) start(lanes int) {
	g := w.group
	w.position, w.state, w.calls, w.gwsTicket = position{g.entry, g.entry.start}, running, w.calls[:0], 0
	w.Budget, w.Polls, w.slept = timeSlice, 0, false
	w.Mode, w.HardwareID = g.kernel.mode(), uint32(w.number) // on compute unit 0
	w.SetPair(isa.EXEC, 1<<lanes-1)
	w.reserveScratch(g.scratchSize)
	w.LDS = jit.Segment{Host: hostAddress(g.lds), Size: uint64(g.LDSSize)}
	w.Spans = uintptr(unsafe.Pointer(&g.memory.spans))
	w.setScalarRegisters()
	w.setWorkItemIDs()
}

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
	if wants&wantsWaveOffset != 0 {
		w.S[len(regs)] = 0 // each wave has scratch of its own
	}
}

func (w *wave) setWorkItemIDs() {
	g := w.group
	if shape := (idsShape{g.size, packsWorkItemIDs(g.Arch)}); shape != w.idsShape {
		w.idsShape = shape
		for lane := range alu.WaveSize {
			id := g.workItem(w.number*alu.WaveSize + lane)
			if shape.packed {
				id[0] |= id[1]<<10 | id[2]<<20
			}
			w.ids[0][lane], w.ids[1][lane], w.ids[2][lane] = id[0], id[1], id[2]
		}
	}
	if w.idsShape.packed {
		copy(w.V[:1], w.ids[:])
	} else {
		copy(w.V[:g.kernel.workItemIDs()], w.ids[:])
	}
}

// run executes instructions until the wave stops or its time slice is over.
func (w *wave) run() waveState {
	for w.state == running && w.Budget > 0 {
		if code := w.fn.translation(w.Mode, &w.group.engine.tuning); code != nil {
			if w.index = code.Run(w.Frame, w.index); w.Budget <= 0 {
				break
			}
		}
		o := &w.fn.ops[w.index]
		w.index = o.Next
		o.step(w)
	}
	return w.state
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
	w.Budget, w.Polls, w.slept = timeSlice, 0, false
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
func (w *wave) site(o *op, lane int) Site {
	g, first := w.group, w.number*alu.WaveSize
	if first+lane >= g.items() {
		lane = 0
	}
	s := Site{PC: o.pc(), Workgroup: g.id, WorkItem: g.workItem(first + lane)}
	for i := len(w.calls) - 1; i >= 0; i-- {
		s.Callers = append(s.Callers, w.calls[i].pc())
	}
	return s
}

func (p position) pc() Address { return p.fn.ops[p.index].pc() }
