package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A quiet instruction pauses only if it strays from what Frame.Quiet allows. In global memory, that is a second set of
// spans. LDS and scratch have a mark for each byte, and the access is first made on those: a load must find zeros,
// and a store leaves them. Entered directly, the instruction runs like any other.

// Reach is the fields of a Frame that say what its accesses reach.
type Reach struct {
	LDS, Scratch Segment
	Spans        uintptr
}

// mostRegisters is how many one vector access loads or stores.
const mostRegisters = 4

const (
	quietOffset = int(unsafe.Offsetof(Frame{}.Quiet))
	ownOffset   = int(unsafe.Offsetof(Frame{}.own))
	marksOffset = int(unsafe.Offsetof(Frame{}.marks))

	ldsInReach     = int(unsafe.Offsetof(Reach{}.LDS))
	scratchInReach = int(unsafe.Offsetof(Reach{}.Scratch))
	spansInReach   = int(unsafe.Offsetof(Reach{}.Spans))
)

// AllowQuiet is needed before a wave runs code with quiet instructions, once its own memory is set.
func (f *Frame) AllowQuiet(quiet Reach) {
	f.Quiet, f.own, f.Deferred = quiet, Reach{f.LDS, f.Scratch, f.Spans}, quiet.Spans
}

// LeaveQuiet is needed after that code has stopped, which may have been in the middle of such an instruction.
func (f *Frame) LeaveQuiet() {
	f.LDS, f.Scratch, f.Spans = f.own.LDS, f.own.Scratch, f.own.Spans
}

func (t *translator) beforeQuiet(i int, access isa.Access) {
	in := t.code[i].Inst
	if in.Encoding != isa.SMEM && in.Encoding != isa.Global {
		t.accessMarks(i, access)
	}
	t.useSpans(in, quietOffset)
}

// useSpans and useSegments take what an instruction may need from a Reach in the frame.
func (t *translator) useSpans(in *isa.Inst, from int) {
	if in.Encoding != isa.DS && in.Encoding != isa.Scratch {
		t.Do(x86.Load, x86.Quad, x86.AX, frame.At(from+spansInReach))
		t.Do(x86.Store, x86.Quad, x86.AX, frame.At(spansOffset))
	}
}

func (t *translator) useSegments(in *isa.Inst, from int) {
	const size = int(unsafe.Sizeof(Segment{}))
	if in.Encoding == isa.DS || in.Encoding == isa.Flat {
		t.copyBytes(frame.At(ldsOffset), frame.At(from+ldsInReach), size)
	}
	if in.Encoding != isa.DS {
		t.copyBytes(frame.At(scratchOffset), frame.At(from+scratchInReach), size)
	}
}

func (t *translator) accessMarks(i int, access isa.Access) {
	in, done := t.code[i].Inst, t.NewLabel()
	t.jumpIfGlobal(in, done)
	a := vectorAccess{Access: access, index: i, purpose: ofMarks, data: [2]x86.Operand{frame.At(zerosOffset), frame.At(zerosOffset)}}
	registers := (int(access.Size) + 3) / 4
	if access.Direction != isa.Store {
		a.Direction, a.Atomic = isa.Load, ""
		a.data = [2]x86.Operand{frame.At(marksOffset), frame.At(marksOffset + registers*lanesBytes)}
	}
	t.useSegments(in, quietOffset)
	t.callRoutine(a, access.Direction != isa.Update)
	t.useSegments(in, ownOffset)
	if a.Direction == isa.Load {
		t.stopIfMarked(i, registers*len(access.Parts))
	}
	t.Bind(done)
}

func (t *translator) jumpIfGlobal(in *isa.Inst, to x86.Label) {
	if in.Encoding != isa.Flat && in.Encoding != isa.MUBUF {
		return
	}
	marked := t.NewLabel()
	if t.jumpIfScratch(in, marked); in.Encoding == isa.Flat {
		t.jumpIfInAperture(in, alu.SharedBase, marked)
	}
	t.Jump(to)
	t.Bind(marked)
}

// stopIfMarked needs no mask of lanes, as it leaves Frame.marks all zeros.
func (t *translator) stopIfMarked(i, registers int) {
	eachChunk := func(do func(chunk x86.Operand)) {
		for register := range registers {
			for offset := 0; offset < t.waveBytes(); offset += int(t.width) {
				do(frame.At(marksOffset + register*lanesBytes + offset))
			}
		}
	}
	marked := t.outOfLine(func() {
		t.straight(func(b *builder) { eachChunk(func(chunk x86.Operand) { b.store(chunk, b.constant(0)) }) })
		t.stopAt(i)
	})
	t.straight(func(b *builder) {
		all := b.constant(0)
		eachChunk(func(chunk x86.Operand) { all = b.or(all, b.stable(b.load(chunk))) })
		b.jumpIfAny(all, marked)
	})
}

// refreshMarks is for the start of a workgroup. It takes a Segment of whole dwords, and uses AX and CX.
func (t *translator) refreshMarks(segment x86.Operand) {
	const marks, left = x86.AX, x86.CX
	t.Do(x86.Load, x86.Quad, marks, segment.Plus(segmentHost))
	t.Do(x86.Load, x86.Quad, left, segment.Plus(segmentSize))
	t.Vector(x86.BROADCASTD, t.width, temporary, 0, t.Dword(gpuevent.FreshMark*0x01010101).At(), x86.NoImmediate)
	for _, piece := range [...]x86.Width{t.width, 4} {
		top, done := t.Here(), t.NewLabel()
		t.Immediate(x86.Compare, x86.Quad, left.Direct(), int32(piece))
		t.JumpIf(x86.Below, done)
		t.Immediate(x86.Sub, x86.Quad, left.Direct(), int32(piece))
		t.StoreVector(piece, marks.At(0).Indexed(left, 1), temporary)
		t.Jump(top)
		t.Bind(done)
	}
}
