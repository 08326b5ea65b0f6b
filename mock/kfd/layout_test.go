package kfd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/mock/kfd"
)

// No kernel header has AMD's own ioctls, so only the end-to-end tests cover those.
const includes = `
#include <stddef.h>
#include <linux/kfd_ioctl.h>
#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
`

type structure struct {
	goValue any
	c       string
	prefix  bool // the Go type is only the start
}

// laterStructures are in the kernel headers of the roots.
var laterStructures = []structure{
	{kfd.RuntimeEnableArgs{}, "struct kfd_ioctl_runtime_enable_args", false},
	{kfd.ContextSaveAreaHeader{}, "struct kfd_context_save_area_header", false},
	{kfd.ExportDmabufArgs{}, "struct kfd_ioctl_export_dmabuf_args", false},
}

var structures = []structure{
	{kfd.GetVersionArgs{}, "struct kfd_ioctl_get_version_args", false},
	{kfd.GetClockCountersArgs{}, "struct kfd_ioctl_get_clock_counters_args", false},
	{kfd.ProcessDeviceApertures{}, "struct kfd_process_device_apertures", false},
	{kfd.GetProcessAperturesNewArgs{}, "struct kfd_ioctl_get_process_apertures_new_args", false},
	{kfd.GetTileConfigArgs{}, "struct kfd_ioctl_get_tile_config_args", false},
	{kfd.SetXNACKModeArgs{}, "struct kfd_ioctl_set_xnack_mode_args", false},
	{kfd.CreateQueueArgs{}, "struct kfd_ioctl_create_queue_args", true},
	{kfd.DestroyQueueArgs{}, "struct kfd_ioctl_destroy_queue_args", false},
	{kfd.UpdateQueueArgs{}, "struct kfd_ioctl_update_queue_args", false},
	{kfd.AllocQueueGWSArgs{}, "struct kfd_ioctl_alloc_queue_gws_args", false},
	{kfd.CreateEventArgs{}, "struct kfd_ioctl_create_event_args", false},
	{kfd.EventArgs{}, "struct kfd_ioctl_set_event_args", false},
	{kfd.MemoryExceptionFailure{}, "struct kfd_memory_exception_failure", false},
	{kfd.MemoryExceptionData{}, "struct kfd_hsa_memory_exception_data", false},
	{kfd.EventData{}, "struct kfd_event_data", false},
	{kfd.WaitEventsArgs{}, "struct kfd_ioctl_wait_events_args", false},
	{kfd.AllocMemoryOfGPUArgs{}, "struct kfd_ioctl_alloc_memory_of_gpu_args", false},
	{kfd.FreeMemoryOfGPUArgs{}, "struct kfd_ioctl_free_memory_of_gpu_args", false},
	{kfd.MapMemoryArgs{}, "struct kfd_ioctl_map_memory_to_gpu_args", false},
	{kfd.MapMemoryArgs{}, "struct kfd_ioctl_unmap_memory_from_gpu_args", false},
	{kfd.GetAvailableMemoryArgs{}, "struct kfd_ioctl_get_available_memory_args", false},
	{kfd.GetDmabufInfoArgs{}, "struct kfd_ioctl_get_dmabuf_info_args", false},
	{kfd.ImportDmabufArgs{}, "struct kfd_ioctl_import_dmabuf_args", false},
	{kfd.SVMAttribute{}, "struct kfd_ioctl_svm_attribute", false},
	{kfd.SVMArgs{}, "struct kfd_ioctl_svm_args", false},
	{kfd.GPUInfo{}, "struct amdgpu_gpu_info", false},
	{kfd.BufferMetadata{}, "struct amdgpu_bo_metadata", false},
	{kfd.BufferInfo{}, "struct amdgpu_bo_info", false},
	{kfd.KernelDispatchPacket{}, "hsa_kernel_dispatch_packet_t", false},
	{kfd.BarrierPacket{}, "hsa_barrier_and_packet_t", false},
	{kfd.BarrierPacket{}, "hsa_barrier_or_packet_t", false},
	{kfd.BarrierValuePacket{}, "hsa_amd_barrier_value_packet_t", false},
	{&kfd.Packet{}, "hsa_agent_dispatch_packet_t", false},
	{&kfd.Signal{}, "amd_signal_t", false},
	{kfd.Queue{}, "amd_queue_t", true},
}

