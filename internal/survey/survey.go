// Package survey is what the executor tells of a kernel that is still running.
package survey

import "github.com/hsasan/hsasan/internal/gpuevent"

// Activity is what a wave is doing.
type Activity uint8

// The activities, the likeliest cause of a hang first.
const (
	// Polling is reading the same addresses again and again, and going on to no others.
	Polling Activity = iota
	Running
	AtBarrier
)

// Wave is where one wave is. In a loop, that is its load if it polls, and otherwise the loop's start.
type Wave struct {
	gpuevent.Site
	Activity Activity
	// Strays says that it keeps making accesses that are out of bounds.
	Strays bool

	// What it polls, and finds there.
	Space   gpuevent.Space
	Address gpuevent.Address
	Value   uint64
}
