package interposer

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind"
)

// Gate says what the C side does with a call before, or in place of, its handler.
type Gate string

// The gates.
const (
	GateChecked Gate = "CHECKED" // captures the stack; the handler forwards the call
	GateQuery   Gate = "QUERY"   // the same, without the stack
	GateWait    Gate = "WAIT"    // forwards, and then calls the handler if Shared.WatchWaits is set
	GateTouch   Gate = "TOUCH"   // counts a change to a signal, and forwards
	GateLaunch  Gate = "LAUNCH"  // checks that the kernel is registered, and forwards
	GatePackets Gate = "PACKETS" // captures the stack for kernel dispatches only
)

// Library says whose function a hook stands in front of.
type Library string

// The libraries.
const (
	LibraryNone Library = "NONE"
	LibraryHSA  Library = "HSA"
	LibraryHIP  Library = "HIP"
)

// HookID is a hook's index in Hooks.
type HookID uint32

// Hook is one entry point of the library.
type Hook struct {
	Name string
	// Words counts the arguments. If any is passed on the stack, all six registers count.
	Words    int
	Gate     Gate
	Internal bool // a callback or an event, not an exported symbol

	handle handler
}

// Library follows from the hook's name.
func (h Hook) Library() Library {
	switch {
	case strings.HasPrefix(h.Name, "hsa_"):
		return LibraryHSA
	case strings.HasPrefix(h.Name, "hip"):
		return LibraryHIP
	}
	return LibraryNone
}

type handler func(*Sanitizer, *Call) uintptr

// hook adapts a handler that returns a status.
func hook[R ~uint32](name string, words int, gate Gate, handle func(*Sanitizer, *Call) R) Hook {
	return Hook{Name: name, Words: words, Gate: gate, handle: func(s *Sanitizer, c *Call) uintptr {
		return uintptr(handle(s, c))
	}}
}

// observer adapts a handler that leaves the result alone.
func observer(name string, words int, gate Gate, handle func(*Sanitizer, *Call)) Hook {
	return Hook{Name: name, Words: words, Gate: gate, handle: func(s *Sanitizer, c *Call) uintptr {
		handle(s, c)
		return c.Result
	}}
}

// Hooks lists every entry point, the exported ones first. Run go generate ./cbridge after a change.
func Hooks() []Hook {
	return slices.Concat(hsaHooks(), signalHooks(), hipMemoryHooks(), hipStreamHooks(), hipGraphHooks(), ownHooks(), internalHooks())
}

func hsaHooks() []Hook {
	return []Hook{
		hook("hsa_init", 0, GateQuery, (*Sanitizer).initialise),
		hook("hsa_shut_down", 0, GateQuery, (*Sanitizer).shutDown),
		hook("hsa_amd_register_system_event_handler", 2, GateQuery, (*Sanitizer).addEventHandler),

		hook("hsa_amd_memory_pool_allocate", 4, GateChecked, (*Sanitizer).poolAllocate),
		hook("hsa_memory_allocate", 3, GateChecked, (*Sanitizer).regionAllocate),
		hook("hsa_amd_memory_pool_free", 1, GateChecked, freeOf(familyPool)),
		hook("hsa_memory_free", 1, GateChecked, freeOf(familyRegion)),

		hook("hsa_amd_agents_allow_access", 4, GateQuery, (*Sanitizer).allowAccess),
		hook("hsa_amd_pointer_info", 5, GateQuery, (*Sanitizer).pointerInfo),
		hook("hsa_amd_pointer_info_set_userdata", 2, GateQuery, (*Sanitizer).setUserData),
		hook("hsa_amd_register_deallocation_callback", 3, GateQuery, (*Sanitizer).addFreeCallback),
		hook("hsa_amd_deregister_deallocation_callback", 2, GateQuery, (*Sanitizer).removeFreeCallback),

		hook("hsa_amd_ipc_memory_create", 3, GateQuery, (*Sanitizer).ipcCreate),
		hook("hsa_amd_ipc_memory_attach", 5, GateChecked, (*Sanitizer).ipcAttach),
		hook("hsa_amd_ipc_memory_detach", 1, GateChecked, freeOf(familyImport)),

		hook("hsa_amd_vmem_address_reserve", 4, GateChecked, (*Sanitizer).reserve),
		hook("hsa_amd_vmem_address_reserve_align", 5, GateChecked, (*Sanitizer).reserve),
		hook("hsa_amd_vmem_address_free", 2, GateChecked, freeOf(familyReservation)),
		hook("hsa_amd_vmem_map", 5, GateChecked, (*Sanitizer).vmemMap),
		hook("hsa_amd_vmem_unmap", 2, GateChecked, (*Sanitizer).vmemUnmap),

		hook("hsa_amd_memory_lock", 5, GateChecked, lockWithResultAt(4)),
		hook("hsa_amd_memory_lock_to_pool", 7, GateChecked, lockWithResultAt(6)),
		hook("hsa_amd_memory_unlock", 1, GateChecked, (*Sanitizer).unlock),

		hook("hsa_memory_copy", 3, GateChecked, (*Sanitizer).copyNow),
		hook("hsa_amd_memory_async_copy", 8, GateChecked, (*Sanitizer).copyAsync),
		hook("hsa_amd_memory_async_copy_on_engine", 10, GateChecked, (*Sanitizer).copyAsync),
		hook("hsa_amd_memory_async_copy_rect", 10, GateChecked, (*Sanitizer).copyRect),
		hook("hsa_amd_memory_fill", 3, GateChecked, (*Sanitizer).fill),

		hook("hsa_queue_create", 8, GateQuery, (*Sanitizer).createQueue),
		hook("hsa_queue_destroy", 1, GateChecked, (*Sanitizer).destroyQueue),
		hook("hsa_executable_freeze", 2, GateQuery, (*Sanitizer).freezeExecutable),
		hook("hsa_executable_destroy", 1, GateQuery, (*Sanitizer).destroyExecutable),
	}
}

