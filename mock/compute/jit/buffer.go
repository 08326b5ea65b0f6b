package jit

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A buffer instruction's routine has these arguments too. Its base is only the immediate offset.
const (
	descriptor   = x86.R15 // points at the buffer descriptor
	scalarOffset = x86.R10
)

// enterBuffer goes on to the routine for scratch, or for global memory with the lanes that are in range.
func (t *translator) enterBuffer(r routine) {
	const address, room = x86.BX, x86.R11
	t.Do(x86.Load, x86.Long, address, descriptor.At(4))
	t.Shift(x86.Left, x86.Quad, address, 32)
	t.Do(x86.Load, x86.Long, x86.AX, descriptor.At(0))
	t.Do(x86.Or, x86.Quad, address, x86.AX.Direct())
	t.JumpIf(x86.Negative, t.outOfLine(func() { t.enterSwizzled(r, address) })) // isa.BufferSwizzled is the sign
	t.requirePlainBuffer(r, t.exit())

	t.Do(x86.Load, x86.Long, room, descriptor.At(8))
	t.Do(x86.Sub, x86.Quad, room, scalarOffset.Direct())
	t.Set(x86.AX, 0)
	t.Do(x86.MoveIf(x86.Below), x86.Quad, room, x86.AX.Direct())
	t.dropOutOfRange(r, room)

	t.Shift(x86.Left, x86.Quad, address, 16)
	t.Shift(x86.Right, x86.Quad, address, 16)
	t.Do(x86.LoadAddress, x86.Quad, base, address.At(0).Indexed(scalarOffset, 1))
	t.Do(x86.LoadAddress, x86.Quad, offsets, frame.At(shuffledOffset))
	t.compareMask(accessLanes(), noLanes)
	t.JumpIf(x86.NotEqual, t.step(r, globalOffsets))
	t.finish()
}

// requirePlainBuffer jumps unless the buffer is bound, and its range counts bytes.
func (t *translator) requirePlainBuffer(r routine, otherwise x86.Label) {
	t.testFlags(isa.BufferAddsLane >> 32)
	t.JumpIf(x86.NotEqual, otherwise)
	if r.generation >= target.GFX10 {
		t.testFlags(isa.BufferRangeRule >> 32)
		t.Immediate(x86.Compare, x86.Long, x86.CX.Direct(), isa.BufferRangeRule>>32)
		t.JumpIf(x86.NotEqual, otherwise)
		t.testFlags(isa.BufferFormat >> 32)
		t.JumpIf(x86.Equal, otherwise)
	}
}

// testFlags leaves some bits of the descriptor's last dword in CX.
func (t *translator) testFlags(flags int32) {
	t.Do(x86.Load, x86.Long, x86.CX, descriptor.At(12))
	t.Immediate(x86.And, x86.Long, x86.CX.Direct(), flags)
}

// enterSwizzled stops at a buffer that is not scratch.
func (t *translator) enterSwizzled(r routine, address x86.Reg) {
	t.testFlags(isa.BufferAddsLane >> 32)
	t.JumpIf(x86.Equal, t.exit())
	t.Do(x86.Add, x86.Quad, address, scalarOffset.Direct())
	t.Do(x86.Sub, x86.Quad, address, frame.At(scratchOffset+segmentHost))       // only the low bits will matter
	t.Shift(x86.Right, x86.Quad, address, bits.TrailingZeros(uint(t.WaveSize))) // these count the bytes of all lanes
	t.Do(x86.Add, x86.Quad, base, address.Direct())
	t.Jump(t.step(r, scratchOffsets))
}

// dropOutOfRange puts the lanes' whole offsets in Frame.shuffled, and takes out of the access those that
// have no room. It stops the code at a lane that has room for only some dwords, or that is to return zero.
func (t *translator) dropOutOfRange(r routine, room x86.Reg) {
	const inRange = x86.CX
	t.Set(inRange, 0)
	t.straight(func(b *builder) {
		immediate, end, irregular := b.broadcastRegister(base), b.broadcastRegister(room), b.constant(0)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			at := b.add(b.load(offsets.At(offset)), immediate)
			b.store(frame.At(shuffledOffset+offset), at)
			left := b.sub(b.op(x86.PMAXUD, end, at), at)
			fits := b.below(b.constant(uint32(r.size-1)), left)
			if r.returns {
				irregular = b.or(irregular, b.andNot(b.maskAt(accessLanes(), offset), fits))
			} else if r.size > 4 {
				irregular = b.or(irregular, b.andNot(b.and(b.maskAt(accessLanes(), offset), b.below(b.constant(3), left)), fits))
			}
			b.collect(fits, func() {
				b.Shift(x86.Left, x86.Quad, x86.AX, offset/4)
				b.Do(x86.Or, x86.Quad, inRange, x86.AX.Direct())
			})
		}
		b.jumpIfAny(irregular, t.exit())
	})
	t.Do(x86.And, x86.Quad, inRange, accessLanes())
	t.Do(x86.Store, x86.Quad, inRange, accessLanes())
}

// zeroDroppedLanes follows a buffer load. It comes last, as the result may overwrite the offsets.
func (t *translator) zeroDroppedLanes(r routine, result x86.Operand) {
	done := t.NewLabel()
	t.withExec(x86.Load, x86.AX)
	t.Do(x86.Xor, x86.Quad, x86.AX, accessLanes())
	t.JumpIf(x86.Equal, done)
	t.Do(x86.Store, x86.Quad, x86.AX, accessLanes())
	t.Do(x86.LoadAddress, x86.Quad, data, result)
	r.addressing = droppedLanes
	t.call(t.general(r))
	t.Bind(done)
}

// zeroLanes clears the result of the lanes that take part.
func (t *translator) zeroLanes(r routine) {
	loaded := uint32(allOnes)
	if !r.clears {
		loaded = uint32(r.half.Field().Put(allOnes))
	}
	t.straight(func(b *builder) {
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			cleared := b.and(b.maskAt(accessLanes(), offset), b.constant(loaded))
			for reg := range (r.size + 3) / 4 {
				at := data.At(reg*lanesBytes + offset)
				b.store(at, b.andNot(b.load(at), cleared))
			}
		}
	})
}
