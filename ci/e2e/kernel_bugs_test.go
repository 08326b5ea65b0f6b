package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func includeHeader(t *testing.T) string {
	t.Helper()
	return "-I" + filepath.Join(harness.Root(t), "cbridge", "include")
}

func kernelBugsFixture(t *testing.T, flags ...string) harness.Fixture {
	t.Helper()
	return harness.Fixture{Sources: []string{"kernel_bugs.hip"}, Flags: append(flags, includeHeader(t))}
}

func kernelBugs(t *testing.T, rt harness.Runtime, flags ...string) harness.Program {
	t.Helper()
	return rt.BuildFixture(t, kernelBugsFixture(t, flags...))
}

func TestExactKernelChecks(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	const overflow, afterFree, wild = "heap-buffer-overflow", "heap-use-after-free", "wild-access"
	// Reports of one instruction and launch site count as duplicates, so these differ in one or the other.
	bugs := []plantedBug{
		planted("write_over", overflow, noSummary, "WRITE of size 4", "0 bytes after 400-byte region"),
		planted("read_under", overflow, noSummary, "READ of size 4", "4 bytes before 400-byte region"),
		planted("many_lanes", overflow, launched, "workgroup id (0,2,0), work-item (3,1,0)", "fill_grid(int*, int)"),
		planted("uniform_over", overflow, 0),
		planted("atomic_over", overflow, 0),
		planted("write_freed", afterFree, noSummary, "20 bytes inside of 400-byte region", "had already been freed"),
		planted("indirect_freed", afterFree, noSummary),
		planted("wild", wild, noSummary, "0x123456000"),
		planted("global_over", "global-buffer-overflow", 0, "0 bytes after global variable 'table'"),
		planted("lds_over", "lds-buffer-overflow", 0, "work-item (63,0,0)", "256-byte region"),
		planted("dynamic_lds_over", "lds-buffer-overflow", 0, "READ of size 4", "40-byte region"),
		planted("scratch_over", "scratch-overflow", 0),
		planted("async_freed", afterFree, noSummary|freed),
		planted("pool_double_free", "double-free", 0),
		planted("free_in_kernel", "free-while-in-use", launched, "hold(int*, int volatile*)"),
	}
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		fixture := kernelBugsFixture(t)
		if rt.AtLeast(6, 0) {
			fixture.Compiler, fixture.Archs = harness.Clang19, []string{"gfx942"}
		}
		program := rt.BuildFixture(t, fixture)
		program.Run(t, "widened,harmless").Clean()
		program.Run(t, "write_reallocated", "bug").Report(afterFree).
			Summary("store").Access("write_at").Launched("launch_write").Allocated("buffer").Freed("free")
		checkGoingOn(t, program, bugs...)
		checkGoingOn(t, program,
			planted("read_partly", overflow, noSummary, "0 bytes after 99-byte region"),
			planted("async_over", overflow, noSummary, "0 bytes after 400-byte region"),
			planted("host_pointer", wild, noSummary, "host memory that is not registered"),
			planted("pool_freed", afterFree, noSummary|freed, "sub-allocation"))
		checkGoingOn(t, program,
			planted("pool_over", overflow, noSummary, "0 bytes after 400-byte region"),
			planted("null", wild, noSummary, "null pointer"),
			planted("import_over", overflow, noSummary, "0 bytes after 4096-byte region", "attached through IPC"))
		program.Run(t, "not_waited_for", "bug").Report(overflow)
	})
}

func TestUnoptimisedKernelsNameTheirOwnLine(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	checkGoingOn(t, kernelBugs(t, harness.Default(), "-O0"),
		planted("atomic_over", "heap-buffer-overflow", 0),
		planted("lds_over", "lds-buffer-overflow", 0),
		planted("global_over", "global-buffer-overflow", 0),
		planted("scratch_over", "scratch-overflow", 0))
}

// asHardware runs a test with the mock acting as a GPU does, its memory visible to the CPU and not.
func asHardware(t *testing.T, test func(t *testing.T, program harness.Program)) {
	t.Helper()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		for _, bar := range []string{"mock_large_bar=1", "mock_large_bar=0"} {
			t.Run(bar, func(t *testing.T) { test(t, kernelBugs(t, rt).Options("mock_checks=0", bar)) })
		}
	})
}

func TestCanaries(t *testing.T) {
	t.Parallel()
	const overflow = "heap-buffer-overflow"
	asHardware(t, func(t *testing.T, program harness.Program) {
		checkGoingOn(t, program,
			planted("write_over", overflow, noSummary, "WRITE of size 4", "0 bytes after 400-byte region", "write_at(", "in finish()"),
			planted("copy_redzones", overflow, noSummary, "copy_all("),
			planted("struct_over", overflow, noSummary, "write_view("),
			planted("indirect_over", overflow, noSummary, "write_through(", "in hipFree"),
			planted("one_of_three", overflow, noSummary, "before(", "write_at(", "after(", "check_every_kernel=1"),
			planted("async_freed_write", "heap-use-after-free", noSummary|freed, "write_at("),
			planted("free_in_kernel", "free-while-in-use", launched))
		program.Run(t, "widened,harmless,async_over,async_freed,indirect_over_at_exit").Clean()
		program.Run(t, "indirect_over_at_exit", "bug").Prints("finished").Report(overflow).Says("write_through(")
	})
}

func TestCheckEveryKernel(t *testing.T) {
	t.Parallel()
	asHardware(t, func(t *testing.T, program harness.Program) {
		program = program.Options("check_every_kernel=1")
		program.Run(t, "one_of_three,harmless,free_in_kernel").Clean()
		found := program.Run(t, "one_of_three", "bug").Report("heap-buffer-overflow").Summary("launch_write")
		require.NotContains(t, found.Text, "before(")
		require.NotContains(t, found.Text, "after(")
	})
}

func TestPageFaultsAreExplained(t *testing.T) {
	t.Parallel()
	asHardware(t, func(t *testing.T, program harness.Program) {
		program.Run(t, "write_freed", "bug").Report("heap-use-after-free").
			Summary("launch_write").Allocated("buffer").Freed("free").Says("kernels in flight", "had already been freed")
		program.Options("guard=end:guard_align=4").Run(t, "read_over", "bug").Report("heap-buffer-overflow").
			Summary("launch_read").Says("0 bytes after 400-byte region")
	})
}

func TestFullQueuesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		kernelBugs(t, rt).Options("mock_checks=0").Env("ROC_AQL_QUEUE_SIZE=64").Run(t, "flood").Clean()
		rt.Build(t, "hsa_copy.c").Run(t, "full_queue").Clean().Prints("finished")
	})
}

func TestPoolHeaderNeedsNoLibrary(t *testing.T) {
	t.Parallel()
	program := harness.Default().Build(t, "pool_header.c", includeHeader(t), "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")
	program.Bare().Run(t).Clean().Prints("finished")
	program.Run(t).Exits(0).NoReport().Says("is ignored: that range is not inside one live GPU buffer")
}
