package footprint

import (
	"math"
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// pageKey is a page's address, with a Use in its low bits.
type pageKey mem.Address

func keyOf(a mem.Address, use Use) pageKey { return pageKey(mem.PageOf(a)) | pageKey(use) }

// page is one use of a page's bytes. It gets a bitmap only when they stop being consecutive.
type page struct {
	key        pageKey
	start, end uint16 // offsets, which with holes are right only once it is trimmed
	more       uint32 // if it is whole, how many whole pages follow
	holes      *bitmap
}

func (p *page) add(start, end uint16) {
	if p.holes == nil && (start > p.end || end < p.start) {
		p.spread()
	}
	if p.start, p.end = min(p.start, start), max(p.end, end); p.holes != nil {
		p.holes.set(uint(start), uint(end))
	}
}

func (p *page) spread() {
	p.holes = new(bitmap)
	p.holes.set(uint(p.start), uint(p.end))
}

func (p *page) trim() {
	if p.holes == nil {
		return
	}
	if p.start, p.end = uint16(p.holes.next(0, true)), uint16(p.holes.end()); p.holes.next(uint(p.start), false) >= uint(p.end) {
		p.holes = nil
	}
}

func (p *page) merge(other *page) {
	if p.more = max(p.more, other.more); other.holes == nil {
		p.add(other.start, other.end)
		return
	}
	if p.holes == nil {
		p.spread()
	}
	for i, word := range other.holes {
		p.holes[i] |= word
	}
	p.start, p.end = min(p.start, other.start), max(p.end, other.end)
}

// pageGroup is one use of each of some consecutive pages.
type pageGroup struct {
	indexes [groupPages]int32   // into a list; they may be stale
	holes   [groupPages]*bitmap // of some of those that have them, where bits may be set directly
}

const groupPages = 256

const groupSize = pageKey(groupPages) * mem.PageSize

// pages collects bytes in any order.
type pages struct {
	list, spare []page
	groups      map[pageKey]*pageGroup // by their first page
	direct      []**bitmap             // the holes of groups that are set
	recent      [64]struct {
		key   pageKey
		group *pageGroup
	}
}

func (t *pages) add(use Use, start, end mem.Address) {
	const many = 8
	for start < end {
		base := mem.PageOf(start)
		if whole := min((end-start)/mem.PageSize, math.MaxUint32); start == base && whole >= many {
			t.list = append(t.list, page{key: keyOf(base, use), end: mem.PageSize, more: uint32(whole - 1)})
			start += whole * mem.PageSize
			continue
		}
		stop := min(end, base+mem.PageSize)
		t.addToPage(keyOf(base, use), uint16(start-base), uint16(stop-base))
		start = stop
	}
}

// addRuns is add for each, and is made for many short ones.
func (t *pages) addRuns(use Use, base mem.Address, runs []run) {
	for _, r := range runs {
		start, size := base+mem.Address(r.start), r.end-r.start
		if holes := t.holesAt(use, start); holes != nil && uint64(start%64)+size <= 64 {
			holes[start%mem.PageSize/64] |= ^uint64(0) >> ((64 - size) % 64) << (start % 64)
		} else {
			t.add(use, start, start+mem.Address(size))
		}
	}
}

// addLines is add for a pattern's Bytes.
func (t *pages) addLines(use Use, base mem.Address, lines []gpuevent.BitSet) {
	const pageLines = len(bitmap{})
	var holes *bitmap
	page := -1
	for _, set := range lines {
		index, low, high := set.From(uint64(base))
		if index/pageLines != page {
			page, holes = index/pageLines, t.holesAt(use, mem.Address(64*index))
		}
		if at := uint(index) % uint(pageLines); holes != nil && at < uint(pageLines-1) {
			holes[at], holes[at+1] = holes[at]|low, holes[at+1]|high
			continue
		}
		t.addLine(use, mem.Address(64*index), low)
		t.addLine(use, mem.Address(64*index+64), high)
		page = -1
	}
}

func (t *pages) addLine(use Use, line mem.Address, bytes uint64) {
	for bytes != 0 {
		if holes := t.holesAt(use, line); holes != nil {
			holes[line%mem.PageSize/64] |= bytes
			return
		}
		start := bits.TrailingZeros64(bytes)
		end := start + bits.TrailingZeros64(^(bytes >> start))
		t.add(use, line+mem.Address(start), line+mem.Address(end))
		bytes &^= 1<<end - 1
	}
}

// addLanes is add for each lane of a gather. It returns a bit for each address modulo 64.
func (t *pages) addLanes(use Use, base mem.Address, offsets *alu.Lanes, lanes, size uint64) (line uint64) {
	bytes, left := uint64(1)<<size-1, uint64(0)
	for ; lanes != 0; lanes &= lanes - 1 { // with no call in it, the loop keeps everything in registers
		start := base + mem.Address(offsets[bits.TrailingZeros64(lanes)%alu.WaveSize])
		if holes, set := t.holesAt(use, start), bytes<<(start%64); holes != nil && set>>(start%64) == bytes {
			holes[start%mem.PageSize/64] |= set
			line |= set
		} else {
			left |= lanes & -lanes
		}
	}
	for lane := range alu.EachLane(left) {
		start := base + mem.Address(offsets[lane])
		t.add(use, start, start+mem.Address(size))
		line |= bits.RotateLeft64(bytes, int(start%64))
	}
	return line
}

// holesAt returns a page's bitmap, if it is at hand.
func (t *pages) holesAt(use Use, a mem.Address) *bitmap {
	key := keyOf(a, use)
	if r := &t.recent[key.recent()]; r.key == key.group() && r.group != nil {
		return r.group.holes[key.inGroup()]
	}
	return nil
}

// rank orders by use first, in which order most pages are added.
func (k pageKey) rank() uint64 {
	return bits.RotateLeft64(uint64(k), -bits.TrailingZeros(mem.PageSize))
}

func (k pageKey) group() pageKey { return k &^ (groupSize - mem.PageSize) }
func (k pageKey) inGroup() int   { return int(k % groupSize / mem.PageSize) }
func (k pageKey) recent() int    { return int((k/groupSize + k%mem.PageSize*8) % 64) }

func (t *pages) addToPage(key pageKey, start, end uint16) {
	r := &t.recent[key.recent()]
	if r.key != key.group() || r.group == nil {
		r.key, r.group = key.group(), t.groupAt(key.group())
	}
	if i := int(r.group.indexes[key.inGroup()]); i < len(t.list) && t.list[i].key == key {
		p := &t.list[i]
		if p.add(start, end); p.holes != nil && r.group.holes[key.inGroup()] == nil {
			r.group.holes[key.inGroup()], t.direct = p.holes, append(t.direct, &r.group.holes[key.inGroup()])
		}
		return
	}
	r.group.indexes[key.inGroup()] = int32(len(t.list))
	t.list = append(t.list, page{key: key, start: start, end: end})
}

func (t *pages) groupAt(key pageKey) *pageGroup {
	g := t.groups[key]
	if g == nil {
		if t.groups == nil {
			t.groups = map[pageKey]*pageGroup{}
		}
		g = new(pageGroup)
		t.groups[key] = g
	}
	return g
}

// sort merges the stretches that are in order already, of which there are mostly few.
func (t *pages) sort() {
	ascending := func(list []page) (count int) {
		for count = min(1, len(list)); count < len(list) && list[count-1].key.rank() <= list[count].key.rank(); {
			count++
		}
		return count
	}
	for ascending(t.list) < len(t.list) {
		merged := slices.Grow(t.spare, len(t.list))
		for rest := t.list; len(rest) > 0; {
			a := rest[:ascending(rest)]
			b := rest[len(a):][:ascending(rest[len(a):])]
			for rest = rest[len(a)+len(b):]; len(a) > 0 && len(b) > 0; merged, a = append(merged, a[0]), a[1:] {
				if b[0].key.rank() < a[0].key.rank() {
					a, b = b, a
				}
			}
			merged = append(append(merged, a...), b...)
		}
		clear(t.list)
		t.list, t.spare = merged, t.list[:0]
	}
}

// moveTo makes the pages, of which several may have one key, a footprint's bytes.
func (t *pages) moveTo(f *Footprint) {
	t.sort()
	for i := 0; i < len(t.list); {
		p := &t.list[i]
		for i++; i < len(t.list) && t.list[i].key == p.key; i++ {
			p.merge(&t.list[i])
		}
		p.trim()
		base, use := mem.PageOf(mem.Address(p.key)), p.key%mem.PageSize
		if end := base + mem.Address(p.more)*mem.PageSize + mem.Address(p.end); end > f.Bytes[use].Hull().End {
			f.Bytes[use] = f.Bytes[use].add(piece{mem.Between(base+mem.Address(p.start), end), p.holes})
		}
	}
	t.reset()
}

func (t *pages) reset() {
	const mostGroups, mostPages = 256, 1 << 14 // that are worth keeping room for
	for _, holes := range t.direct {
		*holes = nil
	}
	t.direct = t.direct[:0]
	if len(t.groups) > mostGroups || len(t.list) > mostPages {
		*t = pages{}
	}
	clear(t.list)
	t.list = t.list[:0]
}
