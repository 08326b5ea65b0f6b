package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/interposer/report/record"
)

const (
	uninitialized       = "use-of-uninitialized-value"
	detectUninitialized = "detect_uninitialized=1"
	loadHeading         = "The value comes from"
)

func uninitializedProgram(t *testing.T, rt harness.Runtime, level string) harness.Program {
	t.Helper()
	return rt.Build(t, "uninitialized.hip", level, "-I"+filepath.Join(harness.Root(t), "cbridge", "include")).Options(detectUninitialized)
}

func TestUninitializedValues(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	bugs := []plantedBug{
		planted("times_zero", uninitialized, allocated|launched, "stored in global memory", "in device memory"),
		planted("short_fill", uninitialized, 0, "4095 bytes inside of 4096-byte region"),
		planted("rows", uninitialized, 0, "READ of size 4"),
		planted("pinned", uninitialized, allocated, "decides a branch", "4092 bytes inside of", "work-item (255,0,0)"),
		planted("managed", uninitialized, allocated, "part of an address", "308 bytes inside of"),
		planted("copied", uninitialized, allocated, "are a copy of"),
		planted("lds", uninitialized, 0, "LDS"),
		planted("downloaded", uninitialized, 0, "copied to the host", "LDS"),
		planted("scratch", uninitialized, 0, "scratch"),
		planted("large", uninitialized, allocated, "2097156120 bytes inside of"),
		planted("stream_pool", uninitialized, allocated),
		planted("own_pool", uninitialized, allocated),
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := uninitializedProgram(t, rt, "-O2")
		checkGoingOn(t, program, bugs...)
		program.Run(t, "peer,padding,graph").Clean().Prints("finished")
		if rt == harness.Default() {
			checkGoingOn(t, uninitializedProgram(t, rt, "-O0"), bugs...)
			checkGoingOn(t, program.Options("mock_large_bar=0", "detect_races=1"), bugs...)
		}
	})
}

func TestUninitializedValueReports(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	program, path := uninitializedProgram(t, harness.Default(), "-O2"), filepath.Join(t.TempDir(), "reports.json")
	run := program.Options("json="+path).Run(t, "times_zero", "bug")
	run.Report(uninitialized).Summary("times_zero").Stack(loadHeading, "times_zero_loaded")

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var found record.Record
	require.NoError(t, json.Unmarshal(text, &found))
	require.Equal(t, uninitialized, found.Kind)
	require.Len(t, found.Previous, 1)
	require.Equal(t, "READ", found.Previous[0].Access.Direction)
	require.Equal(t, found.Location.Line-1, found.Previous[0].Stack[0].Line)
	require.EqualValues(t, 4096, found.Regions[0].Size)

	known := suppressed(t, program, uninitialized+":^axpby$")
	known.Run(t, "times_zero", "bug").Clean().Prints("y[1] = 2\n")
	known.Run(t, "times_zero,lds", "bug").Report(uninitialized).Summary("lds")
	program.Options("kernels=axpby").Run(t, "lds,times_zero", "bug").Report(uninitialized).Summary("times_zero")
	program.Options("mock_checks=0").Run(t, "times_zero", "bug").Exits(0).Says("filled with NaNs").Prints("y[1] = nan\n")
	program.Options("kernels=in_large").Run(t, "large").Clean()
	program.Options("detect_uninitialized=0").Run(t, "times_zero", "bug").Clean()
}

func TestNewMemoryHoldsNaNsWhereKernelsAreNotFollowed(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := uninitializedProgram(t, rt, "-O2").Options("mock_checks=0")
		program.Run(t, "nans,stream_pool,own_pool").Exits(0).NoReport().Prints("nan nan\n", "finished")
		program.Options("mock_large_bar=0").Run(t, "nans").Exits(0).Prints("nan nan\n")
	})
}

func TestUninitializedValuesInOpenMP(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	for name, fixture := range offloadFixtures(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			build := func() harness.Program {
				return harness.Default().BuildFixture(t, fixture).Options(detectUninitialized).Env("OMP_TARGET_OFFLOAD=MANDATORY")
			}
			runCases(t, build(), "on_device", "combined", "reduction", "nested", "device_memory", "map_kinds", "printing", "deep_map").Clean()
			fixture.Sources = []string{"uninitialized_offload.c"}
			build().Run(t, "allocated").Clean()
			build().Run(t, "allocated", "bug").Report(uninitialized).Stack(loadHeading, "summed")
		})
	}
}

func TestCorrectProgramsHaveNoUninitializedValues(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		runCases(t, rt.Build(t, "mock/kernels.hip", "-O2").Options(detectUninitialized), "barriers", "shuffles", "atomics", "maths",
			"halves", "dynamic_lds", "partial_waves", "globals", "calls", "spinning_waves", "printing", "device_malloc").NoReport()
		runCases(t, rt.Build(t, "mock/hip_api.hip").Options(detectUninitialized), "copies", "rectangles", "host_memory", "managed",
			"events", "concurrent_streams", "callbacks", "graphs", "cooperative", "stream_ordered").NoReport()
	})
}
