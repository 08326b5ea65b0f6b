package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

var updateDetection = flag.Bool("update-detection", false, "rewrite the table in docs/detection.md")

// TestDetectionTable holds the manual's table to what running its cases shows.
func TestDetectionTable(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	modes := []string{"mock_checks=1", "mock_checks=0", "mock_checks=0:guard=end:guard_align=4"}
	rows := [][2]string{
		{"write_over", "writes just past a buffer"},
		{"read_over", "reads just past a buffer"},
		{"read_partly", "reads an `int` whose last byte is past a buffer"},
		{"write_past_redzone", "writes 4000 bytes past a buffer"},
		{"write_under", "writes just before a buffer"},
		{"read_under", "reads just before a buffer"},
		{"indirect_over", "writes past a buffer through a pointer that it loaded"},
		{"managed_over", "writes past managed memory"},
		{"read_freed", "reads a freed buffer"},
		{"write_reallocated", "writes a freed buffer after its size was allocated again"},
		{"async_freed_write", "writes a buffer after `hipFreeAsync`"},
		{"async_freed", "reads a buffer after `hipFreeAsync`"},
		{"pool_over", "writes past a piece of a pool that uses `hsasan.h`"},
		{"wild", "writes through a wild pointer"},
		{"host_pointer", "writes `malloc` memory, without XNACK"},
		{"global_over", "writes past the last device global"},
		{"lds_over", "writes past the workgroup's LDS"},
		{"scratch_over", "writes past the work-item's scratch"},
	}
	program := kernelBugs(t, harness.Default())
	cells := make([][3]string, len(rows))
	var runs sync.WaitGroup
	for column, mode := range modes {
		runs.Go(func() {
			for i, row := range rows {
				cells[i][column] = outcome(program.Options(mode).Run(t, row[0], "bug"))
			}
		})
	}
	runs.Wait()

	table := "| A kernel that | Mock | Real | Real, `guard=end` |\n|---|---|---|---|\n"
	for i, row := range rows {
		table += fmt.Sprintf("| %s | %s |\n", row[1], strings.Join(cells[i][:], " | "))
	}
	path := filepath.Join(harness.Root(t), "docs", "detection.md")
	before, rest, _ := strings.Cut(readText(t, path), "| A kernel that |")
	old, after, _ := strings.Cut(rest, "\n\n")
	if *updateDetection {
		require.NoError(t, os.WriteFile(path, []byte(before+table+"\n"+after), 0o644))
		return
	}
	require.Equal(t, table, "| A kernel that |"+old+"\n", "run this test with -update-detection")
}

func outcome(run harness.Result) string {
	reports := run.Reports()
	switch {
	case len(reports) == 0 && run.ExitCode == 0:
		return "missed"
	case len(reports) != 1:
		return run.String()
	case strings.Contains(reports[0].Text, "work-item ("):
		return "line"
	case strings.Contains(reports[0].Text, "page fault"):
		return "fault"
	}
	return "canary"
}
