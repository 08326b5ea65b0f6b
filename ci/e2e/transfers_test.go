package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// pinningLibgomp is the directory of a libgomp that implements omp_atk_pinned.
func pinningLibgomp(t *testing.T) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	directory := filepath.Join(cache, "hsasan", "libgomp", "lib")
	if _, err := os.Stat(directory); err != nil {
		harness.Missing(t, "conda-forge's libgomp ("+directory+")")
	}
	return directory
}

func throughHIPAndHSA(t *testing.T, test func(t *testing.T, rt harness.Runtime, program harness.Program, api string)) {
	t.Helper()
	harness.MockOnly(t) // the programs count one driver's calls
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"transfers.c"}, Compiler: "gcc", LinkFlags: []string{"-lgomp"}})
		for _, api := range []string{"hip", "hsa"} {
			t.Run(api, func(t *testing.T) { test(t, rt, program.Env("API="+api), api) })
		}
	})
}

// requireRow expects a row of the table: device-pinned, mlocked and pageable bytes, and copies.
func requireRow(t *testing.T, run harness.Result, site string, pinned, mlocked, pageable, copies int) {
	t.Helper()
	require.Regexp(t, fmt.Sprintf(`(?m)^ +%d +%d +%d +%d  .*%s\b`, pinned, mlocked, pageable, copies, regexp.QuoteMeta(site)), run.Stderr)
}

// extraSteps is how often the runtimes pinned or staged memory for a copy.
func extraSteps(t *testing.T, run harness.Result) int {
	t.Helper()
	counts := regexp.MustCompile(`pinned memory (\d+) time.*staging buffer (\d+) time`).FindStringSubmatch(run.Stderr)
	require.NotNil(t, counts, run.String())
	pinnings, _ := strconv.Atoi(counts[1])
	stagings, _ := strconv.Atoi(counts[2])
	return pinnings + stagings
}

func TestTransferStats(t *testing.T) {
	t.Parallel()
	throughHIPAndHSA(t, func(t *testing.T, _ harness.Runtime, program harness.Program, _ string) {
		run := program.Options("transfer_stats=1").Run(t, "each_kind").Exits(0).NoReport().Says("try pin_mlocked=1", "hipHostMalloc")
		requireRow(t, run, run.Location("registered"), 1000, 0, 0, 1)
		requireRow(t, run, run.Location("allocated"), 2000, 0, 0, 1)
		requireRow(t, run, run.Location("mlocked"), 0, 4000, 0, 1)
		requireRow(t, run, run.Location("pageable"), 0, 0, 8000, 2)
		requireRow(t, run, "total", 3000, 4000, 8000, 5)
	})
}

func TestPinMlockedEndsTheWorkPerCopy(t *testing.T) {
	t.Parallel()
	const copies, small, large = 10, 32 << 10, 2 << 20
	throughHIPAndHSA(t, func(t *testing.T, rt harness.Runtime, program harness.Program, api string) {
		program = program.Options("transfer_stats=1").Env("LD_PRELOAD=" + filepath.Join(pinningLibgomp(t), "libgomp.so"))
		for name, size := range map[string]int{"small": small, "large": large, "omp_pinned": large} {
			before := program.Run(t, name).Exits(0).NoReport()
			requireRow(t, before, "total", 0, copies*size, 0, copies)
			require.GreaterOrEqual(t, extraSteps(t, before), copies, before.String())
			if keepsPins := api == "hip" && rt.AtLeast(7, 0); size == large && !keepsPins {
				require.NotContains(t, before.Stdout, "pinned 0 times")
			}

			after := program.Options("pin_mlocked=1").Run(t, name).Exits(0).NoReport().Prints("later copies pinned 0 times")
			requireRow(t, after, after.Location("up"), copies/2*size, 0, 0, copies/2)
			requireRow(t, after, "total", copies*size, 0, 0, copies)
			require.Zero(t, extraSteps(t, after), after.String())
		}
	})
}

func TestPinMlockedLetsGo(t *testing.T) {
	t.Parallel()
	throughHIPAndHSA(t, func(t *testing.T, _ harness.Runtime, program harness.Program, api string) {
		cases := "released,freed_without_munlock,replaced,moved,partly_mlocked,pinned_by_the_program," +
			map[string]string{"hip": "munmap_in_callback,munlock_during_capture", "hsa": "munlock_during_copy"}[api]
		program.Options("pin_mlocked=1").Run(t, cases).Clean().Prints("finished")
	})
}

func TestPinMlockedServesOpenMPOffload(t *testing.T) {
	t.Parallel()
	const bytes, copies = 2 << 20, 10
	harness.MockOnly(t)
	for name, fixture := range offloadFixtures(t) {
		t.Run(name, func(t *testing.T) {
			fixture.Sources = []string{"transfers_offload.c"}
			program := harness.Default().BuildFixture(t, fixture).Options("transfer_stats=1")
			before := program.Run(t).Exits(0).NoReport()
			requireRow(t, before, before.Location("update"), 0, copies*bytes, 0, copies)
			after := program.Options("pin_mlocked=1").Run(t).Exits(0).NoReport()
			requireRow(t, after, after.Location("update"), copies*bytes, 0, 0, copies)
			require.GreaterOrEqual(t, extraSteps(t, before)-extraSteps(t, after), copies)
		})
	}
}
