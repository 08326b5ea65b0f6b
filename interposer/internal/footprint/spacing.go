package footprint

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// spacing is some evenly spaced places.
type spacing struct{ stride, count uint64 }

var once = spacing{count: 1}

// reaches reports whether a place, at a distance from the first, is one of them now.
func (s *spacing) reaches(distance uint64) bool {
	switch {
	case distance == s.stride*s.count && distance != 0:
		s.count++
	case distance == 0:
	case s.count == 1:
		s.stride, s.count = distance, 2
	default:
		return false
	}
	return true
}

func (o *observer) addSpaced(in *instruction, first gpuevent.Placement, spacings [3]spacing) {
	for i := range spacings {
		s := &spacings[i]
		if int64(s.stride) < 0 {
			first.Base, s.stride = first.Base+s.stride*(s.count-1), -s.stride
		}
		// Two accesses far apart may be to different kinds of memory.
		if stride := s.stride; s.count == 2 && stride > mem.PageSize {
			*s = once
			o.addSpaced(in, first, spacings)
			first.Base += stride
		}
	}
	o.addEvenly(in, first, spacings)
}

// addSomeDwords is for some lanes of adjacent ones.
func (o *observer) addSomeDwords(in *instruction, p gpuevent.Placement) {
	lowest, highest := p.Hull(in.size)
	if !o.counts(lowest) {
		return
	}
	var lines [4]gpuevent.BitSet
	var line uint64
	for i := range lines {
		lines[i] = gpuevent.BitSet{Index: i, Bits: gpuevent.BytesOfDwords(uint16(p.Active >> (16 * i)))}
		line |= lines[i].Bits
	}
	if o.widen(in, mem.Between(mem.Address(lowest), mem.Address(highest)), bits.RotateLeft64(line, int(p.Base%64))); in.use != tileRead {
		o.pages.addLines(in.use, mem.Address(p.Base), lines[:])
	}
}

// runsOf joins lanes that overlap too, as those of a stencil's wide loads do. The result is valid until the next call.
func (s *sweeps) runsOf(p gpuevent.Placement, size uint32) []run {
	s.runs = s.runs[:0]
	for runs := p.Runs(); runs.More(); {
		lane, lanes := runs.Next()
		s.runs = joined(s.runs, run{p.Address(lane), p.Address(lane) + uint64(lanes)*uint64(size)})
	}
	return s.runs
}

// lengthened joins those that then meet.
func lengthened(runs []run, by uint64) (longer []run, shortest uint64) {
	longer, shortest = runs[:0], ^uint64(0)
	for _, r := range runs {
		longer = joined(longer, run{r.start, r.end + by})
	}
	for _, r := range longer {
		shortest = min(shortest, r.end-r.start)
	}
	return longer, shortest
}

func (o *observer) addEvenly(in *instruction, first gpuevent.Placement, spacings [3]spacing) {
	lowest, highest := first.Hull(in.size)
	if !o.counts(lowest) {
		return
	}
	slices.SortFunc(spacings[:], func(a, b spacing) int { return cmp.Compare(a.stride, b.stride) })
	var line uint64
	runs, shortest := o.sweeps.runsOf(first, in.size), ^uint64(0)
	for _, r := range runs {
		line, shortest = line|bits.RotateLeft64(1<<(r.end-r.start)-1, int(r.start%64)), min(shortest, r.end-r.start)
	}
	// Many short runs are added fastest by the line.
	byLines := len(runs) > 2*len(first.Bytes) && first.Active == first.Lanes && first.Size == in.size
	for i := range spacings {
		s := &spacings[i]
		for n := uint64(1); n < min(s.count, 64) && s.stride%64 != 0; n++ {
			line |= bits.RotateLeft64(line, int(s.stride%64))
		}
		reach := s.stride * (s.count - 1)
		if highest += reach; s.stride <= shortest && !byLines { // it leaves no gaps
			runs, shortest = lengthened(runs, reach)
			*s = once
		}
	}
	near, middle, far := spacings[0], spacings[1], spacings[2]
	for k := uint64(0); k < far.count && in.use != tileRead; k++ {
		for m := range middle.count {
			for n := range near.count {
				if shift := mem.Address(k*far.stride + m*middle.stride + n*near.stride); byLines {
					o.pages.addLines(in.use, mem.Address(first.Base)+shift, first.Bytes)
				} else {
					o.pages.addRuns(in.use, shift, runs)
				}
			}
		}
	}
	o.widen(in, mem.Between(mem.Address(lowest), mem.Address(highest)), line)
}
