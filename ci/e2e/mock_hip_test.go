package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestMockRunsKernels(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	type build struct{ compiler, arch, level string }
	// These give code object version 4, which is all that ROCm 5.2.3 loads.
	oldBuilds := []build{
		{"hipcc", "gfx90a", "-O0"}, {"hipcc", "gfx90a", "-O2"}, {"hipcc", "gfx900", "-O1"}, {"hipcc", "gfx906", "-O3"}, {"hipcc", "gfx908", "-O2"},
	}
	builds := map[harness.Runtime][]build{
		harness.Debian(): oldBuilds,
		harness.ROCm6(): append([]build{
			{harness.Clang19, "gfx90a", "-O2"}, {harness.Clang19, "gfx942", "-O0"}, {harness.Clang19, "gfx942", "-O3"},
		}, oldBuilds...),
		harness.ROCm64(): {{"hipcc", "gfx90a", "-O2"}, {"hipcc", "gfx906", "-O3"}},
		harness.ROCm72(): {{"hipcc", "gfx90a", "-O2"}, {"hipcc", "gfx908", "-O1"}, {"hipcc", "gfx942", "-O0"}, {"hipcc", "gfx942", "-O3"}},
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		for _, build := range builds[rt] {
			t.Run(build.compiler+"-"+build.arch+build.level, func(t *testing.T) {
				t.Parallel()
				rt.SkipIfMiscompiled(t, build.level)
				cases := []string{
					"barriers", "shuffles", "atomics", "maths", "halves", "dynamic_lds", "partial_waves",
					"globals", "calls", "spinning_waves", "printing", "true_assertion",
				}
				// From clang 19 on, an unoptimised malloc outgrows HIP's 1 KiB stack.
				if newClang := build.compiler == harness.Clang19 || rt.AtLeast(6, 4); !newClang || build.level != "-O0" {
					cases = append(cases, "device_malloc")
				}
				kernels := rt.BuildFixture(t, harness.Fixture{
					Sources: []string{"mock/kernels.hip"}, Compiler: build.compiler,
					Archs: []string{build.arch}, Flags: []string{build.level},
				})
				runCases(t, kernels, cases...).Clean().Prints("thread 65 of block 0 has 1.25\n", "thread 65 of block 1 has 1.25\n")
			})
		}
	})
}

func TestMockTrapsReachTheProgram(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		failed := rt.Build(t, "mock/kernels.hip", "-O2").Run(t, "false_assertion").NoReport()
		assert.Contains(t, failed.Stdout+failed.Stderr, "`threadIdx.x < limit' failed")
		aborted := rt.Build(t, "mock/hip_api.hip").Run(t, "device_abort").NoReport()
		for _, result := range []harness.Result{failed, aborted} {
			if result.Says("HSA_STATUS_ERROR_EXCEPTION"); rt.AtLeast(7, 0) {
				result.Exits(99).Says("failed (719): hipDeviceSynchronize()") // hipErrorLaunchFailure
			} else {
				assert.Equal(t, syscall.SIGABRT, result.Signal, result)
			}
		}
	})
}

func TestMockServesHIP(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		api := rt.Build(t, "mock/hip_api.hip")
		runCases(t, api, "copies", "rectangles", "host_memory", "managed", "events",
			"concurrent_streams", "callbacks", "graphs", "cooperative", "stream_ordered").Clean()
		runCases(t, api, "many_launches")
		runCases(t, api.Env("HSA_ENABLE_SDMA=0"), "copies", "rectangles").Clean()
		api.Run(t, "quit_while_running").Exits(7)
		harness.MockOnly(t)
		runCases(t, api.Options("mock_memory_mb=256"), "out_of_memory")
	})
}

func TestMockXNACK(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		api := rt.Build(t, "mock/hip_api.hip")
		runCases(t, api.Env("HSA_XNACK=1"), "pageable", "managed", "managed_attributes", "host_memory", "copies").Clean()
		api.Env("HSA_XNACK=0").Run(t, "pageable").Report("wild-access")
	})
}

func TestMockBARSize(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		api := rt.Build(t, "mock/hip_api.hip")
		runCases(t, api, "cpu_access").Clean()
		small := api.Options("mock_large_bar=0", "mock_gpus=2").Run(t, "copies", "every_gpu", "cpu_access")
		small.Prints("copies ok", "every_gpu ok").Report("wild-access")
	})
}

func TestMockPeers(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		api := rt.Build(t, "mock/hip_api.hip").Options("mock_gpus=2")
		runCases(t, api, "every_gpu", "granted_peer").Clean().Prints("2 GPUs")
		api.Run(t, "ungranted_peer").Report("wild-access")
		for _, interrupts := range []string{"HSA_ENABLE_INTERRUPT=1", "HSA_ENABLE_INTERRUPT=0"} {
			api.Options("mock_checks=0").Env(interrupts).Run(t, "ungranted_peer").Says("ERROR: AddressSanitizer: wild-access")
		}
	})
}

func TestMockRunsDebianLibraries(t *testing.T) {
	t.Parallel()
	for _, header := range []string{"/usr/include/rocsparse/rocsparse.h", "/usr/include/rocrand/rocrand.h"} {
		if syscall.Access(header, 0) != nil {
			harness.Missing(t, header)
		}
	}
	libraries := harness.Debian().BuildFixture(t, harness.Fixture{
		Sources: []string{"mock/libraries.cpp"}, LinkFlags: []string{"-lrocsparse", "-lrocrand"},
	})
	runCases(t, libraries, "spmv", "conversions", "random_numbers").Clean()
}
