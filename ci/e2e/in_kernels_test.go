package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// inKernels builds the program so that the four releases cover both wave sizes at both levels of optimisation.
func inKernels(t *testing.T, rt harness.Runtime, flags ...string) harness.Program {
	t.Helper()
	fixture := harness.Fixture{Sources: []string{"in_kernels.hip"}, Flags: []string{"-O2"}}
	switch {
	case harness.RealDevice():
	case rt.AtLeast(7, 0):
		fixture.Archs = []string{"gfx1100"}
	case rt.AtLeast(6, 4):
		fixture.Flags = []string{"-O0"}
	case rt.AtLeast(6, 0):
		fixture.Compiler, fixture.Archs, fixture.Flags = harness.Clang19, []string{"gfx1030"}, []string{"-O0"}
	}
	fixture.Flags = append(fixture.Flags, flags...)
	return rt.BuildFixture(t, fixture)
}

// atBothLevels runs a test on an unoptimised build for RDNA, and an optimised one for gfx90a.
func atBothLevels(t *testing.T, test func(t *testing.T, program harness.Program)) {
	t.Helper()
	for _, rt := range []harness.Runtime{harness.Default(), harness.ROCm6()} {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			test(t, inKernels(t, rt))
		})
	}
}

func TestLongJumps(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := inKernels(t, rt)
		checkGoingOn(t, program,
			planted("pitch", overflow, 0, "24576 bytes after 16384-byte region", "wrong pitch"),
			planted("unsigned_index", overflow, 0, "after 280-byte region", "4294967295, with 4-byte elements, is -1"),
			planted("every_allocator", overflow, noSummary, "4193904 bytes after 400-byte region"),
			planted("far_copy", overflow, 0, "4193904 bytes after 400-byte region"))
		limited(program.Options("mock_checks=0"), "-v 16000000").Run(t, "unsigned_index", "bug").Report(overflow).
			Says("GPU page fault", "after 280-byte region", "has wrapped around")
	})
}

func TestBuffersCanBeLeftWhereTheRuntimePutsThem(t *testing.T) {
	t.Parallel()
	inKernels(t, harness.Default()).Options("spread_buffers=0").Run(t, "every_allocator").Exits(9).Prints("failed: labs")
}

func TestCPUAccessToDeviceMemoryAdvisesACopy(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := inKernels(t, harness.Default())
	program.Run(t, "on_cpu").Clean()
	program.Options("mock_large_bar=0").Run(t, "on_cpu").Report("wild-access").Summary("on_cpu").Says("Copy the data with hipMemcpy")
}

func TestReportsShowTheKernelsState(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	const ldsOverflow = "lds-buffer-overflow"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := inKernels(t, rt)
		checkGoingOn(t, program,
			planted("state", "heap-buffer-overflow", 0, "grid of (2,3,1) workgroups of (8,1,1) work-items, 16 bytes of dynamic LDS",
				"n = 48\n", "factor = 2.5\n", "view.size = -7\n", "view.layout = 200\n", "(offset 16 in a buffer of 400 bytes)", "unused = 0x0\n",
				"element 48 of 48 (double) in the buffer of argument 'view.data'"),
			planted("lds_padding", ldsOverflow, 0, "belong to no variable", "element 17 of 17 (int) in __shared__ variable 'counts'\n"),
			planted("lds_past", ldsOverflow, 0, "element [107][0] of [8][16] (float) in __shared__ variable 'tile'\n", "'flags' (char[33])"),
			planted("private_past", "scratch-overflow", 0, "element 1048576 of 20 (int) in private variable 'outer'"))
		program.Options("detect_races=1").Run(t, "lds_race", "bug").Report("data-race").Says("(float) in __shared__ variable 'tile'")
		program.Options("detect_uninitialized=1").Run(t, "private_unwritten", "bug").Report("use-of-uninitialized-value").
			Says("element 11 of 12 (int) in private variable 'inner'")
	})
}

