package uninit

import (
	"iter"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

const (
	pageSize = 4096
	lineSize = 64 // the bytes whose marks are one word
)

// The states of a page.
const (
	unseen uint32 = iota // nothing is known, and it has no marks
	marked               // it may have marks
	written
)

// buffer holds the marks of one allocation. Its methods take ranges that are inside it.
type buffer struct {
	Range
	pattern Pattern
	base    Address // of its first page
	// lazy means that an unseen page is unwritten if nobody has touched it. Otherwise it is written.
	lazy bool

	marks   []atomic.Uint64 // a bit for each byte from base on, and a spare word
	pages   []atomic.Uint32
	suspect atomic.Int64 // how many pages are not known to be written
	outside outsideWrites

	mu     sync.Mutex // is held to take a page out of unseen, and for copies
	copies map[int]*copied
}

// copied says where unwritten bytes of a page came from, if they were copied there.
type copied struct {
	source *Source
	lines  uint64
}

func newBuffer(r Range, pattern Pattern, lazy bool) *buffer {
	b := &buffer{Range: r, pattern: pattern, base: r.Start &^ (pageSize - 1), lazy: lazy}
	b.marks = sparse[atomic.Uint64](b, b.line(r.End-1)+2)
	b.pages = sparse[atomic.Uint32](b, b.page(r.End-1)+1)
	b.suspect.Store(int64(len(b.pages)))
	return b
}

// sparse returns zeros that last as long as their owner. Many are mapped, so that only those in use cost anything.
func sparse[T atomic.Uint64 | atomic.Uint32](owner *buffer, count int) []T {
	const mapFrom = 1 << 20
	if size := count * int(unsafe.Sizeof(*new(T))); size >= mapFrom {
		memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		if err == nil {
			runtime.AddCleanup(owner, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
			return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), count)
		}
	}
	return make([]T, count)
}

func (b *buffer) line(addr Address) int { return int((addr - b.base) / lineSize) }
func (b *buffer) page(addr Address) int { return int((addr - b.base) / pageSize) }

func (b *buffer) pageRange(page int) Range {
	start := b.base + Address(page)*pageSize
	return Range{start, start + pageSize}.within(b.Range)
}

// pagesOf yields each page with its part of a range.
func (b *buffer) pagesOf(r Range) iter.Seq2[int, Range] {
	return func(yield func(int, Range) bool) {
		for r.Start < r.End {
			part := Range{r.Start, min(r.Start&^(pageSize-1)+pageSize, r.End)}
			if !yield(b.page(r.Start), part) {
				return
			}
			r.Start = part.End
		}
	}
}

// linesOf yields the address of each line with its bytes in a range.
func linesOf(r Range) iter.Seq2[Address, byteSet] {
	return func(yield func(Address, byteSet) bool) {
		for r.Start < r.End {
			line := r.Start &^ (lineSize - 1)
			end := min(line+lineSize, r.End)
			if !yield(line, firstBytes(uint32(end-r.Start))<<(r.Start-line)) {
				return
			}
			r.Start = end
		}
	}
}

// marksAt returns the marks of the 64 bytes from an address.
func (b *buffer) marksAt(addr Address) byteSet {
	line, shift := b.line(addr), addr%lineSize
	return byteSet(b.marks[line].Load()>>shift | b.marks[line+1].Load()<<(lineSize-shift))
}

// mayBeUnwritten is exact for pages that have been seen.
func (b *buffer) mayBeUnwritten(r Range) bool {
	if b.suspect.Load() == 0 {
		return false
	}
	for page, part := range b.pagesOf(r) {
		if state := b.pages[page].Load(); state == unseen || state == marked && b.hasMarks(part) {
			return true
		}
	}
	return false
}

// suspectLanes is mayBeUnwritten for the lanes of an access, singly or by rows.
func (b *buffer) suspectLanes(a *gpuevent.Access) (lanes uint64) {
	const fewRows = 8
	if rows := runsOf(a, a.Lanes); rows.count() <= fewRows {
		for row, r := range rows.all {
			lanes |= when(b.mayBeUnwritten(r), row)
		}
		return lanes
	}
	bytes, origin := firstBytes(a.Size), Address(a.Base)+Address(a.High[lowest(a.Lanes)])<<32
	for lane := range alu.EachLane(a.Lanes) {
		addr := origin + Address(a.Low[lane])
		first, last := b.pages[b.page(addr)].Load(), b.pages[b.page(addr+Address(a.Size)-1)].Load()
		if first == unseen || last == unseen || b.marksAt(addr)&bytes != 0 {
			lanes |= 1 << lane
		}
	}
	return lanes
}

