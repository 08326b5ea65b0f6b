package jit

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// An access that has no shape is journaled by its general routine, with each lane's address, once that has checked the bounds.

func (r routine) canJournalScattered() bool {
	return r.addressing != bufferOffsets && !r.returns
}

func (t *translator) requireRoomToScatter(r routine) {
	if r.addressing != ldsOffsets {
		t.requireRoom(journalOffset, true)
	}
	if r.addressing == ldsOffsets || r.addressing == flatAddresses {
		t.requireRoom(withheldOffset, true)
	}
}

// journalScattered is for a transfer that can no longer stop.
func (t *translator) journalScattered(r routine) {
	const values = x86.R15
	var scatter gpuevent.Scatter
	kind, toHost, size := gpuevent.GlobalGather, span.At(spanToHost), gpuevent.ScatterBytes
	if r.addressing == unsharedHostOffsets {
		kind, toHost = gpuevent.LDSGather, frame.At(ldsOffset+segmentHost)
	}
	switch r.direction {
	case isa.Store:
		kind, size = kind+1, size+2*alu.WaveSize*r.size
	case isa.Update:
		kind = [...]gpuevent.Kind{gpuevent.Global: gpuevent.GlobalUpdate, gpuevent.LDS: gpuevent.LDSUpdate}[kind.Space()]
	}
	t.Do(x86.Load, x86.Quad, x86.CX, frame.At(teamOffset))
	t.beginRecord(kind, r.part)
	t.StoreImmediate(x86.Quad, record.At(patternInRecord), 0)
	t.reserveValues(journalOf(kind.Space()), values, size)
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
	if t.Do(x86.Store, x86.Quad, x86.AX, record.At(baseInRecord)); kind.Space() == gpuevent.LDS {
		t.noteScattered(r, values.At(int(unsafe.Offsetof(scatter.Highest))))
	}
	if kind == gpuevent.LDSGather || kind == gpuevent.LDSScatter {
		t.noteEachLane(r, values)
	}
	if r.direction == isa.Store {
		t.journalEachValue(r, values)
	}
}

// journalEachValue follows a Scatter with what a store replaces, and then what it stores.
func (t *translator) journalEachValue(r routine, scatter x86.Reg) {
	const own, part = limit, x86.BX
	t.Do(x86.Load, x86.Quad, pending, accessLanes())
	t.eachLane(pending, func() {
		t.Set(own, uint64(r.size))
		t.Do(x86.Multiply, x86.Long, own, x86.CX.Direct())
		for done, size := 0, min(r.size, 4); done < r.size; done += size {
			before := scatter.At(gpuevent.ScatterBytes+done).Indexed(own, 1)
			t.loadPart(routine{}, part, host.At(done).Indexed(x86.AX, 1), size)
			t.storePart(part, before, size)
			t.loadPart(routine{}, part, laneOf(done/4), size)
			t.storePart(part, before.Plus(alu.WaveSize*r.size), size)
		}
	})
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
