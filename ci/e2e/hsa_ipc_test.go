package e2e

import (
	"testing"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestIPCImports(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_ipc.c")
		program.Run(t, "round_trip").Clean()
		program.Options("guard=end").Run(t, "round_trip").Exits(0).NoReport()
		checkPlanted(t, program,
			planted("import_over", "heap-buffer-overflow", 0, "0 bytes after 5000-byte region", "attached through IPC"),
			planted("import_detached", "heap-use-after-free", freed),
			planted("detach_twice", "double-free", 0),
			planted("import_freed", "alloc-dealloc-mismatch", 0, "hsa_amd_ipc_memory_attach vs hsa_amd_memory_pool_free"),
			planted("detach_in_copy", "free-while-in-use", 0))
	})
}

// With checks=0 a process has the device and nothing else of ours.
func TestIPCBetweenProcesses(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "hsa_ipc.c")
		for _, sides := range [][2]string{
			{"checks=1", "checks=1"}, {"checks=1", "checks=0"}, {"checks=0", "checks=1"},
			{"mock_checks=0", "mock_checks=0"}, {"checks=0", "checks=1:guard=end"},
		} {
			program.Options(sides[0]).Run(t, "exporter", sides[1]).Clean().Prints("finished\nfinished")
		}
		shifted := program.Options("guard=end")
		shifted.Run(t, "exporter", "guard=none").Exits(0).NoReport().Prints("finished\nfinished")
		shifted.Run(t, "exporter", "checks=0").NoReport().Prints("attach refused").Says("only a process that also runs under hsasan")
	})
}
