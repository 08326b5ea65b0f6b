package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

const dataRace, barrierDivergence = "data-race", "barrier-divergence"

func racesProgram(t *testing.T, rt harness.Runtime, level string) harness.Program {
	t.Helper()
	harness.MockOnly(t)
	return rt.Build(t, "races.hip", level)
}

func TestRacesAndBarriers(t *testing.T) {
	t.Parallel()
	bugs := []plantedBug{
		planted("reverse", dataRace, noSummary, "between waves of one workgroup", "work-item (64,0,0)", "inside of 1024-byte region", "LDS (shared memory)"),
		planted("reduce", dataRace, 0, "between waves of one workgroup", "in workgroup id (0,0,0)"),
		planted("counter", dataRace, 0, "between workgroups", "READ of size 4", "Previous WRITE of size 4", "inside of global variable 'visits'"),
		planted("smooth", dataRace, 0, "workgroup id (1,0,0), work-item (0,0,0)", "workgroup id (0,0,0), work-item (255,0,0)", "1024 bytes inside of 16384-byte"),
		planted("clear", dataRace, 0, "Previous ATOMIC UPDATE of size 4", "workgroup id (15,0,0)"),
		planted("any_will_do", dataRace, noSummary, "out[1] = in[i] + 5000;"),
		planted("two_barriers", barrierDivergence, 0, "waves met at different barriers", "BARRIER in workgroup id (0,0,0), work-item (128,0,0)"),
		planted("skipped_barrier", barrierDivergence, 0, "skipped the barrier", "work-item (1,0,0)"),
		planted("ended_writer", barrierDivergence, 0, "ended without reaching the barrier"),
	}
	check := func(t *testing.T, program harness.Program) {
		program = program.Options("detect_races=1")
		checkGoingOn(t, program, bugs...)
		program.Run(t, "synchronised").Clean().Prints("work-item 128", "finished")
		program.Run(t, "reverse", "bug").Report(dataRace).
			Stack("READ", "reverse").Stack("WRITE", "put").Stack("WRITE", "calls_put").Launched("launch")
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) { check(t, racesProgram(t, rt, "-O2")) })
	t.Run("unoptimised", func(t *testing.T) {
		harness.Default().SkipIfMiscompiled(t, "-O0")
		check(t, racesProgram(t, harness.Default(), "-O0"))
	})
}

func TestRaceReportsNameBothSides(t *testing.T) {
	t.Parallel()
	program := racesProgram(t, harness.Default(), "-O2")
	run := program.Options("thorough=1", "halt_on_error=0").Run(t, "smooth,clear,two_barriers,skipped_barrier,ended_writer", "bug")
	reports := run.Reports()
	require.Len(t, reports, 5, run.String())
	reports[0].Stack("^Previous READ", "smooth_read").Allocated("numbers")
	reports[1].Stack("^Previous ATOMIC UPDATE", "clear_add").Allocated("zeros")
	reports[2].Stack("^Previous BARRIER", "first_barrier")
	reports[3].Stack("READ", "after_skipping")
	reports[4].Stack("WRITE", "written_and_ended")

	program, jsonPath, _ := writingFiles(t, program.Options("detect_races=1"))
	run = program.Run(t, "smooth", "bug").Exits(1)
	records := jsonRecords(t, jsonPath)
	require.Equal(t, dataRace, records[0].Kind)
	require.Len(t, records[0].Previous, 1)
	require.Regexp(t, `"previous":\[\{.*"READ".*"work_item":\[255,0,0\]`, readText(t, jsonPath))
	frame := records[0].Previous[0].Stack[0]
	require.Equal(t, run.Location("smooth_read"), fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line))
}

func TestARaceIsReportedTheSameWayOnEveryRun(t *testing.T) {
	t.Parallel()
	program := racesProgram(t, harness.Default(), "-O2").Options("detect_races=1", "halt_on_error=0")
	varying := regexp.MustCompile(`0x[0-9a-f]+|==\d+==`)
	text := func() string {
		return varying.ReplaceAllString(program.Run(t, "counter,smooth,clear", "bug").Exits(1).Stderr, "")
	}
	first := text()
	require.Equal(t, first, text())
}

