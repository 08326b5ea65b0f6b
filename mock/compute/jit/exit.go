package jit

import "github.com/hsasan/hsasan/mock/compute/jit/x86"

// Exit is why translated code stopped before an instruction.
type Exit uint8

// The reasons.
const (
	HandedBack  Exit = iota // the caller is to execute it
	Paused                  // the caller is to announce it, and may then Resume
	Interrupted             // nothing has been done about it: the budget is spent, the journal is full, or it has no code yet
)

// TakeExit says why the code stopped in a wave. Observed code needs it to be called after each stop.
func (f *Frame) TakeExit() (exit Exit) {
	exit, f.exit = f.exit, HandedBack
	return exit
}

func (t *translator) setExit(reason Exit) { t.StoreImmediateByte(frame.At(exitOffset), byte(reason)) }

func (t *translator) stopAt(i int) {
	t.Set(resumeAt, uint64(i))
	t.Return()
}

func (t *translator) pauseAt(i int) {
	t.setExit(Paused)
	t.stopAt(i)
}

func (t *translator) interruptAt(i int) {
	t.setExit(Interrupted)
	t.stopAt(i)
}

// handBack returns a label at which instruction i is left to the caller.
func (t *translator) handBack(i int) x86.Label { return t.outOfLine(func() { t.stopAt(i) }) }
