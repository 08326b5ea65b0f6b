package interposer

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
)

// The functions here take a buffer's pointer, and must answer as if it had no padding.

// padded returns the chunk at an address if the runtime's idea of it differs from the program's.
// The caller holds mu.
func (s *Sanitizer) padded(a Address) *chunk {
	if c := s.heap.live(a); c != nil && (c.pool != 0 || c.family == familyImport) {
		return c
	}
	return nil
}

func (c *chunk) asRequested() span { return spanOf(c.user.start, c.requested) }

func (s *Sanitizer) allowAccess(c *Call) hsabind.Status {
	count, pointer := int(uint32(c.Args[0])), c.address(3)
	var agents []hsabind.Agent
	s.mu.Lock()
	target := s.padded(pointer)
	switch {
	case target == nil || count == 0 || c.Args[1] == 0 || c.Args[2] != 0:
	case pointer != target.user.start:
		if pointer == s.realBase(target) {
			c.Args[3]++ // the runtime must refuse it like any other pointer that is not a buffer's
		}
	case target.slab != 0:
		// The call replaces the list of agents, for every buffer in the slab.
		agents = slices.Concat(s.slabs.byID[target.slab].agents, hsabind.SliceAt[hsabind.Agent](c.address(1), count))
		slices.Sort(agents)
		agents = slices.Compact(agents)
		fallthrough
	default:
		c.Args[3] = uintptr(s.realBase(target))
	}
	if agents == nil {
		s.mu.Unlock()
		return s.forwardHSA(c)
	}
	shared := s.slabs.byID[target.slab]
	s.mu.Unlock()
	status := s.runtime.Load().AllowAccess(agents, shared.base)
	if status == hsabind.Success {
		s.mu.Lock()
		shared.agents = append(shared.agents[:0:0], agents...)
		s.mu.Unlock()
	}
	return status
}

func (s *Sanitizer) pointerInfo(c *Call) hsabind.Status {
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	pointer := c.address(0)
	var info hsabind.PointerInfo
	ours := unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	theirs := hsabind.SliceAt[byte](c.address(1), min(len(ours), int(*hsabind.At[uint32](c.address(1)))))
	copy(ours, theirs)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch target := s.heap.at(pointer); {
	case target == nil || target.pool == 0 && target.family != familyImport || target.state == stateFreeing:
		return status
	case target.state == stateQuarantined || !target.asRequested().has(pointer):
		info = hsabind.PointerInfo{Size: info.Size, Type: hsabind.PointerUnknown}
	default:
		info.AgentBase, info.SizeInBytes = target.user.start, target.requested
		if info.HostBase != 0 {
			info.HostBase = target.user.start
		}
		if target.slab != 0 {
			info.UserData = target.userData
		}
	}
	copy(theirs, ours)
	return status
}

func (s *Sanitizer) setUserData(c *Call) hsabind.Status {
	s.mu.Lock()
	if target := s.padded(c.address(0)); target != nil && target.user.start == c.address(0) {
		if target.slab != 0 {
			target.userData = c.address(1)
			s.mu.Unlock()
			return hsabind.Success
		}
		c.Args[0] = uintptr(target.block.start)
	}
	s.mu.Unlock()
	return s.forwardHSA(c)
}

// freeCallback is a deallocation callback for a buffer in a slab. The runtime
// runs all others itself, at the right time, since we do not put off their frees.
type freeCallback struct {
	pointer  Address
	function hsabind.Func
	data     uintptr
}

func (s *Sanitizer) addFreeCallback(c *Call) hsabind.Status {
	s.mu.Lock()
	target := s.padded(c.address(0))
	switch {
	case target == nil || c.Args[1] == 0:
	case !target.asRequested().pages().has(c.address(0)):
		s.mu.Unlock()
		return hsabind.ErrorInvalidAllocation
	case target.slab != 0:
		ref := target.ref()
		s.slabs.callbacks[ref] = append(s.slabs.callbacks[ref], freeCallback{c.address(0), hsabind.Func(c.Args[1]), c.Args[2]})
		s.mu.Unlock()
		return hsabind.Success
	}
	s.mu.Unlock()
	return s.forwardHSA(c)
}

func (s *Sanitizer) removeFreeCallback(c *Call) hsabind.Status {
	s.mu.Lock()
	target := s.padded(c.address(0))
	if target == nil || target.slab == 0 {
		s.mu.Unlock()
		return s.forwardHSA(c)
	}
	defer s.mu.Unlock()
	before := s.slabs.callbacks[target.ref()]
	after := slices.DeleteFunc(before, func(f freeCallback) bool {
		return f.pointer == c.address(0) && f.function == hsabind.Func(c.Args[1])
	})
	if len(after) == len(before) {
		return hsabind.ErrorInvalidArgument
	}
	s.slabs.callbacks[target.ref()] = after
	return hsabind.Success
}

func (s *Sanitizer) runFreeCallbacks(ref chunkRef) {
	s.mu.Lock()
	callbacks := s.slabs.callbacks[ref]
	delete(s.slabs.callbacks, ref)
	s.mu.Unlock()
	for _, f := range callbacks {
		f.function.Call(uintptr(f.pointer), f.data)
	}
}
