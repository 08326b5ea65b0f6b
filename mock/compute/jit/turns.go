package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// With Options.TakesTurns, a wave that ends, waits or pauses goes on to the next wave of its Team that can run. After the
// last, the barrier opens if all have arrived; if all have ended, the next workgroup may start. The caller's own
// records of each wave are kept up to date, so it can take over with whichever wave the code stops in.

// State is how a wave stands. Its owner may have further ones, in which it does not run.
type State uint8

// The states.
const (
	Running State = iota
	Waiting       // at the workgroup's barrier
	Ended

	endOfRound State = 0xff
)

// turn links a wave to its team. The addresses are of memory that the team's owner keeps alive.
type turn struct {
	resume       uintptr // the code for the wave's position, or 0 to leave it to the caller
	next         uintptr // the next wave's turn, or the team's
	index, state uintptr
	number       int
	team         uintptr
	role         uint64  // the number, where a record has it
	_            uintptr // to a cache line
}

// Team is the waves of a workgroup.
type Team struct {
	end   turn // follows the last wave, and leads to the first
	state State
	// isRagged says that some wave may not have reached a barrier or its end in this round.
	isRagged bool

	// Yielding and StopsEachRound each make the code stop once the last wave has had its turn.
	Yielding, StopsEachRound bool
	journal, withheld        journal // the second has the present turn's accesses to LDS
	// Remaining is how many more workgroups the code may start by itself. Each differs from the one before
	// only in its X, which is one higher.
	Remaining int64
	X         uint32

	entry      uintptr
	start      int
	budget     int64
	xRegisters [2]int64
	idBytes    int64
	marks      Segment

	Screen
}

// Start says how a kernel's waves start.
type Start struct {
	Index      int
	Budget     int64
	XRegisters [2]uint16 // the scalar registers that get the workgroup's X
	IDs        int       // how many vector registers get Frame.IDs
	Marks      Segment   // those of LDS, if any, which become gpuevent.FreshMark
}

// The scalar registers that a wave may start with are the first and the last few.
const (
	StartScalars = 32
	lastScalars  = 16
)

// Join makes a frame a team's wave of some number, after previous unless it is the first.
func (t *Team) Join(f, previous *Frame, number int, index *int, state *State) {
	f.turn = turn{next: address(&t.end), index: address(index), state: address(state), number: number, team: address(t)}
	f.turn.role = uint64(number) << (8 * (waveInRecord - operationInRecord))
	t.end.state, t.end.number, t.state = address(&t.state), -1, endOfRound
	if previous == nil {
		t.end.next = address(f)
	} else {
		previous.turn.next = address(f)
	}
}

func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// ResumeAt says where a wave is, for when its turn comes. With no code, it is left to the caller.
func (f *Frame) ResumeAt(c *Code, index int) {
	if f.turn.resume = 0; c != nil && c.entries[index].Load() != 0 {
		f.turn.resume = c.arrivals[index].Load()
	}
}

// Repeat lets the code start count more workgroups after the one at x. Each wave must have been told to KeepStart.
func (t *Team) Repeat(c *Code, s Start, x uint32, count int64) {
	if c.entries[s.Index].Load() != 0 {
		t.entry = c.arrivals[s.Index].Load()
		t.Remaining, t.X, t.start, t.budget, t.idBytes = count, x, s.Index, s.Budget, int64(s.IDs*lanesBytes)
		t.xRegisters, t.marks = [2]int64{int64(s.XRegisters[0]), int64(s.XRegisters[1])}, s.Marks
	}
}

// KeepStart remembers the scalar registers of a wave that has not run yet.
func (f *Frame) KeepStart() {
	f.firstScalars, f.lastScalars = [StartScalars]uint32(f.S[:]), [lastScalars]uint32(f.S[isa.NumScalars-lastScalars:])
}

// Run is Code.Run for the waves of a team. It returns the number of the wave that the code stopped in, or -1 after
// the last. If sampled, the code only wants to Learn, and should then be run again from there.
func (t *Team) Run(c *Code, f *Frame, index int) (wave, stoppedAt int, sampled bool) {
	if c.code[index].Observed {
		return t.enter(c.arrivals[index].Load(), f, index)
	}
	return t.Resume(c, f, index)
}

// Resume is Run from an instruction that has been announced.
func (t *Team) Resume(c *Code, f *Frame, index int) (wave, stoppedAt int, sampled bool) {
	return t.enter(c.entries[index].Load(), f, index)
}

func (t *Team) enter(entry uintptr, f *Frame, index int) (wave, stoppedAt int, sampled bool) {
	if entry == 0 {
		return f.turn.number, index, false
	}
	t.isRagged = true
	index, last := enter(entry, f)
	if last.number < 0 {
		return -1, 0, false
	}
	return last.number, index, (*Frame)(unsafe.Pointer(last)).isSampled()
}

const (
	resumeOffset = int(unsafe.Offsetof(turn{}.resume))
	nextOffset   = int(unsafe.Offsetof(turn{}.next))
	indexOffset  = int(unsafe.Offsetof(turn{}.index))
	stateOffset  = int(unsafe.Offsetof(turn{}.state))
	teamOffset   = int(unsafe.Offsetof(turn{}.team))
	raggedOffset = int(unsafe.Offsetof(Team{}.isRagged))
)

