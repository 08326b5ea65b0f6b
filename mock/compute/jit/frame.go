// Package jit translates GPU functions to x86-64 vector code. It covers the common
// instructions in their common cases, and hands everything else back to its caller.
package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// Frame is the state of one wave that translated code works on.
type Frame struct {
	// The vectors come first, where the allocator aligns them.
	shuffled alu.Lanes // a copy of the register that a cross-lane instruction reads
	zeros    alu.Lanes
	spills   [maxSpills][16]uint32

	alu.Registers

	// Budget is what is left of the time slice, in instructions. Loops and polls spend it.
	Budget int64
	// Polls counts the accesses that looked like waiting for someone else.
	Polls int64

	LDS     Segment
	Scratch Segment // dword n of each lane lies in row n, which is one alu.Lanes
	Spans   uintptr // the *Spans of the worker that runs the wave
}

// Segment is memory that is addressed by offset. Its owner keeps it alive.
type Segment struct {
	Host uintptr
	Size uint64 // for scratch, of one lane's part
}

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
	shuffledOffset = int(unsafe.Offsetof(Frame{}.shuffled))
	zerosOffset    = int(unsafe.Offsetof(Frame{}.zeros))
	spillsOffset   = int(unsafe.Offsetof(Frame{}.spills))
	vectorsOffset  = int(unsafe.Offsetof(Frame{}.V))
	scalarsOffset  = int(unsafe.Offsetof(Frame{}.S))
	sccOffset      = int(unsafe.Offsetof(Frame{}.SCC))
	budgetOffset   = int(unsafe.Offsetof(Frame{}.Budget))
	pollsOffset    = int(unsafe.Offsetof(Frame{}.Polls))
	ldsOffset      = int(unsafe.Offsetof(Frame{}.LDS))
	scratchOffset  = int(unsafe.Offsetof(Frame{}.Scratch))
	spansOffset    = int(unsafe.Offsetof(Frame{}.Spans))

	segmentHost = int(unsafe.Offsetof(Segment{}.Host))
	segmentSize = int(unsafe.Offsetof(Segment{}.Size))
	spanStart   = int(unsafe.Offsetof(Span{}.Start))
	spanEnd     = int(unsafe.Offsetof(Span{}.End))
	spanToHost  = int(unsafe.Offsetof(Span{}.ToHost))
	spanBytes   = int(unsafe.Sizeof(Span{}))
	lanesBytes  = int(unsafe.Sizeof(alu.Lanes{}))
)

func scalarAt(reg uint16) x86.Operand { return frame.At(scalarsOffset + 4*int(reg)) }
func vectorAt(reg uint16) x86.Operand { return frame.At(vectorsOffset + lanesBytes*int(reg)) }
