package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// freeOf handles the HSA function that releases a family's chunks.
func freeOf(by family) func(*Sanitizer, *Call) hsabind.Status {
	return func(s *Sanitizer, c *Call) hsabind.Status { return s.free(c, by) }
}

// takes reports whether the HSA function that releases one family accepts another's chunks.
func (f family) takes(c *chunk) bool { return f == c.family || f.allocated() && c.pool != 0 }

func (s *Sanitizer) free(c *Call, by family) hsabind.Status {
	pointer := c.address(0)
	if pointer == 0 {
		return s.forwardHSA(c)
	}
	s.mu.Lock()
	target := s.heap.at(pointer)
	if target == nil {
		s.mu.Unlock()
		return s.freeUnknown(c, pointer)
	}
	if target.state > stateCached || pointer != target.user.start || !by.takes(target) {
		finding := s.misfree(c, target, pointer)
		s.mu.Unlock()
		if s.ownerOf(c) != ownerHIP {
			s.Emit(finding)
		}
		return hsabind.ErrorInvalidAllocation
	}

	var finding *report.Report
	if c.Outer == nil {
		finding = s.freeInUse(c, target.user)
	}
	if finding == nil && s.options.AllocDeallocMismatch && c.Outer == nil && by != target.family {
		finding = s.misfree(c, target, pointer)
	}
	armed := target.list == listArmed
	s.beginRelease(c, target)
	ref, block, slab := target.ref(), target.block, target.slab
	s.mu.Unlock()
	if finding != nil && s.ownerOf(c) != ownerHIP {
		s.Emit(finding)
	}
	if armed {
		s.verifyCanaries(c, suspected{chunk: ref, freeing: true})
	}

	status := hsabind.Success
	if slab != 0 {
		s.runFreeCallbacks(ref)
	} else {
		c.Args[0] = uintptr(block.start)
		status = s.forwardHSA(c)
	}
	s.finishRelease(c, ref, status == hsabind.Success)
	if slab != 0 {
		s.freeEmptySlabs()
	}
	return status
}

// freeUnknown lets the runtime judge a pointer that we have no chunk for.
func (s *Sanitizer) freeUnknown(c *Call, pointer Address) hsabind.Status {
	status := s.forwardHSA(c)
	refused := status == hsabind.ErrorInvalidAllocation || status == hsabind.ErrorInvalidArgument
	if refused && s.ownerOf(c) != ownerHIP {
		s.Emit(s.unknownFree(c, pointer))
	}
	return status
}

func (s *Sanitizer) unknownFree(c *Call, pointer Address) *report.Report {
	r := reportAt(c, report.BadFree, pointer)
	r.Hints = []string{"The runtime did not allocate this address, or freed it so long ago that it has left the quarantine."}
	return r
}

// misfree describes a release that does not fit its chunk. The caller holds mu.
func (s *Sanitizer) misfree(c *Call, target *chunk, pointer Address) *report.Report {
	r := reportAt(c, report.AllocDeallocMismatch, pointer)
	switch {
	case pointer != target.user.start:
		r.Kind = report.BadFree
	case target.state != stateLive:
		r.Kind = report.DoubleFree
	default:
		r.Detail = s.hooks[target.allocator].Name + " vs " + s.nameOf(c)
	}
	r.Regions = []report.Region{s.describeChunk(target, pointer)}
	return r
}
