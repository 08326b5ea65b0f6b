package race

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
)

// Most stores to global memory are of dwords that nothing else in the dispatch writes, and that no other wave reads.
// So a journaled store only claims its dwords, and is kept aside. It enters the shadow if something may meet it: when its
// own workgroup needs the shadow, or else at the dispatch's end, since the order of workgroups makes no difference there.

// deferredStore is one whose claim has succeeded.
type deferredStore struct {
	footprint
	cell  cell
	lines int // where its values start in the block
}

// deferredBlock holds some, in order.
type deferredBlock struct {
	values  [blockLines * lineSize]byte
	changed [blockLines]uint64
	stores  [256]deferredStore

	storesUsed, linesUsed int
}

const blockLines = 1024

var spareBlocks = sync.Pool{New: func() any { return new(deferredBlock) }}

// deferredStores are those of one observer.
type deferredStores struct {
	claims claims
	blocks []*deferredBlock
	own    int  // how many of the last are the present workgroup's
	closed bool // that workgroup has used the shadow
	old    [mostStored]byte
}

func linesOf(f footprint) int {
	return ((gpuevent.LastLane(f.Active)+1)*int(f.Size) + lineSize - 1) / lineSize
}

// add reports whether it could defer a store. One of few lanes would take more memory here than in the shadow.
func (d *deferredStores) add(r *gpuevent.Record, c cell, values []byte) bool {
	lines := linesOf(r.Placement)
	if d.closed || r.Base%4 != 0 || 2*bits.OnesCount64(r.Active)*int(r.Size) < lines*lineSize || !d.claims.take(r.Placement) {
		return false
	}
	b := d.roomFor(lines)
	s := &b.stores[b.storesUsed]
	s.Pattern, s.Base, s.Active, s.cell, s.lines = r.Pattern, r.Base, r.Active, c, b.linesUsed
	before, after := r.Stored(values)
	lanewise.DifferingLines(b.changed[b.linesUsed:][:lines], before, after)
	copy(b.values[b.linesUsed*lineSize:], after[:lines*lineSize])
	b.storesUsed, b.linesUsed, d.own = b.storesUsed+1, b.linesUsed+lines, d.own+1
	return true
}

func (d *deferredStores) roomFor(lines int) *deferredBlock {
	if n := len(d.blocks); n > 0 {
		if b := d.blocks[n-1]; b.storesUsed < len(b.stores) && b.linesUsed+lines <= blockLines {
			return b
		}
	}
	b := spareBlocks.Get().(*deferredBlock)
	b.storesUsed, b.linesUsed, d.blocks = 0, 0, append(d.blocks, b)
	return b
}

// pop removes the last store, which stays valid until the next call.
func (d *deferredStores) pop() (*deferredStore, *deferredBlock) {
	if d.blocks[len(d.blocks)-1].storesUsed == 0 {
		d.recycleFrom(len(d.blocks) - 1)
	}
	b := d.blocks[len(d.blocks)-1]
	b.storesUsed--
	s := &b.stores[b.storesUsed]
	b.linesUsed = s.lines
	return s, b
}

func (d *deferredStores) recycleFrom(first int) {
	for _, b := range d.blocks[first:] {
		spareBlocks.Put(b)
	}
	d.blocks = slices.Delete(d.blocks, first, len(d.blocks))
}

// enterOwn comes before a workgroup uses the shadow of global memory. Its deferred stores share no byte, so any order will do.
func (o *observer) enterOwn() {
	for o.deferred.closed = true; o.deferred.own > 0; o.deferred.own-- {
		s, b := o.deferred.pop()
		o.deferred.claims.yield(s.footprint)
		o.enterDeferred(s, b)
	}
}

func (o *observer) enterDeferred(s *deferredStore, b *deferredBlock) {
	lines := linesOf(s.footprint)
	old, values := o.deferred.old[:], b.values[s.lines*lineSize:][:lines*lineSize]
	for at := 0; at < len(values); at += 8 { // only where they differ counts
		const everyByte, ownBit = 0x0101010101010101, 0x8040201008040201
		changed := b.changed[s.lines+at/lineSize] >> (at % lineSize) & 0xff
		binary.LittleEndian.PutUint64(old[at:], binary.LittleEndian.Uint64(values[at:])^changed*everyByte&ownBit)
	}
	o.enterRuns(&o.global, s.cell, s.footprint, s.Size, &written{old: old, values: values})
	o.competed = false
}

// enterContested is for the dispatch's end.
func (o *observer) enterContested() {
	s := &o.global
	for _, b := range o.deferred.blocks {
		for i := range b.stores[:b.storesUsed] {
			if store := &b.stores[i]; !o.deferred.claims.holds(store.footprint) {
				s.first, s.now = store.cell.turn(), store.cell.turn()
				o.enterDeferred(store, b)
			}
		}
	}
	s.shadow.release()
}

// contestLoaded reports whether one of the observer's loads may conflict with a store that any has deferred.
func (o *observer) contestLoaded() (met bool) {
	log := &o.global.log
	for i := range log.entries {
		e := &log.entries[i]
		if e.site.role != reads || !o.detector.written.overlap(e.roughHull()) || log.isRewritten(i, o.detector.epochBits) {
			continue
		}
		for n := range e.count {
			f := e.nth(n)
			for r := f.Runs(); r.More(); {
				lane, lanes := r.Next()
				start := f.Address(lane)
				met = o.deferred.claims.contest(interval{start, start + uint64(lanes)*uint64(e.site.extent)}) || met
			}
		}
	}
	return met
}
