package gpuevent

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Stopping translated code for an event costs several times what the instruction does. So if every tool allows it, the
// commonest events are only recorded, and observers read them afterwards: in order, and before they hear of any other.
//
// Those are barriers, ends of waves and some unmarked accesses, in a kernel's own function: loads and stores of a familiar pattern,
// other loads from global memory, and updates to LDS that return nothing. A load that may be a poll is among them only
// once WouldWait has denied that many times.

// Journal is some of what a workgroup has done.
type Journal struct {
	Records []Record
	Values  []byte
	// Outline may be set if the records are all that the workgroup does.
	Outline *Outline
	Expander
}

// Access is the Expander's, with the addresses of a scattered one too.
func (j *Journal) Access(r *Record) *Access {
	a := j.Expander.Access(r)
	if r.Pattern == nil {
		a.Low = &r.Scatter(j.Values).Offsets
	}
	return a
}

// Expander turns a record, or a copy of one, into the event that it stands for. That is valid until the next call, and its
// Wave has no State, memory or tracing.
type Expander interface {
	Access(*Record) *Access
	Arrival(*Record) *Arrival
}

// Kind is what a Record is of.
type Kind uint8

// The kinds.
const (
	GlobalLoad Kind = iota
	GlobalStore
	LDSLoad
	LDSStore
	// These two are scattered: they have a Scatter in place of a Pattern.
	GlobalGather
	LDSUpdate
	Arrives
	Exits
	Opens // the barrier; no other field counts
	// Begins is the next workgroup. Observers get that as a call of Next.
	Begins
)

// Space is that of an access.
func (k Kind) Space() Space {
	if k == LDSLoad || k == LDSStore || k == LDSUpdate {
		return LDS
	}
	return Global
}

// Record is one event. Translated code writes it.
type Record struct {
	// Placement has only Active, unless this is an access. Active is all of the pattern's lanes, unless those have adjacent dwords
	// or the access is scalar.
	Placement
	Operation uint32 // numbers a part of an instruction, within the kernel
	Values    uint16 // where a store's are, or a Scatter, in ValueUnits
	Wave      uint8
	Kind      Kind
}

// ValueUnit is in bytes.
const ValueUnit = 64

// Stored returns, for each lane in turn, what a store found in memory and what it put there.
func (r *Record) Stored(values []byte) (before, after []byte) {
	size := int(r.Size) * len(r.Offsets)
	values = values[int(r.Values)*ValueUnit:]
	return values[:size], values[size : 2*size]
}

// AllValues returns what Stored or Scatter looks at.
func (r *Record) AllValues(values []byte) []byte {
	size := int(unsafe.Sizeof(Scatter{}))
	if r.Pattern != nil {
		size = 2 * int(r.Size) * len(r.Offsets)
	}
	return values[int(r.Values)*ValueUnit:][:size]
}

// Scatter is where the lanes of an access are, if they have no familiar pattern.
type Scatter struct {
	Offsets       alu.Lanes // from the record's Base, which is the lowest address; 0 in the wave's inactive lanes
	Highest, Size uint32
	Bits          uint32 // those of any active lane's offset
	_             [ValueUnit - 12]byte
}

// Scatter returns that of a scattered access.
func (r *Record) Scatter(values []byte) *Scatter {
	return (*Scatter)(unsafe.Pointer(&r.AllValues(values)[0]))
}
