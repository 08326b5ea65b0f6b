package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/ci/harness"
)

// runCases runs the named cases of a program from testdata/mock, and asserts that all pass with no report.
func runCases(t *testing.T, program harness.Program, cases ...string) harness.Result {
	t.Helper()
	result := program.Run(t, cases...).NoReport().Exits(0)
	for _, name := range cases {
		result.Prints(name + " ok\n")
	}
	return result
}

func TestMockRocminfo(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		rocminfo := rt.Installed(t, "rocminfo")
		for _, arch := range []string{"gfx900", "gfx906", "gfx908", "gfx90a"} {
			rocminfo.Options("mock_arch="+arch).Run(t).Clean().Prints("hsasan mock "+arch, "amdhsa--"+arch, "xnack-")
		}
		rocminfo.Options("mock_gpus=8").Env("HSA_XNACK=1").Run(t).Clean().Prints("Agent 9", "xnack+")

		newest := rocminfo.Options("mock_arch=gfx942").Run(t)
		if !rt.HasROCr6() {
			assert.NotZero(t, newest.Says("too old for a gfx942").ExitCode)
		} else {
			newest.Clean().Prints("amdhsa--gfx942")
		}
	})
}

func TestMockQueuesAndEvents(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		driver := rt.Build(t, "mock/driver.c")
		runCases(t, driver, "copies", "barriers", "invalid_packet", "active_wait").Clean()
		runCases(t, driver.Env("HSA_ENABLE_INTERRUPT=0"), "copies", "barriers", "invalid_packet")
		runCases(t, driver, "restart")
		harness.MockOnly(t)
		runCases(t, driver, "idle").Clean()
	})
}

func TestMockSharing(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		driver := rt.Build(t, "mock/driver.c")
		for _, fragments := range []string{"HSA_DISABLE_FRAGMENT_ALLOCATOR=0", "HSA_DISABLE_FRAGMENT_ALLOCATOR=1"} {
			for _, mode := range []string{"HSA_ENABLE_IPC_MODE_LEGACY=0", "HSA_ENABLE_IPC_MODE_LEGACY=1"} {
				runCases(t, driver.Env(fragments, mode), "import_outlives_exporter")
			}
		}
		if rt.AtLeast(6, 0) {
			runCases(t, driver, "contiguous", "vmem_sharing").Clean()
		}
	})
}

func TestMockUnderResourceLimits(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		limited := rt.Build(t, "mock/driver.c").Options("mock_gpus=2").
			Through(harness.Tool(t, "prlimit"), "--as=8000000000", "--fsize=100000000", "--nofile=64")
		runCases(t, limited, "copies", "many_buffers", "large_buffer", "import_outlives_exporter")
	})
}

func TestMockHooks(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	rt := harness.Default()
	plugin := rt.BuildFixture(t, harness.Fixture{
		Sources: []string{"mock/drm_plugin.c"}, Shared: true, LinkFlags: []string{"-l:libdrm.so.2"},
	})
	hooks := rt.Build(t, "mock/hooks.c").Env("DRM_PLUGIN=" + plugin.Path)
	runCases(t, hooks, "ordinary_files", "private_libdrm", "one_thread").Clean()
	runCases(t, hooks, "every_open", "every_look", "ordinary_files", "private_libdrm", "forked_child").Clean()
	if syscall.Access("/dev/kfd", 0) != nil {
		runCases(t, hooks.Preloaded().Options("device=real"), "no_mock", "ordinary_files", "private_libdrm")
	}
}
