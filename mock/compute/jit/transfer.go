package jit

import (
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// In a transfer, a lane's bytes are at host + uint32(offset + bias), if that sum is at most limit.
const (
	host    = x86.R8
	bias    = x86.R10
	limit   = x86.R11
	pending = x86.R9 // the lanes that are yet to be moved
)

// checkBounds stops the code unless every active lane is within the limit, and aligned.
func (t *translator) checkBounds(alignment int) {
	t.forActiveLanes(func(b *builder, active func(int) value) {
		added, highest, all := b.broadcastRegister(bias), value(0), b.constant(0)
		for offset := 0; offset < lanesBytes; offset += int(b.width) {
			biased := b.and(b.add(b.load(offsets.At(offset)), added), active(offset))
			if all = b.or(all, biased); highest == 0 {
				highest = biased
			} else {
				highest = b.op(x86.PMAXUD, highest, biased)
			}
		}
		faults := b.sub(highest, b.op(x86.PMINUD, highest, b.broadcastRegister(limit)))
		if alignment > 1 {
			faults = b.or(faults, b.and(all, b.constant(uint32(alignment-1))))
		}
		b.jumpIfAny(faults, t.exit)
	})
}

// transfer moves each chunk of the wave with vector instructions if its lanes are all active
// and their addresses adjacent or equal, and the other lanes one by one.
func (t *translator) transfer(r routine) {
	t.checkBounds(1)
	t.Do(x86.Load, x86.Quad, pending, scalarAt(isa.EXEC))
	if r.direction != isa.Update && r.half == isa.Whole {
		for offset := 0; offset < lanesBytes; offset += int(t.width) {
			t.transferChunk(r, offset)
		}
	}
	t.eachPendingLane(func() {
		t.moveLane(r, host.At(0).Indexed(x86.AX, 1), 4)
	})
}

func (t *translator) transferChunk(r routine, offset int) {
	const chunkBits = x86.R11
	next, memory, registers := t.NewLabel(), host.At(0).Indexed(x86.AX, 1), data.At(offset)
	differences := func(b *builder) value { return b.sub(b.load(offsets.At(offset)), b.broadcast(offsets.At(offset))) }
	t.Set(chunkBits, (1<<(t.width/4)-1)<<(offset/4))
	t.Do(x86.Load, x86.Quad, x86.AX, pending.Direct())
	t.Do(x86.And, x86.Quad, x86.AX, chunkBits.Direct())
	t.Do(x86.Compare, x86.Quad, x86.AX, chunkBits.Direct())
	t.JumpIf(x86.NotEqual, next)
	t.Do(x86.Load, x86.Long, x86.AX, offsets.At(offset))
	t.Do(x86.Add, x86.Long, x86.AX, bias.Direct())
	moved, notAdjacent := t.NewLabel(), next
	if r.direction == isa.Load {
		notAdjacent = t.outOfLine(func() {
			t.straight(func(b *builder) {
				b.jumpIfAny(differences(b), next)
				b.loadUniform(r, registers, memory)
			})
			t.Jump(moved)
		})
	}
	if r.size == 12 {
		t.Jump(notAdjacent)
	} else {
		t.straight(func(b *builder) {
			b.jumpIfAny(b.xor(differences(b), b.table(func(i uint32) uint32 { return i * uint32(r.size) })), notAdjacent)
			b.moveAdjacent(r, registers, memory)
		})
	}
	t.Bind(moved)
	t.Do(x86.Xor, x86.Quad, pending, chunkBits.Direct())
	t.Bind(next)
}

func (b *builder) loadUniform(r routine, registers, memory x86.Operand) {
	if r.size == 4 {
		b.store(registers, b.broadcast(memory))
		return
	}
	// Each part is read once into a general register: eight bytes may be an atomic load.
	for done := 0; done < r.size; done += 4 {
		b.effect(0, func(x86.Vec) {
			if done%8 == 0 {
				b.loadPart(r, x86.BX, memory.Plus(done), r.size-done)
			} else {
				b.Shift(x86.Right, x86.Quad, x86.BX, 32)
			}
		})
		b.store(registers.Plus(done/4*lanesBytes), b.broadcastRegister(x86.BX))
	}
}

// loadPart loads up to eight of the bytes that are left, extended as the routine demands.
func (t *translator) loadPart(r routine, reg x86.Reg, from x86.Operand, left int) {
	op, size := x86.Load, x86.Long
	switch {
	case left >= 8:
		size = x86.Quad
	case left == 1 && r.signed:
		op = x86.LoadSignedByte
	case left == 1:
		op = x86.LoadByte
	case left == 2 && r.signed:
		op = x86.LoadSignedWord
	case left == 2:
		op = x86.LoadWord
	}
	t.Do(op, size, reg, from)
}

func (b *builder) moveAdjacent(r routine, registers, memory x86.Operand) {
	switch {
	case r.size < 4 && r.direction == isa.Store:
		b.effect(b.narrow(b.load(registers), uint32(r.size)), func(v x86.Vec) {
			b.StoreVector(b.width/4*x86.Width(r.size), memory, v)
		})
	case r.size < 4:
		widen := [...]x86.VectorOp{1: x86.PMOVZXBD, x86.PMOVZXWD}
		if r.signed {
			widen = [...]x86.VectorOp{1: x86.PMOVSXBD, x86.PMOVSXWD}
		}
		b.store(registers, b.loadWith(widen[r.size], memory))
	case r.direction == isa.Store:
		for i, v := range b.interleave(b.loadAll(registers, r.size/4, lanesBytes)) {
			b.store(memory.Plus(i*int(b.width)), v)
		}
	default:
		for i, v := range b.deinterleave(b.loadAll(memory, r.size/4, int(b.width))) {
			b.store(registers.Plus(i*lanesBytes), v)
		}
	}
}

func (b *builder) loadAll(from x86.Operand, count, stride int) []value {
	values := make([]value, count)
	for i := range values {
		values[i] = b.load(from.Plus(i * stride))
	}
	return values
}

// deinterleave turns vectors of structures of 1, 2 or 4 dwords into a vector for each member.
func (b *builder) deinterleave(v []value) []value {
	switch len(v) {
	case 2:
		half := uint32(b.width / 8)
		inOrder := func(i uint32) uint32 { return i%half/2*4 + i/half*2 + i%2 }
		members := b.joinDoubles(number(v))
		return []value{b.permute(members[0], inOrder), b.permute(members[1], inOrder)}
	case 4:
		first, second := b.deinterleave(v[:2]), b.deinterleave(v[2:])
		even, odd := b.deinterleave([]value{first[0], second[0]}), b.deinterleave([]value{first[1], second[1]})
		return []value{even[0], odd[0], even[1], odd[1]}
	}
	return v
}

// interleave is the reverse of deinterleave.
func (b *builder) interleave(v []value) []value {
	switch len(v) {
	case 2:
		half := uint32(b.width / 8)
		spread := func(i uint32) uint32 { return i/4*2 + i%2 + i/2%2*half }
		structures := b.splitDoubles(number{b.permute(v[0], spread), b.permute(v[1], spread)})
		return structures[:]
	case 4:
		even, odd := b.interleave([]value{v[0], v[2]}), b.interleave([]value{v[1], v[3]})
		return append(b.interleave([]value{even[0], odd[0]}), b.interleave([]value{even[1], odd[1]})...)
	}
	return v
}

// eachPendingLane ends a routine with a loop that has the lane in CX and its biased offset in AX.
func (t *translator) eachPendingLane(body func()) {
	done := t.NewLabel()
	t.Do(x86.Test, x86.Quad, pending, pending.Direct())
	t.JumpIf(x86.Equal, done)
	top := t.Here()
	t.Do(x86.TrailingZeros, x86.Quad, x86.CX, pending.Direct())
	t.Do(x86.Load, x86.Long, x86.AX, offsets.At(0).Indexed(x86.CX, 4))
	t.Do(x86.Add, x86.Long, x86.AX, bias.Direct())
	body()
	t.ClearLowestBit(pending)
	t.JumpIf(x86.NotEqual, top)
	t.Bind(done)
	t.JumpTo(returnTo)
}

// moveLane moves the data of lane CX. Its dwords are stride bytes apart in memory.
func (t *translator) moveLane(r routine, memory x86.Operand, stride int) {
	const part, high = x86.BX, x86.R11
	register := data.At(0).Indexed(x86.CX, 4)
	if r.half == isa.Word1 {
		register = register.Plus(2)
	}
	for done := 0; done < r.size; {
		size := min(r.size-done, 4)
		if r.size-done >= 8 && stride == 4 {
			size = 8
		}
		if r.direction == isa.Load {
			t.loadPart(r, part, memory, size)
			t.storeToLane(r, part, register, size)
		} else {
			t.loadPart(routine{}, part, register, min(size, 4))
			if size == 8 {
				t.Do(x86.Load, x86.Long, high, register.Plus(lanesBytes))
				t.Shift(x86.Left, x86.Quad, high, 32)
				t.Do(x86.Or, x86.Quad, part, high.Direct())
			}
			t.storePart(r, part, memory, size)
		}
		done, memory, register = done+size, memory.Plus(size/4*stride), register.Plus(size/4*lanesBytes)
	}
}

func (t *translator) storeToLane(r routine, part x86.Reg, register x86.Operand, size int) {
	if r.half != isa.Whole {
		t.Do(x86.Store, x86.Word, part, register)
		return
	}
	t.Do(x86.Store, x86.Long, part, register)
	if size == 8 {
		t.Shift(x86.Right, x86.Quad, part, 32)
		t.Do(x86.Store, x86.Long, part, register.Plus(lanesBytes))
	}
}

func (t *translator) storePart(r routine, part x86.Reg, memory x86.Operand, size int) {
	switch {
	case r.direction == isa.Update:
		t.Do(x86.Locked|x86.ExchangeAdd, x86.Size(size), part, memory)
	case size == 1:
		t.Do(x86.StoreByte, x86.Long, part, memory)
	default:
		t.Do(x86.Store, x86.Size(size), part, memory)
	}
}

// transferScratch copies whole rows when the lanes use the same offset, as spills and most locals do.
func (t *translator) transferScratch(r routine) {
	if r.direction == isa.Update {
		t.Jump(t.exit)
		return
	}
	t.checkBounds(min(r.size, 4))
	scattered := t.NewLabel()
	if r.size >= 4 {
		t.jumpUnlessUniform(offsets.At(0), scattered)
		t.Do(x86.Add, x86.Long, x86.AX, bias.Direct())
		t.Shift(x86.Left, x86.Quad, x86.AX, 6)
		t.straight(func(b *builder) {
			for row := 0; row < r.size/4*lanesBytes; row += lanesBytes {
				if memory := host.At(row).Indexed(x86.AX, 1); r.direction == isa.Load {
					b.copyActive(data.At(row), memory)
				} else {
					b.copyActive(memory, data.At(row))
				}
			}
		})
		t.JumpTo(returnTo)
	}
	t.Bind(scattered)
	t.Do(x86.Load, x86.Quad, pending, scalarAt(isa.EXEC))
	t.eachPendingLane(func() {
		t.Do(x86.Load, x86.Long, x86.BX, x86.AX.Direct())
		t.Immediate(x86.And, x86.Long, x86.BX.Direct(), 3)
		t.Do(x86.Sub, x86.Long, x86.AX, x86.BX.Direct())
		t.Shift(x86.Left, x86.Quad, x86.AX, 6)
		t.Do(x86.LoadAddress, x86.Quad, x86.BX, x86.BX.At(0).Indexed(x86.CX, 4))
		t.Do(x86.Add, x86.Quad, x86.AX, x86.BX.Direct())
		t.moveLane(r, host.At(0).Indexed(x86.AX, 1), lanesBytes)
	})
}
