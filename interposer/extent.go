package interposer

import "github.com/hsasan/hsasan/shadow"

// extent returns the addressable part of a chunk around an address,
// as a kernel launched at a given time sees it.
func (h *heap) extent(c *chunk, a Address, asOf tick) (span, bool) {
	whole := c.user
	switch {
	case c.state == stateQuarantined, c.state == stateCached && asOf >= c.freedAt:
		return span{}, false
	case asOf < c.reused:
		whole = c.asRequested()
	}
	if !whole.has(a) {
		return span{}, false
	}
	if c.divided {
		return h.extentInSubPools(whole, a, asOf)
	}
	return whole, true
}

// gap returns the addresses around one that no chunk has.
func (h *heap) gap(a Address) span {
	gap := span{0, maxAddress}
	if c := h.below(a); c != nil {
		gap.start = c.block.end
	}
	if c := h.above(a); c != nil {
		gap.end = c.block.start
	}
	return gap
}

// trackedExtent is extent for any address. Tracked is false for memory
// that we know nothing of, and the span then reaches to what we do know. The caller holds mu.
func (s *Sanitizer) trackedExtent(a Address, asOf tick) (extent span, ok, tracked bool) {
	if c := s.heap.at(a); c != nil {
		if c.state == stateFreeing {
			return c.block, true, false
		}
		extent, ok = s.heap.extent(c, a, asOf)
		return extent, ok, true
	}
	object, between := s.code.around(a)
	if object != nil {
		extent, ok = object.extent(s.heap.shadow, a)
		return extent, ok, true
	}
	return s.heap.gap(a).within(between), true, false
}

// kernelExtent returns the bytes around an address that a kernel may use. The caller holds mu.
func (s *Sanitizer) kernelExtent(a Address, asOf tick) (span, bool) {
	extent, ok, tracked := s.trackedExtent(a, asOf)
	if tracked || s.HostASan == nil {
		return extent, ok
	}
	if start, end, isShadow := s.Shadow.Holds(shadow.Address(a)); isShadow {
		return span{Address(start), Address(end)}, true
	}
	clean, ok := shadowExtent(s.Shadow, a)
	return extent.within(clean), ok
}

func shadowExtent(memory shadow.Memory, a Address) (span, bool) {
	const window = 64 << 10
	start, end, ok := memory.Extent(shadow.Address(a), window)
	return span{Address(start), Address(end)}, ok
}

// firstBad returns the first byte of r that a copy may not touch. The caller holds mu.
func (s *Sanitizer) firstBad(r span) (Address, bool) {
	for a := r.start; a < r.end; {
		extent, ok, tracked := s.trackedExtent(a, now)
		switch {
		case !ok:
			return a, true
		case !tracked && a == r.start:
			return s.firstBadUntracked(r, extent)
		case !tracked:
			return a, true
		}
		a = extent.end
		// Only the mappings of a reservation make one object with their neighbours.
		if c := s.heap.at(a - 1); a < r.end && (c == nil || c.family != familyReservation) {
			return a, true
		}
	}
	return 0, false
}

// firstBadUntracked judges a range that starts in a gap between the things that we track.
func (s *Sanitizer) firstBadUntracked(r, gap span) (Address, bool) {
	if s.HostASan != nil {
		bad, found := s.Shadow.FirstPoisoned(shadow.Address(r.start), shadow.Address(min(r.end, gap.end)))
		if found {
			return Address(bad), true
		}
	}
	if next := s.heap.at(gap.end); r.end > gap.end && next != nil && next.state != stateFreeing {
		return max(r.start, gap.end-pageSize), true
	}
	if c := s.heap.nearest(r.start); c != nil && c.state != stateFreeing && c.reaches(r.start) && !isMapped(r.start) {
		return r.start, true
	}
	return 0, false
}