func (t *translator) setState(s State) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(stateOffset))
	t.StoreImmediateByte(x86.AX.At(0), byte(s))
}

func (t *translator) compareState(s State) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(stateOffset))
	t.CompareByte(x86.AX.At(0), byte(s))
}

func (t *translator) nextWave() { t.Do(x86.Load, x86.Quad, frame, frame.At(nextOffset)) }

// pause is yield for a wave that is still running.
func (t *translator) pause(next int) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(teamOffset))
	t.StoreImmediateByte(x86.AX.At(raggedOffset), 1)
	t.yield(next)
}

// yield lets the other waves run, before this one goes on at an instruction.
func (t *translator) yield(next int) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(indexOffset))
	t.StoreImmediate(x86.Quad, x86.AX.At(0), int32(next))
	t.Do(x86.LoadAddress, x86.Quad, x86.AX, t.labelOf(next).At())
	t.Do(x86.Store, x86.Quad, x86.AX, frame.At(resumeOffset))
	t.passTurn()
}

// passTurn has a jump of its own for the usual case, so that the CPU learns where each one goes.
func (t *translator) passTurn() {
	if t.scheduler == 0 {
		address := t.addressOf(scheduler{}, "taking turns", (*translator).emitScheduler)
		t.scheduler = t.outOfLine(func() {
			t.Set(x86.AX, uint64(address))
			t.JumpTo(x86.AX)
		})
	}
	t.nextWave()
	t.compareState(Running)
	t.JumpIf(x86.NotEqual, t.scheduler)
	t.resumeOr(t.scheduler)
}

func (t *translator) resumeOr(otherwise x86.Label) {
	t.Do(x86.Load, x86.Quad, x86.AX, frame.At(resumeOffset))
	t.Do(x86.Test, x86.Quad, x86.AX, x86.AX.Direct())
	t.JumpIf(x86.Equal, otherwise)
	t.JumpTo(x86.AX)
}

// wait translates a barrier, or its second half.
func (t *translator) wait(in *Instruction, arrives bool) {
	if arrives {
		t.StoreImmediateByte(frame.At(arrivedOffset), 1)
	} else {
		t.CompareByte(frame.At(arrivedOffset), 0)
		t.JumpIf(x86.Equal, t.labelOf(in.Next))
	}
	t.setState(Waiting)
	t.yield(in.Next)
}

// scheduler identifies the routine that finds the next wave to run, from the one in frame on.
type scheduler struct{}

// team points at the Team, in the scheduler.
const team = x86.SI

func (t *translator) emitScheduler() {
	look, skip := t.NewLabel(), t.NewLabel()
	t.Bind(look)
	t.compareState(Running)
	t.JumpIf(x86.NotEqual, skip)
	t.resumeOr(t.outOfLine(func() {
		t.Do(x86.Load, x86.Quad, resumeAt, frame.At(indexOffset))
		t.Do(x86.Load, x86.Quad, resumeAt, resumeAt.At(0))
		t.setExit(Interrupted)
		t.Return()
	}))
	t.Bind(skip)
	next := t.outOfLine(func() {
		t.nextWave()
		t.Jump(look)
	})
	t.CompareByte(x86.AX.At(0), byte(endOfRound))
	t.JumpIf(x86.NotEqual, next)
	t.endRound(next)
}

// eachWave loops with each wave in frame, and ends with the team there.
func (t *translator) eachWave(body func(skip x86.Label)) {
	t.Do(x86.Load, x86.Quad, frame, team.At(nextOffset))
	top, skip := t.Here(), t.NewLabel()
	body(skip)
	t.Bind(skip)
	t.nextWave()
	t.Do(x86.Compare, x86.Quad, frame, team.Direct())
	t.JumpIf(x86.NotEqual, top)
}

func (t *translator) endRound(again x86.Label) {
	const live = x86.CX
	t.Do(x86.Load, x86.Quad, team, frame.Direct())
	t.CompareByte(team.At(int(unsafe.Offsetof(Team{}.Yielding))), 0)
	t.JumpIf(x86.NotEqual, t.exit())
	t.CompareByte(team.At(int(unsafe.Offsetof(Team{}.StopsEachRound))), 0)
	t.JumpIf(x86.NotEqual, t.exit())
	opens := t.NewLabel()
	t.CompareByte(team.At(raggedOffset), 0)
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.StoreImmediateByte(team.At(raggedOffset), 0)
		t.requireAllArrived(again)
		t.Jump(opens)
	}))
	t.Bind(opens)
	t.screenTurn()
	t.Set(live, 0)
	t.eachWave(func(skip x86.Label) {
		t.compareState(Ended)
		t.JumpIf(x86.Equal, skip)
		t.StoreImmediateByte(x86.AX.At(0), byte(Running))
		t.StoreImmediateByte(frame.At(arrivedOffset), 0)
		t.Set(live, 1)
	})
	t.Do(x86.Test, x86.Long, live, live.Direct())
	starts := t.NewLabel()
	t.JumpIf(x86.Equal, starts)
	t.journalForTeam(gpuevent.Opens, withheldOffset)
	t.Jump(again)
	t.Bind(starts)
	t.startWorkgroup(again)
}