// writtenAround widens a written range, by up to some pages on either side.
func (b *buffer) writtenAround(r Range) Range {
	const reach = 128 * pageSize
	for limit := min(r.End+reach, b.End); r.End < limit; {
		step := pageSize - r.End%pageSize
		if state := b.pages[b.page(r.End)].Load(); state != written {
			step = min(step, when(state == marked, Address(bits.TrailingZeros64(uint64(b.marksAt(r.End))))))
		}
		if r.End += step; step == 0 {
			break
		}
	}
	for limit := max(r.Start, b.Start+reach) - reach; r.Start > limit; {
		before := r.Start - 1
		step := before%pageSize + 1
		if state := b.pages[b.page(before)].Load(); state != written {
			below := b.marks[b.line(before)].Load() << (lineSize - 1 - before%lineSize)
			step = min(before%lineSize+1, when(state == marked, Address(bits.LeadingZeros64(below))))
		}
		if r.Start -= step; step == 0 {
			break
		}
	}
	return r.within(b.Range)
}

// seenAround returns up to some pages on either side of an address, none of which is unseen.
func (b *buffer) seenAround(addr Address) Range {
	const reach = 128
	first, end := b.page(addr), b.page(addr)
	for limit := min(end+reach, len(b.pages)); end < limit && b.pages[end].Load() != unseen; {
		end++
	}
	for limit := max(first-reach, 0); first > limit && b.pages[first-1].Load() != unseen; {
		first--
	}
	return Range{b.base + Address(first)*pageSize, b.base + Address(end)*pageSize}.within(b.Range)
}

func (b *buffer) hasMarks(r Range) bool {
	if r.Size() == 0 {
		return false
	}
	wanted := ^uint64(0) << (r.Start % lineSize)
	line, last := b.line(r.Start), b.line(r.End-1)
	for ; line < last; line, wanted = line+1, ^uint64(0) {
		if b.marks[line].Load()&wanted != 0 {
			return true
		}
	}
	return b.marks[last].Load()&wanted<<(lineSize-1-(r.End-1)%lineSize) != 0
}

func (b *buffer) setState(page int, state uint32) {
	switch old := b.pages[page].Swap(state); {
	case old == written && state != written:
		b.suspect.Add(1)
	case old != written && state == written:
		b.suspect.Add(-1)
	}
}

// forgo counts the unseen pages of a range as written, so that none is filled from now on.
func (b *buffer) forgo(r Range) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for page := range b.pagesOf(r) {
		if b.pages[page].Load() == unseen {
			b.setState(page, written)
		}
	}
}

// mark says that bytes of one line are unwritten. Their source is nil unless they were copied there.
func (b *buffer) mark(line Address, bytes byteSet, from *Source) {
	b.marks[b.line(line)].Or(uint64(bytes))
	b.noteMarks(b.page(line), lineBit(line), from)
}

// noteMarks follows the marking of bytes in some lines of a page.
func (b *buffer) noteMarks(page int, lines uint64, from *Source) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pages[page].Load() != marked {
		delete(b.copies, page) // it was kept for reports on the last bytes to be loaded
		b.setState(page, marked)
	}
	if from == nil {
		return
	}
	if b.copies == nil {
		b.copies = map[int]*copied{}
	}
	if b.copies[page] == nil {
		b.copies[page] = &copied{source: from}
	}
	b.copies[page].lines |= lines
}

// sourceOfPage returns nil unless marks have been copied there.
func (b *buffer) sourceOfPage(page int) *Source {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.copies[page]; c != nil && b.pages[page].Load() == marked {
		return c.source
	}
	return nil
}

// lineBit stands for an address's line among those of its page.
func lineBit(addr Address) uint64 { return 1 << (addr % pageSize / lineSize) }

// markAll says that a range has never been written.
func (b *buffer) markAll(r Range) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for page, part := range b.pagesOf(r) {
		b.markPage(page, part)
	}
}

func (b *buffer) markPage(page int, part Range) {
	for line, bytes := range linesOf(part) {
		b.marks[b.line(line)].Or(uint64(bytes))
	}
	delete(b.copies, page)
	b.setState(page, marked)
}

// copiedFrom returns the source of the unwritten bytes at an address, or nil if that is the address itself.
func (b *buffer) copiedFrom(addr Address) *Source {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.copies[b.page(addr)]; c != nil && c.lines&lineBit(addr) != 0 {
		return c.source
	}
	return nil
}

// unmark says that a range is written.
func (b *buffer) unmark(r Range) {
	for page, part := range b.pagesOf(r) {
		if b.pages[page].Load() != marked {
			continue
		}
		changed := false
		for line, bytes := range linesOf(part) {
			changed = b.unmarkLine(line, bytes) != 0 || changed
		}
		if changed {
			b.review(page)
		}
	}
}

// unmarkLine returns the marks that it took away.
func (b *buffer) unmarkLine(line Address, bytes byteSet) byteSet {
	word := &b.marks[b.line(line)]
	if byteSet(word.Load())&bytes == 0 {
		return 0
	}
	return byteSet(word.And(^uint64(bytes))) & bytes
}

// review notices that a page has lost its last mark. It looks from the end, as most are written from the start.
func (b *buffer) review(page int) {
	r := b.pageRange(page)
	for line := b.line(r.End - 1); line >= b.line(r.Start); line-- {
		if b.marks[line].Load() != 0 {
			return
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.hasMarks(r) {
		b.setState(page, written)
	}
}
