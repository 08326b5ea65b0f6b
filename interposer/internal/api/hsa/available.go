package hsa

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// The driver counts each allocation as whole steps of 2 MiB when it says how much memory is free, though not when it allocates.
// With the fragment allocator off, thousands of small buffers would make a GPU seem full to programs that size their work by that.

const (
	infoAvailableMemory = 0xa015 // HSA_AMD_AGENT_INFO_MEMORY_AVAIL
	countingStep        = 2 << 20
)

// accounting is what has been learnt of how the driver counts.
type accounting struct {
	allocations atomic.Uint64

	mu     sync.Mutex
	rounds bool
	tried  int // probes that showed no rounding, which another process's allocation can hide
	// The memory of each GPU that our buffers could have, when the driver last gave a figure above 0.
	room map[mem.Place]uint64
}

type agentInfoArgs struct {
	Agent     hsabind.Agent
	Attribute call.Uint32
	Value     call.Pointer[uint64]
}

func (f *Frontend) agentInfo(c call.Call, a *agentInfoArgs) hsabind.Status {
	status, rt := c.ForwardHSA(), f.core.HSA.Load()
	if gpu := rt.PlaceOf(a.Agent); status == hsabind.Success && a.Attribute.Get() == infoAvailableMemory && gpu >= 0 {
		*a.Value.Get() = f.available(rt, gpu, *a.Value.Get())
	}
	return status
}

// available gives back what the driver's figure loses to the rounding of small buffers.
func (f *Frontend) available(rt *runtimes.Loaded, gpu mem.Place, figure uint64) uint64 {
	var counted, used uint64
	var pool hsabind.Pool
	for _, chunk := range f.core.Heap.Allocations() {
		if size := chunk.Block.Size(); chunk.Place == gpu && chunk.Pool != 0 && chunk.Slab == 0 {
			counted, used, pool = counted+mem.RoundUp(size, countingStep), used+size, chunk.Pool
		}
	}
	a := &f.accounting
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.room == nil {
		a.room = map[mem.Place]uint64{}
	}
	if figure > 0 {
		a.room[gpu] = figure + counted
	}
	const mostTries = 3
	if !a.rounds && a.tried < mostTries && counted > used && figure >= countingStep {
		a.rounds, a.tried = pageCosts(rt, gpu, pool) == countingStep, a.tried+1
	}
	if !a.rounds {
		return figure
	}
	return max(a.room[gpu], used) - used
}

// pageCosts is how much less is free while one more page is allocated.
func pageCosts(rt *runtimes.Loaded, gpu mem.Place, pool hsabind.Pool) uint64 {
	free := func() (bytes uint64) {
		rt.Real("hsa_agent_get_info").Call(uintptr(rt.GPUs[gpu]), infoAvailableMemory, uintptr(unsafe.Pointer(&bytes)))
		return bytes
	}
	before := free()
	page, status := rt.Allocate(pool, mem.PageSize)
	if status != hsabind.Success {
		return 0
	}
	defer rt.Free(page)
	return before - free()
}

// learnAccounting asks while the driver's figure is still above 0, once enough small buffers have been made to matter.
func (f *Frontend) learnAccounting(gpu mem.Place) {
	const often = 128
	if gpu < 0 || f.accounting.allocations.Add(1) != often {
		return
	}
	rt := f.core.HSA.Load()
	for place, agent := range rt.GPUs {
		var figure uint64
		if hsabind.Status(rt.Real("hsa_agent_get_info").Call(uintptr(agent), infoAvailableMemory, uintptr(unsafe.Pointer(&figure)))) == hsabind.Success {
			f.available(rt, mem.Place(place), figure)
		}
	}
}
