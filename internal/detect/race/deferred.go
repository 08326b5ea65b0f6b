package race

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Most stores to global memory are of bytes that nothing else in the dispatch writes, and that no other wave reads.
// So a journaled store only claims them, and is kept aside. It enters the shadow if something may meet it: when its
// own workgroup needs the shadow, or else at the dispatch's end, since the order of workgroups makes no difference there.

// deferredStore is some whose claims have succeeded, at evenly spaced bases: those of a gpuevent.Step, or one of each of a series.
type deferredStore struct {
	footprint // of the first; a scattered one has no pattern, and its values follow a gpuevent.Scatter
	cell      cell
	stride    uint64
	cellStep  cell
	lines     uint16 // where their values start in the block
	count     uint16
}

const scatterLines = gpuevent.ScatterBytes / lineSize

// nth also returns where that one's values start. Its footprint is valid until the next call.
func (d *deferredStores) nth(b *deferredBlock, s *deferredStore, n uint16) (f footprint, c cell, lines int) {
	f = footprint{Pattern: s.Pattern, Base: s.Base + s.stride*uint64(n), Active: s.Active}
	if f.Pattern == nil {
		f.Pattern = &d.sketch
		f.Sketch(gpuevent.ScatterIn(b.values[int(s.lines)*lineSize:]), f.Active)
		return f, s.cell, int(s.lines) + scatterLines
	}
	return f, s.cell + cell(n)*s.cellStep, int(s.lines) + int(n)*linesOf(f.Active, f.Size)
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
	sketch gpuevent.Pattern

	// The workgroup's latest, for each wave, of those that were kept singly.
	latest [maxWaves][4]keptStore
	kept   [maxWaves]uint8 // how many
}

type keptStore struct {
	*deferredStore
	block *deferredBlock
}

func (d *deferredStores) beginWorkgroup() { d.own, d.closed, d.kept = 0, false, [maxWaves]uint8{} }

func linesOf(lanes uint64, size uint32) int {
	return ((gpuevent.LastLane(lanes)+1)*int(size) + lineSize - 1) / lineSize
}

// isDense reports false for a store of so few lanes that it would take more memory here than in the shadow.
func isDense(r *gpuevent.Record, values []byte) bool {
	_, after := r.Stored(values)
	size := len(after) / alu.WaveSize
	lines := linesOf(r.Active, uint32(size))
	return lines == 1 || 4*bits.OnesCount64(r.Active)*size >= lines*lineSize
}

// claimStep reports whether a step's stores can be deferred, in each of some workgroups.
func (d *deferredStores) claimStep(r *gpuevent.Record, step *gpuevent.Step, groups spacing, values []byte) bool {
	return !d.closed && d.claims.suits(r.Base|step.Stride|groups.stride) && isDense(r, values) &&
		d.claims.takeSpaced(r.Placement, spacing{step.Stride, uint64(step.Count)}, groups)
}

func (d *deferredStores) claimRecord(r *gpuevent.Record, values []byte) bool {
	if r.Pattern != nil {
		return d.claims.suits(r.Base) && d.claims.take(r.Placement)
	}
	s := r.Scatter(values)
	return d.claims.suits(r.Base|uint64(s.Bits|s.Size)) && d.claims.takeLanes(r.Base, &s.Offsets, r.Active, uint64(s.Size))
}

// supersede reports whether a store has taken the place of its wave's recent one of the same bytes, in the same turn.
func (d *deferredStores) supersede(r *gpuevent.Record, c cell, values []byte) bool {
	latest := &d.latest[r.Wave%maxWaves]
	for _, s := range latest[:min(int(d.kept[r.Wave%maxWaves]), len(latest))] {
		if s.Base != r.Base || s.Pattern != r.Pattern || s.Active != r.Active || !s.cell.sameActor(c) || s.cell.synced() != c.synced() {
			continue
		}
		var changed [mostStored / lineSize]uint64
		before, after := r.Stored(values)
		lines := changed[:linesOf(r.Active, r.Size)]
		lanewise.CopyLines(s.block.values[int(s.lines)*lineSize:], lines, before, after)
		for i := range lines {
			s.block.changed[int(s.lines)+i] |= lines[i]
		}
		s.cell = c
		return true
	}
	return false
}

