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

func TestSymbolizeEachKindOfExecutable(t *testing.T) {
	t.Parallel()
	for _, build := range []string{"gcc -O2 -gdwarf-4 -fno-pic -no-pie", "clang-19 -O2 -gdwarf-5 -fomit-frame-pointer", "gcc -O0 -gz"} {
		words := strings.Fields(build)
		program := harness.Default().BuildFixture(t, harness.Fixture{Sources: []string{"findings.c"}, Compiler: words[0], Flags: words[1:]})
		program.Run(t, "overflow").Report("heap-buffer-overflow").Summary("copy").Access("inlined").Allocated("allocate").
			Says(" in hsa_memory_copy ", " in copy_in ", " in upload ", " in main ")
	}
}

func privateCopy(t *testing.T, program harness.Program) harness.Program {
	t.Helper()
	program.Path = writeText(t, filepath.Join(t.TempDir(), "my app"), readText(t, program.Path), 0o755)
	return program
}

func TestSymbolizeStrippedOffsetsWorkInAddr2line(t *testing.T) {
	t.Parallel()
	original := findingsProgram(t)
	stripped := privateCopy(t, original)
	harness.Program{Path: harness.Tool(t, "strip")}.Bare().Run(t, stripped.Path).Clean()

	result := stripped.Run(t, "overflow")
	offset := regexp.MustCompile(`SUMMARY: .* \(.*/my app\+(0x[0-9a-f]+)\)\n`).FindStringSubmatch(result.Report("heap-buffer-overflow").Text)
	require.NotNil(t, offset, "%s", result)
	line := harness.Program{Path: harness.Tool(t, "addr2line")}.Bare().Run(t, "-e", original.Path, offset[1]).Stdout
	assert.Contains(t, line, result.Location("copy"))
}

func TestSymbolizeAProgramDeletedWhileItRuns(t *testing.T) {
	t.Parallel()
	program := privateCopy(t, findingsProgram(t))
	program.Run(t, "unlink="+program.Path, "overflow").Report("heap-buffer-overflow").Summary("copy")
}
