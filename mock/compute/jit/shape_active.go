package jit

import (
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// These move adjacent dwords for whichever lanes are active. AVX2's masked store takes some CPUs tens of cycles, so it is the last resort.

func (t *translator) moveActive(s *shape, data, host x86.Reg) {
	eachChunk := func(move func(b *builder, lane int, register, memory x86.Operand)) {
		t.straight(func(b *builder) {
			for lane := 0; lane < t.WaveSize; lane += int(t.width / 4) {
				move(b, lane, data.At(4*lane), host.At(4*lane))
			}
		})
	}
	switch {
	case t.width == 64:
		eachChunk(func(b *builder, lane int, from, to x86.Operand) {
			if s.direction == isa.Load {
				from, to = to, from
			}
			b.moveUnderMask(lane, from, to)
		})
	case s.direction == isa.Load:
		eachChunk((*builder).loadActive)
	case s.isInLDS():
		done := t.NewLabel()
		t.CompareByte(frame.At(ldsOffset+segmentHasMargins), 0)
		t.JumpIf(x86.Equal, t.outOfLine(func() {
			eachChunk((*builder).storeActive)
			t.Jump(done)
		}))
		eachChunk(func(b *builder, lane int, register, memory x86.Operand) { // no other core can see it
			b.store(memory, b.choose(b.activeSigns(lane), b.load(register), b.load(memory)))
		})
		t.Bind(done)
	default:
		eachChunk((*builder).storeActive)
	}
}

func (b *builder) moveUnderMask(lane int, from, to x86.Operand) {
	b.effect(0, func(x86.Vec) {
		b.LoadMask(activeMask, scalarAt(isa.EXEC).Plus(lane/8))
		b.Zeroing(x86.MOVUPS, activeMask, temporary, 0, from)
		b.Merging(x86.MOVUPSTo, activeMask, temporary, 0, to)
	})
}

// activeSigns has the sign set in the active lanes of a chunk, which on AVX2 is all that counts of a mask.
func (b *builder) activeSigns(lane int) value {
	exec := b.intern(expression{op: x86.BROADCASTD, immediate: isa.EXEC + lane/32},
		node{form: loading, op: x86.BROADCASTD, from: scalarAt(isa.EXEC).Plus(lane / 32 * 4), stableUntil: forever})
	return b.op(x86.PSLLVD, exec, b.table(func(i uint32) uint32 { return 31 - (uint32(lane)+i)%32 }))
}

func (b *builder) loadActive(lane int, register, memory x86.Operand) {
	active := b.activeSigns(lane)
	loaded := b.append(node{args: arguments{active}, emit: func(dst x86.Vec, args registers) {
		b.Vector(x86.MASKMOVPS, b.width, dst, args[0], memory, x86.NoImmediate)
	}})
	b.store(register, b.choose(active, loaded, b.load(register)))
}

func (b *builder) storeActive(lane int, register, memory x86.Operand) {
	b.append(node{args: arguments{b.activeSigns(lane), b.load(register)}, hasEffect: true, emit: func(_ x86.Vec, args registers) {
		lanes, done := scalarAt(isa.EXEC).Plus(lane/8), b.NewLabel()
		b.CompareByte(lanes, 0xff)
		b.JumpIf(x86.NotEqual, b.outOfLine(func() {
			b.CompareByte(lanes, 0)
			b.JumpIf(x86.Equal, done)
			b.Vector(x86.MASKMOVPSTo, 32, args[1], args[0], memory, x86.NoImmediate)
			b.Jump(done)
		}))
		b.StoreVector(b.width, memory, args[1])
		b.Bind(done)
	}})
}
