package uninit

import (
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Memory knows which bytes of global memory are unwritten. What it does not track is written.
// It is safe for concurrent use.
type Memory struct {
	pattern Pattern
	filled  [mostLoaded]byte // with it

	mu      sync.RWMutex
	buffers *btree.BTreeG[region]
	epoch   atomic.Uint64 // changes with buffers

	changesMu sync.Mutex // comes before mu
	changes   []change
}

// region is a buffer, or with none the gap between two.
type region struct {
	Range
	buffer *buffer
}

// NewMemory returns one that tracks nothing.
func NewMemory(pattern Pattern) *Memory {
	const degree = 16
	m := &Memory{pattern: pattern, buffers: btree.NewG(degree, func(a, b region) bool { return a.Start < b.Start })}
	pattern.Fill(m.filled[:], 0)
	return m
}

// Track starts on a new buffer, in which the caller has filled some ranges. If it is lazy, its other pages are
// unwritten too, and are filled when a kernel reaches them, unless something else has touched them by then.
func (m *Memory) Track(r Range, lazy bool, filled ...Range) {
	if r.Size() == 0 {
		return
	}
	b := newBuffer(r, m.pattern, lazy)
	for _, part := range filled {
		b.markAll(part.within(r))
	}
	m.Forget(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.buffers.ReplaceOrInsert(region{r, b})
	m.epoch.Add(1)
}

// Tracks reports whether a range is inside one buffer.
func (m *Memory) Tracks(r Range) bool {
	around := m.regionAt(r.Start)
	return around.buffer != nil && around.covers(r)
}

// Forget ends the buffers that overlap a range.
func (m *Memory) Forget(r Range) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for last := m.floor(r.End - 1); last.within(r).Size() > 0; last = m.floor(r.End - 1) {
		m.buffers.Delete(last)
		m.epoch.Add(1)
	}
}

func (m *Memory) floor(addr Address) (found region) {
	m.buffers.DescendLessOrEqual(region{Range: Range{Start: addr}}, func(r region) bool { found = r; return false })
	return found
}

func (m *Memory) regionAt(addr Address) region {
	m.mu.RLock()
	defer m.mu.RUnlock()
	below := m.floor(addr)
	if below.has(addr) {
		return below
	}
	gap := region{Range: Range{below.End, math.MaxUint64}}
	m.buffers.AscendGreaterOrEqual(region{Range: Range{Start: addr}}, func(above region) bool { gap.End = above.Start; return false })
	return gap
}

// Time orders launches and changes.
type Time uint64

// change is something that a queue will do to marks. It takes effect when a kernel that was launched after it starts,
// which within a stream is exact. Across streams it may come early or late, and the pattern then corrects it.
type change struct {
	at    Time
	apply func()
}

func (m *Memory) schedule(at Time, apply func()) {
	const mostPending = 256 // they keep the marks of freed buffers alive
	m.changesMu.Lock()
	defer m.changesMu.Unlock()
	if m.changes = append(m.changes, change{at, apply}); len(m.changes) > mostPending {
		m.applyFirst(mostPending / 2)
	}
}

// Advance makes the changes that were asked for before a time.
func (m *Memory) Advance(to Time) {
	m.changesMu.Lock()
	defer m.changesMu.Unlock()
	due := 0
	for due < len(m.changes) && m.changes[due].at < to {
		due++
	}
	m.applyFirst(due)
}

func (m *Memory) applyFirst(count int) {
	for _, c := range m.changes[:count] {
		c.apply()
	}
	m.changes = slices.Delete(m.changes, 0, count)
}

// Reuse says that a range of a buffer is about to be filled with the pattern again.
func (m *Memory) Reuse(at Time, r Range) {
	if b := m.regionAt(r.Start).buffer; b != nil {
		r = r.within(b.Range)
		b.forgo(r)
		m.schedule(at, func() { b.markAll(r) })
	}
}

// Expose fills the untouched pages of a lazy buffer in a range that a copy is about to touch.
func (m *Memory) Expose(r Range, v View) {
	if b := m.regionAt(r.Start).buffer; b != nil && b.lazy {
		b.see(r.within(b.Range), v)
	}
}

// Row is a contiguous part of a copy. That of a fill comes from address 0.
type Row struct {
	To, From Address
	Size     uint64
}

// Copy says that a copy or a fill is about to be submitted. Its rows are all in the same two buffers.
func (m *Memory) Copy(at Time, rows iter.Seq[Row]) {
	var to, from *buffer
	for row := range rows {
		to, from = m.regionAt(row.To).buffer, m.regionAt(row.From).buffer
		break
	}
	if to == nil {
		return
	}
	target := func(row Row) Range { return Range{row.To, row.To + Address(row.Size)}.within(to.Range) }
	for row := range rows {
		to.forgo(target(row))
	}
	m.schedule(at, func() {
		for row := range rows {
			r := target(row)
			to.unmark(r)
			if shift := row.From - row.To; from != nil && shift%4 == 0 { // otherwise the pattern is lost
				to.inherit(from, Range{r.Start + shift, r.End + shift}.within(from.Range), shift)
			}
		}
	})
}

// inherit copies the marks of a range of another buffer, whose addresses are shift above ours.
func (b *buffer) inherit(from *buffer, source Range, shift Address) {
	if from.suspect.Load() == 0 || from.outside.areNarrow() {
		return
	}
	for page, part := range from.pagesOf(source) {
		if from.pages[page].Load() != marked {
			continue
		}
		var first *Source
		for line, bytes := range linesOf(Range{part.Start - shift, part.End - shift}) {
			start := max(line+shift, part.Start)
			if bytes &= from.marksAt(start) << (start - shift - line); bytes == 0 {
				continue
			}
			if first == nil {
				first = new(*from.sourceAt(line + shift + Address(lowest(uint64(bytes)))))
				first.shift += shift
			}
			b.mark(line, bytes, first)
		}
	}
}

func (b *buffer) sourceAt(addr Address) *Source {
	if earlier := b.copiedFrom(addr); earlier != nil {
		return earlier
	}
	return &Source{Location: detect.Location{Space: gpuevent.Global, Address: addr}, buffer: b}
}

// Escaped returns the source of a range, if kernels have filled all of it from unwritten LDS or scratch.
// Those bytes are no padding, and a host that asks for them alone takes them for a result.
func (m *Memory) Escaped(r Range) *Source {
	b := m.regionAt(r.Start).buffer
	if b == nil || !b.covers(r) {
		return nil
	}
	var from *Source
	for line, bytes := range linesOf(r) {
		from = b.copiedFrom(line)
		if from == nil || from.Space == gpuevent.Global || bytes&^byteSet(b.marks[b.line(line)].Load()) != 0 {
			return nil
		}
	}
	return from
}
