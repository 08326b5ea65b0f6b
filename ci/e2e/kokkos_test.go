package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestKokkosViews(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	rt := harness.Default()
	program := rt.Build(t, "kokkos/views.hip")
	program.Options("detect_leaks=1").Run(t, "before_view,copy_before_view").Clean().Prints("fences: 0")
	program.Options("verbosity=1").Run(t, "before_view").Exits(0).Says("checked 1 kernel(s), 2 copies or fills, and 1 buffer(s)")

	tool := rt.BuildFixture(t, harness.Fixture{Sources: []string{"kokkos/tool.c"}, Shared: true}).Path
	withTool := program.Env("KOKKOS_TOOLS_LIBS=" + tool)
	withTool.Run(t, "before_view").Clean().Prints("fences: 1", "positions: 256 bytes in HIP", "kernel 42 ended")
	for _, program := range []harness.Program{program, withTool} {
		program.Run(t, "before_view", "bug").Report("heap-buffer-overflow").Summary("before_view").Allocated("view").Launched("construct").
			Says(`in kernel "shift left"`, "4 bytes before 256-byte region", `in View "positions", in device memory`)
	}
	program.Run(t, "copy_before_view", "bug").Report("heap-buffer-overflow").Summary("copy_before_view").Says(`View "halo"`)
	suppressed(t, program, "kernel:^shift left$").Run(t, "before_view", "bug").Clean()
}

func TestLeaksInAFrameworkAreToldApart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "leaks.jsonl")
	program := harness.Default().Build(t, "kokkos/views.hip").Options("detect_leaks=1")
	run := program.Options("json=" + path).Run(t)
	run.Leaks(952, 2).Says(`View "first"`, `View "second"`)
	records := jsonRecords(t, path)
	require.Len(t, records, 2)
	require.Contains(t, records[0].Summary, run.Location("first_leak")+" in main")
	require.Equal(t, program.Path, records[0].Process.Command)
	suppressed(t, program, records[0].Suppression).Run(t).Leaks(296, 1).Allocated("second_leak")
	harness.Hsasan(t, "report", "--format=junit", path).Prints("Command: " + program.Path)
}