func TestRaceOptions(t *testing.T) {
	t.Parallel()
	program := racesProgram(t, harness.Default(), "-O2")
	racy := []string{"reduce,counter", "bug"}
	program.Run(t, racy...).Clean()
	program.Options("detect_races=0", "thorough=1").Run(t, racy...).Clean()
	program = program.Options("detect_races=1", "halt_on_error=0")
	program.Options("kernels='smooth,^cou'").Run(t, racy...).Report(dataRace).Summary("counter")
	program.Options("kernels=cuont").Run(t, racy...).Exits(0).NoReport().Says("no kernel that ran matches kernels=cuont")
	program.Options("mock_checks=0").Run(t, racy...).Exits(0).NoReport().Says("kernels are not checked for races")
	suppressed(t, program, "data-race:^put$\nbarrier-divergence:two_barriers").Run(t, "reverse,two_barriers,counter", "bug").Report(dataRace).Summary("counter")
}

// The device code of runtimes synchronises in ways of its own.
func TestRuntimesHaveNoRaces(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	const option = "detect_races=1"
	for name, fixture := range offloadFixtures(t) {
		t.Run(name, func(t *testing.T) {
			rt := harness.Default()
			choice := map[string]string{"LLVM": "LD_LIBRARY_PATH=" + rt.LibraryDirectory(), "GCC": "HSA_RUNTIME_LIB=" + rt.HSALibrary()}
			offload := rt.BuildFixture(t, fixture).Env(choice[name], "OMP_TARGET_OFFLOAD=MANDATORY")
			runCases(t, offload.Options(option), "combined", "reduction", "nested", "device_memory", "printing").Clean()
		})
	}
	t.Run("HIP", func(t *testing.T) {
		kernels := harness.Default().BuildFixture(t, harness.Fixture{
			Sources: []string{"mock/kernels.hip"}, Compiler: "hipcc", Archs: []string{"gfx90a"}, Flags: []string{"-O2"},
		})
		runCases(t, kernels.Options(option), "barriers", "atomics", "partial_waves", "calls", "spinning_waves", "printing", "device_malloc").Clean()
	})
	t.Run("instrumented", func(t *testing.T) {
		program := harness.Default().BuildFixture(t, instrumentedFixture(t, "app-device"))
		program.Options(option).Run(t, "printing,streams,last_wave").Clean()
	})
	t.Run("RCCL", func(t *testing.T) {
		rt := harness.ROCm72()
		rt.File(t, "/usr/include/rccl/rccl.h")
		program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"mock/collectives.cpp"}, LinkFlags: []string{"-lrccl"}}).
			Options(option, "mock_gpus=2", "mock_arch=gfx90a").Env("NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0")
		runCases(t, program, "one_process").Clean()
	})
}

// All waves of rocSOLVER's kernel read the pivot while one replaces it by its root.
func TestRaceInALibrary(t *testing.T) {
	t.Parallel()
	program := blasProgram(t).Options("mock_arch=gfx90a", "detect_races=1")
	program.Options("default_suppressions=0").Run(t, "spotrf").Report(dataRace).Says("potf2_kernel_small", "LDS (shared memory)")
	program.Run(t, "sgemm").Clean().Prints("right")
}

func TestMisalignedAtomics(t *testing.T) {
	t.Parallel()
	const misaligned = "misaligned-access"
	for _, level := range []string{"-O0", "-O2"} {
		checkGoingOn(t, racesProgram(t, harness.Default(), level),
			planted("misaligned", misaligned, 0, "ATOMIC UPDATE of size 4", "2 bytes inside of 16384-byte region", "multiple of 4"),
			planted("misaligned_lds", misaligned, 0, "ATOMIC UPDATE of size 8", "4 bytes inside of 32-byte region", "LDS"))
	}
}
