package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

type refusedCall struct {
	name  string
	texts []string
}

func refusedLaunches(rt harness.Runtime) []refusedCall {
	launches := []refusedCall{
		{"large_block", []string{"fill(int*)", "hipLaunchKernel returned hipError", "(32,64,1), has 2048 threads, and the GPU's limit is 1024"}},
		{"launch_bounds", []string{"bounded(int*)", "has 256 threads, and the kernel's limit is 64"}},
		{"shared_memory", []string{"staged(int*)", "1000000 bytes of dynamic shared memory, and the limit is 65472 beside its 64 static"}},
		{"empty_grid", []string{"fill(int*)", "hipExtLaunchKernel returned", "(0,1,1), is empty"}},
	}
	if rt.AtLeast(6, 4) {
		launches = append(launches,
			refusedCall{"dead_stream", []string{"fill(int*)", "it was destroyed"}},
			refusedCall{"function", []string{"bounded(int*)", "hipExtModuleLaunchKernel returned", "the kernel's limit is 64"}})
	}
	return launches
}

func namesOf(calls []refusedCall) string {
	var names []string
	for _, c := range calls {
		names = append(names, c.name)
	}
	return strings.Join(names, ",")
}

func TestRefusedCalls(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program, launches := rt.Build(t, "refused.hip"), refusedLaunches(rt)
		calls := append(refusedLaunches(rt),
			refusedCall{"null_source", []string{"hipMemcpy returned hipErrorInvalidValue", "null pointer"}},
			refusedCall{"narrow_pitch", []string{"hipMemcpy2D returned", "pitch"}},
			refusedCall{"null_fill", []string{"hipMemsetAsync returned", "Nothing was copied or filled"}})
		all := namesOf(calls)
		program.Options("detect_api_errors=1").Run(t, all+",probes").Clean()
		unchecked := program.Options("checks=0").Run(t, all, "bug").Clean().Stdout
		require.NotContains(t, unchecked, "last error 0")

		noticed := program.Run(t, all, "bug").Exits(0).NoReport()
		require.Equal(t, unchecked, noticed.Stdout)
		notices := strings.Split(noticed.Stderr, "hsasan: warning: ")[1:]
		require.Len(t, notices, len(launches), noticed)
		for i, launch := range launches {
			for _, text := range append(launch.texts, noticed.Location(launch.name)) {
				require.Contains(t, notices[i], text)
			}
		}

		reported := program.Options("thorough=1", "detect_uninitialized=0", "halt_on_error=0").Run(t, all, "bug").Exits(1)
		require.Equal(t, unchecked, reported.Stdout)
		require.Len(t, reported.Reports(), len(calls), reported)
		for i, report := range reported.Reports() {
			require.Equal(t, "api-error", report.Kind)
			report.Summary(calls[i].name).Says(calls[i].texts...)
		}
	})
}

func TestRefusedCallsCanBeSuppressed(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "refused.hip").Options("detect_api_errors=1", "print_suppressions=1")
	program.Run(t, "launch_bounds", "bug").Report("api-error").Says("api-error:^bounded$")
	suppressed(t, program, "api-error:^bounded$").Run(t, "launch_bounds", "bug").Clean()
}

// In HIP 7 that call takes another lock than a launch does, so one of ours could spoil a module that a thread is loading.
func TestKernelsAreLoadedOnlyAsALaunchDoes(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		if !rt.AtLeast(6, 2) {
			t.Skip("HIP has one lock, and no other way")
		}
		logged := rt.Build(t, "refused.hip").Env("AMD_LOG_LEVEL=3").Run(t, "launch_bounds", "bug").Exits(0)
		require.NotContains(t, logged.Says("hipLaunchKernel (", "the kernel's limit is 64").Stderr, "hipFuncGetAttributes")
	})
}
