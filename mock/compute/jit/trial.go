package jit

import (
	"math/bits"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// Most loads that may be polls, as polls.go has it, only filter or search. So such a load is on trial: it pauses,
// and now and then its wave is run on. Once that has never shown it to wait, it is journaled like any other.

// trial is that of one instruction.
type trial struct {
	state  atomic.Uint32
	pauses atomic.Uint32
}

const (
	unsuspected = iota
	suspected
	convicted
	acquitted
)

// The hearings are at each power of two of pauses, so as to meet several waves. One costs as much as some hundreds of pauses.
const firstHearing, lastHearing = 512, 4096

// pauseUnlessAcquitted needs the exit to be Paused, and uses AX.
func (t *translator) pauseUnlessAcquitted(i int) {
	state := &t.owner.trials[i].state
	state.CompareAndSwap(unsuspected, suspected)
	t.Set(x86.AX, uint64(address(state)))
	t.Immediate(x86.Compare, x86.Long, x86.AX.At(0), acquitted)
	t.JumpIf(x86.NotEqual, t.handBack(i))
}

// Try is for each pause. It may ask whether the wave would wait at its load.
func (c *Code) Try(index int, wouldWait func() bool) {
	if c.trials == nil || c.trials[index].state.Load() != suspected {
		return
	}
	t := &c.trials[index]
	switch pauses := t.pauses.Add(1); {
	case pauses < firstHearing || bits.OnesCount32(pauses) != 1:
	case wouldWait():
		t.state.Store(convicted)
	case pauses >= lastHearing:
		t.state.CompareAndSwap(suspected, acquitted)
	}
}
