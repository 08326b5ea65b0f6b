package uninit

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/gpuevent"
)

// Launch is the caller's record of a dispatch. It is only handed back.
type Launch any

// Finding is a use, with the load that the value came from as its first related event, and that load's bytes as its location.
type Finding struct {
	detect.Finding
	// Source is where those bytes were copied from, if they were.
	Source *Source
}

// Source is where unwritten bytes were before anything copied them.
type Source struct {
	detect.Location
	// These are set if it was a kernel that took them from there.
	Load   *detect.Event
	Launch Launch

	buffer *buffer // nil for LDS and scratch
	// shift is how far the source is above its copy, if no kernel has moved the bytes.
	shift Address
}

// behind narrows the source of a copy down to the byte that is now at an address.
func (s *Source) behind(addr Address) *Source {
	if s.Load != nil || !s.buffer.has(addr+s.shift) {
		return s
	}
	narrowed := *s
	narrowed.Address = addr + s.shift
	return &narrowed
}

// use is a way in which an undefined value comes to matter.
type use string

const (
	decidesBranch  use = "it decides a branch"
	decidesAddress use = "it is part of an address"
	isStored       use = "a result computed from it is stored in global memory"
	isUpdated      use = "an atomic operation computes with it"
)

// report tells of a use by some lanes, the lowest of which has a taint.
func (w *wave) report(how use, t taint, lanes uint64) {
	if t.load.settled = true; how == decidesBranch && t.load.isMessage {
		return
	}
	if _, repeated := w.tool.judged.LoadOrStore(useKey{w.PC(), t.load.site.PC}, true); repeated {
		w.tool.spent.noteRepeat(loadSite{t.load.site.PC, t.load.calls})
		return
	}
	if finding, ok := w.describe(how, t, lanes); ok {
		w.tool.report(finding)
	}
}

func (w *wave) describe(how use, t taint, lanes uint64) (finding Finding, ok bool) {
	user := lowest(lanes)
	l, lane := t.load, t.laneOf(user)
	finding.Finding = detect.Finding{
		Kind: detect.UninitializedValue, Detail: string(how), Location: new(l.location(lane)),
		Event:   detect.Event{Site: w.Site(user), Label: "USE", Others: bits.OnesCount64(lanes) - 1},
		Related: []detect.Event{l.event(lane)},
	}
	ok = l.space != gpuevent.Global || w.explainGlobal(&finding, l)
	return finding, ok
}

// explainGlobal adds where the bytes were copied from. It returns false if they may have been written after all.
func (w *wave) explainGlobal(finding *Finding, l *load) bool {
	addr := finding.Location.Address
	b := w.global.regionAt(addr).buffer
	if b == nil || b.mayBeCoincidence(addr, l, w) {
		return false
	}
	switch from := b.copiedFrom(addr); {
	case from == nil || from.buffer == b:
	case from.buffer != nil && from.buffer.outside.areNarrow():
		return false
	case from.buffer == nil || w.global.regionAt(from.Address).buffer == from.buffer: // its addresses may be another's by now
		finding.Source = from.behind(addr)
	}
	return true
}
