package uninit

import (
	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// taint says which of up to 32 bits are undefined, and why.
type taint struct {
	load *load
	bits uint32
	lane uint8 // of the load
	// computed means that the bits are the result of arithmetic. Others have only been moved, as padding is.
	computed bool
}

// sameLane is the lane of a lane mask's taint, if each bit comes from what its own lane loaded.
const sameLane = 0xff

// current drops a taint that no longer counts.
func (t taint) current() taint {
	if t.bits == 0 || t.load.settled {
		return taint{}
	}
	return t
}

func (t taint) with(bits uint32) taint {
	if t.bits = bits; bits == 0 {
		return taint{}
	}
	return t
}

// join adds other's bits, and takes its reason if it has any.
func (t taint) join(other taint) taint {
	if other.bits == 0 {
		return t
	}
	return other.with(t.bits | other.bits)
}

// load is one execution of an instruction that read unwritten memory.
type load struct {
	launch    Launch
	site      gpuevent.Site
	calls     uint64 // as in a gpuevent.Actor
	groupSize [3]uint32
	firstItem uint32 // of its wave
	space     gpuevent.Space
	size      uint32
	isPoll    bool // it is volatile or atomic
	isMessage bool // see message.go

	lanes     uint64 // those that found unwritten bytes
	addresses [alu.WaveSize]Address
	skipped   [alu.WaveSize]uint8 // how many bytes come before the first unwritten one
	// settled makes all that came from the load count as defined, as after a report.
	settled bool
}

// laneOf returns which lane of its load a taint comes from, when a given lane uses it.
func (t taint) laneOf(user int) int {
	lane := int(t.lane)
	if lane == sameLane {
		lane = user
	}
	if t.load.lanes>>lane&1 == 0 {
		return lowest(t.load.lanes)
	}
	return lane
}

func (l *load) foundOnePlace() bool {
	for lane := range alu.EachLane(l.lanes) {
		if l.addresses[lane] != l.addresses[lowest(l.lanes)] {
			return false
		}
	}
	return true
}

func (l *load) event(lane int) detect.Event {
	e := detect.Event{Site: l.site, Access: &detect.Access{Space: l.space, Direction: isa.Load, Address: l.addresses[lane], Size: l.size}}
	// Spills use lanes that hold no work-item; the site's own stands in for those.
	if item, size := l.firstItem+uint32(lane), l.groupSize; item < size[0]*size[1]*size[2] {
		e.WorkItem = [3]uint32{item % size[0], item / size[0] % size[1], item / size[0] / size[1]}
	}
	return e
}

func (l *load) location(lane int) detect.Location {
	return detect.Location{Space: l.space, Address: l.addresses[lane] + Address(l.skipped[lane])}
}
