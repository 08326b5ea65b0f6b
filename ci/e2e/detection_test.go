package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

var updateDetection = flag.Bool("update-detection", false, "rewrite the table in docs/detection.md")

const tableHeading = "| A kernel that |"

// selftest returns the rows of its table, which it has held to its own expectations.
func selftest(t *testing.T, rt harness.Runtime, arguments ...string) []string {
	t.Helper()
	run := rt.Program(harness.CLI(t)).Bare().Run(t, append([]string{"selftest", "--device=mock"}, arguments...)...).
		Clean().Prints("on the mock, not a GPU", "0 are worse and 0 are different but no worse. No correct twin was reported.")
	_, rest, _ := strings.Cut(run.Stdout, tableHeading)
	table, _, _ := strings.Cut(tableHeading+rest, "\n\n")
	return strings.Split(table, "\n")
}

// TestDetectionTable holds the manual's table to what "hsasan selftest" shows.
func TestDetectionTable(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	rt := harness.ROCm72()
	rt.Require(t)
	exact, hardware := selftest(t, rt), selftest(t, rt, "--mock-checks=0", "--mock-svm", "--mock-cache")
	table := ""
	for i, row := range exact {
		table += row + strings.SplitN(hardware[i], "|", 3)[2] + "\n"
	}
	path := filepath.Join(harness.Root(t), "docs", "detection.md")
	before, rest, _ := strings.Cut(readText(t, path), tableHeading)
	old, after, _ := strings.Cut(rest, "\n\n")
	if *updateDetection {
		require.NoError(t, os.WriteFile(path, []byte(before+table+"\n"+after), 0o644))
		return
	}
	require.Equal(t, table, tableHeading+old+"\n", "run this test with -update-detection")
}

func TestSelftestRunsOnEveryRelease(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		require.Equal(t, "| writes through a pointer that is no address at all | fault | fault | line |",
			selftest(t, rt, "--mock-checks=0", "garbage")[2])
	})
}

func TestSelftestRefusesWhatWouldChangeItsTable(t *testing.T) {
	t.Parallel()
	harness.Hsasan(t, "selftest", "--guard=end").Exits(2).Says("it takes no --guard")
	harness.Hsasan(t, "selftest", "write_ovr").Exits(2).Says("the nearest is write_over")
}
