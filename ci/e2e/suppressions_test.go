package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func suppressed(t *testing.T, program harness.Program, lines string) harness.Program {
	t.Helper()
	return program.Options("suppressions='" + writeText(t, filepath.Join(t.TempDir(), "known.supp"), lines, 0o644) + "'")
}

func TestSuppressionsHideOnlyWhatTheyName(t *testing.T) {
	t.Parallel()
	program := suppressed(t, findingsProgram(t), "\ufeff# known\r\n\r\n  heap-buffer-overflow : up*d  # for now\r\n")
	program.Run(t, "overflow").Clean().Prints("done")
	program.Run(t, "overflow", "double-free").Report("double-free")
	suppressed(t, findingsProgram(t), "file:testdata/*.c").Run(t, "overflow", "double-free").Clean()
}

func TestSuppressionsAsPrintedWork(t *testing.T) {
	t.Parallel()
	program := findingsProgram(t).Options("halt_on_error=0", "detect_leaks=1")
	bugs := []string{"overflow", "double-free", "leak"}
	printed := regexp.MustCompile(`(?m)^[a-z-]+:\^.*$`).FindAllString(program.Flags("--print-suppressions").Run(t, bugs...).Stderr, -1)
	require.Equal(t, []string{"heap-buffer-overflow:^copy_in$", "double-free:^release_twice$", "leak:^make_buffer$"}, printed)
	suppressed(t, program, strings.Join(printed, "\n")).Run(t, bugs...).Clean()
}

func TestSuppressionsLetAKernelFinish(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	program := suppressed(t, harness.Default().Build(t, "runners.hip"), "kernel:^scale$")
	program.Run(t, "overflows").Clean().Prints("last = 198")
}

func TestSuppressionsWithABadLineStopTheRun(t *testing.T) {
	t.Parallel()
	program := suppressed(t, findingsProgram(t), "leak:a\n\ndouble-fre:b\n")
	for _, launched := range []harness.Program{program, program.Preloaded()} {
		assert.Empty(t, launched.Run(t, "clean").Exits(2).Says("known.supp:3: ", "the nearest is double-free").Stdout)
	}
}