func TestReportsWithoutDebugInformationShowInstructions(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	path := filepath.Join(t.TempDir(), "report.json")
	found := inKernels(t, harness.Default(), "-g0").Options("json="+path).Run(t, "state", "bug").Report("heap-buffer-overflow").
		Says("#1 = 48\n", "#2 = 2.5\n", "#3+8 = 0x", "#4 = 0x0\n", "element 48 of 48 (taking them to have 8 bytes) in the buffer of argument '#3+8'")
	require.Regexp(t, `(?m)^ => 0x[0-9a-f]+: \w+_store_dwordx2 `, found.Text)

	var written record.Record
	require.NoError(t, json.Unmarshal([]byte(readText(t, path)), &written))
	require.Equal(t, [3]uint32{2, 3, 1}, written.Dispatch.Grid)
	require.Equal(t, record.Argument{Name: "#2", Type: "float", Value: "2.5"}, written.Dispatch.Arguments[1])
	require.Equal(t, int64(48), *written.Regions[0].Variable.Element)
	require.Greater(t, len(written.Instructions), 4)
}

func TestArrayBoundsRebuild(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	manual := readText(t, filepath.Join(harness.Root(t), "docs", "kernels.md"))
	command := regexp.MustCompile(`hipcc -g .*?(-Xclang .*) app.hip`).FindStringSubmatch(manual)
	require.NotNil(t, command, "the manual has no such command")
	flags := strings.Fields(command[1])
	// Clang 22 says why it traps, and earlier ones leave that to the source.
	for _, rt := range []harness.Runtime{harness.ROCm64(), harness.ROCm72()} {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			program := inKernels(t, rt, flags...)
			program.Run(t, "shared_neighbour,private_neighbour,lds_past,private_past").Clean()
			program.Run(t, "shared_neighbour", "bug").Report("index-out-of-bounds").Summary("shared_neighbour").
				Says("index out of bounds for 'first', of type int[64]", "work-item (63,0,0)")
			program.Run(t, "private_neighbour", "bug").Report("index-out-of-bounds").Summary("private_neighbour").Says("'kept', of type int[2]")
			program.Run(t, "trap").NoReport().Says("a work-item trapped")
		})
	}
}

func TestTraps(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := inKernels(t, rt)
		failed := program.Run(t, "assertion", "bug").NoReport()
		failed.Says("an assert failed on the GPU", "work-item (63,0,0)", failed.Location("assertion"), "limit = 63")
	})
	atBothLevels(t, func(t *testing.T, program harness.Program) {
		program = program.Options("detect_api_errors=1")
		program.Run(t, "assertion").Clean()
		program.Run(t, "assertion", "bug").Report("kernel-abort").Summary("assertion").Launched("assertion_launched").Says("an assert failed")
		program.Run(t, "trap").Report("kernel-abort").Summary("trap")
	})
}

func TestKernelTimeout(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	atBothLevels(t, func(t *testing.T, program harness.Program) {
		program.Options("kernel_timeout=1:halt_on_error=0").Run(t, "wait", "bug").Report("kernel-timeout").
			Summary("poll").Stack("1 wave polling address", "poll").Stack("waves waiting at a barrier", "barrier").
			Launched("wait_launched").Allocated("flag").Says("(value 0)", "argument 'go'")
	})
	program := inKernels(t, harness.Default())
	program.Options("kernel_timeout=60").Run(t, "wait").Clean()
	program.Options("kernel_timeout=1:mock_checks=0").Run(t, "wait", "bug").Report("kernel-timeout").Summary("wait_launched").Says("kernels in flight")
}

