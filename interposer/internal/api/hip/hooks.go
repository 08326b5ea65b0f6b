// Package hip is the front end for HIP. hooks.go lists its calls, and each family of them has a file.
//
// HIP refuses most bad copies and frees before they reach HSA, and does many good ones with its own
// kernels or on the CPU, so they are checked here. The HSA calls inside them are nested, and not reported again.
package hip

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mlock"
	"github.com/hsasan/hsasan/interposer/internal/refusal"
)

// Frontend handles the calls of HIP.
type Frontend struct {
	core     *core.Core
	mlocked  *mlock.Cache
	refusals refusal.Reporter
	graphs   graphs
}

// New returns the front end.
func New(c *core.Core, mlocked *mlock.Cache) *Frontend {
	return &Frontend{core: c, mlocked: mlocked, refusals: refusal.Reporter{Core: c}}
}

// Hooks is the front end's rows of the table.
func (f *Frontend) Hooks() []call.Hook {
	functions := call.Of(call.LibraryHIP, f.memoryHooks(), withPerThreadTwins(f.twinnedHooks()), f.streamHooks(), f.graphHooks(), f.replayHooks(), f.orderHooks(), f.launchHooks(), codeHooks(
		"hipGraphAddKernelNode", "hipGraphKernelNodeSetParams",
		"hipModuleLoad", "hipModuleLoadData", "hipModuleLoadDataEx", "hipModuleLoadFatBinary",
		"hipLibraryLoadData", "hipLibraryLoadFromFile", "hipModuleGetFunction", "hipLibraryGetKernel", "hipGetFuncBySymbol",
	))
	return slices.Concat(functions, call.Of(call.LibraryNone, []call.Hook{
		call.Event("managed_variable", call.GateQuery, f.addVariable).With(call.Internal),
		call.Event("managed_variable_gone", call.GateQuery, f.dropVariable).With(call.Internal | call.WaitsForDevice),
	}))
}

func (f *Frontend) memoryHooks() []call.Hook {
	return []call.Hook{
		f.allocator("hipMalloc", heap.HIPDevice),
		f.allocatorWithFlags("hipExtMallocWithFlags", heap.HIPDevice).With(call.TakesFlags),
		f.allocatorWithFlags("hipHostMalloc", heap.HIPHost),
		f.allocatorWithFlags("hipHostAlloc", heap.HIPHost),
		f.allocator("hipMallocHost", heap.HIPHost),
		f.allocator("hipMemAllocHost", heap.HIPHost),
		pitchedAllocator[[3]call.Word](f, "hipMallocPitch"),
		pitchedAllocator[[4]call.Word](f, "hipMemAllocPitch"),
		pitchedAllocator[[8]call.Word](f, "hipMalloc3D"),
		call.Checked("hipMallocManaged", f.allocateManaged),
		streamAllocator[call.None](f, "hipMallocAsync").With(call.StreamOrdered),
		streamAllocator[call.Word](f, "hipMallocFromPoolAsync").With(call.StreamOrdered),

		f.deallocator("hipFree", heap.HIPDevice),
		f.deallocator("hipHostFree", heap.HIPHost),
		f.deallocator("hipFreeHost", heap.HIPHost),
		call.Checked("hipFreeAsync", f.freeAsync).With(call.WaitsForDevice),
		call.Checked("hipDeviceReset", f.deviceReset),

		call.Checked("hipHostRegister", f.hostRegister).With(call.Pins),
		call.Checked("hipHostUnregister", f.hostUnregister).With(call.Unpins),
		call.Checked("hipIpcGetMemHandle", f.ipcGetHandle),

		call.Query("hipMemGetAddressRange", f.addressRange),
		call.Query("hipMemPtrGetInfo", f.pointerSize),
		call.Query("hipPointerGetAttribute", f.pointerAttribute),
		call.Query("hipDrvPointerGetAttributes", f.pointerAttributes),
		entryPointQuery[[3]call.Word](f, "hipGetProcAddress"),
	}
}

// twinnedHooks are the functions that have a twin for programs built with -fgpu-default-stream=per-thread.
func (f *Frontend) twinnedHooks() []call.Hook {
	return slices.Concat(
		both[memcpy](f, "hipMemcpy"),
		both[memcpy2D](f, "hipMemcpy2D"),
		both[memcpy3D](f, "hipMemcpy3D"),
		both[memset[uint8]](f, "hipMemset"),
		both[memset2D](f, "hipMemset2D"),
		[]call.Hook{
			blocking[memset3D](f, "hipMemset3D"),
			streamed[memset3D](f, "hipMemset3DAsync"),
			call.Checked("hipMemcpyToSymbol", f.copyToSymbol),
			call.Checked("hipMemcpyToSymbolAsync", f.copyToSymbolAsync),
			call.Checked("hipMemcpyFromSymbol", f.copyFromSymbol),
			call.Checked("hipMemcpyFromSymbolAsync", f.copyFromSymbolAsync),
			ordering(f, "hipStreamSynchronize", call.GateWait, f.finishedStream),
			ordering(f, "hipStreamQuery", call.GateOrder, f.finishedStream),
			ordering(f, "hipEventRecord", call.GateOrder, f.recorded),
			ordering(f, "hipStreamWaitEvent", call.GateOrder, f.awaitedEvent),
			hostFunction[[2]call.Word](f, "hipLaunchHostFunc"),
			hostFunction[[3]call.Word](f, "hipStreamAddCallback"),
			entryPointQuery[[2]call.Word](f, "hipGetDriverEntryPoint"),
		})
}

