// Package detect holds what the detectors below it share. Each is a gpuevent.Tool for one dispatch that gives
// its findings as values, and knows nothing of symbols, buffers or reports.
package detect

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/isa"
)

// Kind is a class of bug, spelled as reports print it.
type Kind string

// The kinds.
const (
	DataRace           Kind = "data-race"
	BarrierDivergence  Kind = "barrier-divergence"
	UninitializedValue Kind = "use-of-uninitialized-value"
	MisalignedAccess   Kind = "misaligned-access"
)

// Event is something that one work-item did.
type Event struct {
	gpuevent.Site
	Access *Access // nil if it did not touch memory
	// Label says what it did, such as "BARRIER". Without one, an access is named by its direction.
	Label string
	// Title introduces a related event, in place of "Previous ".
	Title string
	// Others is how many more work-items of the wave did the same.
	Others int
}

// Labels of events.
const (
	BarrierLabel = "BARRIER"
	UpdateLabel  = "ATOMIC UPDATE"
)

// LaterTitle introduces an event that follows the finding's own.
const LaterTitle = "Later"

// Access is one work-item's transfer.
type Access struct {
	Space     gpuevent.Space
	Direction isa.Direction
	Address   gpuevent.Address // for LDS and scratch, an offset
	Size      uint32
}

// Location is one byte of memory.
type Location struct {
	Space   gpuevent.Space
	Address gpuevent.Address
}

// Finding is one bug.
type Finding struct {
	Kind Kind
	Event
	// Related are the events that explain it, such as the other access of a race.
	Related []Event
	// Location is the memory that the report is to describe, or nil.
	Location *Location
	Detail   string // ends the report's headline
	Hints    []string
}

// Reporter receives a detector's findings. It is safe for concurrent use, and need not return.
type Reporter func(Finding)
