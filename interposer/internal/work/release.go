package work

import (
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/order"
)

// What a kernel writes may stay in its GPU's cache until a packet with a release at system scope completes.
// HIP asks for one only where the host is about to wait for that stream.

// releases follows those packets in one queue.
type releases struct {
	through  atomic.Uint64 // the CPU sees the writes of the queue's kernels that were launched up to this time
	launched order.Tick    // the last kernel that no release has followed yet, or 0
	pending  []release     // guarded by the tracker's lock
}

type release struct {
	follows    order.Tick
	completion Completion
}

// Visible reports whether the CPU is known to see what a finished kernel wrote, as of the last retirement.
func (l *Launch) Visible() bool {
	return l.releases == nil || uint64(l.At) <= l.releases.through.Load()
}

// noteRelease hears of every packet before it is submitted. A kernel's has its dispatch.
func (t *Tracker) noteRelease(q *Queue, packet *hsabind.Packet, d *Dispatch) {
	r := &q.releases
	if d != nil {
		r.launched = d.At
	}
	if r.launched == 0 || packet.Completion == 0 || packet.Header != packet.Header.WithSystemRelease() {
		return
	}
	added := release{follows: r.launched}
	switch {
	case d != nil:
		added.completion = d.completion
	case packet.Header&hsabind.PacketBarrierBit != 0:
		added.completion = t.Watch(packet.Completion)
	default:
		return // it may overtake the kernels
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.pending, r.launched = append(r.pending, added), 0
}

func (r *releases) retire() {
	done := 0
	for ; done < len(r.pending) && r.pending[done].completion.finished(); done++ {
		r.through.Store(uint64(r.pending[done].follows))
	}
	r.pending = slices.Delete(r.pending, 0, done)
}
