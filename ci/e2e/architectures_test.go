package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

// forEachLaterArch builds a source for some architectures at once, and runs test on each GPU that is named.
func forEachLaterArch(t *testing.T, fixture harness.Fixture, gpus []string, test func(t *testing.T, program harness.Program)) {
	t.Helper()
	harness.MockOnly(t)
	t.Parallel()
	program := harness.ROCm72().BuildFixture(t, fixture)
	for _, gpu := range gpus {
		t.Run(gpu, func(t *testing.T) { test(t, program.Options("mock_arch="+gpu)) })
	}
}

func TestLaterArchitecturesRunKernels(t *testing.T) {
	fixture := harness.Fixture{
		Sources: []string{"mock/kernels.hip"}, Flags: []string{"-O2"},
		Archs: []string{"gfx9-4-generic", "gfx10-3-generic", "gfx11-generic", "gfx1201"},
	}
	forEachLaterArch(t, fixture, []string{"gfx950", "gfx1032", "gfx1100", "gfx1151", "gfx1201"}, func(t *testing.T, kernels harness.Program) {
		runCases(t, kernels, "barriers", "atomics", "maths", "halves", "dynamic_lds", "partial_waves", "globals", "calls",
			"spinning_waves", "printing", "true_assertion", "device_malloc").Clean().Prints("thread 65 of block 1 has 1.25\n")
		kernels.Run(t, "false_assertion").NoReport().Exits(99).Says("HSA_STATUS_ERROR_EXCEPTION")
	})
}

// These cover the runtime's own copy kernels, which are for waves of 64, the copy engine's packets, and grid.sync().
func TestLaterArchitecturesServeHIP(t *testing.T) {
	archs := []string{"gfx1030", "gfx1100", "gfx1201"}
	forEachLaterArch(t, harness.Fixture{Sources: []string{"mock/hip_api.hip"}, Archs: archs}, archs, func(t *testing.T, api harness.Program) {
		runCases(t, api, "copies", "rectangles", "events", "graphs", "cooperative").Clean()
		runCases(t, api.Env("HSA_ENABLE_SDMA=0"), "copies", "rectangles").Clean()
	})
}

func TestLaterArchitecturesAreChecked(t *testing.T) {
	fixture := kernelBugsFixture(t)
	fixture.Archs = []string{"gfx1030", "gfx12-generic"}
	forEachLaterArch(t, fixture, []string{"gfx1030", "gfx1200"}, func(t *testing.T, program harness.Program) {
		program.Run(t, "widened,harmless").Clean()
		checkGoingOn(t, program,
			planted("write_over", "heap-buffer-overflow", noSummary, "WRITE of size 4", "0 bytes after 400-byte region"),
			planted("uniform_over", "heap-buffer-overflow", 0),
			planted("lds_over", "lds-buffer-overflow", 0, "work-item (63,0,0)", "256-byte region"),
			planted("scratch_over", "scratch-overflow", 0))
	})
}

func TestARadeonProgramPicksItsArchitecture(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	fixture := kernelBugsFixture(t)
	fixture.Archs = []string{"gfx1030", "gfx12-generic"}
	harness.ROCm72().BuildFixture(t, fixture).Run(t, "write_over", "bug").Report("heap-buffer-overflow").Says("(gfx1030)")
}