func signalHooks() []Hook {
	hooks := []Hook{
		observer("hsa_signal_wait_scacquire", 5, GateWait, (*Sanitizer).synchronised),
		observer("hsa_signal_wait_relaxed", 5, GateWait, (*Sanitizer).synchronised),
	}
	for _, name := range append(hsabind.SignalUpdates(), "hsa_signal_destroy", "hsa_signal_store_relaxed",
		"hsa_signal_store_screlease", "hsa_signal_silent_store_relaxed", "hsa_signal_silent_store_screlease") {
		hooks = append(hooks, Hook{Name: name, Gate: GateTouch})
	}
	return hooks
}

func hipMemoryHooks() []Hook {
	return []Hook{
		hook("hipMalloc", 2, GateChecked, hipAllocation(familyHIPDevice)),
		hook("hipExtMallocWithFlags", 3, GateChecked, hipAllocation(familyHIPDevice)),
		hook("hipMallocManaged", 3, GateChecked, hipAllocation(familyHIPManaged)),
		hook("hipHostMalloc", 3, GateChecked, hipAllocation(familyHIPHost)),
		hook("hipHostAlloc", 3, GateChecked, hipAllocation(familyHIPHost)),
		hook("hipMallocHost", 2, GateChecked, hipAllocation(familyHIPHost)),
		hook("hipMemAllocHost", 2, GateChecked, hipAllocation(familyHIPHost)),
		hook("hipMallocPitch", 4, GateChecked, (*Sanitizer).hipAllocatePitched),
		hook("hipMemAllocPitch", 5, GateChecked, (*Sanitizer).hipAllocatePitched),
		hook("hipMalloc3D", 9, GateChecked, (*Sanitizer).hipAllocatePitched),
		hook("hipMallocAsync", 3, GateChecked, hipAllocationOnStream(2)),
		hook("hipMallocFromPoolAsync", 4, GateChecked, hipAllocationOnStream(3)),

		hook("hipFree", 1, GateChecked, hipFreeOf(familyHIPDevice)),
		hook("hipHostFree", 1, GateChecked, hipFreeOf(familyHIPHost)),
		hook("hipFreeHost", 1, GateChecked, hipFreeOf(familyHIPHost)),
		hook("hipFreeAsync", 2, GateChecked, (*Sanitizer).hipFreeAsync),
		hook("hipDeviceReset", 0, GateChecked, (*Sanitizer).hipDeviceReset),

		hook("hipHostRegister", 3, GateChecked, (*Sanitizer).hipHostRegister),
		hook("hipHostUnregister", 1, GateChecked, (*Sanitizer).hipHostUnregister),
		hook("hipIpcGetMemHandle", 2, GateChecked, (*Sanitizer).hipIPCGetHandle),
	}
}