// keep follows a claim.
func (d *deferredStores) keep(r *gpuevent.Record, c cell, values []byte) {
	if d.own++; r.Pattern != nil {
		lines, wave := linesOf(r.Active, r.Size), r.Wave%maxWaves
		b, s := d.begin(r, c, lines)
		b.addValues(r, values, lines)
		d.latest[wave][int(d.kept[wave])%len(d.latest[wave])] = keptStore{s, b}
		d.kept[wave]++
		return
	}
	scatter := r.Scatter(values)
	lines := linesOf(r.Active, scatter.Size)
	b, _ := d.begin(r, c, scatterLines+lines)
	*gpuevent.ScatterIn(b.values[b.linesUsed*lineSize:]) = *scatter
	b.linesUsed += scatterLines
	b.addValues(r, values, lines)
}

// keepStep is keep for each of a step's stores, given the first's cell.
func (d *deferredStores) keepStep(records []gpuevent.Record, step *gpuevent.Step, c cell, values []byte) {
	var b *deferredBlock
	var s *deferredStore
	lines, cellStep := linesOf(records[step.Index].Active, records[step.Index].Size), cell(step.WaveStep)<<waveShift
	for _, index := range step.Stores {
		r := &records[index]
		if b != nil && b.linesUsed+lines <= blockLines {
			s.count++
		} else {
			b, s = d.begin(r, c, lines)
			s.stride, s.cellStep, d.own = step.Stride, cellStep, d.own+1
		}
		b.addValues(r, values, lines)
		c += cellStep
	}
}

// rowsOf says where the values of a store are in each workgroup of a journal.
func rowsOf(j *gpuevent.Journal, index int) lanewise.Rows {
	r := &j.Records[index]
	rows := lanewise.Rows{Lines: linesOf(r.Active, r.Size), Count: j.Count}
	if j.Count > 1 {
		rows.Pitch = int(j.Nth(1)[index].Values-r.Values) * gpuevent.ValueUnit
	}
	return rows
}

// keepSeries is keep for a record in every workgroup of a journal, given the first's cell. It returns which bytes they change.
func (d *deferredStores) keepSeries(j *gpuevent.Journal, index int, c, cellStep cell) (changed []uint64) {
	r, rows := &j.Records[index], rowsOf(j, index)
	lines := rows.Lines * rows.Count
	b, s := d.begin(r, c, lines)
	s.stride, s.cellStep, s.count, changed = j.Advance(index), cellStep, uint16(j.Count), b.changed[b.linesUsed:][:lines]
	before, after := r.Stored(j.Values)
	lanewise.StreamChanges(b.values[b.linesUsed*lineSize:], changed, before, after, rows)
	b.linesUsed += lines
	return changed
}

func (d *deferredStores) begin(r *gpuevent.Record, c cell, lines int) (*deferredBlock, *deferredStore) {
	b := d.roomFor(lines)
	s := &b.stores[b.storesUsed]
	s.Pattern, s.Base, s.Active, s.cell, s.lines, s.count = r.Pattern, r.Base, r.Active, c, uint16(b.linesUsed), 1
	b.storesUsed++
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
			f, c, first := o.deferred.nth(b, s, n)
			o.deferred.claims.yield(f)
			o.enterDeferred(f, c, b, first)
		}
	}
}

func (o *observer) enterDeferred(f footprint, c cell, b *deferredBlock, firstLine int) {
	old, values := o.deferred.old[:], b.values[firstLine*lineSize:][:linesOf(f.Active, f.Size)*lineSize]
	for at := 0; at < len(values); at += 8 { // only where they differ counts
		const everyByte, ownBit = 0x0101010101010101, 0x8040201008040201
		changed := b.changed[firstLine+at/lineSize] >> (at % lineSize) & 0xff
		binary.LittleEndian.PutUint64(old[at:], binary.LittleEndian.Uint64(values[at:])^changed*everyByte&ownBit)
	}
	f.Refine()
	o.enterLogged(c, f, old, values)
}

// enterContested is for the dispatch's end.
func (o *observer) enterContested() {
	s := &o.global
	for _, b := range o.deferred.blocks {
		for i := range b.stores[:b.storesUsed] {
			for n := range b.stores[i].count {
				if f, c, first := o.deferred.nth(b, &b.stores[i], n); !o.deferred.claims.holds(f) {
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
