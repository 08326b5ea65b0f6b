package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestStress(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "stress.hip").Options("mock_gpus=2:mock_memory_mb=1000:detect_leaks=1")
		program.Run(t, "killed_peer").Clean()
		for _, mode := range []string{"mock_checks=1", "mock_checks=0:guard=end", "mock_checks=0:mock_large_bar=0:check_every_kernel=1"} {
			var growth int
			_, err := fmt.Sscanf(program.Options(mode).Run(t, "threads", "30").Clean().Stdout, "grew by %d MiB", &growth)
			require.NoError(t, err)
			require.Less(t, growth, 64, mode)
		}
	})
}
