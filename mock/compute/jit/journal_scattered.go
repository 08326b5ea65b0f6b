package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// A load from global memory that has no shape is journaled by its general routine, with each lane's
// address, once that has checked the bounds. So is an update to LDS that returns nothing.

func (r routine) canJournalScattered() bool {
	if r.direction == isa.Update {
		return r.addressing == ldsOffsets && !r.returns
	}
	return r.direction == isa.Load && (r.addressing == flatAddresses || r.addressing == globalAddresses || r.addressing == globalOffsets)
}

// journalScattered is for a transfer that can no longer stop.
func (t *translator) journalScattered(r routine) {
	const values = x86.R15
	var scatter gpuevent.Scatter
	kind, toHost := gpuevent.GlobalGather, span.At(spanToHost)
	if r.direction == isa.Update {
		kind, toHost = gpuevent.LDSUpdate, frame.At(ldsOffset+segmentHost)
	}
	t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
	t.beginRecord(x86.CX, kind)
	t.StoreImmediate(x86.Quad, record.At(patternInRecord), 0)
	t.recordWave(0)
	t.reserveValues(values, int(unsafe.Sizeof(scatter)))
	t.StoreImmediate(x86.Long, values.At(int(unsafe.Offsetof(scatter.Size))), int32(r.size))
	t.forLanes(accessLanes(), func(b *builder, active func(int) value) {
		added, least, most := b.broadcastRegister(bias), b.constant(allOnes), b.constant(0)
		biased := func(offset int) value { return b.add(b.stable(b.load(offsets.At(offset))), added) }
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			v, isActive := biased(offset), active(offset)
			least, most = b.op(x86.PMINUD, least, b.or(v, b.not(isActive))), b.op(x86.PMAXUD, most, b.and(v, isActive))
		}
		least, most = b.fold(x86.PMINUD, least), b.fold(x86.PMAXUD, most)
		all := b.constant(0)
		for offset := 0; offset < b.waveBytes(); offset += int(b.width) {
			distances := b.and(b.sub(biased(offset), least), active(offset))
			b.store(values.At(int(unsafe.Offsetof(scatter.Offsets))+offset), distances)
			all = b.or(all, distances)
		}
		b.storeFirst(values.At(int(unsafe.Offsetof(scatter.Highest))), b.sub(most, least))
		b.storeFirst(values.At(int(unsafe.Offsetof(scatter.Bits))), b.fold(x86.POR, all))
		b.storeFirst(record.At(baseInRecord), least)
	})
	t.Do(x86.Load, x86.Long, x86.AX, record.At(baseInRecord))
	t.Do(x86.Add, x86.Quad, x86.AX, host.Direct())
	t.Do(x86.Sub, x86.Quad, x86.AX, toHost)
	t.Do(x86.Store, x86.Quad, x86.AX, record.At(baseInRecord))
}

func (b *builder) storeFirst(to x86.Operand, v value) {
	b.effect(v, func(v x86.Vec) { b.StoreVector(4, to, v) })
}

// fold gives every lane of a chunk the result of an operation over all of them.
func (b *builder) fold(op x86.VectorOp, v value) value {
	for distance := uint32(b.width / 8); distance >= 4; distance /= 2 {
		v = b.op(op, v, b.permute(v, func(i uint32) uint32 { return i ^ distance }))
	}
	const swapPairs, swapNeighbours = 0x4e, 0xb1
	v = b.op(op, v, b.opWith(x86.PSHUFD, 0, v, swapPairs))
	return b.op(op, v, b.opWith(x86.PSHUFD, 0, v, swapNeighbours))
}
