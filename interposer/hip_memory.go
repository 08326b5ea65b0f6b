package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// scratchHIPSize is where a HIP allocator's call tells the HSA calls inside it what was asked for.
const scratchHIPSize = maxWords - 1

// sizeChosenByHIP stands for the size of a pitched allocation.
const sizeChosenByHIP = ^uint64(0)

func hipAllocation(f family) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError { return s.hipAllocate(c, f, c.size(1)) }
}

// hipAllocatePitched also serves hipMalloc3D, whose result begins with the pointer.
func (s *Sanitizer) hipAllocatePitched(c *Call) hsabind.HIPError {
	return s.hipAllocate(c, familyHIPDevice, sizeChosenByHIP)
}

// hipAllocationOnStream does not claim a graph's allocations, as they come and go with its launches.
func hipAllocationOnStream(stream int) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError {
		if !s.capturing(c, stream) {
			return s.hipAllocate(c, familyHIPDevice, c.size(1))
		}
		result := s.forwardHIP(c)
		if result == hsabind.HIPSuccess {
			s.sizeGraphAllocation(c.result(0), c.size(1))
		}
		return result
	}
}

// hipAllocate claims for the program the one chunk that HIP returns, of all that it may have made.
func (s *Sanitizer) hipAllocate(c *Call, f family, size uint64) hsabind.HIPError {
	c.Scratch[scratchHIPSize] = uintptr(size)
	result := s.forwardHIP(c)
	if result != hsabind.HIPSuccess || size == 0 || c.result(0) == 0 {
		return result
	}
	if ref, armNow := s.claimResult(c, f, size); armNow {
		s.armCanaries(ref)
	}
	return result
}

func (s *Sanitizer) claimResult(c *Call, f family, size uint64) (ref chunkRef, armNow bool) {
	const mostRounding = 64 << 10
	pointer := c.result(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.heap.live(pointer)
	if target != nil && target.state == stateCached {
		s.mu.Unlock()
		s.canaries.mu.Lock() // a trap may be being set in it, or verified
		defer s.canaries.mu.Unlock()
		s.mu.Lock()
		target = s.heap.live(pointer)
	}
	if target == nil && f == familyHIPManaged && pointer%pageSize == 0 {
		// Where the driver can migrate pages, HIP maps managed memory itself.
		user := spanOf(pointer, size)
		target = s.heap.insert(chunk{block: user.pages(), user: user, family: f, place: placeHost})
	}
	if target == nil || target.user.start != pointer || !target.family.allocated() {
		return ref, false
	}
	if !target.family.fromHIP() && target.requested > add(size, mostRounding) {
		return ref, false // HIP may be dividing it among several calls
	}
	s.claim(c, target, f, min(size, target.requested))
	return target.ref(), s.wantCanary(target)
}

// claim gives a chunk, which may come out of HIP's cache, its new owner and size. The caller holds mu.
func (s *Sanitizer) claim(c *Call, target *chunk, f family, size uint64) {
	cached := target.state == stateCached
	if cached || size != target.user.size() {
		s.heap.unpoison(target)
		target.user = spanOf(target.user.start, target.requested)
		busy := cached && !s.idle()
		if busy {
			s.heap.poisonRedzones(target) // a kernel of the last owner may still use the old size
		}
		target.user = spanOf(target.user.start, size)
		if !busy {
			s.heap.poisonRedzones(target)
		}
	}
	if cached {
		s.work.noteBacklogs(s.heap.clock)
		target.born = s.heap.tick()
		target.reused, target.trap = target.born, span{}
	}
	target.state, target.family, target.owner = stateLive, f, ownerProgram
	target.allocated, target.allocator, target.freed = s.traceOf(c), c.Hook, trace{}
}

func hipFreeOf(f family) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError { return s.hipFree(c, f) }
}

func (s *Sanitizer) hipFreeAsync(c *Call) hsabind.HIPError {
	if s.capturing(c, 1) {
		return s.forwardHIP(c)
	}
	return s.hipFree(c, familyHIPDevice)
}

// hipFree catches what HIP hides: it frees a buffer for any pointer into
// it, and refuses a second free with an error that few programs look at.
func (s *Sanitizer) hipFree(c *Call, by family) hsabind.HIPError {
	pointer := c.address(0)
	if pointer == 0 {
		return s.forwardHIP(c)
	}
	var finding *report.Report
	var ref chunkRef
	s.mu.Lock()
	if target := s.heap.at(pointer); target != nil && target.family.fromHIP() {
		ref = target.ref()
		wrong := target.state != stateLive || pointer != target.user.start
		if wrong || s.options.AllocDeallocMismatch && (by == familyHIPHost) != (target.family == familyHIPHost) {
			finding = s.misfree(c, target, pointer)
		}
	}
	s.mu.Unlock()
	if s.Emit(finding) && finding.Kind != report.AllocDeallocMismatch {
		return hsabind.HIPErrorInvalidValue
	}

	unmapped := s.beginUnmapping(c, ref)
	result := s.forwardHIP(c)
	switch {
	case unmapped:
		s.finishRelease(c, ref, result == hsabind.HIPSuccess)
	case result == hsabind.HIPSuccess:
		s.markCached(c, ref)
	case result == hsabind.HIPErrorInvalidValue && finding == nil:
		s.Emit(s.refusedFree(c, pointer))
	}
	s.synchronised(c)
	return result
}

// beginUnmapping starts the release of a chunk that HIP will unmap with no HSA call, if it is one.
func (s *Sanitizer) beginUnmapping(c *Call, ref chunkRef) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.heap.find(ref)
	if target == nil || target.pool != 0 || target.state != stateLive {
		return false
	}
	s.beginRelease(c, target)
	return true
}

// markCached ends a buffer that HIP has kept. Kernels that were launched before may still use it.
func (s *Sanitizer) markCached(c *Call, ref chunkRef) {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.heap.find(ref)
	if target == nil || target.state != stateLive {
		return
	}
	s.work.noteBacklogs(s.heap.clock)
	target.state, target.freed, target.freedAt = stateCached, s.traceOf(c), s.heap.tick()
	s.heap.dropSubPools(target, target.block)
	s.heap.epoch.Add(1)
	if s.idle() {
		s.heap.poisonFreed(target)
	}
}

func (s *Sanitizer) refusedFree(c *Call, pointer Address) *report.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	if target := s.heap.at(pointer); target != nil {
		return s.misfree(c, target, pointer)
	}
	return s.unknownFree(c, pointer)
}

// hipDeviceReset is a program's way to give up all its buffers, whether or not HIP frees them.
func (s *Sanitizer) hipDeviceReset(c *Call) hsabind.HIPError {
	s.unpinMlocked(span{0, maxAddress})
	result := s.forwardHIP(c)
	if result != hsabind.HIPSuccess {
		return result
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for target := range s.heap.all() {
		switch {
		case target.family.fromHIP() && target.pool == 0 && target.state == stateLive:
			s.heap.remove(target) // it may have been unmapped
		case target.family.fromHIP():
			target.owner = ownerHIP
		}
	}
	s.dropPins(func(p *pin) bool { return p.kind == pinHIP })
	return result
}
