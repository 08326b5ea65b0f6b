package uninit

import (
	"math/bits"
	"sync/atomic"
)

// outsideWrites counts the dwords of a buffer that changed with no store or copy being seen.
// Such a writer may also have written what was there already, and the counts tell how likely that is.
type outsideWrites struct {
	changed     atomic.Int64
	halfChanged atomic.Int64 // those of which 16 bits still hold the pattern
	highKept    atomic.Int64 // those of which that is the upper half, as in no float but a NaN
}

// writeCounts is some of those that have yet to be added.
type writeCounts struct{ changed, halfChanged, highKept int64 }

// add takes where a dword differs from the pattern.
func (t *writeCounts) add(difference uint32) {
	t.changed++
	if difference>>16 == 0 {
		t.highKept++
	}
	if difference>>16 == 0 || difference<<16 == 0 {
		t.halfChanged++
	}
}

func (w *outsideWrites) add(t writeCounts) {
	if t.changed > 0 {
		w.changed.Add(t.changed)
		w.halfChanged.Add(t.halfChanged)
		w.highKept.Add(t.highKept)
	}
}

// unwrittenBytes returns which of size bytes are marked, in dwords whose marked bytes all still hold the pattern.
func (b *buffer) unwrittenBytes(addr Address, size uint32, v View) byteSet {
	found := b.marksAt(addr) & firstBytes(size)
	if found == 0 {
		return 0
	}
	first := addr &^ 3
	memory := v.Global(first)
	if len(memory) <= int(addr-first) {
		return 0
	}
	for offset := 0; offset < min(int(addr-first)+int(size), len(memory)); offset += 4 {
		if at := first + Address(offset); at < b.End && b.pattern.changedBits(memory[offset:])&b.marksAt(at).bits() != 0 {
			b.scrub(at, memory[offset:])
		}
	}
	return b.marksAt(addr) & firstBytes(size)
}

// scrub takes the marks from dwords that have changed, from an aligned address to the end of its page or of memory.
func (b *buffer) scrub(addr Address, memory []byte) {
	var writes writeCounts
	page := b.page(addr)
	for line, inRange := range linesOf(Range{addr, min(addr+Address(len(memory)), b.pageRange(page).End)}) {
		var stale byteSet
		var differences [lineSize / 4]uint32
		for marks := byteSet(b.marks[b.line(line)].Load()) & inRange; marks != 0; {
			offset := bits.TrailingZeros64(uint64(marks)) &^ 3
			dword := byteSet(0xf) << offset
			differences[offset/4] = b.pattern.changedBits(memory[line+Address(offset)-addr:])
			stale |= when(differences[offset/4]&(marks>>offset).bits() != 0, dword)
			marks &^= dword
		}
		for stale = b.unmarkLine(line, stale); stale != 0; { // what a kernel has stored meanwhile does not count
			offset := bits.TrailingZeros64(uint64(stale)) &^ 3
			writes.add(differences[offset/4])
			stale &^= 0xf << offset
		}
	}
	if b.outside.add(writes); writes.changed > 0 {
		b.review(page)
	}
}

func (b *buffer) scrubPage(page int, v View) {
	r := b.pageRange(page)
	if start := (r.Start + 3) &^ 3; start < r.End && b.pages[page].Load() == marked {
		b.scrub(start, v.Global(start))
	}
}

func when[T ~int | ~uint16 | ~uint32 | ~uint64 | ~uintptr](condition bool, value T) T {
	if condition {
		return value
	}
	return 0
}

// mayBeCoincidence reports whether an unseen writer may well have put the pattern at an address.
func (b *buffer) mayBeCoincidence(addr Address, by *load, v View) bool {
	const surroundings = 1 << 20
	for page := range b.pagesOf(Range{max(addr, surroundings) - surroundings, addr + surroundings}.within(b.Range)) {
		b.scrubPage(page, v)
	}
	dword := addr &^ 3
	isWhole := func(at Address) bool { return b.has(at) && b.marksAt(at)&0xf == 0xf }
	switch {
	case b.outside.areNarrow():
		return true
	case b.outside.changed.Load() > 0 && dword+4 > b.End: // one to three bytes match too easily
		return true
	}
	// Among billions of random dwords, one is the pattern.
	return b.outside.highKept.Load() > 0 && !isWhole(dword-4) && !isWhole(dword+4) && by.foundOnePlace()
}

// areNarrow reports whether the writer stores single bytes or halves, one in 256 of which changes nothing.
// One such store among many whole dwords is the end of a string, or chance.
func (w *outsideWrites) areNarrow() bool { return w.halfChanged.Load()*256 > w.changed.Load() }
