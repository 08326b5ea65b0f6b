package race

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// footprint is the addresses of one access.
type footprint = gpuevent.Placement

// interval is the addresses from start to before end.
type interval struct{ start, end uint64 }

var nothing = interval{start: math.MaxUint64}

func (i interval) overlaps(j interval) bool  { return i.start < j.end && j.start < i.end }
func (i interval) holds(address uint64) bool { return i.start <= address && address < i.end }
func (i interval) union(j interval) interval {
	return interval{min(i.start, j.start), max(i.end, j.end)}
}

func dwordBits(bytes interval) iter.Seq2[uint64, uint64] {
	return gpuevent.DwordsOver(bytes.start, bytes.end)
}

// intervals are in order and apart, once merged.
type intervals []interval

func (list intervals) merged() intervals {
	slices.SortFunc(list, func(i, j interval) int { return cmp.Compare(i.start, j.start) })
	kept := list[:0]
	for _, i := range list {
		if n := len(kept); n > 0 && i.start <= kept[n-1].end {
			kept[n-1] = kept[n-1].union(i)
		} else if i != nothing {
			kept = append(kept, i)
		}
	}
	return kept
}

func (list intervals) overlap(i interval) bool {
	n := 0
	for end := len(list); n < end; {
		if middle := (n + end) / 2; list[middle].end > i.start {
			end = middle
		} else {
			n = middle + 1
		}
	}
	return n < len(list) && list[n].start < i.end
}

func hullOf(f footprint, size uint32) (hull interval) {
	hull.start, hull.end = f.Hull(size)
	return hull
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}
