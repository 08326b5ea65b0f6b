package uninit

import "slices"

// A store in a buffer that its workgroup also polls is a message to other workgroups, and no result. An exclusive
// scan of n counts into n+1 offsets publishes a total that takes in the unwritten last element, and nobody reads it.
// The polling may come after the store, so a store is judged when its workgroup ends.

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

func (g *globalSpace) notePoll(addr Address) {
	if buffer := g.regionAt(addr).Start; !slices.Contains(g.polled, buffer) {
		g.polled = append(g.polled, buffer)
	}
}

func (o *observer) judgeStores() {
	for _, h := range o.held {
		if h.load.settled || slices.Contains(o.global.polled, h.buffer) {
			continue
		}
		h.load.settled = true
		if _, repeated := o.tool.judged.LoadOrStore(h.key, true); !repeated {
			o.tool.report(h.Finding)
		}
	}
	o.held, o.global.polled = nil, o.global.polled[:0]
}
