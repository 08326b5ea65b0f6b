package hsabind

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// requireCompiles has the C++ compiler compare each expression with what Go takes it to be.
func requireCompiles(t *testing.T, rt harness.Runtime, prologue string, facts map[string]uintptr) {
	t.Helper()
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n" + prologue + "\n")
	for expression, value := range facts {
		fmt.Fprintf(&source, "static_assert((unsigned long)(%s) == %dul, \"%s\");\n", expression, value, expression)
	}
	path := filepath.Join(t.TempDir(), "layout.cpp")
	require.NoError(t, os.WriteFile(path, []byte(source.String()), 0o600))
	rt.Compile(t, harness.Fixture{Sources: []string{path}})
}

const hsaHeaders = `#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ven_amd_loader.h>`

func TestHSALayouts(t *testing.T) {
	var (
		info    PointerInfo
		event   Event
		queue   Queue
		packet  Packet
		barrier BarrierPacket
		table   APITable
		loader  loaderTable
	)
	facts := map[string]uintptr{
		"sizeof(hsa_amd_pointer_info_t)":                     unsafe.Sizeof(info),
		"offsetof(hsa_amd_pointer_info_t, type)":             unsafe.Offsetof(info.Type),
		"offsetof(hsa_amd_pointer_info_t, agentBaseAddress)": unsafe.Offsetof(info.AgentBase),
		"offsetof(hsa_amd_pointer_info_t, hostBaseAddress)":  unsafe.Offsetof(info.HostBase),
		"offsetof(hsa_amd_pointer_info_t, sizeInBytes)":      unsafe.Offsetof(info.SizeInBytes),
		"offsetof(hsa_amd_pointer_info_t, userData)":         unsafe.Offsetof(info.UserData),
		"offsetof(hsa_amd_pointer_info_t, agentOwner)":       unsafe.Offsetof(info.Owner),
		"sizeof(hsa_amd_ipc_memory_t)":                       unsafe.Sizeof(IPCHandle{}),
		"sizeof(hsa_dim3_t)":                                 unsafe.Sizeof(Dim3{}),
		"offsetof(hsa_pitched_ptr_t, slice)":                 unsafe.Offsetof(PitchedPointer{}.Slice),

		"offsetof(hsa_amd_event_t, memory_fault.agent)":             unsafe.Offsetof(event.Agent),
		"offsetof(hsa_amd_event_t, memory_fault.virtual_address)":   unsafe.Offsetof(event.Address),
		"offsetof(hsa_amd_event_t, memory_fault.fault_reason_mask)": unsafe.Offsetof(event.Reasons),
		"offsetof(amd_signal_t, value)":                             unsafe.Offsetof(SignalBlock{}.Value),
		"offsetof(amd_queue_t, hsa_queue.size)":                     unsafe.Offsetof(queue.Size),
		"offsetof(amd_queue_t, write_dispatch_id)":                  unsafe.Offsetof(queue.WriteIndex),

		"sizeof(hsa_kernel_dispatch_packet_t)":                      unsafe.Sizeof(packet),
		"offsetof(hsa_kernel_dispatch_packet_t, workgroup_size_x)":  unsafe.Offsetof(packet.Workgroup),
		"offsetof(hsa_kernel_dispatch_packet_t, kernel_object)":     unsafe.Offsetof(packet.KernelObject),
		"offsetof(hsa_kernel_dispatch_packet_t, kernarg_address)":   unsafe.Offsetof(packet.Kernarg),
		"offsetof(hsa_kernel_dispatch_packet_t, reserved2)":         unsafe.Offsetof(packet.Reserved),
		"offsetof(hsa_kernel_dispatch_packet_t, completion_signal)": unsafe.Offsetof(packet.Completion),
		"offsetof(hsa_barrier_and_packet_t, dep_signal)":            unsafe.Offsetof(barrier.Dependencies),
		"offsetof(hsa_barrier_and_packet_t, completion_signal)":     unsafe.Offsetof(barrier.Completion),

		"offsetof(HsaApiTable, core_)":    unsafe.Offsetof(table.Core),
		"offsetof(HsaApiTable, amd_ext_)": unsafe.Offsetof(table.AMD),
		"offsetof(hsa_ven_amd_loader_1_01_pfn_t, hsa_ven_amd_loader_loaded_code_object_get_info)": unsafe.Offsetof(loader.GetInfo),

		"HSA_STATUS_ERROR_INVALID_ARGUMENT":                                 uintptr(ErrorInvalidArgument),
		"HSA_STATUS_ERROR_INVALID_ALLOCATION":                               uintptr(ErrorInvalidAllocation),
		"HSA_STATUS_ERROR_OUT_OF_RESOURCES":                                 uintptr(ErrorOutOfResources),
		"HSA_AMD_GPU_MEMORY_FAULT_EVENT":                                    EventMemoryFault,
		"HSA_AMD_MEMORY_FAULT_READ_ONLY":                                    FaultReadOnly,
		"HSA_AMD_MEMORY_FAULT_DRAMECC":                                      FaultDRAMECC,
		"HSA_AMD_MEMORY_FAULT_SRAMECC":                                      FaultSRAMECC,
		"HSA_AMD_SIGNAL_AMD_GPU_ONLY":                                       uintptr(SignalPolled),
		"HSA_QUEUE_TYPE_COOPERATIVE":                                        QueueTypeCooperative,
		"HSA_PACKET_TYPE_KERNEL_DISPATCH":                                   uintptr(PacketKernelDispatch),
		"HSA_PACKET_TYPE_BARRIER_AND":                                       uintptr(PacketBarrierAnd),
		"1 << HSA_PACKET_HEADER_BARRIER":                                    uintptr(PacketBarrierBit),
		"HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE": uintptr(PacketSystemRelease),
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) { requireCompiles(t, rt, hsaHeaders, facts) })
}

