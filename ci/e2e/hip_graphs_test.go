package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestGraphNodes(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		checkGoingOn(t, rt.Build(t, "hip_graphs.hip"),
			planted("add_copy", overflow, 0, "WRITE of size 101"),
			planted("set_copy", overflow, 0, "0 bytes after 50-byte region"),
			planted("update_copy", "heap-use-after-free", freed),
			planted("add_slices", overflow, 0, "0 bytes after 128-byte region"),
			planted("add_fill", overflow, 0, "WRITE of size 104"))
	})
}

func TestGraphAllocationsHaveExactSizes(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	fromROCm6(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_graphs.hip")
		program.Run(t, "captured_allocation,allocation_node").Clean().Prints("finished")
		for name, size := range map[string]string{"captured_allocation": "101", "allocation_node": "70"} {
			program.Run(t, name, "bug").Report("heap-buffer-overflow").Summary("count").Allocated(name).Says("0 bytes after " + size + "-byte region")
		}
	})
}
