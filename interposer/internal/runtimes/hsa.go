// Package runtimes reaches the GPU runtimes that the process has loaded, for calls of our own.
package runtimes

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// HSA holds the runtime from its first hsa_init to its last hsa_shut_down, and is nil otherwise.
type HSA struct{ atomic.Pointer[Loaded] }

// GPUName is how reports name a GPU.
func (h *HSA) GPUName(gpu mem.Place) string {
	if rt := h.Load(); rt != nil && gpu >= 0 && int(gpu) < len(rt.Archs) {
		return fmt.Sprintf("%d (%s)", gpu, rt.Archs[gpu])
	}
	return "?"
}

// Pool describes a memory pool.
type Pool struct {
	Place   mem.Place
	Kernarg bool
}

// Loaded is an initialised HSA runtime. It does not change once it has been published.
type Loaded struct {
	*hsabind.Runtime
	GPUs  []hsabind.Agent
	Archs []string
	Pools map[hsabind.Pool]Pool
	XNACK bool // kernels may use any host memory
	SVM   bool // the driver shares virtual memory, so HIP maps managed memory itself

	AsTool     bool // ROCr loaded us, and will say when it unloads
	Intercepts bool // queues can be intercepted
	Throttles  bool // and must be kept from filling up

	places   map[hsabind.Agent]mem.Place
	hostPool hsabind.Pool // fine-grained, for buffers of our own
}

// Inspect lists a runtime's agents and pools.
func Inspect(functions *hsabind.Runtime) *Loaded {
	const svmSupported = 0x201
	rt := &Loaded{
		Runtime: functions, XNACK: functions.ReachesAllHostMemory(),
		Pools: map[hsabind.Pool]Pool{}, places: map[hsabind.Agent]mem.Place{},
	}
	rt.Real("hsa_system_get_info").Call(svmSupported, uintptr(unsafe.Pointer(&rt.SVM)))
	for _, agent := range functions.Agents() {
		place := mem.Host
		if agent.GPU {
			place = mem.Place(len(rt.GPUs))
			rt.GPUs, rt.Archs = append(rt.GPUs, agent.Handle), append(rt.Archs, agent.Name)
		}
		rt.places[agent.Handle] = place
		for _, pool := range agent.Pools {
			rt.Pools[pool.Handle] = Pool{place, pool.Kernarg}
			if rt.hostPool == 0 && !agent.GPU && pool.FineGrained {
				rt.hostPool = pool.Handle
			}
		}
	}
	return rt
}

// PlaceOf says which GPU an agent is, if any.
func (rt *Loaded) PlaceOf(agent hsabind.Agent) mem.Place {
	if place, ok := rt.places[agent]; ok {
		return place
	}
	return mem.Unknown
}

// HostBuffer allocates host memory that every GPU can reach. It returns 0 on failure.
func (rt *Loaded) HostBuffer(size uint64) mem.Address {
	buffer, status := rt.Allocate(rt.hostPool, size)
	if status != hsabind.Success {
		return 0
	}
	if rt.AllowAccess(rt.GPUs, buffer) != hsabind.Success {
		rt.Free(buffer)
		return 0
	}
	return buffer
}

// InterceptQueueLike makes a queue that can be intercepted, as a descriptor says. It returns 0 on failure.
// Its ring is in host memory whatever the descriptor's flags, since the CPU reads it.
func (rt *Loaded) InterceptQueueLike(agent hsabind.Agent, d *rocm.QueueDescriptor) (queue mem.Address) {
	if hsabind.Status(rt.Real("hsa_amd_queue_intercept_create").Call(uintptr(agent), uintptr(d.Packets()), uintptr(d.Type),
		uintptr(d.Callback), d.CallbackData, uintptr(d.PrivateSize), math.MaxUint32, uintptr(unsafe.Pointer(&queue)))) != hsabind.Success {
		return 0
	}
	tuned := func(function string, args ...uintptr) bool {
		return hsabind.Status(rt.Real(function).Apply(args)) == hsabind.Success
	}
	if (d.Priority == rocm.QueuePriorityNormal || tuned("hsa_amd_queue_set_priority", uintptr(queue), uintptr(d.Priority))) &&
		(d.CUMaskBits == 0 || tuned("hsa_amd_queue_cu_set_mask", uintptr(queue), uintptr(d.CUMaskBits), uintptr(d.CUMask))) {
		return queue
	}
	rt.DestroyQueue(queue)
	return 0
}

// DestroyQueue is hsa_queue_destroy.
func (rt *Loaded) DestroyQueue(queue mem.Address) { rt.Real("hsa_queue_destroy").Call(uintptr(queue)) }
