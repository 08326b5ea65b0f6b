package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

const whilePinned = "free-while-pinned"

// keepFrames keeps a case in the stack when it ends with the call at fault.
const keepFrames = "-fno-optimize-sibling-calls"

// withAndWithoutXNACK also says whether the device has addresses of its own for pinned memory.
func withAndWithoutXNACK(t *testing.T, source string, test func(t *testing.T, program harness.Program, aliases bool)) {
	t.Helper()
	harness.MockOnly(t) // a real driver decides for itself whether there are aliases
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, source, keepFrames)
		t.Run("HSA_XNACK=0", func(t *testing.T) { test(t, program, true) })
		t.Run("HSA_XNACK=1", func(t *testing.T) { test(t, program.Env("HSA_XNACK=1"), !rt.HasROCr6()) })
	})
}

func TestPinnedWithHSA(t *testing.T) {
	t.Parallel()
	withAndWithoutXNACK(t, "pinned_hsa.c", func(t *testing.T, program harness.Program, aliases bool) {
		bugs := []plantedBug{
			planted("free", whilePinned, allocated, "(free)", "0 bytes inside of 1000-byte region", "hsa_amd_memory_unlock"),
			planted("free_around", whilePinned, allocated),
			planted("free_rounded", whilePinned, 0),
			planted("realloc", whilePinned, allocated, "(realloc)"),
			planted("munmap", whilePinned, allocated, "(munmap)"),
			planted("mremap", whilePinned, allocated, "(mremap)"),
			planted("repeated", whilePinned, 0),
			planted("overlapping", whilePinned, allocated),
		}
		if aliases {
			bugs = append(bugs,
				planted("past_pin", "heap-buffer-overflow", allocated, "READ of size 991", "0 bytes after 1000-byte region"),
				planted("after_unlock", "heap-use-after-free", allocated|freed, "unpinned by"))
		} else {
			program.Run(t, "host_addresses").Clean()
		}
		checkPlanted(t, program, append(bugs, planted("unlock_in_use", "free-while-in-use", launched))...)
		program.Run(t, "neighbours,unlock_by_alias,same_start,pinned_again,pageable_copy,refused_munmap,shut_down_unpins").Clean()

		program.Run(t, "leak", "bug").Clean()
		program.Options("detect_leaks=1").Run(t, "leak,repeated,same_start").Clean()
		program.Options("detect_leaks=1").Run(t, "leak", "bug").Leaks(1000, 1).Allocated("leak").Says("pinned from")
	})
}

func TestPinnedWithHIP(t *testing.T) {
	t.Parallel()
	withAndWithoutXNACK(t, "pinned_hip.hip", func(t *testing.T, program harness.Program, aliases bool) {
		const overflow, afterFree = "heap-buffer-overflow", "heap-use-after-free"
		bugs := []plantedBug{
			planted("copy_past_pin", overflow, allocated, "WRITE of size 997", "0 bytes after 1000-byte region"),
			planted("copy_past_alias", overflow, allocated, "READ of size 1001", "0 bytes after 1000-byte region"),
		}
		if aliases {
			bugs = append(bugs,
				planted("kernel_past_pin", overflow, allocated|launched, "work-item (250,0,0)", "0 bytes after 1000-byte region"),
				planted("kernel_after_unpin", afterFree, allocated|freed, "unpinned by"),
				planted("copy_after_unpin", afterFree, allocated|freed))
		} else {
			program.Run(t, "kernel_past_pin,kernel_after_unpin,copy_after_unpin", "bug").Clean() // all of it is valid memory
		}
		checkGoingOn(t, program, append(bugs,
			planted("free", whilePinned, allocated, "hipHostUnregister"),
			planted("delete_array", whilePinned, allocated),
			planted("vector_grows", whilePinned, allocated),
			planted("overlapping", whilePinned, allocated))...)

		program = program.Options("detect_leaks=1")
		program.Run(t, "leak,pageable_copies,pinned_after_copy,threads,reset_unpins").Clean()
		program.Run(t, "leak", "bug").Leaks(1000, 1).Allocated("leak")
	})
}

// With XNACK, HIP 5.2.3 itself aborts on this.
func TestRegisteringTwiceIsOnePin(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		rt.Build(t, "pinned_hip.hip", keepFrames).Options("mock_gpus=2").Run(t, "repeated,kernel_past_pin,overlapping").Clean()
	})
}
