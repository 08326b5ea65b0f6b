package jit

import (
	"github.com/hsasan/hsasan/mock/compute/alu"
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
func (t *translator) checkBounds(alignment int) { t.jumpIfOutside(alignment, t.exit()) }

func (t *translator) jumpIfOutside(alignment int, to x86.Label) {
	t.forLanes(accessLanes(), func(b *builder, active func(int) value) {
		added, highest, all := b.broadcastRegister(bias), value(0), b.constant(0)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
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
		b.jumpIfAny(faults, to)
	})
}

// checkLDSBounds is checkBounds, but lets lanes that are in alu.DroppedLDS load zeros and store nothing.
func (t *translator) checkLDSBounds(r routine) {
	const dropped = x86.R15
	done := t.NewLabel()
	t.jumpIfOutside(1, t.outOfLine(func() {
		t.Set(dropped, 0)
		t.straight(func(b *builder) {
			added := b.sub(b.broadcastRegister(bias), b.constant(alu.DroppedLDS))
			for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
				b.collect(b.below(b.add(b.load(offsets.At(offset)), added), b.constant(alu.DroppedLDSSize)), func() {
					b.Shift(x86.Left, x86.Quad, x86.AX, offset/4)
					b.Do(x86.Or, x86.Quad, dropped, x86.AX.Direct())
				})
			}
		})
		t.Do(x86.And, x86.Quad, dropped, accessLanes())
		t.Do(x86.Xor.Reversed(), x86.Quad, dropped, accessLanes())
		if t.checkBounds(1); r.direction == isa.Load {
			t.Do(x86.Load, x86.Quad, pending, accessLanes())
			t.Do(x86.Store, x86.Quad, dropped, accessLanes())
			t.zeroLanes(r)
			t.Do(x86.Store, x86.Quad, pending, accessLanes())
		}
		t.Jump(done)
	}))
	t.Bind(done)
}

// transfer moves the wave a chunk at a time, in order, so that the highest of colliding stores wins.
func (t *translator) transfer(r routine) {
	const chunkLanes = x86.R15
	lanes, memory := int(t.width/4), host.At(0).Indexed(x86.AX, 1)
	switch isInLDS := r.addressing == unsharedHostOffsets; {
	case isInLDS && r.scattered:
		t.checkBounds(min(r.size, 4))
	case isInLDS:
		t.checkLDSBounds(r)
	default:
		t.checkBounds(1)
	}
	if r.scattered {
		t.journalScattered(r)
	}
	if t.Do(x86.Load, x86.Quad, pending, accessLanes()); r.addressing == hostOffsets {
		t.awaitStores(r)
		t.jumpIfLanesMayCoalesce(r, t.outOfLine(func() { t.transferCoalesced(r, memory) }))
	}
	top, next := t.Here(), t.NewLabel()
	t.Do(x86.Load, x86.Long, chunkLanes, pending.Direct())
	t.Immediate(x86.And, x86.Long, chunkLanes.Direct(), 1<<lanes-1)
	t.Immediate(x86.Compare, x86.Long, chunkLanes.Direct(), 1<<lanes-1)
	t.JumpIf(x86.NotEqual, t.outOfLine(func() {
		t.eachLane(chunkLanes, func() { t.moveLane(r, data.At(0).Indexed(x86.CX, 4), memory, 4) })
		t.Jump(next)
	}))
	t.transferFullChunk(r, memory, next)
	t.Bind(next)
	t.Immediate(x86.Add, x86.Quad, offsets.Direct(), int32(t.width))
	t.Immediate(x86.Add, x86.Quad, data.Direct(), int32(t.width))
	t.Shift(x86.Right, x86.Quad, pending, lanes)
	t.JumpIf(x86.NotEqual, top)
	t.finish()
}

// awaitStores comes before a global access. A GPU orders an atomic load after a
// store by waiting for that, with no fence between them, and x86 would let it pass.
func (t *translator) awaitStores(r routine) {
	if r.bypassesCache {
		t.Fence()
	}
}

