package work

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
)

// Completion tells how far a copy or kernel has got, from the signal that it decrements.
type Completion struct {
	signal hsabind.Signal

	// For the program's signal: its value at submission, and the count of the host's changes to it.
	value   int64
	touches *uint32
	touched uint32

	// For a queue's counter: how many dispatches it had counted when this one was submitted,
	// and the most that can finish before it, given that those without a barrier may overtake.
	index, floor int64
}

// counterStart is where a queue's counter starts, far from the 0 that the runtime may watch for.
const counterStart = 1 << 62

// Watch comes before the submission of work that completes a signal of the program's.
func (t *Tracker) Watch(signal hsabind.Signal) Completion {
	touches := &t.config.Shared.Touches[signal/64%call.TouchSlots]
	c := Completion{signal: signal, touches: touches, touched: atomic.LoadUint32(touches)}
	if !hsabind.Try(func() { c.value = signal.Load() }) {
		c.touched-- // a bad handle, which the runtime will refuse
	}
	return c
}

// running is true only when the work has provably not finished. A program may reuse its signal,
// so that proves something only while nothing at all has happened to it.
func (c *Completion) running() bool {
	if c.touches == nil {
		return counterStart-c.signal.Load() <= c.floor
	}
	untouched := func() bool { return atomic.LoadUint32(c.touches) == c.touched }
	return untouched() && c.signal.Load() == c.value && untouched()
}

// finished is the best guess that the work is over.
func (c *Completion) finished() bool {
	if c.touches == nil {
		return counterStart-c.signal.Load() > c.index
	}
	return !c.running()
}
