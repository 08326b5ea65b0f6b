package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// Frame is the state of one wave that translated code works on.
type Frame struct {
	turn turn // first, as a Team has one there too

	// The vectors come next, where the allocator aligns them.
	IDs          [3]alu.Lanes // what the first vector registers start as
	firstScalars [StartScalars]uint32
	lastScalars  [lastScalars]uint32

	shuffled alu.Lanes // a copy of the register that a cross-lane instruction reads, or a buffer's offsets
	permuted alu.Lanes // see permute.go
	zeros    [mostRegisters]alu.Lanes
	marks    [mostRegisters]alu.Lanes // what a quiet load finds
	factors  [factorRows]alu.Lanes    // those of a matrix instruction, unpacked
	spills   [maxSpills][16]uint32

	loaded, stored dwordRow // in this turn; see screen.go

	alu.Registers

	// Budget is what is left of the time slice, in instructions. Loops and polls spend it.
	Budget int64
	// Polls counts the accesses that looked like waiting for someone else.
	Polls int64
	// Arrived is set from a wave's arrival at the barrier until that opens.
	Arrived bool

	Conduct  Conduct
	Presence Presence

	LDS     Segment
	Scratch Segment // dword n of each lane lies in row n, which is one alu.Lanes
	Spans   uintptr // the *Spans of the worker that runs the wave
	Quiet   Reach   // the marks of LDS and scratch, which are laid out as those are and no larger; and the quiet spans
	own     Reach   // for a quiet instruction to put back

	Deferred uintptr // see deferral.go

	lanes uint64 // those that take part in an access
	exit  Exit

	unsampled  int32      // see shape.go
	lastStores [8]uintptr // by instruction, for prefetching
}

// NewFrame returns a frame for the wave of some number in its workgroup. Each starts at another
// place in a page, since the same registers of all would otherwise compete for a few lines of cache.
func NewFrame(number int) *Frame {
	const page, step = 4096, 640
	memory := make([]uint64, (unsafe.Sizeof(Frame{})+page)/8)
	return (*Frame)(unsafe.Pointer(&memory[number*step%page/8]))
}

// Segment is memory that is addressed by offset. Its owner keeps it alive.
type Segment struct {
	Host uintptr
	Size uint64 // for scratch, of one lane's part
	// HasMargins says that Margin bytes on either side may be read and written back.
	HasMargins bool
}

// Margin is as far as the inactive lanes of an access to adjacent dwords reach.
const Margin = lanesBytes

// PollCost is what a polling access takes from Frame.Budget, so that waiting waves yield soon.
const PollCost = 256

// Span is a range of GPU addresses that may be accessed without further checks.
type Span struct {
	Start, End uint64
	ToHost     uint64 // added to a GPU address, gives this process's
}

// Holds reports whether size bytes at addr are all inside.
func (s *Span) Holds(addr, size uint64) bool {
	return addr >= s.Start && addr < s.End && size <= s.End-addr
}

// Spans remembers the span that each memory instruction used last. Instructions
// may share a slot, as those with an odd number write and the others only read.
type Spans [1024]Span

// frame is the register that points at the Frame throughout.
const frame = x86.DI

// Where things are in a Frame.
const (
	shuffledOffset  = int(unsafe.Offsetof(Frame{}.shuffled))
	permutedOffset  = int(unsafe.Offsetof(Frame{}.permuted))
	zerosOffset     = int(unsafe.Offsetof(Frame{}.zeros))
	factorsOffset   = int(unsafe.Offsetof(Frame{}.factors))
	spillsOffset    = int(unsafe.Offsetof(Frame{}.spills))
	vectorsOffset   = int(unsafe.Offsetof(Frame{}.V))
	scalarsOffset   = int(unsafe.Offsetof(Frame{}.S))
	sccOffset       = int(unsafe.Offsetof(Frame{}.SCC))
	budgetOffset    = int(unsafe.Offsetof(Frame{}.Budget))
	arrivedOffset   = int(unsafe.Offsetof(Frame{}.Arrived))
	pollsOffset     = int(unsafe.Offsetof(Frame{}.Polls))
	ldsOffset       = int(unsafe.Offsetof(Frame{}.LDS))
	scratchOffset   = int(unsafe.Offsetof(Frame{}.Scratch))
	lanesOffset     = int(unsafe.Offsetof(Frame{}.lanes))
	unsampledOffset = int(unsafe.Offsetof(Frame{}.unsampled))
	exitOffset      = int(unsafe.Offsetof(Frame{}.exit))
	spansOffset     = int(unsafe.Offsetof(Frame{}.Spans))

	segmentHost       = int(unsafe.Offsetof(Segment{}.Host))
	segmentSize       = int(unsafe.Offsetof(Segment{}.Size))
	segmentHasMargins = int(unsafe.Offsetof(Segment{}.HasMargins))
	spanStart         = int(unsafe.Offsetof(Span{}.Start))
	spanEnd           = int(unsafe.Offsetof(Span{}.End))
	spanToHost        = int(unsafe.Offsetof(Span{}.ToHost))
	spanBytes         = int(unsafe.Sizeof(Span{}))
	lanesBytes        = int(unsafe.Sizeof(alu.Lanes{}))
)

func scalarAt(reg uint16) x86.Operand { return frame.At(scalarsOffset + 4*int(reg)) }
func vectorAt(reg uint16) x86.Operand { return frame.At(vectorsOffset + lanesBytes*int(reg)) }
