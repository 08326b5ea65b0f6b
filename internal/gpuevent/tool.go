// Package gpuevent is the interface between the executor and the tools that watch kernels run.
//
// A tool subscribes to kinds of event. Code is decoded and translated for the union of a dispatch's
// subscriptions, so an instruction that nobody asked about runs as if there were no tools.
package gpuevent

import (
	"iter"
	"math"
	"slices"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// Events is a set of kinds of event.
type Events uint8

// The kinds of event. Every tool also hears of the start and the end of each workgroup.
const (
	GlobalAccesses  Events = 1 << Global
	LDSAccesses     Events = 1 << LDS
	ScratchAccesses Events = 1 << Scratch
	Barriers        Events = 1 << iota // a wave's arrival or end, and the opening
	Fences                             // cache write-backs and invalidations, but for those of workgroup scope
	ArgumentLoads                      // without it, GlobalAccesses may leave out scalar loads of the kernel's arguments and packet
	// AllowsQuiet may spare a tool that hears all Accesses, and nothing else, those that translated code makes in quiet memory.
	// Wave.Quiet, Workgroup.LDSMarks and Wave.MarkScratch say which memory that is. One tool of a dispatch may have it.
	AllowsQuiet
	// AllowsJournal lets events come late, through Observer.Read.
	AllowsJournal

	Accesses = GlobalAccesses | LDSAccesses | ScratchAccesses | ArgumentLoads
)

// Tool watches one dispatch. It is safe for concurrent use, as workgroups run on several cores.
type Tool interface {
	Subscriptions() Events
	// Begin returns what watches a workgroup that is about to start, or nil to leave it alone.
	Begin(*Workgroup) Observer
}

// Finisher is a Tool that hears of the dispatch's end: after every Observer's, before the program does, and also on failure.
type Finisher interface{ Finish() }

// Workgroup is valid until its Observer's End returns.
type Workgroup struct {
	Index       uint64 // in the order of the grid, x fastest
	ID          [3]uint32
	Size        [3]uint32 // smaller at the grid's far edges
	Items       int
	Waves       int
	WaveSize    int
	LDS         []byte
	ScratchSize uint32 // of each work-item

	// HasNarrowStores says that the kernel's own function may store single bytes or halves to global memory.
	HasNarrowStores bool

	MayBeQuiet bool // AllowsQuiet is in force
	// LDSMarks, which Begin may set, has a byte for each of the first of LDS. There, a store is quiet and clears the
	// marks of its bytes, and any other access is quiet if they are clear. For Next, each has started as FreshMark.
	LDSMarks []uint32

	// These two are empty unless AllowsJournal is in force. Begin may add to LDSWatched: a turn that uses any of
	// that is not orderly. LDSWritten has what the earlier turns have stored in journals.
	LDSWatched, LDSWritten LDSDwords
}

// FreshMark is that of a byte of LDS when its workgroup starts.
const FreshMark = 1

// Lanes returns those of a wave that hold a work-item.
func (g *Workgroup) Lanes(wave int) uint64 { return 1<<min(g.Items-wave*g.WaveSize, g.WaveSize) - 1 }

// Observer hears of one workgroup, on one goroutine. An Access or an Arrival is valid only during the call, and a Wave until End.
// Each event comes before the instruction has any effect, unless it is in a Journal.
type Observer interface {
	Access(*Access)
	// Arrive is a wave reaching a barrier. With a journal, it may come as late as the opening.
	Arrive(*Arrival)
	// Exit is a wave ending. Barriers no longer wait for it. With a journal, it comes only
	// before an opening, and only if the wave has written to LDS since the last.
	Exit(Wave)
	// Open is the barrier letting its waves go on.
	Open()
	Fence(Wave)
	// Step is any instruction of a wave that is traced. It comes before the instruction's other events.
	Step(Wave)
	// Read needs AllowsJournal or Wave.Defer. It may get records that the tool has not asked for. They are valid only during the call.
	Read(*Journal)
	// Next, which needs AllowsJournal or AllowsQuiet, is End and Begin in one. The Workgroup is now a later one of the
	// same size, which may have run for a while. Any between the two had no events but in a Journal's Count, which may take in this one too. It does not follow one that has
	// been traced, nor, with AllowsQuiet, one that has scratch.
	Next()
	// End is the last call, also when the dispatch fails.
	End()
}

// Wave is one wave, stopped before an instruction.
type Wave interface {
	// Number counts within the workgroup.
	Number() int
	PC() Address
	Inst() *isa.Inst
	// State must not be changed.
	State() *alu.Registers
	Site(lane int) Site
	// Following yields some of the instructions that come next if no branch is taken, in
	// this function and in its caller, if it has one. Both stay valid.
	Following() (here, afterReturn iter.Seq[*isa.Inst])
	// WouldSpin reports whether a wave that is about to load would keep loading from that address, and neither
	// move on to new ones nor do what others could see, for as long as it found value there. It is slow.
	WouldSpin(value uint32) bool
	// Global returns the host's view of the global memory from addr to the end of its buffer, or nil if that is out of bounds.
	Global(addr Address) []byte
	// Scratch returns the wave's scratch, in which dword n of each lane lies in row n, of one alu.Lanes.
	Scratch() []uint32
	// Quiet says that the global memory from start to end, around an address, is quiet for this instruction.
	// That lasts until ForgetQuiet is called for a workgroup on the same goroutine, or at most until the dispatch ends.
	Quiet(start, end, around Address)
	ForgetQuiet()
	Deferral() Deferral
	// Defer is Quiet for a deferrable instruction, but its accesses there come through Observer.Read. From then on,
	// all those of such instructions on the goroutine do so, unless they are announced.
	Defer(start, end, around Address)
	// MarkScratch is to the wave's Scratch, until it ends, what LDSMarks is to LDS.
	MarkScratch(marks []uint32)
	// Trace turns Step on or off for this observer, from the next instruction. A traced wave runs many times slower.
	Trace(o Observer, on bool)
}

// Deferral says whether a quiet tool may hear late of an instruction's accesses to global memory.
// None is deferrable in a kernel that has a way to hand over what it stores before it ends.
type Deferral uint8

// The answers.
const (
	Prompt Deferral = iota
	// Deferrable is a store of whole dwords, or a load whose only use is to be the value of one, in the same lanes.
	Deferrable
	// Unloading is the deferrable store that makes such a use.
	Unloading
)

// WouldWait reports whether a wave's load is in a loop that waits for some values to change. It is slow.
func WouldWait(w Wave) bool {
	return slices.ContainsFunc([]uint32{0, 1, math.MaxInt32, math.MaxUint32}, w.WouldSpin)
}

// IsAwaited reports whether a wave waits for its store at once, which is the only mark that a volatile one may have.
func IsAwaited(w Wave) bool {
	following, _ := w.Following()
	for in := range following {
		return in.AwaitsStores()
	}
	return false
}

// Actor is the wave of a frequent event, with what observers would otherwise have to ask it each time.
type Actor struct {
	Wave   Wave
	Number int
	Calls  uint64 // a hash of Site.Callers
}

// Arrival is a wave at a barrier.
type Arrival struct {
	Actor
	PC    Address
	Lanes uint64 // may be empty
	// IsPast says that the barrier has opened. It was the first that some lanes missed, and they have done nothing in LDS since.
	IsPast bool
}

// Access is one contiguous transfer by each of some lanes, in one address space. An instruction makes several
// if it has two parts, if its flat addresses lie in different spaces, or if it loads from global memory into LDS.
// Lanes that a buffer descriptor's range drops are left out. Others may be out of bounds, which the checker reports.
type Access struct {
	Actor
	Space Space
	*isa.Access
	*isa.Part
	Size  uint32 // in bytes; less than the instruction's, if a buffer descriptor cuts it short
	Lanes uint64 // never empty; a scalar access has one

	// A lane's address is Base + High<<32 + Low. For LDS and scratch it is an offset, and only 32 bits count.
	Base      uint64
	Low, High *alu.Lanes
}

// Address returns where a lane's bytes start.
func (a *Access) Address(lane int) Address {
	if a.Space != Global {
		return Address(uint32(a.Base) + a.Low[lane])
	}
	return Address(a.Base + uint64(a.High[lane])<<32 + uint64(a.Low[lane]))
}

// Ignore is an Observer that does nothing, for others to embed.
type Ignore struct{}

// Access implements Observer.
func (Ignore) Access(*Access) {}

// Arrive implements Observer.
func (Ignore) Arrive(*Arrival) {}

// Exit implements Observer.
func (Ignore) Exit(Wave) {}

// Open implements Observer.
func (Ignore) Open() {}

// Fence implements Observer.
func (Ignore) Fence(Wave) {}

// Step implements Observer.
func (Ignore) Step(Wave) {}

// Read implements Observer.
func (Ignore) Read(*Journal) {}

// Next implements Observer.
func (Ignore) Next() {}

// End implements Observer.
func (Ignore) End() {}
