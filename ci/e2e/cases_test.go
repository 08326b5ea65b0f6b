package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// fromROCm6 runs a test of what ROCm 5.2.3 lacks on each later release.
func fromROCm6(t *testing.T, test func(t *testing.T, rt harness.Runtime)) {
	t.Helper()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		if rt.AtLeast(6, 0) {
			test(t, rt)
		} else {
			t.Skip("ROCm 5 lacks this")
		}
	})
}

// plantedBug is a case of a program built on cases.h. The report's summary must name the line marked
// with the case's name, and its stacks those marked NAME_allocated, NAME_freed and NAME_launched.
type plantedBug struct {
	name, kind string
	stacks     stacks
	says       []string
}

type stacks int

const (
	allocated stacks = 1 << iota
	freed
	launched
	// noSummary is for a report that cannot know the line at fault.
	noSummary
)

func planted(name, kind string, stacks stacks, says ...string) plantedBug {
	return plantedBug{name, kind, stacks, says}
}

func (b plantedBug) describes(found harness.Report) {
	found.Says(b.says...)
	if b.stacks&noSummary == 0 {
		found.Summary(b.name)
	}
	if b.stacks&allocated != 0 {
		found.Allocated(b.name + "_allocated")
	}
	if b.stacks&freed != 0 {
		found.Freed(b.name + "_freed")
	}
	if b.stacks&launched != 0 {
		found.Launched(b.name + "_launched")
	}
}

func caseNames(bugs []plantedBug) string {
	var names []string
	for _, b := range bugs {
		names = append(names, b.name)
	}
	return strings.Join(names, ",")
}

// checkPlanted expects each bug's report, and silence from all their twins.
func checkPlanted(t *testing.T, program harness.Program, bugs ...plantedBug) {
	t.Helper()
	t.Run("twins", func(t *testing.T) { program.Run(t, caseNames(bugs)).Clean().Prints("finished") })
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) { b.describes(program.Run(t, b.name, "bug").Report(b.kind)) })
	}
}

// checkGoingOn expects one run with halt_on_error=0 to report each bug once, in order, and to finish.
// It costs one start of the runtime, which for HIP is most of a test's time.
func checkGoingOn(t *testing.T, program harness.Program, bugs ...plantedBug) {
	t.Helper()
	program.Run(t, caseNames(bugs)).Clean().Prints("finished")
	run := program.Options("halt_on_error=0").Run(t, caseNames(bugs), "bug").Exits(1).Prints("finished")
	reports := run.Reports()
	require.Len(t, reports, len(bugs), run.String())
	for i, b := range bugs {
		require.Equal(t, b.kind, reports[i].Kind, "%s:\n%s", b.name, reports[i].Text)
		b.describes(reports[i])
	}
}

// requireSameAnswers expects a case to print the same with and without the checks.
func requireSameAnswers(t *testing.T, program harness.Program, arguments ...string) {
	t.Helper()
	bare := program.Options("checks=0").Env("HSA_DISABLE_FRAGMENT_ALLOCATOR=1").Run(t, arguments...).Clean().Prints("finished")
	require.Equal(t, bare.Stdout, program.Run(t, arguments...).Clean().Stdout)
}