// transferFullChunk uses vector instructions if the lanes' addresses are adjacent or equal.
func (t *translator) transferFullChunk(r routine, memory x86.Operand, next x86.Label) {
	differences := func(b *builder) value { return b.sub(b.load(offsets.At(0)), b.broadcast(offsets.At(0))) }
	scattered := t.outOfLine(func() {
		for lane := range int(t.width / 4) {
			t.loadOffset(offsets.At(4 * lane))
			t.moveLane(r, data.At(4*lane), memory, 4)
		}
		t.Jump(next)
	})
	if r.half != isa.Whole {
		t.Jump(scattered)
		return
	}
	t.loadOffset(offsets.At(0))
	notAdjacent := scattered
	if r.direction == isa.Load {
		notAdjacent = t.outOfLine(func() {
			t.straight(func(b *builder) {
				b.jumpIfAny(differences(b), scattered)
				b.loadUniform(r, data.At(0), memory)
			})
			t.Jump(next)
		})
	}
	if r.size == 12 {
		t.Jump(notAdjacent)
		return
	}
	t.straight(func(b *builder) {
		b.jumpIfAny(b.xor(differences(b), b.table(func(i uint32) uint32 { return i * uint32(r.size) })), notAdjacent)
		if r.direction == isa.Store {
			b.storeAdjacent(r, data.At(0), memory)
			return
		}
		for i, v := range b.loadAdjacent(r, memory) {
			b.store(data.At(i*lanesBytes), v)
		}
	})
}

// loadOffset puts a lane's biased offset in AX.
func (t *translator) loadOffset(from x86.Operand) {
	t.Do(x86.Load, x86.Long, x86.AX, from)
	t.Do(x86.Add, x86.Long, x86.AX, bias.Direct())
}

