package footprint

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Setting a bit for each lane of a scattered access costs as much as the access. So if the lanes have whole dwords, they are
// shelved, and those of loads may never be needed (lookups.go). When an instruction has shelved many, they make way for a window.

// scattered is what an observer has yet to add of an instruction's scattered accesses.
type scattered struct {
	seen   int // how many
	spool  spool
	window window
}

// spool lists what has been shelved.
type spool struct {
	list []gpuevent.Shelved
	hull mem.Span
	size uint64 // of the offsets, in bytes
}

func (s *spool) add(lanes gpuevent.Shelved, hull mem.Span) {
	if len(s.list) == 0 {
		s.hull = hull
	}
	s.list, s.size = append(s.list, lanes), s.size+4*uint64(len(lanes.Offsets))
	s.hull = mem.Between(min(s.hull.Start, hull.Start), max(s.hull.End, hull.End))
}

// addScattered takes the record at an index in each of a journal's workgroups.
func (o *observer) addScattered(in *instruction, j *gpuevent.Journal, index int) {
	const few = 4
	s := &in.scattered
	if s.seen += j.Count; s.seen > few && !s.window.suits(&j.Records[index], j.Values) && o.shelve(in, j, index) {
		return
	}
	for r := range j.Each(index) {
		if !o.counts(r.Base) {
			continue
		}
		scatter, line := r.Scatter(j.Values), uint64(1)<<(r.Base%64)
		if s.window.suits(r, j.Values) { // inactive lanes need not be left out, as they repeat the lowest address
			s.window.add(uint32(mem.Address(r.Base)-s.window.Start), scatter.Offsets[:bits.Len64(r.Active)])
		} else {
			line = o.pages.addLanes(in.use, mem.Address(r.Base), &scatter.Offsets, r.Active, uint64(in.size))
		}
		o.widen(in, mem.SpanOf(mem.Address(r.Base), uint64(scatter.Highest)+uint64(in.size)), line)
	}
}

// shelve reports whether it could.
func (o *observer) shelve(in *instruction, j *gpuevent.Journal, index int) bool {
	const leastShelved, mostShelved = 16 << 10, 16 << 20
	if r := &j.Records[index]; (uint32(r.Base)|r.Scatter(j.Values).Bits|in.size)%4 != 0 {
		return false
	}
	if o.holding.Size() > mostShelved {
		for _, in := range o.used {
			o.unspool(in)
		}
		o.holding.Release()
	}
	lanes := j.Shelve(index, &o.holding)
	hull := mem.Between(mem.Address(lanes.Start), mem.Address(lanes.End))
	if lanes.Offsets == nil || lanes.Bits%4 != 0 || lanes.End > gpuevent.StackWindow || hull.Overlaps(o.recorder.Arguments) {
		return false
	}
	s := &in.scattered.spool
	o.widen(in, hull, 1<<(lanes.Start%64))
	if s.add(lanes, hull); s.size > max(2*s.hull.Size(), leastShelved) {
		o.unspool(in)
	}
	return true
}

func (o *observer) unspool(in *instruction) {
	in.line |= o.pages.unspool(&in.scattered.spool, &in.scattered.window, in.use, in.size)
}

// endScattered is for the dispatch's end. It returns any spool that is better kept as it is.
func (o *observer) endScattered(in *instruction) (kept spool) {
	const worthKeeping = 16 << 10
	s := &in.scattered
	if s.spool.size >= worthKeeping && in.use == Read && o.recorder.IsOneBuffer != nil && o.recorder.IsOneBuffer(s.spool.hull) {
		kept, s.spool = s.spool, spool{}
	}
	o.unspool(in)
	in.line |= o.pages.close(&s.window, in.use, in.size)
	*s = scattered{}
	return kept
}

// unspool empties a spool: into a new window, if that takes less memory. Like close, it returns a bit for each address modulo 64 that it has added.
func (t *pages) unspool(s *spool, w *window, use Use, size uint32) (line uint64) {
	switch lane := []run{{0, uint64(size)}}; {
	case len(s.list) == 0:
	case s.hull.Size()/wordReach*8 <= s.size && s.hull.Size() <= math.MaxUint32/2:
		line = t.close(w, use, size)
		w.open(s.hull)
		for _, lanes := range s.list {
			w.add(uint32(mem.Address(lanes.Start)-w.Start), lanes.Offsets)
		}
	default:
		for _, lanes := range s.list {
			for _, offset := range lanes.Offsets {
				start := lanes.Start + uint64(offset)
				t.addRuns(use, mem.Address(start), lane)
				line |= bits.RotateLeft64(1<<size-1, int(start%64))
			}
		}
	}
	clear(s.list)
	s.list, s.size = s.list[:0], 0
	return line
}
