package gpuevent

import (
	"iter"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Stopping translated code for an event costs several times what the instruction does. So if every tool allows it, the
// commonest events are only recorded, and observers read them afterwards, before they hear of any other.
//
// Those are openings of the barrier and some unmarked accesses, in a kernel's own function: loads, stores, and updates
// that return nothing. A load that may be a poll is among them only once WouldWait has denied that many times.
//
// A turn is what a workgroup does between two openings. Most are orderly: waves meet at one barrier, no lane is back that missed
// one, and no wave writes a dword of LDS that another uses. Observers may never hear of their arrivals, or of their accesses to LDS.
// So those accesses come in journals of their own: at the turn's end, or before an event whose order with them matters.

// Journal is some of what a workgroup has done, in order.
type Journal struct {
	Records []Record
	Values  []byte
	// Outline may be set if the records are all that is heard of some whole workgroups. There are Count of those: the
	// present one and the next, which have a Begins between them, and in which each Step's start moves on evenly.
	Outline *Outline
	Count   int // 1 without an Outline
	// IsUnshared says that the records are of LDS, in a turn in which no wave has written what another uses or will miss.
	IsUnshared bool
	Expander
	Shelf *Shelf
}

// Nth returns the records of one of the workgroups that have the Outline.
func (j *Journal) Nth(n int) []Record {
	return j.Records[n*(j.Outline.Len()+1):][:j.Outline.Len()]
}

// Each yields the record at an index in each of the workgroups, of which there is one if there is no Outline.
func (j *Journal) Each(index int) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		period := (len(j.Records) + 1) / j.Count
		for ; index < len(j.Records) && yield(&j.Records[index]); index += period {
		}
	}
}

// Advance returns how far a record's base moves from one of those workgroups to the next, if it is not scattered.
func (j *Journal) Advance(index int) uint64 {
	if j.Count == 1 {
		return 0
	}
	return j.Records[index+j.Outline.Len()+1].Base - j.Records[index].Base
}

// Access is the Expander's, with the addresses of a scattered one too.
func (j *Journal) Access(r *Record) *Access {
	a := j.Expander.Access(r)
	if r.Kind.IsScattered() {
		a.Low = &r.Scatter(j.Values).Offsets
	}
	return a
}

// Expander turns a record, or a copy of one, into the access that it stands for. That is valid until the next call, and its
// Wave has no State, scratch or tracing.
type Expander interface {
	Access(*Record) *Access
}

// Kind is what a Record is of.
type Kind uint8

// The kinds.
const (
	GlobalLoad Kind = iota
	GlobalStore
	LDSLoad
	LDSStore
	// These six are scattered: they have a Scatter in place of a Pattern.
	GlobalGather
	GlobalScatter
	LDSGather
	LDSScatter
	GlobalUpdate
	LDSUpdate
	Opens  // the barrier; no other field counts
	Begins // the next workgroup
)

// Space is that of an access.
func (k Kind) Space() Space {
	const inLDS = 1<<LDSLoad | 1<<LDSStore | 1<<LDSGather | 1<<LDSScatter | 1<<LDSUpdate
	return Space(uint32(inLDS) >> (k % 32) & 1)
}

// IsScattered is for the kind of an access.
func (k Kind) IsScattered() bool { return k >= GlobalGather }

// Record is one event. Translated code writes it.
type Record struct {
	// Active is all of the pattern's lanes, unless those have adjacent dwords or the access is scalar.
	Placement
	Operation uint32 // numbers a part of an instruction, within the kernel
	Values    uint16 // where any Scatter is, and then a store's, in ValueUnits
	Wave      uint8
	Kind      Kind
}

// ValueUnit is in bytes.
const ValueUnit = 64

// Stored returns, for each lane in turn, what a store found in memory and what it put there.
func (r *Record) Stored(values []byte) (before, after []byte) {
	var size int
	if at := int(r.Values) * ValueUnit; r.Pattern != nil {
		size, values = int(r.Size)*alu.WaveSize, values[at:]
	} else {
		size, values = int(r.Scatter(values).Size)*alu.WaveSize, values[at+ScatterBytes:]
	}
	return values[:size], values[size : 2*size]
}

// Scatter is where the lanes of an access are, if they have no familiar pattern.
type Scatter struct {
	Offsets       alu.Lanes // from the record's Base, which is the lowest address; 0 in the wave's inactive lanes
	Highest, Size uint32
	Bits          uint32 // those of any active lane's offset
	_             [ValueUnit - 12]byte
}

// ScatterBytes is the size of one.
const ScatterBytes = int(unsafe.Sizeof(Scatter{}))

// Scatter returns that of a scattered access.
func (r *Record) Scatter(values []byte) *Scatter { return ScatterIn(values[int(r.Values)*ValueUnit:]) }

// ScatterIn returns the one at the start of some memory.
func ScatterIn(memory []byte) *Scatter {
	return (*Scatter)(unsafe.Pointer((*[ScatterBytes]byte)(memory)))
}

// Extent holds the bytes of an access, and perhaps more.
func (r *Record) Extent(values []byte) (start, end uint64) {
	if r.Pattern != nil && r.Active == r.Lanes {
		return r.Base, r.Base + uint64(r.Highest) + uint64(r.Size)
	}
	if r.Pattern != nil {
		return r.Hull(r.Size)
	}
	s := r.Scatter(values)
	return r.Base, r.Base + uint64(s.Highest) + uint64(s.Size)
}
