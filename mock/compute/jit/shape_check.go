package jit

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A shape's routine has these arguments, besides those in memory.go.
const (
	link       = x86.R11 // points at the routine's place in its site's chain
	secondBase = x86.R10
	secondData = x86.R15
)

// While it checks, it has the lowest offset or address, and how many bytes from there it touches.
const (
	lowest = x86.AX
	extent = x86.BX
)

func (t *translator) emitShape(s *shape) {
	miss := t.outOfLine(func() {
		t.Immediate(x86.Add, x86.Quad, link.Direct(), 8)
		t.JumpVia(link.At(0))
	})
	if s.journals {
		t.requireRoom(journalOf(s.space()), s.direction == isa.Store)
	}
	first := offsets.At(4 * bits.TrailingZeros64(s.lanes))
	if s.lanes == 0 {
		first = offsets.At(0).Indexed(x86.R13, 4)
		t.matchAdjacent(s, x86.R13, miss)
	} else {
		t.matchDistances(s, miss)
	}
	if s.isInLDS() {
		t.locateInLDS(s, first, miss)
	} else {
		t.locateInSpan(s, first, miss)
	}
	if s.lanes == 0 {
		t.Shift(x86.Left, x86.Long, x86.R13, 2)
		t.Do(x86.Sub, x86.Quad, host, x86.R13.Direct())
		if s.paired {
			t.Do(x86.Sub, x86.Quad, secondBase, x86.R13.Direct())
		}
	}
	t.Pop(returnTo)
	if !s.isInLDS() {
		t.prefetch(s)
		t.awaitStores(s.routine)
	}
	if s.journals {
		t.journalAccess(s)
	}
	t.moveShape(s, data, host)
	if s.paired {
		t.moveShape(s, secondData, secondBase)
	}
	t.finish()
}

// prefetch asks for what later waves are likely to want, as the CPU cannot see that far ahead. If the
// lanes are together, that is what follows them. If they are in rows, it is the rows of a neighbouring tile.
func (t *translator) prefetch(s *shape) {
	const line, mostLines, together, farAhead = 64, 16, 1024, 2048
	var lines []int32
	for _, start := range s.starts(s.lanes, nil) {
		lines = append(lines, start&^(line-1))
	}
	if lines = slices.Compact(lines); len(lines) > mostLines || s.reach() <= 16 {
		return
	}
	wanted := host.At(2 * line)
	switch {
	case s.reach() <= together:
		wanted = host.At(farAhead)
	case s.journals && s.direction == isa.Store:
		wanted = t.extrapolate()
	}
	for _, at := range lines {
		t.Prefetch(wanted.Plus(int(at)))
	}
}

// extrapolate guesses where the wave's instruction will store two times from now. That is for one that
// must wait for what it replaces, and may go down the rows as well as along them. It uses AX and CX.
func (t *translator) extrapolate() x86.Operand {
	last := frame.At(int(unsafe.Offsetof(Frame{}.lastStores))).Indexed(x86.CX, 8)
	t.Do(x86.Load, x86.Long, x86.CX, resumeAt.Direct())
	t.Immediate(x86.And, x86.Long, x86.CX.Direct(), int32(len(Frame{}.lastStores)-1))
	t.Do(x86.Load, x86.Quad, x86.AX, host.Direct())
	t.Do(x86.Sub, x86.Quad, x86.AX, last)
	t.Do(x86.Store, x86.Quad, host, last)
	return host.At(0).Indexed(x86.AX, 2)
}

func (s *shape) isInLDS() bool { return s.addressing == ldsOffsets || s.flatLDS }

func (s *shape) hasHighDwords() bool {
	return s.addressing == flatAddresses || s.addressing == globalAddresses
}

// reach is how far past the lowest address the routine may read or write. Loads take at least a dword, or four for three.
func (s *shape) reach() int32 {
	end := slices.Max(s.distances[:]) + int32(s.size)
	switch {
	case s.direction == isa.Store && !s.journals:
	case s.size < 4:
		return (end + 3) &^ 3
	case s.size == 12:
		return max(end, 16)
	}
	return end
}

// chunkLanes returns the part of a lane mask for the chunk that starts at a lane.
func (t *translator) chunkLanes(lanes uint64, first int) uint32 {
	return uint32(lanes>>first) & (1<<(t.width/4) - 1)
}