func TestATimeoutReachesTheFilesAndCanBeSuppressed(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	directory := t.TempDir()
	path, sarif, rules := filepath.Join(directory, "json"), filepath.Join(directory, "sarif"), filepath.Join(directory, "rules")
	program := inKernels(t, harness.Default()).Options("kernel_timeout=1")
	program.Options("json="+path, "sarif="+sarif).Run(t, "wait", "bug").Report("kernel-timeout")
	var written record.Record
	require.NoError(t, json.Unmarshal([]byte(readText(t, path)), &written))
	require.Equal(t, []string{"polling", "barrier"}, []string{written.Waves[0].Activity, written.Waves[1].Activity})
	require.Equal(t, 2, written.Waves[1].Count)
	require.Contains(t, readText(t, sarif), `"kernel-timeout"`)
	harness.Hsasan(t, "report", "--format=junit", path).Exits(1).Prints("<failure", "1 wave polling")

	writeText(t, rules, written.Suppression, 0o644)
	program.Options("suppressions="+rules).Run(t, "slow").Clean()
}

func TestSignalsShowRunningKernels(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := limited(inKernels(t, harness.Default()), "-c 0")
	quit := program.Run(t, "signals").NoReport().Prints("handled", "went on")
	quit.Says("got SIGQUIT while a kernel has been running", "1 wave polling", quit.Location("poll"), quit.Location("barrier"))
	require.NotContains(t, quit.Stderr, "SIGTERM")
	require.Equal(t, syscall.SIGQUIT, quit.Signal, "once no kernel runs")

	ended := program.Options("mock_checks=0").Run(t, "signals", "bug").Says("got SIGTERM while kernels are in flight", "await_flag(")
	require.Equal(t, syscall.SIGTERM, ended.Signal)
	require.NotContains(t, quit.Stdout+ended.Stdout, "survived")
}

func TestAKernelThatCannotGoOnEndsTheRun(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := inKernels(t, harness.Default()).Options("halt_on_error=0")
	program.Run(t, "runaway").Clean()
	program.Run(t, "runaway", "bug").Report("heap-buffer-overflow").Summary("runaway").Says("so the program cannot go on")
}

func TestExitDuringAnEndlessKernel(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := inKernels(t, harness.ROCm72()) // whose HIP waits both for each module and in its own destructor
	program.Run(t, "abandon").Exits(5).Prints("left it").Says("kernel await_flag(int volatile*) has not finished")
	program.Run(t, "stop_at_exit").Exits(0).Prints("stopped it")
}

func TestInstrumentedLDS(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.BuildFixture(t, instrumentedFixture(t, "app-device"))
		bugs := []plantedBug{planted("dynamic_shared", "lds-buffer-overflow", 0, "0 bytes after ")}
		if rt.AtLeast(6, 4) { // whose compilers move LDS to global memory, and check it there
			program = program.Options("mock_checks=0:mock_large_bar=0")
			bugs = append(bugs, planted("shared", "lds-buffer-overflow", 0, "element 10 of 10 (int) in __shared__ variable 'tile'"))
		}
		checkGoingOn(t, program, bugs...)
	})
}

func TestMallocInKernels(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		if rt.HasClang17() {
			t.Skip("clang 17 inlines the allocator, whose calls are then not seen")
		}
		program := inKernels(t, rt)
		program.Run(t, "malloc_over,malloc_far,malloc_large,malloc_interior,malloc_freed,malloc_twice,malloc_churn").Clean()
		run := program.Options("halt_on_error=0").Run(t, "malloc_over,malloc_freed,malloc_interior,malloc_twice,malloc_far,malloc_large", "bug")
		reports := run.Exits(1).Prints("finished").Says("3 times: heap-buffer-overflow").Reports()
		require.Len(t, reports, 4, run.String())
		reports[0].Summary("use").Allocated("malloc").Says("heap-buffer-overflow on", "0 bytes after 20-byte region", "allocated by work-item (0,0,0)")
		reports[1].Summary("use").Allocated("malloc").Freed("release").Says("heap-use-after-free on", "4 bytes inside of 20-byte region")
		reports[2].Summary("release").Says("bad-free on")
		reports[3].Summary("release").Freed("release").Says("double-free on")
	})
}
