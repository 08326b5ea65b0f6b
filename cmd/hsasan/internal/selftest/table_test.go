package selftest

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/interposer/report/record"
)

func TestResultsAreHeldToTheManual(t *testing.T) {
	const device = "gfx90a, HIP 7.2\n"
	clean, failing := Run{Stdout: device + finished + "\n"}, errors.New("exit status 1")
	reported := func(kind, message string) Run {
		return Run{Reports: []record.Record{{Kind: kind, Message: message}}, Stdout: device, Stderr: "the report", Err: failing}
	}
	for name, c := range map[string]struct {
		bug, twin Run
		says      string
		passes    bool
	}{
		"as claimed":     {reported(overflow, "redzone overwritten"), clean, "| canary |", true},
		"no worse":       {reported(overflow, "GPU page fault"), clean, "| fault, not canary |", true},
		"missed":         {clean, clean, "| **missed**, not canary |", false},
		"another kind":   {reported(wild, "GPU page fault"), clean, "**wrong**", false},
		"crashed":        {Run{Stdout: device, Stderr: "Aborted", Err: failing}, clean, "    Aborted\n    exit status 1", false},
		"cut short":      {Run{Stdout: device}, clean, "**failed**", false},
		"a false report": {reported(overflow, ""), reported(overflow, ""), "twins did not all pass", false},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(_ []string, _ []Case, bug bool) Run { return map[bool]Run{true: c.bug, false: c.twin}[bug] }
			result, err := Test(run, Cases()[:1], Modes(false)[:1], 1)
			require.NoError(t, err)
			text, passed := result.Markdown()
			require.Contains(t, text, c.says)
			require.Equal(t, c.passes, passed)
		})
	}
}

func TestNoDeviceIsAnError(t *testing.T) {
	_, err := Test(func([]string, []Case, bool) Run { return Run{Stderr: "cannot load HIP"} }, Cases(), Modes(true), 1)
	require.ErrorContains(t, err, "cannot load HIP")
}

func TestCasesGoByName(t *testing.T) {
	names := Names(Cases())
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(names))), len(names))
	_, err := Named([]string{"lds_ovr"})
	require.ErrorContains(t, err, "the nearest is lds_over")
}
