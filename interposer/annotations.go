package interposer

import "github.com/hsasan/hsasan/shadow"

// These are the functions of hsasan.h, with which a caching allocator describes its pool.

func (s *Sanitizer) createSubPool(c *Call) {
	pool := spanOf(c.address(0), c.size(1))
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.heap.live(pool.start)
	if target == nil || !target.family.allocated() || !target.user.covers(pool) || pool.size() == 0 {
		s.noticeOnce("hsasan_pool_create(%#x, %d) is ignored: that range is not inside one live GPU buffer.",
			pool.start, pool.size())
		return
	}
	s.heap.addSubPool(target, pool)
}

func (s *Sanitizer) destroySubPool(c *Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if target := s.heap.live(c.address(0)); target != nil && target.family.allocated() {
		s.heap.dropSubPools(target, spanOf(c.address(0), 1))
	}
}

func (s *Sanitizer) subAllocate(c *Call) {
	piece := spanOf(c.address(0), max(c.size(1), 1))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work.noteBacklogs(s.heap.clock)
	if !s.heap.addPiece(piece, s.traceOf(c)) {
		s.noticeOnce("hsasan_pool_alloc(%#x, %d) is ignored: that range is not inside a pool given to hsasan_pool_create.",
			piece.start, c.size(1))
	}
}

// subFree takes effect in launch order, as caching allocators free without waiting for kernels.
func (s *Sanitizer) subFree(c *Call) {
	pointer := c.address(0)
	s.mu.Lock()
	finding := s.misfreePiece(c, pointer)
	if p := s.heap.pieceAt(pointer); p != nil && finding == nil {
		s.work.noteBacklogs(s.heap.clock)
		s.heap.freePiece(p, s.traceOf(c), s.heap.tick())
		if s.heap.subPoolAt(pointer).shadowed && s.idle() {
			s.heap.poison(p.span, shadow.HeapFreed)
		}
	}
	s.mu.Unlock()
	s.Emit(finding)
}
