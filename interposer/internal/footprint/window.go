package footprint

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// window has a bit for each dword of some pages, at which a lane of a scattered access has started.
// The bitmaps of those pages would be four times as large, and fall out of the CPU's cache.
type window struct {
	mem.Span
	starts []uint64
}

const (
	// wordReach is how many bytes a word of a window stands for.
	wordReach = 64 * 4
	pageWords = mem.PageSize / wordReach
)

func (w *window) open(hull mem.Span) {
	margin := mem.Address(hull.Size() / 16)
	w.Span = mem.Between(hull.Start-min(hull.Start, margin), hull.End+margin).Pages()
	w.starts = make([]uint64, w.Size()/wordReach)
}

// suits reports whether a scattered access lies in the window, in whole dwords.
func (w *window) suits(r *gpuevent.Record, values []byte) bool {
	scatter := r.Scatter(values)
	start, end := r.Extent(values)
	return mem.Address(start) >= w.Start && mem.Address(end) <= w.End && (uint32(start)|scatter.Bits|scatter.Size)%4 == 0
}

func (w *window) add(base uint32, offsets []uint32) {
	starts := w.starts
	for _, offset := range offsets {
		dword := (base + offset) / 4
		starts[dword/64] |= 1 << (dword % 64)
	}
}

// close adds the bytes of a window's lanes, if any.
func (t *pages) close(w *window, use Use, size uint32) (line uint64) {
	var before, all uint64
	for first := 0; first < len(w.starts); first += pageWords {
		words, found := (*[pageWords]uint64)(w.starts[first:]), uint64(0)
		for i, starts := range *words {
			for n := uint32(1); n < size/4; n++ {
				words[i] |= starts<<n | before>>(64-n)
			}
			before, found = starts, found|words[i]
		}
		if all |= found; found != 0 {
			t.list = append(t.list, page{key: keyOf(w.Start+mem.Address(first*wordReach), use), holes: bitmapOf(words)})
		}
	}
	*w = window{}
	return gpuevent.BytesOfDwords(uint16(all | all>>16 | all>>32 | all>>48))
}

func bitmapOf(dwords *[pageWords]uint64) *bitmap {
	b := new(bitmap)
	for i := range b {
		b[i] = gpuevent.BytesOfDwords(uint16(dwords[i/4] >> (i % 4 * 16)))
	}
	return b
}