func (t *translator) matchDistances(s *shape, miss x86.Label) {
	first := bits.TrailingZeros64(s.lanes)
	if bits.OnesCount64(s.lanes) == t.WaveSize {
		t.compareMask(scalarAt(isa.EXEC), allLanes)
	} else {
		t.Set(x86.AX, s.lanes)
		t.withExec(x86.Compare, x86.AX)
	}
	t.JumpIf(x86.NotEqual, miss)
	if bits.OnesCount64(s.lanes) > 1 {
		t.straight(func(b *builder) {
			b.matchOffsets(s, offsets.At(4*first), b.broadcast(offsets.At(4*first)), miss, func(lane int) (distances, active value) {
				lanes := b.chunkLanes(s.lanes, lane)
				return b.table(func(i uint32) uint32 { return uint32(s.distances[lane+int(i)] - s.distances[first]) }),
					b.table(func(i uint32) uint32 { return -(lanes >> i & 1) })
			})
		})
	}
	t.Do(x86.Load, x86.Long, lowest, offsets.At(4*first))
	if s.distances[first] != 0 {
		t.Immediate(x86.Sub, x86.Long, lowest.Direct(), s.distances[first])
	}
	t.Set(extent, uint64(s.reach()))
}

// matchAdjacent leaves the first active lane's number in a register.
func (t *translator) matchAdjacent(s *shape, first x86.Reg, miss x86.Label) {
	t.withExec(x86.TrailingZeros, first)
	t.JumpIf(x86.Below, miss)
	at := offsets.At(0).Indexed(first, 4)
	t.Do(x86.Load, x86.Long, lowest, at)
	t.Do(x86.Load, x86.Long, x86.CX, first.Direct())
	t.Shift(x86.Left, x86.Long, x86.CX, 2)
	t.straight(func(b *builder) {
		if b.width != 64 {
			b.matchBySigns(s, at, b.sub(b.broadcast(at), b.broadcastRegister(x86.CX)), miss)
			return
		}
		b.matchOffsets(s, at, b.sub(b.broadcast(at), b.broadcastRegister(x86.CX)), miss, func(lane int) (distances, active value) {
			return b.table(func(i uint32) uint32 { return 4 * (uint32(lane) + i) }), b.activeAt(4 * lane)
		})
	})
	t.withExec(x86.LeadingZeros, x86.CX)
	t.Set(extent, uint64(t.WaveSize))
	t.Do(x86.Sub, x86.Long, extent, x86.CX.Direct())
	t.Do(x86.Sub, x86.Long, extent, first.Direct())
	t.Shift(x86.Left, x86.Long, extent, 2)
}

// matchOffsets jumps unless each active lane's offset is origin plus its distance, and any high dword is as in the first.
func (b *builder) matchOffsets(s *shape, first x86.Operand, origin value, miss x86.Label, chunk func(lane int) (distances, active value)) {
	high, differences := b.broadcast(first.Plus(lanesBytes)), b.constant(0)
	for lane := 0; lane < b.WaveSize; lane += int(b.width / 4) {
		distances, active := chunk(lane)
		wrong := b.constant(0)
		if b.is(active, allOnes) {
			wrong, differences = differences, wrong
		}
		wrong = b.or(wrong, b.xor(b.add(origin, distances), b.stable(b.load(offsets.At(4*lane)))))
		if s.hasHighDwords() {
			wrong = b.or(wrong, b.xor(high, b.stable(b.load(offsets.At(4*lane+lanesBytes)))))
		}
		differences = b.or(differences, b.and(wrong, active))
	}
	b.jumpIfAny(differences, miss)
}

// matchBySigns is matchOffsets for adjacent dwords, on AVX2.
func (b *builder) matchBySigns(s *shape, first x86.Operand, origin value, miss x86.Label) {
	high, wrong := b.broadcast(first.Plus(lanesBytes)), b.constant(0)
	for lane := 0; lane < b.WaveSize; lane += int(b.width / 4) {
		expected := b.add(origin, b.table(func(i uint32) uint32 { return 4 * (uint32(lane) + i) }))
		right := b.equal(expected, b.stable(b.load(offsets.At(4*lane))))
		if s.hasHighDwords() {
			right = b.and(right, b.equal(high, b.stable(b.load(offsets.At(4*lane+lanesBytes)))))
		}
		wrong = b.or(wrong, b.andNot(b.activeSigns(lane), right))
	}
	b.jumpIfAny(b.signs(wrong), miss)
}

