package uninit

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/lanewise"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

func lowest(set uint64) int { return bits.TrailingZeros64(set) }

// hull returns a range around all the bytes of an access, or false if that takes a look at each lane.
func hull(a *gpuevent.Access) (Range, bool) {
	if a.Lanes&(a.Lanes-1) == 0 {
		return laneRange(a, lowest(a.Lanes)), true
	}
	least, greatest := lanewise.Spread(a.Low, a.Lanes, 0)
	if a.Space != gpuevent.Global {
		first, last := Address(uint32(a.Base)+least), Address(uint32(a.Base)+greatest)
		return Range{first, last + Address(a.Size)}, first <= last
	}
	high := a.High[lowest(a.Lanes)]
	base := Address(a.Base) + Address(high)<<32
	r := Range{base + Address(least), base + Address(greatest) + Address(a.Size)}
	return r, a.Lanes&^lanewise.Matching(a.Low, a.High, a.Low, 0, high) == 0 && r.Start < r.End
}

// isDense reports whether an access with a hull has every byte of it.
func isDense(a *gpuevent.Access, hull Range) bool {
	if hull.Size() == uint64(a.Size) {
		return true
	}
	if hull.Size() != uint64(a.Size)*uint64(bits.OnesCount64(a.Lanes)) {
		return false
	}
	least, greatest := lanewise.Spread(a.Low, a.Lanes, a.Size)
	return least == greatest
}

func laneRange(a *gpuevent.Access, lane int) Range {
	start := a.Address(lane)
	return Range{start, start + Address(a.Size)}
}

// runs are the stretches of lanes of a global access whose bytes follow each other.
type runs struct {
	*gpuevent.Access
	firsts, lasts uint64
}

func runsOf(a *gpuevent.Access, lanes uint64) runs {
	var previous alu.Lanes
	copy(previous[1:], a.Low[:])
	high := a.High[lowest(lanes)%alu.WaveSize]
	near := lanes & lanewise.Matching(a.Low, a.High, a.Low, 0, high)
	joined := near & (near << 1) & lanewise.Matching(a.Low, a.High, &previous, a.Size, high) &^ lanewise.AtMost(a.Low, a.Size-1)
	return runs{a, lanes &^ joined, lanes &^ (joined >> 1)}
}

func (r runs) count() int { return bits.OnesCount64(r.firsts) }

// all yields the lanes of each, and their bytes.
func (r runs) all(yield func(uint64, Range) bool) {
	for ; r.firsts != 0; r.firsts, r.lasts = r.firsts&(r.firsts-1), r.lasts&(r.lasts-1) {
		first, last := lowest(r.firsts), lowest(r.lasts)
		if !yield(2<<last-1<<first, Range{r.Address(first), laneRange(r.Access, last).End}) {
			return
		}
	}
}
