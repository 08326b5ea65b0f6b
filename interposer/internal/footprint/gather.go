package footprint

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// window has a bit for each dword of some pages, at which a lane of a gather has started.
// The bitmaps of those pages would be four times as large, and fall out of the CPU's cache.
type window struct {
	mem.Span
	starts []uint64
	missed uint64 // lanes that have done without, since it was closed
}

// wordReach is how many bytes a word of a window stands for.
const wordReach = 64 * 4

func (o *observer) addGather(in *instruction, r *gpuevent.Record, scatter *gpuevent.Scatter) {
	if !o.counts(r.Base) {
		return
	}
	hull := mem.SpanOf(mem.Address(r.Base), uint64(scatter.Highest)+uint64(in.size))
	w := &in.window
	if hull.Start >= w.Start && hull.End <= w.End && (uint32(r.Base)|scatter.Bits)%4 == 0 {
		w.add(hull.Start, scatter.Offsets[:bits.Len64(r.Active)])
		o.widen(in, hull, 0)
		return
	}
	o.widen(in, hull, o.pages.addLanes(in.use, hull.Start, &scatter.Offsets, r.Active, uint64(in.size)))
	// A window takes at most as much memory as the lanes that did without have read.
	const lanesPerWord, worthOne = 2, 1 << 12
	if w.missed += uint64(bits.OnesCount64(r.Active)); in.size%4 == 0 && w.missed >= max(in.hull.Size()/wordReach*lanesPerWord, worthOne) {
		o.closeWindow(in)
		w.open(in.hull)
	}
}

func (w *window) open(hull mem.Span) {
	margin := mem.Address(hull.Size() / 16)
	if r := mem.Between(hull.Start-min(hull.Start, margin), hull.End+margin).Pages(); r.Size() <= math.MaxUint32 {
		w.Span, w.starts = r, make([]uint64, r.Size()/wordReach)
	}
}

// add need not leave out inactive lanes, as they repeat the lowest address.
func (w *window) add(start mem.Address, offsets []uint32) {
	base, starts := uint32(start-w.Start), w.starts
	for _, offset := range offsets {
		dword := (base + offset) / 4
		starts[dword/64] |= 1 << (dword % 64)
	}
}

// closeWindow adds the bytes that an instruction's window has, if any.
func (o *observer) closeWindow(in *instruction) {
	const pageWords = mem.PageSize / wordReach
	var before, all uint64
	for w, first := &in.window, 0; first < len(w.starts); first += pageWords {
		var holes bitmap
		var found uint64
		for i, starts := range w.starts[first:][:pageWords] {
			dwords := starts
			for n := uint32(1); n < in.size/4; n++ {
				dwords |= starts<<n | before>>(64-n)
			}
			for part := range 4 {
				holes[4*i+part] = bytesOfDwords(uint16(dwords >> (16 * part)))
			}
			before, found = starts, found|dwords
		}
		if all |= found; found != 0 {
			o.pages.list = append(o.pages.list, page{key: pageKey(w.Start) + pageKey(first*wordReach) | pageKey(in.use), holes: new(holes)})
		}
	}
	in.line |= bytesOfDwords(uint16(all | all>>16 | all>>32 | all>>48))
	in.window = window{}
}

// bytesOfDwords makes four bits of each.
func bytesOfDwords(dwords uint16) uint64 {
	x := uint64(dwords)
	x = (x | x<<24) & 0x000000ff000000ff
	x = (x | x<<12) & 0x000f000f000f000f
	x = (x | x<<6) & 0x0303030303030303
	return (x | x<<3) & 0x1111111111111111 * 0xf
}
