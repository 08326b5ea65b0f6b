package unwritten

import (
	"github.com/hsasan/hsasan/internal/detect/uninit"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Under precheck, most of what a GPU writes goes unseen. A launch that was not followed
// to its end counts as having written every buffer that it was given.

// Finished implements observe.Completions.
func (k *Check) Finished(d *work.Dispatch) {
	if k.core.Prechecks() {
		k.allowFor(d)
	}
}

// allowForOthers comes before a precheck, for the launches that have ended or run beside it.
func (k *Check) allowForOthers(d *work.Dispatch) {
	k.core.Work.Retire()
	for _, other := range k.core.Work.Started() {
		if other != d {
			k.allowFor(other)
		}
	}
}

func (k *Check) allowFor(d *work.Dispatch) {
	if d.Prechecked.Load() || d.Kernel.IsHIPs() {
		return
	}
	for _, pointer := range d.Pointers {
		k.memory.Forget(rangeOf(mem.SpanOf(pointer, 1)))
	}
}

// edgesOf is the parts of a buffer that get marks, which for all of a real GPU's memory would take gigabytes.
func edgesOf(r mem.Span) []uninit.Range {
	if r.Size() <= 2*eagerEdge {
		return []uninit.Range{rangeOf(wholeWords(r))}
	}
	return []uninit.Range{rangeOf(mem.SpanOf(r.Start, eagerEdge)), rangeOf(wholeWords(mem.Between(r.End-eagerEdge, r.End)))}
}
