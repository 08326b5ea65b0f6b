package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestHostBuffers(t *testing.T) {
	t.Parallel()
	const bugs = "before_first_call,vector,interior,resized,rows"
	for _, rt := range []harness.Runtime{harness.Default(), harness.ROCm72()} {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			program := rt.Build(t, "host_buffers.cpp")
			program.Flags("--check-host-buffers").Run(t, bugs+",among_many,usable_size,churn").Clean()
			program.Run(t, "before_first_call,resized", "bug").Clean()
			program.Options("check_host_buffers=0", "thorough=1").Run(t, "before_first_call", "bug").Clean()
			program.Options("check_host_buffers=1").Run(t, "among_many", "bug").Report("heap-buffer-overflow").Allocated("crowded_block")

			run := program.Options("thorough=1", "halt_on_error=0").Run(t, bugs, "bug").Exits(1)
			reports := run.Reports()
			require.Len(t, reports, 5, run)
			reports[0].Access("before_first_call").Allocated("early_block").Says("READ of size 101", "0 bytes after 100-byte region", "host heap")
			reports[1].Summary("vector").Allocated("vector_block").Says("WRITE of size 4000", "0 bytes after 2000-byte region")
			reports[2].Access("interior").Says("0 bytes after 3145728-byte region")
			reports[3].Access("resized").Says("0 bytes after 33-byte region")
			reports[4].Summary("rows").Says("208-byte region")
		})
	}
}

func TestHostBuffersOfOpenMP(t *testing.T) {
	t.Parallel()
	for name, fixture := range offloadFixtures(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture.Sources = []string{"host_buffers_offload.c"}
			program := harness.Default().BuildFixture(t, fixture).Env("OMP_TARGET_OFFLOAD=MANDATORY").Options("check_host_buffers=1")
			program.Run(t).Clean()
			program.Run(t, "bug").Report("heap-buffer-overflow").Allocated("array").Says("WRITE of size 8064", "0 bytes after 8000-byte region")
		})
	}
}