// requireAllArrived jumps, with the team in frame, if some wave has neither arrived at the barrier nor ended.
func (t *translator) requireAllArrived(otherwise x86.Label) {
	t.eachWave(func(skip x86.Label) {
		t.compareState(Ended)
		t.JumpIf(x86.Equal, skip)
		t.CompareByte(frame.At(arrivedOffset), 0)
		t.JumpIf(x86.NotEqual, skip)
		t.Do(x86.Load, x86.Quad, frame, team.Direct())
		t.Jump(otherwise)
	})
}

func (t *translator) startWorkgroup(run x86.Label) {
	const x, entry, index, budget, xRegister, otherXRegister = x86.DX, x86.R8, x86.R9, x86.R10, x86.R11, x86.R15
	var fields Team
	field := func(offset uintptr) x86.Operand { return team.At(int(offset)) }
	t.name("starting waves")
	t.Immediate(x86.Compare, x86.Quad, field(unsafe.Offsetof(fields.Remaining)), 0)
	t.JumpIf(x86.Equal, t.exit())
	t.journalForTeam(gpuevent.Begins, journalOffset)
	t.resetScreen()
	t.Immediate(x86.Sub, x86.Quad, field(unsafe.Offsetof(fields.Remaining)), 1)
	t.Immediate(x86.Add, x86.Long, field(unsafe.Offsetof(fields.X)), 1)
	t.Do(x86.Load, x86.Long, x, field(unsafe.Offsetof(fields.X)))
	t.Do(x86.Load, x86.Quad, entry, field(unsafe.Offsetof(fields.entry)))
	t.Do(x86.Load, x86.Quad, index, field(unsafe.Offsetof(fields.start)))
	t.Do(x86.Load, x86.Quad, budget, field(unsafe.Offsetof(fields.budget)))
	t.Do(x86.Load, x86.Quad, xRegister, field(unsafe.Offsetof(fields.xRegisters)))
	t.Do(x86.Load, x86.Quad, otherXRegister, field(unsafe.Offsetof(fields.xRegisters)+8))
	t.eachWave(func(x86.Label) {
		t.setState(Running)
		t.Do(x86.Load, x86.Quad, x86.AX, frame.At(indexOffset))
		t.Do(x86.Store, x86.Quad, index, x86.AX.At(0))
		t.Do(x86.Store, x86.Quad, entry, frame.At(resumeOffset))
		t.Do(x86.Store, x86.Quad, budget, frame.At(budgetOffset))
		t.StoreImmediate(x86.Quad, frame.At(pollsOffset), 0)
		t.StoreImmediateByte(frame.At(arrivedOffset), 0)
		t.copyBytes(scalarAt(0), frame.At(int(unsafe.Offsetof(Frame{}.firstScalars))), 4*StartScalars)
		t.copyBytes(scalarAt(isa.NumScalars-lastScalars), frame.At(int(unsafe.Offsetof(Frame{}.lastScalars))), 4*lastScalars)
		t.Do(x86.Store, x86.Long, x, scalarAt(0).Indexed(xRegister, 4))
		t.Do(x86.Store, x86.Long, x, scalarAt(0).Indexed(otherXRegister, 4))
		t.Do(x86.Load, x86.Quad, x86.CX, field(unsafe.Offsetof(fields.idBytes)))
		top := t.Here()
		t.copyBytes(vectorAt(0).Plus(-lanesBytes).Indexed(x86.CX, 1), frame.At(int(unsafe.Offsetof(Frame{}.IDs))-lanesBytes).Indexed(x86.CX, 1), t.waveBytes())
		t.Immediate(x86.Sub, x86.Long, x86.CX.Direct(), int32(unsafe.Sizeof(alu.Lanes{})))
		t.JumpIf(x86.NotEqual, top)
	})
	t.refreshMarks(field(unsafe.Offsetof(fields.marks)))
	t.jumpIfJournalIsDue(t.outOfLine(func() {
		t.nextWave()
		t.Do(x86.Load, x86.Quad, resumeAt, index.Direct())
		t.setExit(Interrupted)
		t.Return()
	}))
	t.Jump(run)
}

// copyBytes copies a multiple of four bytes, in as few pieces as it can.
func (t *translator) copyBytes(to, from x86.Operand, size int) {
	for done, piece := 0, int(t.width); done < size; done += piece {
		for piece > size-done {
			piece /= 2
		}
		t.Vector(loadOf(x86.Width(piece)), x86.Width(max(piece, 16)), temporary, 0, from.Plus(done), x86.NoImmediate)
		t.StoreVector(x86.Width(piece), to.Plus(done), temporary)
	}
}

// loadOf returns the instruction that loads some bytes into the start of a vector, at a width of at least 16.
func loadOf(size x86.Width) x86.VectorOp {
	switch size {
	case 4:
		return x86.MOVD
	case 8:
		return x86.MOVQ
	}
	return x86.MOVUPS
}
