package uninit

import (
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
)

// A store in a buffer that its workgroup also polls is a message to other workgroups, and no result. An exclusive
// scan of n counts into n+1 offsets publishes a total that takes in the unwritten last element, and nobody reads it.
// The polling may come after the store, so a store is judged when its workgroup ends.
//
// What is loaded from there after a poll is such a message too. The lanes of a look-back scan that have no
// workgroup to look back at still load one and give it to the scan's operator, which may branch. Their results are dropped.

// polledBuffer is one that a workgroup has read past the cache.
type polledBuffer struct {
	start Address
	first loadSite // to do so
}

// heldStore is a store of a computed undefined value that has not been judged yet.
type heldStore struct {
	Finding
	key    useKey
	load   *load
	buffer Address // the start of the one that was stored to
}

// reportStore is report for a store, in which the lowest of the lanes has an address.
func (w *wave) reportStore(t taint, lanes uint64, addr Address) {
	const mostHeld = 16
	key := useKey{w.PC(), t.load.site.PC}
	if slices.ContainsFunc(w.held, func(h heldStore) bool { return h.key == key }) {
		return
	}
	if _, repeated := w.tool.judged.Load(key); repeated || t.load.isPoll || len(w.held) == mostHeld {
		w.report(isStored, t, lanes)
		return
	}
	if finding, ok := w.describe(isStored, t, lanes); ok {
		w.held = append(w.held, heldStore{finding, key, t.load, w.global.regionAt(addr).Start})
	} else {
		w.tool.judged.Store(key, true)
	}
}

// pollOf returns nil if the workgroup has not polled the buffer that starts at an address.
func (g *globalSpace) pollOf(buffer Address) *polledBuffer {
	if i := slices.IndexFunc(g.polled, func(p polledBuffer) bool { return p.start == buffer }); i >= 0 {
		return &g.polled[i]
	}
	return nil
}

func (g *globalSpace) bufferOf(a *gpuevent.Access) Address {
	return g.regionAt(a.Address(lowest(a.Lanes))).Start
}

func (g *globalSpace) notePoll(a *gpuevent.Access) {
	if buffer := g.bufferOf(a); g.pollOf(buffer) == nil {
		g.polled = append(g.polled, polledBuffer{buffer, loadSite{a.Wave.PC(), a.Calls}})
	}
}

// isMessage reports whether a load is from a buffer that another instruction has polled.
func (g *globalSpace) isMessage(a *gpuevent.Access) bool {
	if a.Space != gpuevent.Global || len(g.polled) == 0 {
		return false
	}
	poll := g.pollOf(g.bufferOf(a))
	return poll != nil && poll.first != loadSite{a.Wave.PC(), a.Calls}
}

func (o *observer) judgeStores() {
	for _, h := range o.held {
		if h.load.settled || o.global.pollOf(h.buffer) != nil {
			continue
		}
		h.load.settled = true
		if _, repeated := o.tool.judged.LoadOrStore(h.key, true); !repeated {
			o.tool.report(h.Finding)
		}
	}
	o.held, o.global.polled = nil, o.global.polled[:0]
}
