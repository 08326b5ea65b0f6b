package interposer

import (
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/hsabind"
)

// dispatch is a kernel that has been submitted.
type dispatch struct {
	launch
	completion
	asOf      tick // the program launched it no earlier than this
	gpu       place
	ordered   bool // it waits for the packets before it
	workgroup [3]uint16
	grid      [3]uint32

	kernarg Address
	// pointers are its pointer arguments, and then the words of other arguments that point into a chunk.
	pointers []Address
	few      [4]Address // room for them, in most kernels
	declared int        // how many are of the first kind
	stale    []stalePointer

	reportedItself atomic.Bool
}

type pendingCopy struct {
	transfer
	completion
	waits bool // for other signals
	hook  HookID
	by    trace
}

const recentLaunches = 64

// work is what the GPUs have been given to do.
type work struct {
	queues     []*queue
	copies     []pendingCopy
	copiesKept int
	recent     [recentLaunches]launch // a ring
	launches   uint64
	stamped    map[uint64]*dispatch  // for the kernel checker to pick up
	touched    map[chunkRef][]launch // the finished kernels given each buffer since its canary was verified
}

func (s *Sanitizer) addCopy(added pendingCopy) {
	w := &s.work
	if len(w.copies) > 2*w.copiesKept {
		w.copies = slices.DeleteFunc(w.copies, pendingCopy.finished)
		w.copiesKept = len(w.copies)
	}
	w.copies = append(w.copies, added)
}

// retire forgets a queue's finished kernels, noting the buffers whose canaries they could have hit.
func (s *Sanitizer) retire(q *queue) {
	finished := 0
	for ; finished < len(q.pending) && q.pending[finished].finished(); finished++ {
		s.noteTouched(q.pending[finished])
	}
	q.pending = slices.Delete(q.pending, 0, finished)
}

func (s *Sanitizer) retireAll() {
	for _, q := range s.work.queues {
		s.retire(q)
	}
}

// idle reports whether no kernel is under way or about to be.
func (s *Sanitizer) idle() bool {
	s.retireAll()
	return !slices.ContainsFunc(s.work.queues, func(q *queue) bool { return len(q.pending) > 0 || q.backlogged() }) &&
		!s.launchesDeferred
}

// await polls a condition, under mu, for a limited time.
func (s *Sanitizer) await(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); ; pause(100 * time.Microsecond) {
		s.mu.Lock()
		met := condition()
		s.mu.Unlock()
		if met || time.Now().After(deadline) {
			return met
		}
	}
}

func (w *work) unfinished() iter.Seq[*dispatch] {
	return func(yield func(*dispatch) bool) {
		for _, q := range w.queues {
			for _, d := range q.pending {
				if !d.finished() && !yield(d) {
					return
				}
			}
		}
	}
}

// started lists the unfinished kernels that are not waiting for another.
func (w *work) started() []*dispatch {
	var started []*dispatch
	for _, q := range w.queues {
		first := len(started)
		for _, d := range q.pending {
			if d.finished() {
				continue
			}
			if d.ordered && len(started) > first {
				break
			}
			started = append(started, d)
		}
	}
	return started
}

// blitsMayBeHeld reports whether a copy of ours could end up behind one that waits for the program.
func (w *work) blitsMayBeHeld() bool {
	return slices.ContainsFunc(w.copies, func(c pendingCopy) bool { return c.waits && c.running() })
}

// noteBacklogs precedes a free that takes effect in launch order. Packets that
// a full queue has not yet shown us were launched before it.
func (w *work) noteBacklogs(clock tick) {
	for _, q := range w.queues {
		if written := q.written(); written > q.seen {
			if q.seen >= q.backlogEnd {
				q.backlogAsOf = clock
			}
			q.backlogEnd = written
		}
	}
}

func (q *queue) written() uint64 {
	return atomic.LoadUint64(&hsabind.At[hsabind.Queue](q.handle).WriteIndex)
}

func (q *queue) backlogged() bool { return q.written() > q.seen }
