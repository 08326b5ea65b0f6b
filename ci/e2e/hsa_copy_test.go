package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestHSACopies(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		const overflow = "heap-buffer-overflow"
		bugs := []plantedBug{
			planted("copy_over", overflow, allocated, "WRITE of size 101", "0 bytes after 100-byte region", "device memory of GPU 0"),
			planted("copy_over_page", overflow, 0, "READ of size 97", "0 bytes after 4096-byte region"),
			planted("copy_under", overflow, 0, "8 bytes before 100-byte region"),
			planted("copy_before", overflow, 0, "16 bytes before 100-byte region"),
			planted("copy_endless", overflow, 0, "0 bytes after 100-byte region"),
			planted("copy_freed", "heap-use-after-free", allocated|freed, "READ of size 4"),
			planted("copy_overlap", "hsa_memory_copy-param-overlap", 0, "hsa_memory_copy-param-overlap: memory ranges"),
			planted("async_over", overflow, allocated, "WRITE of size 101"),
			planted("async_overlap", "hsa_amd_memory_async_copy-param-overlap", 0, "param-overlap: memory ranges"),
			planted("rect_over", overflow, 0, "WRITE of size 32", "32 bytes after 224-byte region"),
			planted("rect_overlap", "hsa_amd_memory_async_copy_rect-param-overlap", 0),
			planted("fill_over", overflow, allocated, "WRITE of size 104"),
			planted("fill_freed", "heap-use-after-free", freed),
		}
		if rt.AtLeast(6, 0) {
			bugs = append(bugs, planted("engine_over", overflow, 0, "READ of size 101"))
		}
		program := rt.Build(t, "hsa_copy.c")
		checkPlanted(t, program, append(bugs, planted("free_in_copy", "free-while-in-use", allocated|launched))...)
		checkGoingOn(t, program, bugs...)
		checkGoingOn(t, program.Options("guard=end:mock_checks=0:mock_large_bar=0"), bugs...)
	})
}

func TestFaultEventsReachTheProgram(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		const seen = "handler saw event 0 at 0x123456000"
		program := rt.Build(t, "hsa_copy.c")
		program.Run(t, "fault").Report("wild-access").Summary("fault").Says("0x123456000")
		program.Run(t, "fault_declined").Prints(seen).Report("wild-access")
		program.Options("halt_on_error=0").Run(t, "fault_claimed").Prints(seen, "went on").Report("wild-access")
		program.Run(t, "fault_claimed").Prints(seen).Report("wild-access")
	})
}
