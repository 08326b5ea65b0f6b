package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
)

// A graph's copies and fills are checked when a node gets its parameters, which is where HIP refuses bad ones.

func hipGraphHooks() []Hook {
	// The functions that describe a node differ only in how many arguments come before the description.
	const adding, setting, updating = 4, 1, 2
	node := func(name string, first, words int, shapeAt func(first int) shape) Hook {
		return hook(name, first+words, GateChecked, graphNode(shapeAt(first)))
	}
	linear := func(first int) shape { return linearCopy(first, first+1, first+2) }
	return []Hook{
		node("hipGraphAddMemcpyNode", adding, 1, copy3D),
		node("hipGraphMemcpyNodeSetParams", setting, 1, copy3D),
		node("hipGraphExecMemcpyNodeSetParams", updating, 1, copy3D),
		node("hipGraphAddMemcpyNode1D", adding, 4, linear),
		node("hipGraphMemcpyNodeSetParams1D", setting, 4, linear),
		node("hipGraphExecMemcpyNodeSetParams1D", updating, 4, linear),
		node("hipGraphAddMemsetNode", adding, 1, nodeFill),
		node("hipGraphMemsetNodeSetParams", setting, 1, nodeFill),
		node("hipGraphExecMemsetNodeSetParams", updating, 1, nodeFill),
		hook("hipGraphAddMemAllocNode", adding+1, GateChecked, (*Sanitizer).hipAddAllocationNode),
	}
}

func nodeFill(argument int) shape {
	return func(c *Call) transfer {
		if c.Args[argument] == 0 {
			return transfer{}
		}
		p := hsabind.At[hsabind.HIPFillNode](c.address(argument))
		if !slices.Contains([]uint32{1, 2, 4}, p.ElementSize) {
			return transfer{} // which HIP refuses
		}
		return transfer{to: rectangle(p.Destination, p.Pitch, multiply(p.Width, uint64(p.ElementSize)), p.Rows)}
	}
}

func graphNode(shape shape) func(*Sanitizer, *Call) hsabind.HIPError {
	return func(s *Sanitizer, c *Call) hsabind.HIPError {
		if !s.admitsHIP(c, shape(c), func() bool { return true }) {
			return hsabind.HIPErrorInvalidValue
		}
		return s.forwardHIP(c)
	}
}

func (s *Sanitizer) hipAddAllocationNode(c *Call) hsabind.HIPError {
	result := s.forwardHIP(c)
	if result == hsabind.HIPSuccess {
		node := hsabind.At[hsabind.HIPAllocationNode](c.address(4))
		s.sizeGraphAllocation(node.Pointer, node.Size)
	}
	return result
}

// sizeGraphAllocation gives its exact size to the reservation that HIP has just made for a
// graph's allocation. HIP maps whole pages there at each launch, and unmaps them at the free.
func (s *Sanitizer) sizeGraphAllocation(pointer Address, size uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	target, user := s.heap.live(pointer), spanOf(pointer, size)
	if target != nil && target.family == familyReservation && target.user == user.pages() {
		target.user, target.owner = user, ownerHIP
		s.heap.epoch.Add(1)
	}
}

func (c *chunk) ofGraph() bool { return c.family == familyReservation && c.owner == ownerHIP }
