package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func prechecked(t *testing.T, rt harness.Runtime, mode string) harness.Program {
	t.Helper()
	return rt.Build(t, "precheck.hip").Options("mock_checks=0", "mock_svm=1", "mock_cache=1", "precheck="+mode)
}

// passes expects a program to finish with no more said than how much was checked.
func passes(t *testing.T, program harness.Program, cases string) harness.Result {
	t.Helper()
	run := program.Run(t, cases).Exits(0).NoReport().Prints("finished")
	require.Regexp(t, `^==\d+==hsasan: precheck=\w+ checked `, run.Stderr)
	return run
}

func TestPrecheckChangesNothing(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		// The peers come first, while each stream still gets a hardware queue of its own.
		const cases = "peers,once,after_printf,behind_host,chained,in_graph,racing,unwritten,behind_stream,cooperative"
		for mode, setting := range map[string]string{"all": "mock_gpus=2", "sample": "mock_large_bar=0"} {
			run := passes(t, prechecked(t, rt, mode).Options(setting, "detect_uninitialized=1"), cases).
				Says("as it waits for the host, another kernel or a workgroup", "Cooperative launches")
			require.Equal(t, 1, strings.Count(run.Stdout, "hello from 0"))
		}
	})
}

func TestPrecheckFindsTheLine(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	bugs := []plantedBug{
		planted("after_printf", overflow, 0, "precheck found this"),
		planted("behind_host", overflow, 0, "0 bytes after 40-byte region"),
		planted("in_graph", overflow, 0),
		planted("last_row", overflow, 0, "workgroup id (0,12,0), work-item (0,4,0)"),
		planted("one_group", overflow, 0, "workgroup id (1234,0,0)"),
		planted("racing", "data-race", noSummary, "precheck found this"),
		planted("unwritten", "use-of-uninitialized-value", 0),
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := prechecked(t, rt, "all").Options("halt_on_error=0:detect_races=1:detect_uninitialized=1")
		if rt.AtLeast(6, 4) {
			program = program.Env("HIP_FORCE_DEV_KERNARG=1")
		} else {
			program = program.Options("mock_large_bar=0")
		}
		run := program.Run(t, caseNames(bugs), "bug").Exits(1).Prints("finished")
		require.Len(t, run.Reports(), len(bugs), run.String())
		for i, found := range run.Reports() {
			require.Equal(t, bugs[i].kind, found.Kind, found.Text)
			bugs[i].describes(found)
		}
	})
}

func TestPrecheckSamples(t *testing.T) {
	t.Parallel()
	program := prechecked(t, harness.Default(), "sample")
	program.Run(t, "last_row", "bug").Report("heap-buffer-overflow").Summary("last_row").Allocated("buffer")
	program.Run(t, "later_launch", "bug").Report("heap-buffer-overflow").Summary("later_launch").Says("workgroup id (100,0,0)")
	program.Run(t, "one_group", "bug").Exits(0).Says("checked 1 of 1 kernel, 1 of 1 launch and 6 of 5000 workgroups")
	program.Options("kernels=rows").Run(t, "later_launch", "bug").Exits(0).
		Says("checked 0 of 1 kernel, 0 of 101 launches", "No access of any kernel was checked", "no kernel that ran matches")
}

func TestPrecheckGivesATrapItsLine(t *testing.T) {
	t.Parallel()
	rt := harness.ROCm72()
	prechecked(t, rt, "all").Options("detect_api_errors=1").Run(t, "asserts", "bug").Report("kernel-abort").Access("asserts")
	prechecked(t, rt, "none").Options("detect_api_errors=1").Run(t, "asserts", "bug").Report("kernel-abort").Says("kernels in flight", "insist(")
}

func TestPrecheckDoubtsMemoryThatChanges(t *testing.T) {
	t.Parallel()
	passes(t, prechecked(t, harness.Default(), "all"), "changing").Says("as its memory was changed by others meanwhile: follow(")
}

func TestReportsEndWithTheCommandForTheirLine(t *testing.T) {
	t.Parallel()
	rt := harness.Default()
	program := kernelBugs(t, rt).Options("mock_checks=0")
	for _, name := range []string{"one_of_three", "write_freed"} {
		run := program.Run(t, name, "bug").Exits(1)
		command := regexp.MustCompile(`HINT: To find the line, run:\n +hsasan (run .*)\nSUMMARY`).FindStringSubmatch(run.Stderr)
		require.NotNil(t, command, run.String())
		rt.Installed(t, "sh").Bare().Run(t, "-c", harness.CLI(t)+" "+command[1]).Exits(1).
			Says("work-item (0,0,0)", "kernel_bugs.hip:"+strings.Split(run.Location("store"), ":")[1])
	}
}
