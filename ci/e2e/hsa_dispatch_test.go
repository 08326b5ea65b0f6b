package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestKernargBuffers(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		kernels := rt.Compile(t, harness.Fixture{
			Sources: []string{"hsa_dispatch_kernels.hip"}, Flags: []string{"--cuda-device-only", "--no-gpu-bundle-output"},
		})
		program := rt.Build(t, "hsa_dispatch.c").Env("KERNELS=" + kernels)
		requireSameAnswers(t, program, "hidden_arguments_left_out")
		checkPlanted(t, program,
			planted("short_arguments", "heap-buffer-overflow", allocated|noSummary, "0 bytes after 16-byte region", "copy has 20 bytes of arguments"),
			planted("arguments_in_use", "free-while-in-use", launched),
			planted("rewritten_arguments", "free-while-in-use", 0))
	})
}
