package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/options"
)

// request is a call to one of the runtime's two allocators.
type request struct {
	*Call
	family family
	pool   hsabind.Pool
	bytes  uint64
	flags  uint32
	out    int // the argument that receives the pointer
}

func (s *Sanitizer) poolAllocate(c *Call) hsabind.Status {
	return s.allocate(request{c, familyPool, hsabind.Pool(c.Args[0]), c.size(1), uint32(c.Args[2]), 3})
}

func (s *Sanitizer) regionAllocate(c *Call) hsabind.Status {
	return s.allocate(request{c, familyRegion, hsabind.Pool(c.Args[0]), c.size(1), 0, 2})
}

// layout places a buffer in its block.
type layout struct{ offset, capacity uint64 }

// layoutFor pads on the right only, so that the pointer is the runtime's own. With guard=end the
// buffer instead ends where its block does, since the runtime leaves the next page unmapped.
func (s *Sanitizer) layoutFor(r request, info poolInfo, who owner) layout {
	const hipAlignment = 256
	internal := r.Outer != nil && r.Outer.Scratch[scratchHIPSize] == 0
	if s.options.Guard != options.GuardEnd || internal || info.kernarg || r.flags&hsabind.PoolFlagExecutable != 0 {
		return layout{0, roundUp(r.bytes+uint64(s.options.Redzone), pageSize)}
	}
	align := uint64(s.options.GuardAlign)
	if who != ownerProgram && (r.Outer == nil || uint64(r.Outer.Scratch[scratchHIPSize]) != r.bytes) {
		align = max(align, hipAlignment) // this may be a buffer of the runtime's own
	}
	capacity := roundUp(r.bytes, pageSize)
	return layout{capacity - roundUp(r.bytes, align), capacity}
}

func (s *Sanitizer) allocate(r request) hsabind.Status {
	const absurd = 1 << 47
	rt := s.runtime.Load()
	info, known := rt.pools[r.pool]
	if !known || r.bytes == 0 || r.bytes >= absurd || r.Args[r.out] == 0 {
		return s.forwardHSA(r.Call)
	}
	result := hsabind.At[Address](r.address(r.out))
	who := s.ownerOf(r.Call)
	plan := s.layoutFor(r, info, who)

	block, slab := s.takeFromSlab(r, plan)
	if slab == 0 {
		base, status := s.allocateBlock(r, &plan)
		if status != hsabind.Success {
			return status
		}
		block = spanOf(base, plan.capacity)
	}

	s.mu.Lock()
	c := s.heap.insert(chunk{
		block: block, user: spanOf(block.start+Address(plan.offset), r.bytes), slab: slab,
		pool: r.pool, place: info.place, family: r.family, owner: who,
		allocated: s.traceOf(r.Call), allocator: r.Hook,
	})
	start, ref := c.user.start, c.ref()
	armNow := r.Outer == nil && s.wantCanary(c)
	s.mu.Unlock()
	if armNow {
		s.armCanaries(ref)
	}
	*result = start
	return hsabind.Success
}

// allocateBlock fails only where the runtime would have without us: first
// the quarantine goes, and then the padding.
func (s *Sanitizer) allocateBlock(r request, plan *layout) (Address, hsabind.Status) {
	base, status := s.allocateReal(r, plan.capacity)
	if status == hsabind.ErrorOutOfResources {
		s.mu.Lock()
		s.drainQuarantine()
		s.mu.Unlock()
		s.freeEmptySlabs()
		base, status = s.allocateReal(r, plan.capacity)
	}
	if bare := roundUp(r.bytes, pageSize); status != hsabind.Success && bare < plan.capacity {
		plan.capacity = bare
		base, status = s.allocateReal(r, bare)
	}
	return base, status
}

func (s *Sanitizer) allocateReal(r request, size uint64) (Address, hsabind.Status) {
	r.Args[1], r.Args[r.out] = uintptr(size), uintptr(hsabind.AddressOf(&r.Scratch[0]))
	status := s.forwardHSA(r.Call)
	return Address(r.Scratch[0]), status
}
