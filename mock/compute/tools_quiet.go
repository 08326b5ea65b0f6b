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

func (v observedWave) Quiet(start, end, around gpuevent.Address) {
	cache, in := &v.w.group.memory, v.w.op()
	r, ok := cache.regionAt(uint64(around))
	if !ok {
		return
	}
	q := &cache.quiet
	if q.spans[in.Slot].End == 0 {
		q.filled = append(q.filled, in.Slot, in.Slot+1)
	}
	q.spans[in.Slot] = jit.Span{Start: max(r.Start, uint64(start)), End: min(r.End, uint64(end)), ToHost: r.ToHost}
	if r.writable {
		q.spans[in.Slot+1] = q.spans[in.Slot]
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
}
