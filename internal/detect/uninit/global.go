package uninit

import (
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// globalSpace is one observer's way into Memory.
type globalSpace struct {
	memory     *Memory
	mayBeQuiet bool
	defers     *atomic.Bool // the dispatch has begun to
	epoch      uint64
	recent     [16]region
	found      int // how many regions have been put in recent
	// The stretches that were last found to be written, since another tool may stop the code there all the same.
	quiet [4]Range

	polled []polledBuffer

	// The source that was last made for a store, and what for.
	copying *Source
	copied  *load

	marking lineMarks
	marks   byteSet
}

func (g *globalSpace) bind(t *Tool, mayBeQuiet bool) {
	if m := t.memory; g.memory != m {
		*g = globalSpace{memory: m, epoch: m.epoch.Load()}
	}
	g.mayBeQuiet, g.defers = mayBeQuiet, &t.defers
	clear(g.quiet[:])
}

func (g *globalSpace) forgetQuiet(w gpuevent.Wave) {
	clear(g.quiet[:])
	w.ForgetQuiet()
}

func (g *globalSpace) regionAt(addr Address) *region {
	if epoch := g.memory.epoch.Load(); epoch != g.epoch {
		g.epoch, g.found = epoch, 0
	}
	for i := range min(g.found, len(g.recent)) {
		if g.recent[i].has(addr) {
			return &g.recent[i]
		}
	}
	r := &g.recent[g.found%len(g.recent)]
	*r = g.memory.regionAt(addr)
	g.found++
	return r
}

// bufferOver returns the buffer that has all of a range, if any.
func (g *globalSpace) bufferOver(r Range) *buffer {
	if b := g.regionAt(r.Start).buffer; b != nil && b.covers(r) {
		return b
	}
	return nil
}

// isWritten reports whether a range is certain to have no unwritten byte.
func (g *globalSpace) isWritten(r Range) bool {
	around := g.regionAt(r.Start)
	return r.End <= around.End && (around.buffer == nil || !around.buffer.mayBeUnwritten(r))
}

// isWrittenHull also asks not to hear of the instruction again while it stays in written pages.
func (g *globalSpace) isWrittenHull(a *gpuevent.Access, hull Range) bool {
	if !g.isWritten(hull) {
		return false
	}
	if isDeferred := g.defers.Load() && g.deferAround(a, hull); !isDeferred && g.mayBeQuiet && !a.Wave.Inst().BypassesCache() {
		quiet := g.writtenAround(hull)
		a.Wave.Quiet(quiet.Start, quiet.End, hull.Start)
	}
	return true
}

func (g *globalSpace) writtenAround(hull Range) Range {
	around := g.regionAt(hull.Start)
	if around.buffer == nil || around.buffer.suspect.Load() == 0 {
		return around.Range
	}
	if i := slices.IndexFunc(g.quiet[:], func(r Range) bool { return r.covers(hull) }); i >= 0 {
		return g.quiet[i]
	}
	copy(g.quiet[1:], g.quiet[:])
	g.quiet[0] = around.buffer.writtenAround(hull)
	return g.quiet[0]
}

func (g *globalSpace) suspects(a *gpuevent.Access) (lanes uint64) {
	if a.Direction == isa.Load && a.Wave.Inst().BypassesCache() {
		g.notePoll(a)
	}
	switch r, ok := hull(a); {
	case !ok:
	case g.isWrittenHull(a, r):
		return 0
	default:
		if b := g.bufferOver(r); b != nil {
			g.deferAround(a, r)
			return b.suspectLanes(a)
		}
	}
	for lane := range alu.EachLane(a.Lanes) {
		lanes |= when(!g.isWritten(laneRange(a, lane)), uint64(1)<<lane)
	}
	return lanes
}

func (g *globalSpace) unwritten(a *gpuevent.Access, lane int) byteSet {
	r := laneRange(a, lane)
	b := g.regionAt(r.Start).buffer
	if b == nil {
		return 0
	}
	b.see(r.within(b.Range), a.Wave)
	return b.unwrittenBytes(r.Start, a.Size, a.Wave)
}

// kept has nothing to add: global memory takes only copies, and they count as unwritten bytes.
func (*globalSpace) kept(Address, uint32, int) taint { return taint{} }

func (g *globalSpace) define(a *gpuevent.Access, lanes uint64) {
	whole, isNear := hull(a)
	if isNear && g.isWrittenHull(a, whole) {
		return
	}
	var around region
	for _, r := range runsOf(a, lanes).all {
		if !around.has(r.Start) {
			around = *g.regionAt(r.Start)
		}
		if b, r := around.buffer, r.within(around.Range); b != nil && b.mayBeUnwritten(r) {
			b.see(r, a.Wave)
			b.unmark(r)
		}
	}
	if isNear {
		g.deferAround(a, whole)
	}
}

// keep marks the bytes that are wholly undefined and will hold the pattern. A mark on any other would not count.
func (g *globalSpace) keep(addr Address, lane int, t taint, data uint32) {
	b := g.regionAt(addr).buffer
	if b == nil {
		return
	}
	var bytes byteSet
	for i := range min(4, b.End-addr) {
		bytes |= when(byte(t.bits>>(8*i)) == 0xff && byte(data>>(8*i)) == b.pattern.byteAt(addr+i), byteSet(1)<<i)
	}
	if bytes != 0 {
		g.markCopy(b, addr, bytes, t, lane)
	}
}

// markCopy marks some bytes from an address, to which a lane has moved a taint.
func (g *globalSpace) markCopy(b *buffer, addr Address, bytes byteSet, t taint, lane int) {
	if g.copied != t.load {
		g.copied, g.copying = t.load, g.sourceOf(t.load, t.laneOf(lane))
	}
	line, shift := addr&^(lineSize-1), addr%lineSize
	g.mark(lineMarks{b, line, g.copying}, bytes<<shift)
	if over := bytes >> (lineSize - shift); over != 0 {
		g.mark(lineMarks{b, line + lineSize, g.copying}, over)
	}
}

// lineMarks says what some marks are for.
type lineMarks struct {
	buffer *buffer
	line   Address
	from   *Source
}

// mark collects those of neighbouring lanes, until flush.
func (g *globalSpace) mark(where lineMarks, bytes byteSet) {
	if where != g.marking {
		g.flush()
		g.marking = where
	}
	g.marks |= bytes
}

func (g *globalSpace) flush() {
	if g.marks != 0 {
		g.marking.buffer.mark(g.marking.line, g.marks, g.marking.from)
		g.marking, g.marks = lineMarks{}, 0
	}
}

func (g *globalSpace) sourceOf(l *load, lane int) *Source {
	from := &Source{Location: l.location(lane), Load: new(l.event(lane)), Launch: l.launch}
	if l.space != gpuevent.Global {
		return from
	}
	if from.buffer = g.regionAt(from.Address).buffer; from.buffer == nil {
		return nil
	}
	if earlier := from.buffer.copiedFrom(from.Address); earlier != nil && earlier.Load != nil {
		return earlier
	} else if earlier != nil {
		from.Location, from.buffer = earlier.behind(from.Address).Location, earlier.buffer
	}
	return from
}