var requests = map[string]kfd.Request{
	"GET_VERSION": kfd.GetVersion, "CREATE_QUEUE": kfd.CreateQueue, "DESTROY_QUEUE": kfd.DestroyQueue,
	"SET_MEMORY_POLICY": kfd.SetMemoryPolicy, "GET_CLOCK_COUNTERS": kfd.GetClockCounters, "UPDATE_QUEUE": kfd.UpdateQueue,
	"CREATE_EVENT": kfd.CreateEvent, "DESTROY_EVENT": kfd.DestroyEvent, "SET_EVENT": kfd.SetEvent,
	"RESET_EVENT": kfd.ResetEvent, "WAIT_EVENTS": kfd.WaitEvents, "SET_SCRATCH_BACKING_VA": kfd.SetScratchBackingVA,
	"GET_TILE_CONFIG": kfd.GetTileConfig, "SET_TRAP_HANDLER": kfd.SetTrapHandler,
	"GET_PROCESS_APERTURES_NEW": kfd.GetProcessAperturesNew, "ACQUIRE_VM": kfd.AcquireVM,
	"ALLOC_MEMORY_OF_GPU": kfd.AllocMemoryOfGPU, "FREE_MEMORY_OF_GPU": kfd.FreeMemoryOfGPU,
	"MAP_MEMORY_TO_GPU": kfd.MapMemoryToGPU, "UNMAP_MEMORY_FROM_GPU": kfd.UnmapMemoryFromGPU, "SET_CU_MASK": kfd.SetCUMask,
	"GET_DMABUF_INFO": kfd.GetDmabufInfo, "IMPORT_DMABUF": kfd.ImportDmabuf, "ALLOC_QUEUE_GWS": kfd.AllocQueueGWS,
	"SVM": kfd.SVM, "SET_XNACK_MODE": kfd.SetXNACKMode, "AVAILABLE_MEMORY": kfd.AvailableMemory,
}

var constants = map[string]any{
	"KFD_IOC_QUEUE_TYPE_COMPUTE_AQL": kfd.QueueTypeComputeAQL, "KFD_IOC_QUEUE_TYPE_SDMA": kfd.QueueTypeSDMA,
	"KFD_IOC_EVENT_MEMORY": kfd.EventMemory, "KFD_SIGNAL_EVENT_LIMIT": kfd.SignalEventLimit,
	"KFD_IOC_WAIT_RESULT_TIMEOUT": kfd.WaitResultTimeout, "KFD_IOC_ALLOC_MEM_FLAGS_VRAM": kfd.AllocVRAM,
	"KFD_IOC_ALLOC_MEM_FLAGS_USERPTR": kfd.AllocUserptr, "KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE": kfd.AllocWritable,
	"KFD_IOCTL_SVM_ATTR_NO_ACCESS": kfd.SVMAttrNoAccess, "KFD_IOCTL_SVM_ATTR_GRANULARITY": kfd.SVMAttrGranularity,
	"AMDGPU_VA_OP_MAP": kfd.VAOpMap, "AMDGPU_VA_OP_UNMAP": kfd.VAOpUnmap, "AMDGPU_FAMILY_AI": kfd.FamilyAI,
	"HSA_PACKET_TYPE_BARRIER_OR": kfd.PacketBarrierOr, "HSA_SIGNAL_CONDITION_GTE": kfd.ConditionGTE,
	"HSA_AMD_PACKET_TYPE_BARRIER_VALUE": kfd.VendorBarrierValue,
}

// cName spells a Go field as the headers do.
func cName(field string) string {
	irregular := map[string]string{
		"NotPresent": "NotPresent", "ReadOnly": "ReadOnly", "NoExecute": "NoExecute", "ErrorType": "ErrorType",
		"GPUID": "gpu_id", "DeviceIDsArrayPtr": "device_ids_array_ptr",
	}
	if name, ok := irregular[field]; ok {
		return name
	}
	field = regexp.MustCompile(`([A-Z])([A-Z][a-z])`).ReplaceAllString(field, "${1}_$2")
	return strings.ToLower(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(field, "${1}_$2"))
}

func assertions(structures []structure) string {
	var source strings.Builder
	assert := func(format string, arguments ...any) {
		fmt.Fprintf(&source, "_Static_assert(%[1]s, %[1]q);\n", fmt.Sprintf(format, arguments...))
	}
	for _, s := range structures {
		goType := reflect.Indirect(reflect.ValueOf(s.goValue)).Type()
		if !s.prefix {
			assert("sizeof(%s) == %d", s.c, goType.Size())
		}
		for field := range goType.Fields() {
			if field.IsExported() {
				assert("offsetof(%s, %s) == %d", s.c, cName(field.Name), field.Offset)
			}
		}
	}
	for name, request := range requests {
		assert("_IOC_NR(AMDKFD_IOC_%s) == %d", name, request)
	}
	for name, value := range constants {
		assert("(unsigned)%s == %du", name, value)
	}
	return source.String()
}

func TestLayoutMatchesTheHeaders(t *testing.T) {
	const libdrm = "/usr/include/libdrm"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		rt.File(t, libdrm)
		// kfd_ioctl.h includes <drm/drm.h>, which Debian has under another name.
		directory := t.TempDir()
		require.NoError(t, os.Symlink(libdrm, filepath.Join(directory, "drm")))
		checked := structures
		if rt.AtLeast(6, 4) {
			checked = slices.Concat(structures, laterStructures)
		}
		source := filepath.Join(directory, "layout.c")
		require.NoError(t, os.WriteFile(source, []byte(includes+assertions(checked)), 0o600))
		rt.Compile(t, harness.Fixture{Sources: []string{source}, Flags: []string{"-I" + directory, "-I" + libdrm}})
	})
}
