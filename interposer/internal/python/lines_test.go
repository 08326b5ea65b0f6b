package python

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// describeLines prints the line table of each function of a large module, and the lines that Python reads from it.
const describeLines = `
import argparse, json, sys, types
def walk(code):
    yield {"Minor": sys.version_info.minor, "First": code.co_firstlineno, "Table": list(code.co_linetable),
           "Lines": [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from walk(constant)
json.dump(list(walk(compile(open(argparse.__file__).read(), "", "exec"))), sys.stdout)
`

func TestLinesAgreeWithPython(t *testing.T) {
	output, err := exec.Command(harness.Tool(t, "python3"), "-c", describeLines).Output()
	require.NoError(t, err)
	var functions []struct {
		Minor, First int
		Table        []byte
		Lines        []int
	}
	require.NoError(t, json.Unmarshal(output, &functions))
	require.NotEmpty(t, functions)
	for _, f := range functions {
		lineAt := lineSince311
		if f.Minor == 10 {
			lineAt = lineIn310
		}
		for instruction, line := range f.Lines {
			require.Equal(t, line, lineAt(f.Table, f.First, instruction), "the function at line %d", f.First)
		}
	}
}

func TestLinesOf310(t *testing.T) {
	table := []byte{4, 1, 2, 0x80, 0, 127, 2, 3, 2, 0xfe}
	for instruction, line := range []int{11, 11, 0, 141, 139, 0} {
		require.Equal(t, line, lineIn310(table, 10, instruction))
	}
}

func FuzzLines(f *testing.F) {
	f.Add([]byte{0xf0, 0x43, 0x7f, 0x7f, 0xe8}, 3)
	f.Fuzz(func(t *testing.T, table []byte, instruction int) {
		if instruction >= 128*len(table) && instruction < 1<<32 {
			require.Zero(t, lineIn310(table, 1, instruction)+lineSince311(table, 1, instruction))
		}
		require.NotPanics(t, func() { _ = lineIn310(table, 1, instruction) + lineSince311(table, 1, instruction) })
	})
}
