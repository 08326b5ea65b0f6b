// Package environment lists the variables that hsasan sets for, or hides from, the GPU runtimes.
// cbridge/getenv.c applies the table before Go has started: run go generate ./cbridge after a change.
package environment

// Delivery is how a value reaches its reader.
type Delivery string

// The deliveries. All but the last three apply only with checks=1.
const (
	// Default is getenv's answer when the user has set neither the variable nor its alias.
	Default Delivery = "DEFAULT"
	// DefaultPlugin is Default, but only in a process that has HIP, and for a caller that can load libraries.
	DefaultPlugin Delivery = "DEFAULT_PLUGIN"
	// Exported is put into the environment itself as HIP is loaded, unless the user has set it.
	// HIP reads its flags by walking environ.
	Exported Delivery = "EXPORTED"
	// ExportedToPython is the same, but as a Python interpreter starts, which then copies its environment.
	ExportedToPython Delivery = "EXPORTED_TO_PYTHON"
	// Forced is getenv's answer to the HSA runtime, whatever the user has set.
	Forced Delivery = "FORCED"
	// Prepended goes in front of the user's list, in getenv's answer to the HSA runtime.
	Prepended Delivery = "PREPENDED"
	// DefaultOnMock is getenv's answer once the mock has started, unless the user has set the variable.
	DefaultOnMock Delivery = "DEFAULT_ON_MOCK"
	// ForcedOnMock is getenv's answer once the mock has started, whatever the user has set.
	ForcedOnMock Delivery = "FORCED_ON_MOCK"
	// HiddenOnMock makes getenv deny every variable whose name starts so, once the mock has started.
	HiddenOnMock Delivery = "HIDDEN_ON_MOCK"
)

// Variable is a row of the table.
type Variable struct {
	Name, Value string
	Delivery    Delivery
	Alias       string
}

// ArchOverride makes the runtime take a GPU for another architecture. Radeon owners keep it in their profile.
const ArchOverride = "HSA_OVERRIDE_GFX_VERSION"

// Table lists the variables.
func Table() []Variable {
	return []Variable{
		// hsasan is loaded already, so the runtime's dlopen finds it by soname, wherever the file is.
		{Name: "HSA_TOOLS_LIB", Value: "libhsasan.so", Delivery: Prepended},
		// An active rocprofiler would otherwise keep the runtime from loading tools.
		{Name: "HSA_TOOLS_ROCPROFILER_V1_TOOLS", Value: "1", Delivery: Forced},
		// Fragments sit side by side with no unmapped page between, and are never really freed.
		{Name: "HSA_DISABLE_FRAGMENT_ALLOCATOR", Value: "1", Delivery: Forced},

		// HIP 7 would carve the buffers of hipMallocAsync out of one range, where they have no bounds.
		{Name: "DEBUG_HIP_MEM_POOL_VMHEAP", Value: "0", Delivery: Exported},

		// Caching allocators hide their buffers' bounds and frees in the same way.
		{Name: "PYTORCH_NO_CUDA_MEMORY_CACHING", Value: "1", Delivery: Default, Alias: "PYTORCH_NO_HIP_MEMORY_CACHING"},
		{Name: "PYTORCH_NO_HIP_MEMORY_CACHING", Value: "1", Delivery: Default, Alias: "PYTORCH_NO_CUDA_MEMORY_CACHING"},
		{Name: "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", Value: "0", Delivery: Default},

		// Kokkos then names its Views and kernels. One that was built without dlopen would print a warning.
		{Name: "KOKKOS_TOOLS_LIBS", Value: "libhsasan.so", Delivery: DefaultPlugin, Alias: "KOKKOS_PROFILE_LIBRARY"},

		// A kernel that an earlier run left in these caches has no line table.
		{Name: "PYOPENCL_NO_CACHE", Value: "1", Delivery: ExportedToPython},
		{Name: "CUPY_CACHE_IN_MEMORY", Value: "1", Delivery: ExportedToPython},

		// The runtime would load one architecture's code, and the mock decode it as another's.
		{Name: ArchOverride, Delivery: HiddenOnMock},
		// Under WSL it would find the real GPU through /dev/dxg, and never open the mock.
		{Name: "HSA_ENABLE_DXG_DETECTION", Value: "0", Delivery: ForcedOnMock},
	}
}
