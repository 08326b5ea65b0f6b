package uninit

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// scratchSpace is one wave's scratch. It gets its marks as it is used, since most of a large stack never is.
type scratchSpace struct{ segment }

func (s *scratchSpace) reach(a *gpuevent.Access) {
	const least = 64
	marked, end := Address(len(s.marks)/s.stride*4), Address(0)
	if marked >= s.bounds.End {
		return
	}
	for lane := range alu.EachLane(a.Lanes) {
		end = max(end, laneRange(a, lane).End)
	}
	if end > marked {
		s.extend(min(max(end+least, 2*marked), s.bounds.End))
		a.Wave.MarkScratch(s.marks)
	}
}

func (s *scratchSpace) suspects(a *gpuevent.Access) uint64 {
	s.reach(a)
	return s.markedLanes(a)
}

func (s *scratchSpace) unwritten(a *gpuevent.Access, lane int) byteSet {
	return s.fillUnwritten(a, lane, bytesOf(a.Wave.Scratch()))
}

func (s *scratchSpace) define(a *gpuevent.Access, lanes uint64) {
	s.reach(a)
	s.unmark(a, lanes)
}