// hipStreamHooks are the functions that put work on a stream or wait for it.
func hipStreamHooks() []Hook {
	const async, blocking = true, false
	// These have a twin, NAME_spt, for programs built with -fgpu-default-stream=per-thread.
	twinned := []Hook{
		hipTransfer("hipMemcpy", 4, blocking, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyAsync", 5, async, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpy2D", 7, blocking, copy2D),
		hipTransfer("hipMemcpy2DAsync", 8, async, copy2D),
		hipTransfer("hipMemcpy3D", 1, blocking, copy3D(0)),
		hipTransfer("hipMemcpy3DAsync", 2, async, copy3D(0)),
		hipTransfer("hipMemset", 3, blocking, linearFill(1)),
		hipTransfer("hipMemsetAsync", 4, async, linearFill(1)),
		hipTransfer("hipMemset2D", 5, blocking, fill2D),
		hipTransfer("hipMemset2DAsync", 6, async, fill2D),
		hipTransfer("hipMemset3D", 13, blocking, fill3D),
		hook("hipMemset3DAsync", 13, GateChecked, transferOnStream(1, fill3D)),
		hook("hipMemcpyToSymbol", 5, GateChecked, symbolCopy(toSymbol)),
		hook("hipMemcpyToSymbolAsync", 6, GateChecked, symbolCopy(toSymbol)),
		hook("hipMemcpyFromSymbol", 5, GateChecked, symbolCopy(fromSymbol)),
		hook("hipMemcpyFromSymbolAsync", 6, GateChecked, symbolCopy(fromSymbol)),
		observer("hipStreamSynchronize", 1, GateWait, (*Sanitizer).synchronised),
		{Name: "hipLaunchKernel", Gate: GateLaunch},
		{Name: "hipLaunchCooperativeKernel", Gate: GateLaunch},
	}
	hooks := []Hook{
		hipTransfer("hipMemcpyWithStream", 5, blocking, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyHtoD", 3, blocking, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyDtoH", 3, blocking, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyDtoD", 3, blocking, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyHtoDAsync", 4, async, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyDtoHAsync", 4, async, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyDtoDAsync", 4, async, linearCopy(0, 1, 2)),
		hipTransfer("hipMemcpyPeer", 5, blocking, linearCopy(0, 2, 4)),
		hipTransfer("hipMemcpyPeerAsync", 6, async, linearCopy(0, 2, 4)),
		hipTransfer("hipMemcpyParam2D", 1, blocking, copyParam2D),
		hipTransfer("hipMemcpyParam2DAsync", 2, async, copyParam2D),
		hipTransfer("hipDrvMemcpy2DUnaligned", 1, blocking, copyParam2D),
		hipTransfer("hipMemsetD8", 3, blocking, linearFill(1)),
		hipTransfer("hipMemsetD8Async", 4, async, linearFill(1)),
		hipTransfer("hipMemsetD16", 3, blocking, linearFill(2)),
		hipTransfer("hipMemsetD16Async", 4, async, linearFill(2)),
		hipTransfer("hipMemsetD32", 3, blocking, linearFill(4)),
		hipTransfer("hipMemsetD32Async", 4, async, linearFill(4)),
		observer("hipDeviceSynchronize", 0, GateWait, (*Sanitizer).synchronised),
		observer("hipEventSynchronize", 1, GateWait, (*Sanitizer).synchronised),
		{Name: "hipExtLaunchKernel", Gate: GateLaunch},
	}
	for _, h := range twinned {
		twin := h
		twin.Name += perThreadSuffix
		hooks = append(hooks, h, twin)
	}
	return hooks
}

const perThreadSuffix = "_spt"

// ownHooks are what ROCr calls in a tool library, and what hsasan.h calls.
func ownHooks() []Hook {
	return []Hook{
		hook("OnLoad", 1, GateQuery, (*Sanitizer).onLoad),
		observer("OnUnload", 0, GateChecked, (*Sanitizer).onUnload),
		observer("__hsasan_pool_create", 2, GateChecked, (*Sanitizer).createSubPool),
		observer("__hsasan_pool_destroy", 1, GateQuery, (*Sanitizer).destroySubPool),
		observer("__hsasan_pool_alloc", 2, GateChecked, (*Sanitizer).subAllocate),
		observer("__hsasan_pool_free", 1, GateChecked, (*Sanitizer).subFree),
	}
}

func internalHooks() []Hook {
	hooks := []Hook{
		observer("queue_packets", 5, GatePackets, (*Sanitizer).interceptPackets),
		hook("system_event", 2, GateQuery, (*Sanitizer).systemEvent),
		hook("cpu_fault", 3, GateChecked, (*Sanitizer).cpuFault),
		observer("host_asan_report", 4, GateChecked, (*Sanitizer).explainHostReport),
		observer("host_release", 3, GateChecked, (*Sanitizer).hostRelease),
		observer("managed_variable", 3, GateQuery, (*Sanitizer).nameManagedVariable),
		observer("exiting", 0, GateQuery, (*Sanitizer).exiting),
		observer("exited", 0, GateQuery, (*Sanitizer).exited),
	}
	for i := range hooks {
		hooks[i].Internal = true
	}
	return hooks
}