func TestTableSlots(t *testing.T) {
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		facts := map[string]uintptr{}
		var checks strings.Builder
		for table, slots := range map[string]map[string]int{"CoreApiTable": coreSlots(), "AmdExtTable": amdSlots(rt.HasROCr6())} {
			for name, slot := range slots {
				offset := unsafe.Sizeof(TableVersion{}) + 8*uintptr(slot)
				// A release may lack the function, but only if its table ends before that slot.
				fmt.Fprintf(&checks, "template <class T> constexpr bool has_%s() { if constexpr (sizeof(T) > %d) "+
					"return offsetof(T, %[1]s_fn) == %[2]d; return true; }\n", name, offset)
				facts[fmt.Sprintf("has_%s<%s>()", name, table)] = 1
			}
		}
		requireCompiles(t, rt, hsaHeaders+"\n"+checks.String(), facts)
	})
}

// HIP 6.3.3 comes without headers.
func TestHIPLayouts(t *testing.T) {
	var copy3D HIPCopy3D
	var copy2D HIPCopy2D
	requireCompiles(t, harness.Default(), "#define __HIP_PLATFORM_AMD__\n#include <hip/hip_runtime_api.h>", map[string]uintptr{
		"hipErrorInvalidValue":                 uintptr(HIPErrorInvalidValue),
		"offsetof(hipPitchedPtr, ysize)":       unsafe.Offsetof(HIPPitchedPointer{}.Rows),
		"offsetof(hipMemcpy3DParms, srcPtr)":   unsafe.Offsetof(copy3D.Source.Linear),
		"offsetof(hipMemcpy3DParms, dstArray)": unsafe.Offsetof(copy3D.Destination),
		"offsetof(hipMemcpy3DParms, extent)":   unsafe.Offsetof(copy3D.Extent),
		"offsetof(hipMemsetParams, height)":    unsafe.Offsetof(HIPFillNode{}.Rows),
		"offsetof(hipMemsetParams, width)":     unsafe.Offsetof(HIPFillNode{}.Width),
		"sizeof(hipMemPoolProps)":              unsafe.Offsetof(HIPAllocationNode{}.Access),
		"offsetof(hip_Memcpy2D, srcHost)":      unsafe.Offsetof(copy2D.Source.Host),
		"offsetof(hip_Memcpy2D, srcPitch)":     unsafe.Offsetof(copy2D.Source.Pitch),
		"offsetof(hip_Memcpy2D, dstXInBytes)":  unsafe.Offsetof(copy2D.Destination),
		"offsetof(hip_Memcpy2D, Height)":       unsafe.Offsetof(copy2D.Rows),
	})
}
