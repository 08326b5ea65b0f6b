package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestHSAFrees(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c")
		bugs := []plantedBug{
			planted("double_free", "double-free", allocated|freed, "attempting double-free", "0 bytes inside of 64-byte region"),
			planted("double_free_huge", "double-free", 0),
			planted("interior_free", "bad-free", allocated, "8 bytes inside of 100-byte region"),
			planted("malloc_free", "bad-free", 0),
			planted("cpu_after_free", "heap-use-after-free", allocated|freed, "WRITE of", "3 bytes inside of 64-byte region"),
			planted("cpu_past_host", "heap-buffer-overflow", allocated, "WRITE of size 1", "0 bytes after 100-byte region"),
		}
		checkPlanted(t, program, bugs...)
		checkGoingOn(t, program, bugs...)

		program.Run(t, "other_free", "bug").Clean()
		checkPlanted(t, program.Options("alloc_dealloc_mismatch=1"),
			planted("other_free", "alloc-dealloc-mismatch", allocated, "hsa_amd_memory_pool_allocate vs hsa_memory_free"))
	})
}

func TestHSALeaks(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c")
		program.Run(t, "leak", "bug").Clean()
		program = program.Options("detect_leaks=1")
		program.Run(t, "leak").Clean()
		program.Run(t, "leak", "bug").Leaks(128, 2).Allocated("leak")
		program.Run(t, "leak,shut_down,start,leak,shut_down", "bug").Leaks(256, 4)
	})
}

func TestHSAReinitialisation(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c")
		program.Run(t, "nested_init,after_shut_down,after_shut_down,callbacks").Clean()
		program.Run(t, "shut_down,start,nested_init,double_free", "bug").Report("double-free")
	})
}

func TestPaddingIsInvisible(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c")
		program.Run(t, "pointer_info,alignment,callbacks,shadow").Clean()
		requireSameAnswers(t, program, "refusals")
		for _, options := range []string{"guard=end", "guard=end:guard_align=4", "mock_large_bar=0:mock_checks=0", "redzone=65536"} {
			program.Options(options).Run(t, "pointer_info,callbacks").Clean()
			requireSameAnswers(t, program.Options(options), "refusals")
		}
	})
}

func TestQuarantineIsBounded(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c")
		held := func(options string, count int) (n int) {
			run := program.Options(options).Run(t, "quarantine", fmt.Sprint(count)).Clean()
			_, err := fmt.Sscanf(run.Stdout, "held %d", &n)
			require.NoError(t, err)
			return n
		}
		require.Equal(t, 1000, held("quarantine_size_mb=256", 1000))
		require.Equal(t, 256, held("quarantine_size_mb=1", 1000), "a 64-byte buffer costs a page")
		require.Zero(t, held("quarantine_size_mb=0", 1000))
		require.InDelta(t, 8192, held("quarantine_size_mb=256", 9000), 1, "each costs a mapping")
	})
}

func TestAllocationFailsOnlyAsWithoutUs(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		requireSameAnswers(t, rt.Build(t, "hsa_memory.c").Options("mock_memory_mb=256"), "exhaust")
	})
}

func TestHundredThousandBuffers(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_memory.c").Through("sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh")
		program.Run(t, "many").Exits(0).NoReport().Prints("finished")
		program.Run(t, "many", "bug").Report("heap-buffer-overflow").Summary("many")
	})
}

func TestExportsCheckWithoutTheAPITable(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		const notice = "did not load hsasan as a tool"
		program := rt.BuildFixture(t, harness.Fixture{Sources: []string{"hsa_memory.c", "no_tools.c"}}).Env("HSA_DISABLE_FRAGMENT_ALLOCATOR=1")
		program.Run(t, "nested_init,pointer_info,after_shut_down,double_free").Exits(0).NoReport().Says(notice)
		program.Run(t, "shut_down,start,double_free", "bug").Says(notice).Report("double-free").Summary("double_free")
	})
}
