package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestHIPCalls(t *testing.T) {
	t.Parallel()
	const overflow, afterFree = "heap-buffer-overflow", "heap-use-after-free"
	bugs := []plantedBug{
		planted("double_free", "double-free", 0),
		planted("interior_free", "bad-free", 0, "8 bytes inside of 100-byte region"),
		planted("host_double_free", "double-free", 0),
		planted("managed_double_free", "double-free", 0),
		planted("async_double_free", "double-free", 0),
		planted("mismatch", "alloc-dealloc-mismatch", allocated, "hipHostMalloc vs hipFree"),
		planted("upload_over", overflow, 0, "WRITE of size 101", "0 bytes after 100-byte region"),
		planted("download_over", overflow, 0, "READ of size 51"),
		planted("past_end", overflow, 0, "WRITE of size 8"),
		planted("device_over", overflow, 0),
		planted("default_freed", afterFree, 0),
		planted("memset_over", overflow, 0),
		planted("memset_freed", afterFree, 0),
		planted("words_over", overflow, 0, "WRITE of size 104"),
		planted("overlap", "hipMemcpy-param-overlap", 0),
		planted("rows_over", overflow, 0, "WRITE of size 100"),
		planted("memset_rows_over", overflow, 0, "0 bytes after 208-byte region"),
		planted("slices_over", overflow, 0),
		planted("memset_slices_over", overflow, 0),
		planted("to_symbol_over", "global-buffer-overflow", 0, "0 bytes after global variable 'coefficients'"),
		planted("from_symbol_over", "global-buffer-overflow", 0, "READ of size 8"),
		planted("async_size", overflow, allocated, "0 bytes after 1000-byte region"),
		planted("async_freed", afterFree, freed),
		planted("managed_freed", afterFree, freed, "managed memory"),
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_calls.hip")
		program.Run(t, "double_free", "bug").Report("double-free").Allocated("buffer").Freed("free")
		program.Run(t, "mismatch", "bug").Clean()
		program = program.Options("alloc_dealloc_mismatch=1")
		checkGoingOn(t, program, append([]plantedBug{planted("foreign_free", "bad-free", 0)}, bugs...)...) // with XNACK, HIP takes any pointer
		checkGoingOn(t, program.Options("mock_checks=0:mock_large_bar=0:guard=end:guard_align=4").Env("HSA_XNACK=1"), bugs...)
	})
}

func TestHIPLeaks(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_calls.hip").Options("detect_leaks=1")
		program.Run(t, "reset,round_trips,leak,freed_by_destructor").Clean()
		program.Run(t, "leak,round_trips,freed_by_destructor", "bug").Leaks(1234, 1).Allocated("leak")
	})
}

func TestHIPIPC(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_calls.hip")
		program.Run(t, "interior_handle,exporter", "checks=0").Clean()
		program.Options("checks=0").Run(t, "exporter", "checks=1").Clean()
		program.Options("guard=end").Run(t, "exporter", "checks=1").Exits(0).NoReport()
		run := program.Run(t, "interior_handle", "bug").Exits(0).NoReport()
		run.Says("interior pointer, 256 bytes inside a 1000-byte buffer", run.Location("interior_handle"))
	})
}

func TestCachingAllocatorsAreOff(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "hip_calls.hip")
	program.Run(t, "cache_switches").Clean().
		Prints("PYTORCH_NO_HIP_MEMORY_CACHING=1", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0")
	program.Env("PYTORCH_NO_HIP_MEMORY_CACHING=0", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=64").Run(t, "cache_switches").Clean().
		Prints("PYTORCH_NO_HIP_MEMORY_CACHING=0", "PYTORCH_NO_CUDA_MEMORY_CACHING=unset", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=64")
}

func TestManagedVariablesAreNamed(t *testing.T) {
	t.Parallel()
	const overflow, region = "global-buffer-overflow", "0 bytes after global variable 'app::totals'"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "managed_variable.hip")
		program.Run(t, "kernel_over,fill_over").Clean().Prints("finished")
		program.Run(t, "fill_over", "bug").Report(overflow).Summary("fill_over").Says(region)
		program.Options("mock_checks=0").Run(t, "kernel_over", "bug").Report(overflow).Says(region, "store(int)")
	})
}
