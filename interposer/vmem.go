package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/shadow"
)

// A reservation is passed on as it was asked for, so its address and alignment are the runtime's.
// It is a sub-pool whose pieces are its mappings.

func (s *Sanitizer) reserve(c *Call) hsabind.Status {
	const flagNoRegister = 1
	size, wanted, flags := c.size(1), c.address(2), c.Args[s.hooks[c.Hook].Words-1]
	if wanted != 0 {
		s.makeRoom(spanOf(wanted, size))
	}
	status := s.forwardHSA(c)
	if status == hsabind.ErrorOutOfResources && size%pageSize == 0 {
		s.makeRoom(span{0, maxAddress})
		status = s.forwardHSA(c)
	}
	if status != hsabind.Success {
		return status
	}
	user := spanOf(c.result(0), size)
	s.mu.Lock()
	defer s.mu.Unlock()
	reservation := s.heap.insert(chunk{
		block: user.pages(), user: user, family: familyReservation, place: placeUnknown,
		allocated: s.traceOf(c), allocator: c.Hook,
	})
	if flags&flagNoRegister == 0 { // with it, the range is ordinary host memory
		s.heap.addSubPool(reservation, user)
	}
	return status
}

// makeRoom gives up the freed addresses that we hold in and around r,
// where the runtime needs room for alignment and guard pages.
func (s *Sanitizer) makeRoom(r span) {
	const margin = 4 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.heap.overlapping(span{max(r.start, margin) - margin, spanOf(r.end, margin).end}) {
		if c.state == stateQuarantined {
			s.evict(c)
		}
	}
}

func (s *Sanitizer) vmemMap(c *Call) hsabind.Status {
	status := s.forwardHSA(c)
	if status == hsabind.Success {
		s.mu.Lock()
		defer s.mu.Unlock()
		mapping := spanOf(c.address(0), c.size(1))
		by := s.traceOf(c)
		if reservation := s.heap.at(mapping.start); reservation != nil && reservation.ofGraph() {
			mapping, by = mapping.within(reservation.user), reservation.allocated
		}
		if s.heap.addPiece(mapping, by) {
			s.heap.shadowMapping(mapping)
		}
	}
	return status
}

func (s *Sanitizer) vmemUnmap(c *Call) hsabind.Status {
	mapping := spanOf(c.address(0), c.size(1))
	s.mu.Lock()
	finding := s.misfreePiece(c, mapping.start)
	if p := s.heap.pieceAt(mapping.start); finding == nil && p != nil && p.span == mapping {
		finding = s.freeInUse(c, mapping)
	}
	s.mu.Unlock()
	if finding != nil && s.ownerOf(c) != ownerHIP {
		s.Emit(finding)
	}
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	// A range that the CPU could use is left as a hole, where any mmap might land.
	holdAddresses(mapping)
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.heap.pieceAt(mapping.start); p != nil {
		s.heap.freePiece(p, s.traceOf(c), 0)
		s.heap.poison(s.heap.markedFreed(p.span), shadow.HeapFreed)
	}
	return status
}
