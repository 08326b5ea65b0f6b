package interposer

import (
	"slices"
	"time"

	"github.com/hsasan/hsasan/interposer/report"
)

// A buffer that HIP keeps in its pool after hipFreeAsync cannot be made to fault. When a kernel is
// launched with a pointer into one, a canary goes there instead, which shows whether it writes.

// trapStalePointers runs before such a kernel is submitted.
func (s *Sanitizer) trapStalePointers(d *dispatch) {
	for _, stale := range d.stale {
		s.mu.Lock()
		c := s.heap.at(stale.pointer)
		if c == nil || c.state != stateCached || c.exported || !c.user.has(stale.pointer) {
			s.mu.Unlock()
			continue
		}
		if c.list == listNone {
			s.heap.enlist(c, listUnarmed)
		}
		ref, block := c.ref(), c.block
		s.mu.Unlock()

		// The buffer is still in use by work that was submitted before its free.
		const patience = time.Second
		if s.await(patience, func() bool { return s.work.doneBefore(d, block) }) {
			s.armCanaries(ref)
			s.armTrap(ref, stale.pointer)
		}
	}
}

// doneBefore reports whether every kernel before d has finished, and every copy that uses r.
func (w *work) doneBefore(d *dispatch, r span) bool {
	for other := range w.unfinished() {
		if other.at < d.at {
			return false
		}
	}
	return !slices.ContainsFunc(w.copies, func(c pendingCopy) bool {
		return (c.to.hull().overlaps(r) || c.from.hull().overlaps(r)) && !c.finished()
	})
}

func (s *Sanitizer) armTrap(ref chunkRef, at Address) {
	s.canaries.mu.Lock() // which also keeps HIP's next hand-out of the buffer from reaching the program
	defer s.canaries.mu.Unlock()
	s.mu.Lock()
	c := s.heap.find(ref)
	if c == nil || c.state != stateCached || c.canary == canaryNone || c.trap.size() > 0 {
		s.mu.Unlock()
		return
	}
	trap, pool, phase := spanOf(at, pageSize).within(c.user), c.pool, c.canary
	s.mu.Unlock()
	if s.moveCanary(pool, trap, s.expectedCanary(phase, trap.size()), report.Write) {
		s.mu.Lock()
		c.trap = trap
		s.mu.Unlock()
	}
}
