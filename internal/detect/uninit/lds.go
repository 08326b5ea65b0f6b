package uninit

import (
	"bytes"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
)

// ldsSpace is one workgroup's LDS. Beside a tool that hears of every access to it, so does this, hence the short cuts.
type ldsSpace struct {
	segment
	memory   []byte
	complete Address // nothing below it has a mark
}

func (l *ldsSpace) reset(g *gpuevent.Workgroup, pattern Pattern) {
	l.segment.reset(uint32(len(g.LDS)), 1, pattern)
	l.extend(l.bounds.End)
	l.memory, l.complete, g.LDSMarks = g.LDS, 0, l.marks
}

var noMarks [512]byte

// isClear reports false if a range within the bounds has a mark, or is too long to be worth a look.
func (l *ldsSpace) isClear(r Range) bool {
	r.Start = min(max(r.Start, l.complete), r.End)
	return r.Size() <= uint64(len(noMarks)) && bytes.Equal(bytesOf(l.marks)[r.Start:r.End], noMarks[:r.Size()])
}

// isInDwords reports whether each lane of an access has whole dwords.
func isInDwords(a *gpuevent.Access) bool {
	odd := a.Size
	for _, low := range a.Low[:gpuevent.LastLane(a.Lanes)+1] {
		odd |= uint32(a.Base) + low
	}
	return odd%4 == 0
}

func (l *ldsSpace) suspects(a *gpuevent.Access) (lanes uint64) {
	if l.complete >= l.bounds.End {
		return 0
	}
	switch r, ok := hull(a); {
	case !ok || !l.bounds.covers(r):
	case l.isClear(r):
		return 0
	case isInDwords(a):
		var found uint32
		for offset := uint32(0); offset < a.Size; offset += 4 {
			for lane := range alu.EachLane(a.Lanes) {
				found |= l.marks[(uint32(a.Base)+offset+a.Low[lane])/4]
			}
		}
		if found == 0 {
			return 0
		}
	}
	return l.markedLanes(a)
}

func (l *ldsSpace) unwritten(a *gpuevent.Access, lane int) byteSet {
	return l.fillUnwritten(a, lane, l.memory)
}

func (l *ldsSpace) define(a *gpuevent.Access, lanes uint64) {
	if l.complete >= l.bounds.End {
		return
	}
	switch r, ok := hull(a); {
	case !ok || !l.bounds.covers(r) || lanes != a.Lanes:
		l.unmark(a, lanes)
	case l.isClear(r):
		return
	case isDense(a, r):
		clear(bytesOf(l.marks)[r.Start:r.End])
	case isInDwords(a):
		for offset := uint32(0); offset < a.Size; offset += 4 {
			for lane := range alu.EachLane(lanes) {
				l.marks[(uint32(a.Base)+offset+a.Low[lane])/4] = 0
			}
		}
	default:
		l.unmark(a, lanes)
	}
	for l.complete < l.bounds.End && l.isClear(Range{l.complete, min(l.complete+lineSize, l.bounds.End)}) {
		l.complete += lineSize
	}
}

func (l *ldsSpace) keep(addr Address, lane int, t taint, data uint32) {
	l.segment.keep(addr, lane, t, data)
	l.complete = min(l.complete, addr)
}