func (f *Frontend) streamHooks() []call.Hook {
	return slices.Concat(
		both[driverCopy](f, "hipMemcpyHtoD"),
		both[driverCopy](f, "hipMemcpyDtoH"),
		both[driverCopy](f, "hipMemcpyDtoD"),
		both[peerCopy](f, "hipMemcpyPeer"),
		both[peerCopy3D](f, "hipMemcpy3DPeer"),
		both[driverCopy2D](f, "hipMemcpyParam2D"),
		f.since(6, both[driverCopy3D](f, "hipDrvMemcpy3D")...),
		both[memset[uint8]](f, "hipMemsetD8"),
		both[memset[uint16]](f, "hipMemsetD16"),
		both[memset[uint32]](f, "hipMemsetD32"),
		both[memsetD2D[uint8]](f, "hipMemsetD2D8"),
		both[memsetD2D[uint16]](f, "hipMemsetD2D16"),
		both[memsetD2D[uint32]](f, "hipMemsetD2D32"),
		[]call.Hook{
			call.Checked("hipMemcpyWithStream", f.copyWithStream),
			blocking[driverCopy2D](f, "hipDrvMemcpy2DUnaligned"),
			call.Checked("hipMemcpyBatchAsync", f.copyBatch),
			call.Checked("hipMemcpy3DBatchAsync", f.copyBatch3D),
			call.Checked("hipStreamBatchMemOp", f.memoryOperations),
			valueWrite[uint32](f, "hipStreamWriteValue32"),
			valueWrite[uint64](f, "hipStreamWriteValue64"),
			valueWait[uint32](f, "hipStreamWaitValue32"),
			valueWait[uint64](f, "hipStreamWaitValue64"),
			call.Checked("hipWaitExternalSemaphoresAsync", f.waitSemaphores),
			ordering(f, "hipDeviceSynchronize", call.GateWait, f.finishedDevice),
			ordering(f, "hipEventSynchronize", call.GateWait, f.finishedEvent),
			ordering(f, "hipEventQuery", call.GateOrder, f.finishedEvent),
			ordering(f, "hipEventRecordWithFlags", call.GateOrder, f.recorded),
		})
}

func (f *Frontend) graphHooks() []call.Hook {
	return []call.Hook{
		node[adding, memcpy3D](f, "hipGraphAddMemcpyNode"),
		node[setting, memcpy3D](f, "hipGraphMemcpyNodeSetParams"),
		node[updating, memcpy3D](f, "hipGraphExecMemcpyNodeSetParams"),
		node[adding, memcpy](f, "hipGraphAddMemcpyNode1D"),
		node[setting, memcpy](f, "hipGraphMemcpyNodeSetParams1D"),
		node[updating, memcpy](f, "hipGraphExecMemcpyNodeSetParams1D"),
		node[adding, fillNode](f, "hipGraphAddMemsetNode"),
		node[setting, fillNode](f, "hipGraphMemsetNodeSetParams"),
		node[updating, fillNode](f, "hipGraphExecMemsetNodeSetParams"),
		node[adding, inContext[driverCopy3D]](f, "hipDrvGraphAddMemcpyNode"),
		node[setting, driverCopy3D](f, "hipDrvGraphMemcpyNodeSetParams"),
		node[updating, inContext[driverCopy3D]](f, "hipDrvGraphExecMemcpyNodeSetParams"),
		driverFillNode[adding](f, "hipDrvGraphAddMemsetNode"),
		driverFillNode[updating](f, "hipDrvGraphExecMemsetNodeSetParams"),
		call.Checked("hipGraphAddNode", f.addNode),
		node[setting, anyNode](f, "hipGraphNodeSetParams"),
		call.Checked("hipGraphExecNodeSetParams", f.updateNode),
		call.Checked("hipGraphAddMemAllocNode", f.addAllocationNode),
	}
}

const perThreadSuffix = "_spt"

func withPerThreadTwins(hooks []call.Hook) (all []call.Hook) {
	for _, hook := range hooks {
		twin := hook.With(call.PerThread)
		twin.Name += perThreadSuffix
		all = append(all, hook, twin)
	}
	return all
}

// codeHooks are the other functions that take a kernel or a code object, which C checks.
func codeHooks(names ...string) (hooks []call.Hook) {
	for _, name := range names {
		hooks = append(hooks, call.Hook{Name: name, Gate: call.GateLaunch})
	}
	return hooks
}

// since only forwards in the releases before a given one, whose structures differ.
func (f *Frontend) since(release int, hooks ...call.Hook) []call.Hook {
	for i, hook := range hooks {
		hooks[i].Handle = func(c call.Call) uintptr {
			if f.core.HIP.Release() < release {
				return c.Forward()
			}
			return hook.Handle(c)
		}
	}
	return hooks
}
