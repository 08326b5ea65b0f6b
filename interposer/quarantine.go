package interposer

// A freed buffer really goes back to the runtime, and we keep its addresses with a mapping that
// allows nothing. Any use then faults, on the CPU and on a GPU, and nothing else can land there.

// quarantine bounds the freed chunks that are remembered, which are on listQuarantined.
type quarantine struct {
	bytes, maxBytes uint64
	maxCount        int
}

// charge is a chunk's real size, capped so that one huge buffer does not push out all the others:
// it holds addresses, not memory.
func (q *quarantine) charge(c *chunk) uint64 { return min(c.block.size(), q.maxBytes/4) }

// admit quarantines a chunk whose addresses are held.
func (h *heap) admit(c *chunk) {
	c.state = stateQuarantined
	h.quarantine.bytes += h.quarantine.charge(c)
	h.enlist(c, listQuarantined)
	h.poisonRedzones(c)
	h.poisonFreed(c)
}

func (h *heap) oldestQuarantined() *chunk { return h.get(h.lists[listQuarantined].first) }

func (h *heap) quarantineOverfull() bool {
	q, count := &h.quarantine, h.lists[listQuarantined].length
	return q.bytes > q.maxBytes || count > q.maxCount || count > 0 && q.maxBytes == 0
}

// evict forgets a quarantined chunk and gives up its addresses. The caller holds mu.
func (s *Sanitizer) evict(c *chunk) {
	block, slab := c.block, c.slab
	s.heap.remove(c)
	if slab != 0 {
		s.slabs.put(slab, block.start)
	} else {
		releaseAddresses(block)
	}
}

// drainQuarantine empties the quarantine. The caller holds mu.
func (s *Sanitizer) drainQuarantine() {
	for c := s.heap.oldestQuarantined(); c != nil; c = s.heap.oldestQuarantined() {
		s.evict(c)
	}
}

// beginRelease takes a chunk out of use before the runtime frees it. The caller holds mu.
func (s *Sanitizer) beginRelease(by *Call, c *chunk) {
	if c.state == stateLive {
		c.freed, c.freedAt = s.traceOf(by), s.heap.tick()
	}
	if c.slab == 0 && s.heap.quarantine.maxBytes > 0 {
		by.Hold = [2]Address{c.block.start, c.block.end}
	}
	s.heap.unpoison(c)
	if c.family != familyReservation {
		s.heap.dropSubPools(c, c.block)
	}
	c.state = stateFreeing
}

// finishRelease quarantines a chunk that the runtime has freed, or revives one that it has not.
func (s *Sanitizer) finishRelease(by *Call, ref chunkRef, freed bool) {
	block := span{by.Hold[0], by.Hold[1]}
	held := by.Held != 0 || freed && block.size() > 0 && holdAddresses(block)
	by.Hold = [2]Address{}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.heap.find(ref); {
	case c == nil:
		if held {
			releaseAddresses(block)
		}
	case !freed && !held:
		c.state, c.freed = stateLive, trace{}
		s.heap.poisonRedzones(c)
	case held || c.slab != 0:
		s.heap.dropSubPools(c, c.block)
		s.heap.admit(c)
		for s.heap.quarantineOverfull() {
			s.evict(s.heap.oldestQuarantined())
		}
	default:
		s.heap.remove(c)
	}
}
