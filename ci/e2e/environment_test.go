package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

func startingHIPEarly(t *testing.T, rt harness.Runtime) harness.Program {
	t.Helper()
	library := rt.BuildFixture(t, harness.Fixture{Sources: []string{"environment/early.c"}, Shared: true})
	return rt.BuildFixture(t, harness.Fixture{Sources: []string{"environment/main.c"}, Libraries: []harness.Program{library}})
}

func TestHIPFindsItsFlagsBeforeOurConstructorRuns(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := startingHIPEarly(t, rt)
		for _, launched := range []harness.Program{program, program.Preloaded()} {
			launched.Run(t, "overrun").Prints("HIP finds DEBUG_HIP_MEM_POOL_VMHEAP=0\n").
				Report("heap-buffer-overflow").Summary("copy").Allocated("buffer")
		}
		program.Preloaded().Env("DEBUG_HIP_MEM_POOL_VMHEAP=1").Run(t).Clean().Prints("HIP finds DEBUG_HIP_MEM_POOL_VMHEAP=1\n1 GPU")
	})
}

func TestEnvironmentIsUntouchedWithChecksOff(t *testing.T) {
	t.Parallel()
	names := []string{"PYTORCH_NO_HIP_MEMORY_CACHING", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "DEBUG_HIP_MEM_POOL_VMHEAP"}
	const untouched = "PYTORCH_NO_HIP_MEMORY_CACHING=unset\nLIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=unset\nDEBUG_HIP_MEM_POOL_VMHEAP=unset\n"
	withoutGo, withGo := harness.Default().Build(t, "environment/main.c"), startingHIPEarly(t, harness.Default())
	for _, program := range []harness.Program{withoutGo, withoutGo.Preloaded(), withGo, withGo.Preloaded()} {
		program.Options("checks=0").Run(t, names...).Clean().Prints(untouched)
		program.Options("checks=0", "checks=1").Run(t, names...).Clean().Prints("CACHING=1\n", "THRESHOLD=0\n")
	}
	assert.Equal(t, untouched, withoutGo.Flags("--no-checks").Run(t, names...).Clean().Stdout)
}
