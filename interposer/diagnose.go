package interposer

import (
	"fmt"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// nearest returns the chunk that an address is in or closest to, or nil.
func (h *heap) nearest(a Address) *chunk {
	below, above := h.below(a), h.above(a)
	if below == nil || above != nil && above.user.distance(a) < below.user.distance(a) {
		return above
	}
	return below
}

// reaches reports whether an address is close enough to be an index gone wrong.
func (c *chunk) reaches(a Address) bool {
	const leastReach = 64 << 10
	return c.block.distance(a) <= max(c.user.size(), leastReach)
}

// culprit returns the chunk that a bad address was probably meant for, or nil.
// Pointers are the arguments of the kernels involved, if any.
func (h *heap) culprit(a Address, pointers []Address) *chunk {
	holder := h.at(a)
	var best *chunk
	distance := ^uint64(0)
	for _, pointer := range pointers {
		c := h.at(pointer)
		switch {
		case c != nil && c.user.distance(a) < distance:
			best, distance = c, c.user.distance(a)
		case c == nil && holder == nil && pointer <= a && uint64(a-pointer) < distance && isMapped(pointer):
			best, distance = nil, uint64(a-pointer) // host memory, which is no chunk's fault
			if distance < pageSize {
				return nil
			}
		}
	}
	switch {
	case holder != nil && (best == nil || holder.user.has(a) || !best.reaches(a)):
		return holder
	case best != nil && best.reaches(a):
		return best
	}
	if c := h.nearest(a); c != nil && c.reaches(a) && !isMapped(a) {
		return c
	}
	return nil
}

// diagnose fills in the kind of a bad access and the memory that it is about. The caller holds mu.
func (s *Sanitizer) diagnose(r *report.Report, a Address, pointers []Address) {
	r.Kind, r.Address = report.WildAccess, report.Address(a)
	if s.heap.at(a) == nil && (s.diagnoseGlobal(r, a) || s.diagnoseHostASan(r, a)) {
		return
	}
	c := s.heap.culprit(a, pointers)
	if c == nil {
		r.Hints = append(r.Hints, s.wildHint(a))
		s.hintFarIndex(r, a, pointers)
		return
	}
	c.canary = canaryNone // its damage would be the same bug again
	r.Regions = s.describeAround(c, a)
	region := r.Regions[0]
	inside := spanOf(Address(region.Start), region.Size).has(a)
	switch {
	case region.Freed != nil && (inside || c.block.has(a) && c.state != stateLive):
		r.Kind = report.HeapUseAfterFree
	case !inside:
		r.Kind = overflowOf(region)
	case s.heap.subPoolAt(a) != nil && s.heap.pieceAt(a) == nil:
		r.Hints = append(r.Hints, "Nothing is mapped or allocated at this address of the region.")
	default:
		r.Hints = append(r.Hints, "The buffer is live, but the processor that used it has no such access to it. "+
			"See hsa_amd_agents_allow_access, hsa_amd_vmem_set_access and hipDeviceEnablePeerAccess.")
	}
}

func (s *Sanitizer) wildHint(a Address) string {
	switch {
	case a < pageSize:
		return "The address is in the zero page: a null pointer was used."
	case s.pins.overlapping(spanOf(a, 1)) != nil:
		return "The address is pinned host memory, which the device knows by another address. " +
			"Use the pointer from hipHostGetDevicePointer or hsa_amd_memory_lock."
	case isMapped(a):
		return "The address is host memory that is not registered with the device. " +
			"Copy the data to device memory, map it, or pin it."
	}
	return "The address is not in or near any allocation."
}

// hintFarIndex mentions the argument that a wild address may have come from by a large index.
func (s *Sanitizer) hintFarIndex(r *report.Report, a Address, pointers []Address) {
	var nearest *chunk
	distance := uint64(16 << 20)
	for _, pointer := range pointers {
		c := s.heap.live(pointer)
		if c == nil && pointer != 0 {
			return
		}
		if c != nil && c.user.distance(a) < distance {
			nearest, distance = c, c.user.distance(a)
		}
	}
	if nearest != nil {
		r.Hints = append(r.Hints, fmt.Sprintf("An index may be far out of range: this is offset %d of the kernel's %d-byte argument %#x.",
			int64(a-nearest.user.start), nearest.user.size(), nearest.user.start))
	}
}

// describeAround lists the regions of a chunk that bear on an address, the most exact first.
func (s *Sanitizer) describeAround(c *chunk, a Address) []report.Region {
	whole := s.describeChunk(c, a)
	p := s.heap.nearestPiece(a)
	if p == nil || !c.block.has(a) {
		return []report.Region{whole}
	}
	what := "a sub-allocation of " + whole.Memory
	switch {
	case c.ofGraph():
		what = "memory that a graph allocates"
	case c.family == familyReservation:
		what = "mapped virtual memory"
	}
	return []report.Region{{
		Address: report.Address(a), Start: report.Address(p.start), Size: p.size(), Memory: what,
		Allocated: s.describeTrace(p.allocated), Freed: s.describeTrace(p.freed),
	}}
}

func (s *Sanitizer) describeChunk(c *chunk, a Address) report.Region {
	region := report.Region{
		Address: report.Address(a), Start: report.Address(c.user.start), Size: c.user.size(),
		Memory: s.describeMemory(c), Pinned: c.family == familyAlias,
		Allocated: s.describeTrace(c.allocated), Freed: s.describeTrace(c.freed),
	}
	if symbol, ok := s.managedVariables[c.ref()]; ok {
		region.Global, region.Memory, region.Allocated = symbolize.Demangle(symbol), "managed memory", nil
	}
	return region
}

func overflowOf(region report.Region) report.Kind {
	if region.Global != "" {
		return report.GlobalBufferOverflow
	}
	return report.HeapBufferOverflow
}

func (s *Sanitizer) describeMemory(c *chunk) string {
	switch {
	case c.family == familyReservation:
		return "reserved virtual addresses"
	case c.family == familyAlias:
		return "pinned host memory, at its device address"
	case c.family == familyImport:
		return "memory attached through IPC"
	case c.family == familyHIPManaged:
		return "managed memory"
	case c.place == placeHost:
		return "pinned host memory"
	}
	return fmt.Sprintf("device memory of GPU %s", s.gpuName(c.place))
}

// checkRange describes the bug, if there is one, in a call's access to r. The caller holds mu.
func (s *Sanitizer) checkRange(c *Call, r span, direction report.Direction) *report.Report {
	bad, found := s.firstBad(r)
	if !found {
		return nil
	}
	finding := reportAt(c, "", bad)
	finding.Access = &report.Access{Direction: direction, Address: report.Address(r.start), Size: r.size()}
	s.diagnose(finding, bad, s.pointersOf(r))
	return finding
}

// pointersOf returns addresses in the first buffer that a range starts in or runs into.
func (s *Sanitizer) pointersOf(r span) []Address {
	for c := range s.heap.overlapping(r) {
		return []Address{c.user.start}
	}
	return nil
}
