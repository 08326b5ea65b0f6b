package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestNewerHIPCalls(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		if !rt.AtLeast(6, 4) {
			t.Skip("needs the headers of HIP 6.4 or later")
		}
		names := []string{"driver_3d", "driver_copy_node", "driver_fill_node", "any_copy_node", "any_fill_node", "write_value", "looked_up"}
		if rt.AtLeast(7, 1) {
			names = append(names, "entry_point", "batch", "batch_3d", "peer_3d", "peer_3d_async",
				"rows_of_8", "rows_of_16", "rows_of_32", "width_in_bytes")
		}
		var bugs []plantedBug
		for _, name := range names {
			bugs = append(bugs, planted(name, overflow, 0, "0 bytes after"))
		}
		checkGoingOn(t, rt.Build(t, "hip7_calls.hip"), bugs...)
	})
}

func TestStreamOrderedPools(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_pools.hip")
		if rt.AtLeast(6, 0) {
			program.Run(t, "threads").Clean().Prints("finished")
		}
		program.Env("AMD_DIRECT_DISPATCH=false").Run(t, "late_copies").Clean().Prints("finished")
		program.Env("AMD_DIRECT_DISPATCH=0").Run(t, "late_copies", "bug").Report("heap-buffer-overflow").Summary("late_copies")
		if rt.AtLeast(7, 2) {
			program.Env("DEBUG_HIP_MEM_POOL_VMHEAP=1").Run(t, "late_copies").Exits(0).NoReport().
				Says("HIP carves the buffers of hipMallocAsync out of a larger one")
		}
	})
}

func TestManagedMemoryThatHIPMaps(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_pools.hip").Env("HSA_XNACK=1")
		program.Run(t, "managed_whole_pages", "bug").Report(overflow).Says("0 bytes after 8192-byte region")
		program = program.Options("mock_checks=0")
		program.Run(t, "managed_size").Clean().Prints("finished")
		checkPlanted(t, program,
			planted("managed_part_page", overflow, noSummary, "0 bytes after 400-byte region", "store("),
			planted("managed_whole_pages", overflow, noSummary, "0 bytes after 8192-byte region", "store("))
	})
}

func TestQueuesOfLaterRuntimes(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		tool := rt.BuildFixture(t, harness.Fixture{Sources: []string{"future_runtime.cpp"}, Shared: true})
		fixture := kernelBugsFixture(t)
		fixture.Libraries = []harness.Program{tool}
		program := rt.BuildFixture(t, fixture).Options("mock_checks=0").Env("HSA_TOOLS_LIB=" + tool.Path)
		checkGoingOn(t, program, planted("write_over", overflow, noSummary, "write_at(", "in finish()"))

		const notice = "a queue was made in a way that hsasan does not know"
		program = program.Env("HIDE_QUEUES=1")
		program.Run(t, "write_over").Exits(0).NoReport().Says(notice)
		program.Run(t, "write_over", "bug").Says(notice).Report(overflow).Says("0 bytes after 400-byte region")
	})
}

func TestManagedVariablesThatHIPMaps(t *testing.T) {
	t.Parallel()
	const overflow, region = "global-buffer-overflow", "0 bytes after global variable 'app::totals'"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "managed_variable.hip").Env("HSA_XNACK=1").Options("detect_leaks=1")
		program.Run(t, "kernel_over,fill_over").Clean().Prints("finished")
		program.Options("mock_checks=0").Run(t, "kernel_over", "bug").Report(overflow).Says(region, "store(int)")
		if rt.AtLeast(7, 0) {
			library := rt.BuildFixture(t, harness.Fixture{Sources: []string{"managed_variable.hip"}, Shared: true})
			rt.Build(t, "managed_plugin.c").Run(t, library.Path).Clean().Prints("reused")
		}
	})
}

func TestASuppressedReportLeavesTheCanaryArmed(t *testing.T) {
	t.Parallel()
	program := suppressed(t, harness.Default().Build(t, "hip_pools.hip").Options("mock_checks=0"), "heap-buffer-overflow:^hipMemcpy$\n")
	checkPlanted(t, program, planted("after_long_copy", "heap-buffer-overflow", noSummary, "redzone overwritten", "store("))
}

func TestFreesBehindBlockedStreams(t *testing.T) {
	t.Parallel()
	const afterFree = "heap-use-after-free"
	harness.MockOnly(t)
	fromROCm6(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hip_pools.hip")
		checkGoingOn(t, program,
			planted("behind_value", afterFree, noSummary|launched),
			planted("behind_callback", afterFree, noSummary|launched),
			planted("behind_event", afterFree, 0),
			planted("after_the_wait", afterFree, 0))
		program.Options("mock_checks=0").Run(t, "behind_value,behind_callback").Clean().Prints("finished")
	})
}
