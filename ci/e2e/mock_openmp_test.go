package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// The flags are those that docs/openmp.md gives.
func offloadFixtures(t *testing.T) map[string]harness.Fixture {
	t.Helper()
	resources, err := exec.Command(harness.Tool(t, "clang-19"), "-print-resource-dir").Output()
	require.NoError(t, err)
	llvmLibraries := filepath.Join(strings.TrimSpace(string(resources)), "..", "..")
	harness.Tool(t, "x86_64-linux-gnu-accel-amdgcn-amdhsa-gcc-12")
	return map[string]harness.Fixture{
		"LLVM": {
			Sources: []string{"mock/offload.c"}, Compiler: "clang-19", LinkFlags: []string{"-Wl,-rpath," + llvmLibraries},
			Flags: []string{"-O2", "-fopenmp", "--offload-arch=gfx90a", "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"},
		},
		"GCC": {
			Sources: []string{"mock/offload.c"}, Compiler: "gcc-12", LinkFlags: []string{"-no-pie"},
			Flags: []string{"-O2", "-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx906"},
		},
	}
}

func TestOpenMPOffload(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	for name, fixture := range offloadFixtures(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
				// Both OpenMP runtimes dlopen HSA, so one build serves each release.
				choice := map[string]string{"LLVM": "LD_LIBRARY_PATH=" + rt.LibraryDirectory(), "GCC": "HSA_RUNTIME_LIB=" + rt.HSALibrary()}
				offload := harness.Default().BuildFixture(t, fixture).Env(choice[name], "OMP_TARGET_OFFLOAD=MANDATORY")
				result := runCases(t, offload, "on_device", "combined", "reduction", "nested", "device_memory",
					"map_kinds", "printing", "full_map", "full_data_map", "full_enter", "deep_map").Clean()
				if name == "GCC" {
					result.Prints("the device says 42")
				}
				offload.Run(t, "short_map").Report("heap-buffer-overflow").Summary("short-access").Launched("short-launch")
				offload.Run(t, "short_data_map").Report("heap-buffer-overflow").Summary("data-access")
				offload.Run(t, "short_enter").Report("heap-buffer-overflow").Summary("entered-access")
				offload.Run(t, "no_map").Report("wild-access").Summary("unmapped-access")
				offload.Run(t, "shallow_map").Report("wild-access").Summary("shallow-access")
			})
		})
	}
}

// The region runs on the host, so mapping its data early would overwrite its results.
func TestOpenMPRegionWithoutDeviceCode(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "mock/offload.c", "-fopenmp", "-foffload=disable")
	runCases(t, program, "combined", "reduction", "full_map")
}