// locateInLDS turns base, and secondBase, into where the lowest address is in this process.
func (t *translator) locateInLDS(s *shape, first x86.Operand, miss x86.Label) {
	if s.flatLDS {
		t.Immediate(x86.Compare, x86.Long, first.Plus(lanesBytes), alu.SharedBase>>32)
		t.JumpIf(x86.NotEqual, miss)
	}
	bases := []x86.Reg{base, secondBase}
	if !s.paired {
		bases = bases[:1]
	}
	for _, reg := range bases {
		t.Do(x86.LoadAddress, x86.Long, x86.CX, lowest.At(0).Indexed(reg, 1))
		t.Do(x86.Add, x86.Quad, x86.CX, extent.Direct())
		t.Do(x86.Compare, x86.Quad, x86.CX, frame.At(ldsOffset+segmentSize))
		t.JumpIf(x86.Above, miss)
	}
	for _, reg := range bases {
		t.Do(x86.Add, x86.Long, reg, lowest.Direct())
		t.Do(x86.Add, x86.Quad, reg, frame.At(ldsOffset+segmentHost))
	}
}

// locateInSpan turns base into where the lowest address is in this process.
func (t *translator) locateInSpan(s *shape, first x86.Operand, miss x86.Label) {
	const end = x86.CX
	if s.addressing == bufferOffsets {
		t.Do(x86.Add, x86.Long, lowest, base.Direct())
	}
	t.Do(x86.LoadAddress, x86.Quad, end, lowest.At(-1).Indexed(extent, 1))
	t.Shift(x86.Right, x86.Quad, end, 32)
	t.JumpIf(x86.NotEqual, miss) // the offsets wrap
	switch {
	case s.addressing == bufferOffsets:
		t.locateInBuffer(s.routine, miss)
	case s.hasHighDwords():
		t.Do(x86.Load, x86.Long, x86.CX, first.Plus(lanesBytes))
		t.Shift(x86.Left, x86.Quad, x86.CX, 32)
		t.Do(x86.Add, x86.Quad, lowest, x86.CX.Direct())
		fallthrough
	default:
		t.Do(x86.Add, x86.Quad, lowest, base.Direct())
	}
	t.Do(x86.Compare, x86.Quad, lowest, span.At(spanStart))
	t.JumpIf(x86.Below, miss)
	t.Do(x86.Add, x86.Quad, extent, lowest.Direct())
	t.JumpIf(x86.Below, miss)
	t.Do(x86.Compare, x86.Quad, extent, span.At(spanEnd))
	t.JumpIf(x86.Above, miss)
	t.Do(x86.Load, x86.Quad, host, span.At(spanToHost))
	t.Do(x86.Add, x86.Quad, host, lowest.Direct())
}

// locateInBuffer turns the lowest offset into an address, if every lane is in the buffer's range.
func (t *translator) locateInBuffer(r routine, miss x86.Label) {
	t.Immediate(x86.Compare, x86.Long, descriptor.At(4), 0)
	t.JumpIf(x86.Less, miss) // isa.BufferSwizzled is the sign
	t.requirePlainBuffer(r, miss)
	t.Do(x86.Add, x86.Quad, lowest, scalarOffset.Direct())
	t.Do(x86.Load, x86.Long, x86.CX, descriptor.At(8))
	t.Do(x86.Sub, x86.Quad, x86.CX, extent.Direct())
	t.Do(x86.Compare, x86.Quad, lowest, x86.CX.Direct())
	t.JumpIf(x86.Greater, miss)
	t.Do(x86.Load, x86.Long, x86.CX, descriptor.At(0))
	t.Do(x86.Add, x86.Quad, lowest, x86.CX.Direct())
	t.Do(x86.LoadWord, x86.Long, x86.CX, descriptor.At(4))
	t.Shift(x86.Left, x86.Quad, x86.CX, 32)
	t.Do(x86.Add, x86.Quad, lowest, x86.CX.Direct())
}
