// Package order says what happened before what.
package order

import "sync/atomic"

// Tick is a place in the one order of all allocations, frees and launches. The first is 1.
type Tick uint64

// Now is later than anything that has happened.
const Now = ^Tick(0)

// Clock hands out ticks. It is safe for concurrent use.
type Clock struct{ last atomic.Uint64 }

// Tick returns a new tick.
func (c *Clock) Tick() Tick { return Tick(c.last.Add(1)) }

// Last returns the latest tick.
func (c *Clock) Last() Tick { return Tick(c.last.Load()) }
