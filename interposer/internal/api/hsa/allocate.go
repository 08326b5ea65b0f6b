package hsa

import (
	"math/bits"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/gomp"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/options"
)

type poolAllocateArgs struct {
	Pool   hsabind.Pool
	Size   uint64
	Flags  call.Uint32
	Result call.Pointer[mem.Address]
}

type regionAllocateArgs struct {
	Region hsabind.Pool
	Size   uint64
	Result call.Pointer[mem.Address]
}

// request is a call to one of the runtime's two allocators.
type request struct {
	call.Call
	family heap.Family
	pool   hsabind.Pool
	bytes  uint64
	flags  uint32

	// The arguments that are changed for each try.
	size   *uint64
	result *call.Pointer[mem.Address]
}

func (f *Frontend) poolAllocate(c call.Call, a *poolAllocateArgs) hsabind.Status {
	return f.allocate(request{c, heap.FromPool, a.Pool, a.Size, a.Flags.Get(), &a.Size, &a.Result})
}

func (f *Frontend) regionAllocate(c call.Call, a *regionAllocateArgs) hsabind.Status {
	a.Size = gomp.WithoutSlack(a.Size, c.MappedSize())
	return f.allocate(request{c, heap.FromRegion, a.Region, a.Size, 0, &a.Size, &a.Result})
}

// internal reports whether HIP is known to want the buffer for itself.
func (r request) internal() bool { return r.Nested() && r.Outer().Notes().Requested == 0 }

// layout places a buffer in its block.
type layout struct{ offset, capacity uint64 }

// layoutFor pads on the right only, so that the pointer is the runtime's own. With guard=end the
// buffer instead ends where its block does, since the runtime leaves the next page unmapped.
func (f *Frontend) layoutFor(r request, pool runtimes.Pool, owner stack.Owner) layout {
	const hipAlignment = 256
	o := &f.core.Options
	var askedOfHIP uint64
	if r.Nested() {
		askedOfHIP = r.Outer().Notes().Requested
	}
	if o.Guard != options.GuardEnd || r.internal() || pool.Kernarg || r.flags&hsabind.PoolFlagExecutable != 0 {
		return layout{0, mem.RoundUp(r.bytes+uint64(o.Redzone), mem.PageSize)}
	}
	align := uint64(o.GuardAlign)
	if owner != stack.Program && askedOfHIP != r.bytes {
		align = max(align, hipAlignment) // this may be a buffer of the runtime's own
	}
	capacity := mem.RoundUp(r.bytes, mem.PageSize)
	return layout{capacity - mem.RoundUp(r.bytes, align), capacity}
}

func (f *Frontend) allocate(r request) hsabind.Status {
	pool, known := f.core.HSA.Load().Pools[r.pool]
	result := r.result.Get()
	if !known || r.bytes == 0 || r.bytes >= mem.MaxSize || result == nil {
		return r.ForwardHSA()
	}
	owner := r.Owner()
	plan := f.layoutFor(r, pool, owner)
	slot := f.takeSlot(r, plan)
	if slot.Slab == 0 {
		if !r.internal() {
			defer f.core.Heap.Settle(f.core.Spread(r.Call, plan.capacity))
		}
		var status hsabind.Status
		if slot.Start, status = f.allocateBlock(r, &plan); status != hsabind.Success {
			return status
		}
	}
	chunk := f.core.Heap.Insert(heap.Chunk{
		Block: mem.SpanOf(slot.Start, plan.capacity), User: mem.SpanOf(slot.Start+mem.Address(plan.offset), r.bytes), Slab: slot.Slab,
		Pool: r.pool, Place: pool.Place, Family: r.family, Owner: owner, Allocated: r.Context(), Allocator: r.ID(),
	})
	f.core.Observers.Allocated(r.Call, chunk)
	f.learnAccounting(pool.Place)
	*result = chunk.User.Start
	return hsabind.Success
}

// allocateBlock fails only where the runtime would have without us: first the quarantine goes, and then the padding.
func (f *Frontend) allocateBlock(r request, plan *layout) (mem.Address, hsabind.Status) {
	base, status := r.forward(plan.capacity)
	if status == hsabind.ErrorOutOfResources {
		f.core.Heap.Drain()
		f.freeEmptySlabs()
		base, status = r.forward(plan.capacity)
	}
	if bare := mem.RoundUp(r.bytes, mem.PageSize); status != hsabind.Success && bare < plan.capacity {
		plan.capacity = bare
		base, status = r.forward(bare)
	}
	return base, status
}

func (r request) forward(size uint64) (mem.Address, hsabind.Status) {
	notes := r.Notes()
	*r.size, *r.result = size, call.PointerTo(&notes.Result)
	status := r.ForwardHSA()
	return notes.Result, status
}

// takeSlot serves a request from a slab if mappings are running out. Otherwise the slot is zero.
func (f *Frontend) takeSlot(r request, plan layout) heap.Slot {
	class := heap.SlabClass{Pool: r.pool, Flags: r.flags, SlotSize: 1 << bits.Len64(plan.capacity-1)}
	slot, wanted := f.core.Heap.TakeSlot(class)
	if !wanted || slot.Slab != 0 {
		return slot
	}
	f.core.Verdict.NoticeOnce("so many buffers are live that the process is nearing vm.max_map_count. Further small ones " +
		"share pages' mappings, so a GPU no longer faults beside them or after they are freed. " +
		"Raise that limit to check them fully.")
	base, status := r.forward(heap.SlabSize)
	if status != hsabind.Success {
		return heap.Slot{}
	}
	return f.core.Heap.AddSlab(class, base)
}
