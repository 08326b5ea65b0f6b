package jit

import (
	"math/bits"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// Successive active lanes with one global address make one access, as on a GPU. Were they moved one by one, a late
// lane could undo another core's answer to the first, and a value that the compiler takes to be uniform could vary.

// coalescesRuns reports whether the rule holds for part of a wave too. For a load that no
// other core may answer it does not, as looking for such lanes would slow every gather.
func (r routine) coalescesRuns() bool { return r.direction == isa.Store || r.bypassesCache }

// jumpIfLanesMayCoalesce may also jump if none do.
func (t *translator) jumpIfLanesMayCoalesce(r routine, to x86.Label) {
	if !r.coalescesRuns() {
		t.Do(x86.TrailingZeros, x86.Quad, x86.CX, pending.Direct())
		t.Do(x86.Load, x86.Long, x86.AX, offsets.At(0).Indexed(x86.CX, 4))
		t.Do(x86.LeadingZeros, x86.Quad, x86.CX, pending.Direct())
		t.Immediate(x86.Xor, x86.Long, x86.CX.Direct(), alu.WaveSize-1)
		t.Do(x86.Compare, x86.Long, x86.AX, offsets.At(0).Indexed(x86.CX, 4))
		t.JumpIf(x86.Equal, to)
		return
	}
	t.Do(x86.LoadAddress, x86.Quad, x86.AX, pending.At(-1))
	t.Do(x86.Or, x86.Quad, x86.AX, pending.Direct())
	t.Immediate(x86.Add, x86.Quad, x86.AX.Direct(), 1)
	t.Do(x86.Test, x86.Quad, x86.AX, pending.Direct())
	t.JumpIf(x86.NotEqual, to) // there is a gap among the lanes
	t.forLanes(accessLanes(), func(b *builder, active func(int) value) {
		repeats := b.constant(0)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			repeats = b.or(repeats, b.and(b.equal(b.load(offsets.At(offset)), b.load(offsets.At(offset+4))), active(offset)))
		}
		b.jumpIfAny(repeats, to)
	})
}

// transferCoalesced moves the pending lanes one by one, and touches memory once for each run of them.
func (t *translator) transferCoalesced(r routine, memory x86.Operand) {
	if register := data.At(0).Indexed(x86.CX, 4); r.direction == isa.Store {
		t.storeLastOfEachRun(r, register, memory)
	} else {
		t.loadOnceForEachRun(r, register, memory)
	}
	t.finish()
}

func (t *translator) storeLastOfEachRun(r routine, register, memory x86.Operand) {
	const next = x86.BX
	t.eachLane(pending, func() {
		store, done := t.NewLabel(), t.NewLabel()
		t.Do(x86.Load, x86.Quad, next, pending.Direct())
		t.ClearLowestBit(next)
		t.JumpIf(x86.Equal, store)
		t.Do(x86.TrailingZeros, x86.Quad, next, next.Direct())
		t.Do(x86.Load, x86.Long, next, offsets.At(0).Indexed(next, 4))
		t.Do(x86.Compare, x86.Long, next, offsets.At(0).Indexed(x86.CX, 4))
		t.JumpIf(x86.Equal, done)
		t.Bind(store)
		t.moveLane(r, register, memory, 4)
		t.Bind(done)
	})
}

func (t *translator) loadOnceForEachRun(r routine, register, memory x86.Operand) {
	const previous = x86.R15
	loaded := frame.At(factorsOffset)
	t.Set(previous, 1<<32) // no offset
	t.eachLane(pending, func() {
		isLoaded := t.NewLabel()
		t.Do(x86.Compare, x86.Quad, previous, x86.AX.Direct())
		t.JumpIf(x86.Equal, isLoaded)
		if t.Do(x86.Load, x86.Quad, previous, x86.AX.Direct()); r.size < 4 {
			t.loadPart(r, x86.BX, memory, r.size)
			t.storePart(x86.BX, loaded, r.size)
		} else {
			t.copyBytes(loaded, memory, r.size)
		}
		t.Bind(isLoaded)
		t.moveLane(r, register, loaded, 4)
	})
}

func (s *shape) hasOneAddress() bool { return s.lanes != 0 && s.distances == [alu.WaveSize]int32{} }

// mayLoadTwice reports whether a shape's routine, which reads memory for each chunk, could part lanes that must coalesce.
func (s *shape) mayLoadTwice() bool {
	return s.bypassesCache && !s.isInLDS() && !s.hasOneAddress() && len(s.starts(s.lanes, nil)) < bits.OnesCount64(s.lanes)
}
