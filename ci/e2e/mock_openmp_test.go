package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

// offloadFixture builds for an architecture that the compiler has libraries for.
func offloadFixture(t *testing.T, rt harness.Runtime, compiler string) harness.Fixture {
	t.Helper()
	switch {
	case compiler == "LLVM":
		return offloadFixtureFor(t, rt, compiler, "gfx90a")
	case rt.AtLeast(6, 4): // GCC 16 has none for gfx906
		return offloadFixtureFor(t, rt, compiler, "gfx908")
	}
	return offloadFixtureFor(t, rt, compiler, "gfx906")
}

// offloadFixtureFor builds with "LLVM" or "GCC", and the flags that docs/openmp.md gives.
func offloadFixtureFor(t *testing.T, rt harness.Runtime, compiler, arch string) harness.Fixture {
	t.Helper()
	fixture := harness.Fixture{Sources: []string{"mock/offload.c"}, Flags: []string{"-O2", "-fopenmp"}}
	if compiler == "GCC" {
		fixture.Compiler, fixture.LinkFlags = "gcc", []string{"-no-pie"}
		fixture.Flags = append(fixture.Flags, "-foffload=amdgcn-amdhsa", "-foffload-options=-march="+arch)
		release := rt.Installed(t, "gcc").Bare().Run(t, "-dumpversion").Exits(0).Stdout
		rt.Installed(t, "x86_64-linux-gnu-accel-amdgcn-amdhsa-gcc-"+strings.TrimSpace(release))
		return fixture
	}
	resources := strings.TrimSpace(rt.Installed(t, "clang-19").Bare().Run(t, "-print-resource-dir").Exits(0).Stdout)
	fixture.Compiler, fixture.LinkFlags = "clang-19", []string{"-Wl,-rpath," + filepath.Join(resources, "..", "..")}
	fixture.Flags = append(fixture.Flags, "--offload-arch="+arch)
	if !rt.AtLeast(6, 0) { // later device libraries are where their clang looks
		libraries := "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
		if rt.HasClang17() {
			libraries = "/usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode"
		}
		fixture.Flags = append(fixture.Flags, "--rocm-device-lib-path="+libraries)
	}
	return fixture
}

// offloadFixtures are both compilers' builds for the default runtime.
func offloadFixtures(t *testing.T) map[string]harness.Fixture {
	t.Helper()
	return map[string]harness.Fixture{"LLVM": offloadFixture(t, harness.Default(), "LLVM"), "GCC": offloadFixture(t, harness.Default(), "GCC")}
}

func TestOpenMPOffload(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	for _, name := range []string{"LLVM", "GCC"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
				builder := rt
				if rt.Prefix != "" { // both OpenMP runtimes dlopen HSA
					builder = harness.Default()
				} else if rt == map[string]harness.Runtime{"LLVM": harness.ROCm72(), "GCC": harness.ROCm64()}[name] {
					t.Skip("the other root covers it: the two have one GCC, and Debian's LLVM 22 has no OpenMP library for GPUs")
				}
				choice := map[string]string{"LLVM": "LD_LIBRARY_PATH=" + rt.LibraryDirectory(), "GCC": "HSA_RUNTIME_LIB=" + rt.HSALibrary()}
				offload := builder.BuildFixture(t, offloadFixture(t, builder, name)).Env(choice[name], "OMP_TARGET_OFFLOAD=MANDATORY")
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

func TestOpenMPOffloadOnLaterArchitectures(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	for _, build := range []struct {
		compiler, arch string
		rt             harness.Runtime
	}{
		{"LLVM", "gfx1030", harness.ROCm64()}, {"LLVM", "gfx1100", harness.ROCm64()}, {"LLVM", "gfx1201", harness.ROCm64()},
		{"LLVM", "gfx950", harness.ROCm64()}, {"GCC", "gfx10-3-generic", harness.ROCm72()}, {"GCC", "gfx11-generic", harness.ROCm72()},
	} {
		t.Run(build.compiler+" "+build.arch, func(t *testing.T) {
			t.Parallel()
			fixture := offloadFixtureFor(t, build.rt, build.compiler, build.arch)
			offload := build.rt.BuildFixture(t, fixture).Env("HSA_RUNTIME_LIB="+build.rt.HSALibrary(), "OMP_TARGET_OFFLOAD=MANDATORY")
			runCases(t, offload.Options("thorough=1"), "on_device", "combined", "reduction", "nested", "device_memory", "printing", "deep_map").Clean()
			offload.Run(t, "short_map").Report("heap-buffer-overflow").Summary("short-access").Says("(" + build.arch[:5])
		})
	}
}
