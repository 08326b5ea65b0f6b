package compute

import (
	"unsafe"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

// quietSpans is an address cache of the global memory in which a tool needs to hear of nothing.
type quietSpans struct {
	spans  jit.Spans
	filled []int
}

func (q *quietSpans) forget() {
	for _, slot := range q.filled {
		q.spans[slot] = jit.Span{}
	}
	q.filled = q.filled[:0]
}

func (q *quietSpans) fill(w *wave, start, end, around gpuevent.Address) {
	r, ok := w.group.memory.regionAt(uint64(around))
	if !ok {
		return
	}
	slot := w.op().Slot
	if q.spans[slot].End == 0 {
		q.filled = append(q.filled, slot, slot+1)
	}
	q.spans[slot] = jit.Span{Start: max(r.Start, uint64(start)), End: min(r.End, uint64(end)), ToHost: r.ToHost}
	if r.writable {
		q.spans[slot+1] = q.spans[slot]
	}
}

func (v observedWave) Quiet(start, end, around gpuevent.Address) {
	cache := &v.w.group.memory
	if cache.quiet.fill(v.w, start, end, around); cache.defers && v.Deferral() != gpuevent.Prompt {
		cache.deferred.fill(v.w, start, end, around)
	}
}

func (v observedWave) Deferral() gpuevent.Deferral { return v.w.fn.deferral(v.w.op()) }

// deferral is Prompt until there is translated code. That of each mode has the same answer.
func (fn *function) deferral(o *instruction) gpuevent.Deferral {
	for i := range fn.translations[freely] {
		if code := fn.translations[freely][i].code.Load(); code != nil {
			return code.Deferral(o.index)
		}
	}
	return gpuevent.Prompt
}

func (v observedWave) Defer(start, end, around gpuevent.Address) {
	g := v.w.group
	g.memory.deferred.fill(v.w, start, end, around)
	g.memory.defers = true
	g.beginDeferring()
}

func (g *workgroup) beginDeferring() {
	s := &g.subscribers
	if s.quiet == nil {
		return
	}
	if s.readers, s.quiet = append(s.readers, s.quiet), nil; !g.team.HasJournal() {
		g.team.KeepJournal()
	}
	for _, w := range g.waves {
		w.Deferred = uintptr(unsafe.Pointer(&g.memory.deferred.spans))
	}
}

func (v observedWave) ForgetQuiet() { v.w.group.memory.quiet.forget() }

func (v observedWave) MarkScratch(marks []uint32) {
	v.w.Quiet.Scratch = jit.Segment{Host: hostAddress(marks), Size: min(uint64(len(marks)/alu.WaveSize*4), v.w.Scratch.Size)}
}

// allowQuiet follows the observers' beginning.
func (g *workgroup) allowQuiet() {
	marks := g.described.LDSMarks
	quiet := jit.Reach{
		LDS:   jit.Segment{Host: hostAddress(marks), Size: uint64(min(4*len(marks), int(g.LDSSize)))},
		Spans: uintptr(unsafe.Pointer(&g.memory.quiet.spans)),
	}
	for _, w := range g.waves {
		w.AllowQuiet(quiet)
	}
	if g.memory.defers {
		g.beginDeferring()
	}
}
