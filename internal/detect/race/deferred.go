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

// deferredStore is some whose claims have succeeded, at evenly spaced bases as in a gpuevent.Step.
type deferredStore struct {
	footprint // of the first
	cell      cell
	stride    uint64
	lines     uint16 // where their values start in the block
	count     uint16
	waveStep  uint8
}

// nth also returns where that one's values start.
func (s *deferredStore) nth(n uint16) (f footprint, c cell, lines int) {
	f = footprint{Pattern: s.Pattern, Base: s.Base + s.stride*uint64(n), Active: s.Active}
	return f, s.cell + cell(n)*cell(s.waveStep)<<waveShift, int(s.lines) + int(n)*linesOf(f)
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

// claim reports whether some evenly spaced stores can be deferred. One of few lanes would take more memory here than in the shadow.
func (d *deferredStores) claim(first footprint, stride uint64, count uint32) bool {
	size := bits.OnesCount64(first.Active) * int(first.Size)
	if d.closed || (first.Base|stride)%4 != 0 || 2*size < linesOf(first)*lineSize {
		return false
	}
	if stride == uint64(size) {
		runs := first.Runs()
		if lane, lanes := runs.Next(); lanes*int(first.Size) == size { // they leave no gap
			return d.claims.takeBytes(interval{first.Address(lane), first.Address(lane) + stride*uint64(count)})
		}
	}
	for ; count > 0 && d.claims.take(first); count-- {
		first.Base += stride
	}
	return count == 0
}

// keep follows a claim.
func (d *deferredStores) keep(r *gpuevent.Record, c cell, values []byte) {
	lines := linesOf(r.Placement)
	b, _ := d.begin(r, c, lines)
	b.addValues(r, values, lines)
}

// keepStep is keep for each of a step's stores, given the first's cell.
func (d *deferredStores) keepStep(j *gpuevent.Journal, step *gpuevent.Step, c cell) {
	var b *deferredBlock
	var s *deferredStore
	lines := linesOf(j.Records[step.Index].Placement)
	for _, index := range step.Stores {
		r := &j.Records[index]
		if b != nil && b.linesUsed+lines <= blockLines {
			s.count++
		} else {
			b, s = d.begin(r, c, lines)
			s.stride, s.waveStep = step.Stride, step.WaveStep
		}
		b.addValues(r, j.Values, lines)
		c += cell(step.WaveStep) << waveShift
	}
}

func (d *deferredStores) begin(r *gpuevent.Record, c cell, lines int) (*deferredBlock, *deferredStore) {
	b := d.roomFor(lines)
	s := &b.stores[b.storesUsed]
	s.Pattern, s.Base, s.Active, s.cell, s.lines, s.count = r.Pattern, r.Base, r.Active, c, uint16(b.linesUsed), 1
	b.storesUsed, d.own = b.storesUsed+1, d.own+1
	return b, s
}

func (b *deferredBlock) addValues(r *gpuevent.Record, values []byte, lines int) {
	before, after := r.Stored(values)
	lanewise.CopyLines(b.values[b.linesUsed*lineSize:], b.changed[b.linesUsed:][:lines], before, after)
	b.linesUsed += lines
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
	b.linesUsed = int(s.lines)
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
		for n := range s.count {
			f, c, first := s.nth(n)
			o.deferred.claims.yield(f)
			o.enterDeferred(f, c, b, first)
		}
	}
}

func (o *observer) enterDeferred(f footprint, c cell, b *deferredBlock, firstLine int) {
	old, values := o.deferred.old[:], b.values[firstLine*lineSize:][:linesOf(f)*lineSize]
	for at := 0; at < len(values); at += 8 { // only where they differ counts
		const everyByte, ownBit = 0x0101010101010101, 0x8040201008040201
		changed := b.changed[firstLine+at/lineSize] >> (at % lineSize) & 0xff
		binary.LittleEndian.PutUint64(old[at:], binary.LittleEndian.Uint64(values[at:])^changed*everyByte&ownBit)
	}
	o.enterRuns(&o.global, c, f, f.Size, &written{old: old, values: values})
	o.competed = false
}

// enterContested is for the dispatch's end.
func (o *observer) enterContested() {
	s := &o.global
	for _, b := range o.deferred.blocks {
		for i := range b.stores[:b.storesUsed] {
			for n := range b.stores[i].count {
				if f, c, first := b.stores[i].nth(n); !o.deferred.claims.holds(f) {
					s.first, s.now = c.turn(), c.turn()
					o.enterDeferred(f, c, b, first)
				}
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
