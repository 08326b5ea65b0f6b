package jit

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// Watch says how observed instructions can do without a pause.
type Watch struct {
	// Quiet is for a tool that needs to hear only of what is not quiet; see quiet.go.
	Quiet bool
	// Loud are the accesses of which others must hear.
	Loud gpuevent.Events
	// Journals lets those hear afterwards; see journal.go.
	Journals bool
	// Defers lets the quiet tool do so too; see deferral.go.
	Defers bool
	// HasScratch says that a value may go through scratch on its way to a branch.
	HasScratch bool
}

// SpacesOf returns those in which an instruction's own address may be.
func SpacesOf(in *isa.Inst) gpuevent.Events {
	switch in.Encoding {
	case isa.DS:
		return gpuevent.LDSAccesses
	case isa.Flat:
		return gpuevent.GlobalAccesses | gpuevent.LDSAccesses | gpuevent.ScratchAccesses
	case isa.Scratch:
		return gpuevent.ScratchAccesses
	case isa.MUBUF:
		return gpuevent.GlobalAccesses | gpuevent.ScratchAccesses
	}
	return gpuevent.GlobalAccesses
}

// beforeObserved emits what comes before an instruction's entry. If it returns a label, that is for afterObserved.
func (t *translator) beforeObserved(i int) (skip x86.Label) {
	in := t.code[i].Inst
	switch access, ok := in.Access(); {
	case t.Watch.Journals && (in.Op == op.Barrier || in.Op == op.BarrierSignal):
		t.noteArrival(i)
	case t.Watch.Journals && in.Op == op.End: // its state tells
	case ok && isTranslated(in, access):
		return t.beforeObservedAccess(i, access)
	default:
		t.pauseAt(i)
	}
	return 0
}

func (t *translator) beforeObservedAccess(i int, access isa.Access) (skip x86.Label) {
	in, entry := t.code[i].Inst, t.NewLabel()
	spaces := SpacesOf(in)
	isLoud, mayBeSilent := spaces&t.Watch.Loud != 0 && !t.code[i].IsOnlyQuiet, spaces&^t.Watch.Loud&gpuevent.ScratchAccesses != 0
	isJournaled := isLoud && t.canJournal(i, access)
	if isLoud && !mayBeSilent && !isJournaled {
		t.pauseAt(i)
		return 0
	}
	if t.setExit(Paused); t.owner.Deferral(i) != gpuevent.Prompt {
		t.beforeDeferrable(isJournaled, entry)
		isJournaled = true
	} else if t.Watch.Quiet {
		t.beforeQuiet(i, access)
	}
	if isLoud && mayBeSilent {
		t.jumpIfScratch(in, entry)
	}
	switch skip = t.NewLabel(); {
	case isJournaled && in.Encoding == isa.SMEM: // the scalar cache never shows what others write, so it is no poll
		t.scalarLoad(i, access, journaled)
		t.Jump(skip)
	case isJournaled:
		if access.Direction == isa.Load && t.Watch.Journals && t.window.mayPoll[i-t.window.first] {
			t.pauseUnlessAcquitted(i)
		}
		t.callRoutine(t.vectorAccess(i, access, journaled), true)
		t.Jump(skip)
	case isLoud:
		t.pauseAt(i)
	}
	t.Bind(entry)
	return skip
}

func (t *translator) afterObserved(i int, skip x86.Label) {
	if t.Bind(skip); t.Watch.Quiet {
		t.useSpans(t.code[i].Inst, ownOffset)
	}
	t.setExit(HandedBack)
}

// jumpIfScratch takes a flat or buffer access. It goes by the first lane, as no routine takes lanes in several spaces.
func (t *translator) jumpIfScratch(in *isa.Inst, to x86.Label) {
	if in.Encoding == isa.Flat {
		t.jumpIfInAperture(in, alu.PrivateBase, to)
		return
	}
	t.Immediate(x86.Compare, x86.Long, scalarAt(in.Operands[isa.Base].Reg+1), 0)
	t.JumpIf(x86.Less, to) // isa.BufferSwizzled is the sign
}

// jumpIfInAperture also jumps if no lane is active.
func (t *translator) jumpIfInAperture(in *isa.Inst, aperture uint64, to x86.Label) {
	t.withExec(x86.TrailingZeros, x86.AX)
	t.JumpIf(x86.Below, to)
	t.Immediate(x86.Compare, x86.Long, vectorAt(in.Operands[isa.Addr].Reg+1).Indexed(x86.AX, 4), int32(aperture>>32))
	t.JumpIf(x86.Equal, to)
}
