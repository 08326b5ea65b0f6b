package gpuevent

import (
	"math"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/lanewise"
)

// An observer mostly needs the addresses of a scattered access only if something later happens to the same buffer.
// So it can have them put on a shelf, where they outlast their journal, and take their memory once for all observers.

// Shelved is the lanes of one scattered record in each workgroup of a journal. Inactive lanes repeat the lowest address.
type Shelved struct {
	Start, End uint64   // the hull of their bytes
	Bits       uint64   // those of any address
	Offsets    []uint32 // from Start, in a row for each workgroup; nil if they are too far apart
}

// Scatter gives back the record's base and Scatter, less Size and Bits, in one of the workgroups.
func (s *Shelved) Scatter(n int, lanes uint64, into *Scatter) (base uint64) {
	row := rowOf(into, lanes)
	copy(row, s.Offsets[n*len(row):])
	lowest, highest := lanewise.Spread(&into.Offsets, lanes, 0)
	for lane := range row {
		row[lane] -= lowest
	}
	into.Highest = highest - lowest
	return s.Start + uint64(lowest)
}

func rowOf(s *Scatter, lanes uint64) []uint32 {
	return lanewise.InWholeLines(s.Offsets[:bits.Len64(lanes)])
}

// shelfBlock is used again once nobody holds it.
type shelfBlock struct {
	offsets *[16 << 10]uint32
	holders atomic.Int32
}

var spareBlocks = sync.Pool{New: func() any { return &shelfBlock{offsets: new([16 << 10]uint32)} }}

// Holding keeps some Shelved valid.
type Holding struct{ blocks []*shelfBlock }

func (h *Holding) add(b *shelfBlock) {
	if n := len(h.blocks); n == 0 || h.blocks[n-1] != b {
		b.holders.Add(1)
		h.blocks = append(h.blocks, b)
	}
}

// Size is about how many bytes that takes.
func (h *Holding) Size() int { return len(h.blocks) * 4 * len(shelfBlock{}.offsets) }

// Take moves all that another has to this one.
func (h *Holding) Take(other *Holding) {
	h.blocks, other.blocks = append(h.blocks, other.blocks...), nil
}

// Release ends it.
func (h *Holding) Release() {
	for _, b := range h.blocks {
		if b.holders.Add(-1) == 0 {
			spareBlocks.Put(b)
		}
	}
	clear(h.blocks)
	h.blocks = h.blocks[:0]
}

// Shelf is where one goroutine's journals put what they shelve.
type Shelf struct {
	holding Holding // the last of which has room
	room    []uint32
	recent  []shelved // for the present journal, in the order of their records
}

type shelved struct {
	Shelved
	block *shelfBlock
	index int
}

// Next comes between two journals.
func (s *Shelf) Next() {
	if len(s.recent) == 0 {
		return
	}
	clear(s.recent)
	if s.recent = s.recent[:0]; len(s.holding.blocks) > 1 {
		full := Holding{s.holding.blocks[:len(s.holding.blocks)-1]}
		s.holding.blocks = []*shelfBlock{s.holding.blocks[len(full.blocks)]}
		full.Release()
	}
}

// Shelve is for the record at an index.
func (j *Journal) Shelve(index int, h *Holding) Shelved {
	recent := j.Shelf.recent
	at := len(recent)
	if at > 0 && index <= recent[at-1].index {
		at = sort.Search(at, func(i int) bool { return recent[i].index >= index })
	}
	if at == len(recent) || recent[at].index != index {
		recent = slices.Insert(recent, at, j.shelve(index))
		j.Shelf.recent = recent
	}
	if recent[at].block != nil {
		h.add(recent[at].block)
	}
	return recent[at].Shelved
}

func (j *Journal) shelve(index int) shelved {
	s := Shelved{Start: math.MaxUint64}
	for r := range j.Each(index) {
		start, end := r.Extent(j.Values)
		s.Start, s.End, s.Bits = min(s.Start, start), max(s.End, end), s.Bits|start|uint64(r.Scatter(j.Values).Bits)
	}
	row := len(rowOf(j.Records[index].Scatter(j.Values), j.Records[index].Active))
	if s.End-s.Start > math.MaxUint32 || row*j.Count > len(shelfBlock{}.offsets) {
		return shelved{s, nil, index}
	}
	var block *shelfBlock
	s.Offsets, block = j.Shelf.take(row * j.Count)
	rows := s.Offsets
	for r := range j.Each(index) {
		lanewise.StreamSums(rows[:row], r.Scatter(j.Values).Offsets[:], uint32(r.Base-s.Start))
		rows = rows[row:]
	}
	return shelved{s, block, index}
}

func (s *Shelf) take(count int) (offsets []uint32, from *shelfBlock) {
	if len(s.room) < count {
		b := spareBlocks.Get().(*shelfBlock)
		s.holding.add(b)
		s.room = b.offsets[:]
	}
	offsets, s.room = s.room[:count], s.room[count:]
	return offsets, s.holding.blocks[len(s.holding.blocks)-1]
}