func (b *builder) loadUniform(r routine, registers, memory x86.Operand) {
	if r.size == 4 {
		b.store(registers, b.broadcast(memory))
		return
	}
	if r.size == 16 { // in one piece, as in moveQuad
		quad := b.loadWith(x86.BROADCAST128, memory)
		for i := range 4 {
			b.store(registers.Plus(i*lanesBytes), b.opWith(x86.PSHUFD, 0, quad, 0x55*i))
		}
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

// loadAdjacent returns a chunk of each register.
func (b *builder) loadAdjacent(r routine, memory x86.Operand) []value {
	if r.size >= 4 {
		return b.deinterleave(b.loadAll(memory, r.size/4, int(b.width)))
	}
	widen := [...]x86.VectorOp{1: x86.PMOVZXBD, x86.PMOVZXWD}
	if r.signed {
		widen = [...]x86.VectorOp{1: x86.PMOVSXBD, x86.PMOVSXWD}
	}
	return []value{b.loadWith(widen[r.size], memory)}
}

func (b *builder) storeAdjacent(r routine, registers, memory x86.Operand) {
	if r.size < 4 {
		b.effect(b.narrow(b.load(registers), uint32(r.size)), func(v x86.Vec) {
			b.StoreVector(b.width/4*x86.Width(r.size), memory, v)
		})
		return
	}
	for i, v := range b.interleave(b.loadAll(registers, r.size/4, lanesBytes)) {
		b.store(memory.Plus(i*int(b.width)), v)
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
		if b.width == 64 {
			return b.shuffleTwo(v, func(n, i uint32) uint32 { return 2*i + n })
		}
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

// shuffleTwo makes two vectors on AVX-512. Dword i of the nth is dword from(n, i) of the two that are given.
func (b *builder) shuffleTwo(v []value, from func(n, i uint32) uint32) (shuffled []value) {
	for n := range uint32(2) {
		shuffled = append(shuffled, b.accumulate(x86.PERMT2D, v[0], b.table(func(i uint32) uint32 { return from(n, i) }), v[1]))
	}
	return shuffled
}

// interleave is the reverse of deinterleave.
func (b *builder) interleave(v []value) []value {
	switch len(v) {
	case 2:
		if b.width == 64 {
			return b.shuffleTwo(v, func(n, i uint32) uint32 { return 8*n + i/2 + i%2*16 })
		}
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

// eachLane empties a mask in a loop that has the lane in CX and its biased offset in AX.
func (t *translator) eachLane(mask x86.Reg, body func()) {
	done := t.NewLabel()
	t.Do(x86.Test, x86.Quad, mask, mask.Direct())
	t.JumpIf(x86.Equal, done)
	top := t.Here()
	t.Do(x86.TrailingZeros, x86.Quad, x86.CX, mask.Direct())
	t.loadOffset(offsets.At(0).Indexed(x86.CX, 4))
	body()
	t.ClearLowestBit(mask)
	t.JumpIf(x86.NotEqual, top)
	t.Bind(done)
}

// moveLane moves one lane's data, whose dwords are stride bytes apart in memory.
func (t *translator) moveLane(r routine, register, memory x86.Operand, stride int) {
	const part = x86.BX
	if r.size == 16 && stride == 4 {
		t.moveQuad(r, register, memory)
		return
	}
	if r.half == isa.Word1 && !r.clears {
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
			t.loadFromLane(part, register, size, limit)
			t.storePart(part, memory, size)
		}
		done, memory, register = done+size, memory.Plus(size/4*stride), register.Plus(size/4*lanesBytes)
	}
}

// moveQuad moves sixteen bytes in one piece, as they may be an atomic load or store.
func (t *translator) moveQuad(r routine, register, memory x86.Operand) {
	if r.direction == isa.Load {
		t.LoadVector(16, temporary, memory)
		for i := range 4 {
			t.Vector(x86.PEXTRD, 16, temporary, 0, register.Plus(i*lanesBytes), i)
		}
		return
	}
	t.Vector(x86.MOVD, 16, temporary, 0, register, x86.NoImmediate)
	for i := 1; i < 4; i++ {
		t.Vector(x86.PINSRD, 16, temporary, temporary, register.Plus(i*lanesBytes), i)
	}
	t.StoreVector(16, memory, temporary)
}

// loadFromLane loads up to eight bytes, which takes a spare register.
func (t *translator) loadFromLane(part x86.Reg, register x86.Operand, size int, spare x86.Reg) {
	t.loadPart(routine{}, part, register, min(size, 4))
	if size == 8 {
		t.Do(x86.Load, x86.Long, spare, register.Plus(lanesBytes))
		t.Shift(x86.Left, x86.Quad, spare, 32)
		t.Do(x86.Or, x86.Quad, part, spare.Direct())
	}
}

func (t *translator) storeToLane(r routine, part x86.Reg, register x86.Operand, size int) {
	switch {
	case r.half == isa.Whole:
	case !r.clears:
		t.Do(x86.Store, x86.Word, part, register)
		return
	case r.half == isa.Word0:
		t.Do(x86.LoadWord, x86.Long, part, part.Direct())
	default:
		t.Shift(x86.Left, x86.Long, part, 16)
	}
	t.Do(x86.Store, x86.Long, part, register)
	if size == 8 {
		t.Shift(x86.Right, x86.Quad, part, 32)
		t.Do(x86.Store, x86.Long, part, register.Plus(lanesBytes))
	}
}

func (t *translator) storePart(part x86.Reg, memory x86.Operand, size int) {
	if size == 1 {
		t.Do(x86.StoreByte, x86.Long, part, memory)
	} else {
		t.Do(x86.Store, x86.Size(size), part, memory)
	}
}

// transferScratch copies whole rows when the lanes use the same offset, as spills and most locals do.
func (t *translator) transferScratch(r routine) {
	if r.direction == isa.Update {
		t.Jump(t.exit())
		return
	}
	scattered := t.NewLabel()
	if r.size >= 4 {
		if t.Set(x86.AX, 0); !r.uniform {
			t.jumpUnlessUniform(offsets.At(0), scattered)
		}
		t.Do(x86.Add, x86.Long, x86.AX, bias.Direct())
		t.Do(x86.Compare, x86.Quad, x86.AX, limit.Direct())
		t.JumpIf(x86.Above, t.exit())
		t.Set(x86.CX, 3)
		t.Do(x86.Test, x86.Long, x86.CX, x86.AX.Direct())
		t.JumpIf(x86.NotEqual, t.exit())
		t.Shift(x86.Left, x86.Quad, x86.AX, 6)
		t.Do(x86.Add, x86.Quad, host, x86.AX.Direct())
		t.forLanes(accessLanes(), func(b *builder, active func(int) value) {
			for row := 0; row < r.size/4*lanesBytes; row += lanesBytes {
				if r.direction == isa.Load {
					b.copyLanes(data.At(row), host.At(row), active)
				} else {
					b.copyLanes(host.At(row), data.At(row), active)
				}
			}
		})
		t.finish()
	}
	t.Bind(scattered)
	t.checkBounds(min(r.size, 4))
	t.Do(x86.Load, x86.Quad, pending, accessLanes())
	t.eachLane(pending, func() {
		t.Do(x86.Load, x86.Long, x86.BX, x86.AX.Direct())
		t.Immediate(x86.And, x86.Long, x86.BX.Direct(), 3)
		t.Do(x86.Sub, x86.Long, x86.AX, x86.BX.Direct())
		t.Shift(x86.Left, x86.Quad, x86.AX, 6)
		t.Do(x86.LoadAddress, x86.Quad, x86.BX, x86.BX.At(0).Indexed(x86.CX, 4))
		t.Do(x86.Add, x86.Quad, x86.AX, x86.BX.Direct())
		t.moveLane(r, data.At(0).Indexed(x86.CX, 4), host.At(0).Indexed(x86.AX, 1), lanesBytes)
	})
	t.finish()
}
