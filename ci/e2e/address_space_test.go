package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestAdvisedAddressSpaceIsEnough(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	advice := regexp.MustCompile(`"ulimit (-v \d+)"`)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := launchesForGFX906(t, rt, false)
		// The first is too little for Go, and the second for the runtime.
		for limit, p := range map[string]harness.Program{"-v 1000000": program, "-v 3000000": program.Options("mock_gpus=4")} {
			cramped := limited(p, "-c 0 && ulimit "+limit).Run(t, "chevrons")
			advised := advice.FindStringSubmatch(cramped.Stderr)
			require.NotNil(t, advised, "%s", cramped)
			roomy := limited(p, advised[1]).Run(t, "chevrons").Exits(0).Prints("answer 42")
			assert.NotRegexp(t, advice, roomy.Stderr)
		}
	})
}
