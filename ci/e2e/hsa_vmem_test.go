package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestVirtualMemory(t *testing.T) {
	t.Parallel()
	fromROCm6(t, testVirtualMemory)
}

func testVirtualMemory(t *testing.T, rt harness.Runtime) {
	program := rt.Build(t, "hsa_vmem.c")
	requireSameAnswers(t, program, "answers")
	requireSameAnswers(t, program.Options("guard=end"), "answers")
	checkPlanted(t, program,
		planted("free_twice", "double-free", 0, "attempting double-free"),
		planted("free_interior", "bad-free", 0),
		planted("pool_free", "alloc-dealloc-mismatch", 0, "hsa_amd_vmem_address_reserve vs hsa_amd_memory_pool_free"),
		planted("past_mapping", "heap-buffer-overflow", 0, "0 bytes after 8192-byte region"),
		planted("after_unmap", "heap-use-after-free", freed),
		planted("cpu_after_unmap", "heap-use-after-free", freed),
		planted("unmap_in_copy", "free-while-in-use", 0))
}
