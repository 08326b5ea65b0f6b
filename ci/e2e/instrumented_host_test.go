package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// hostASanBuilds are the four ways to get the runtime.
func hostASanBuilds(t *testing.T, rt harness.Runtime) map[string]harness.Fixture {
	t.Helper()
	sharedRuntime := rt.Installed(t, "clang-19").Bare().Env("LD_LIBRARY_PATH=").Run(t, "-print-file-name=libclang_rt.asan-x86_64.so").Exits(0).Stdout
	build := func(compiler string, link ...string) harness.Fixture {
		flags := append(documentedFlags(t, "app-host"), keepFrames)
		return harness.Fixture{Sources: []string{"host_asan.c"}, Compiler: compiler, Flags: flags, LinkFlags: link}
	}
	return map[string]harness.Fixture{
		"gcc shared":   build("gcc"),
		"gcc static":   build("gcc", "-static-libasan"),
		"clang static": build("clang-19"),
		"clang shared": build("clang-19", "-shared-libasan", "-Wl,-rpath,"+filepath.Dir(strings.TrimSpace(sharedRuntime))),
	}
}

func forEachHostASan(t *testing.T, test func(t *testing.T, rt harness.Runtime, program harness.Program)) {
	t.Helper()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		for name, fixture := range hostASanBuilds(t, rt) {
			t.Run(name, func(t *testing.T) {
				// Clang's shared runtime would otherwise load a libstdc++ that is too old for ROCm 6.
				test(t, rt, rt.BuildFixture(t, fixture).Env("LD_LIBRARY_PATH="+rt.LibraryDirectory()))
			})
		}
	})
}

// withoutSymbolizer saves the second that ASan's own report can take.
const withoutSymbolizer = "ASAN_OPTIONS=symbolize=0"

func TestHostASanFindsAccessesToOurMemory(t *testing.T) {
	t.Parallel()
	const overflow, afterFree = "heap-buffer-overflow", "heap-use-after-free"
	forEachHostASan(t, func(t *testing.T, rt harness.Runtime, program harness.Program) {
		harness.MockOnly(t) // the CPU uses device memory
		bugs := []plantedBug{
			planted("past_pool", overflow, allocated, "WRITE of size 1", "0 bytes after 64-byte region"),
			planted("past_odd_size", overflow, allocated, "0 bytes after 61-byte region", "device memory"),
			planted("memset_past_pool", overflow, allocated, "WRITE of size 65", "0 bytes after 64-byte region"),
			planted("after_free", afterFree, allocated|freed, "WRITE of size 1", "0 bytes inside of 64-byte region"),
			planted("past_ipc", overflow, allocated, "WRITE of size 1", "0 bytes after 64-byte region", "IPC"),
			planted("after_detach", afterFree, allocated|freed, "WRITE of size 1"),
		}
		if rt.AtLeast(6, 0) {
			bugs = append(bugs,
				planted("past_mapping", overflow, allocated, "WRITE of size 1", "0 bytes after 4096-byte region"),
				planted("after_unmap", afterFree, allocated|freed, "WRITE of size 1"),
				planted("after_unreserve", afterFree, allocated|freed, "WRITE of size 1"))
		}
		checkPlanted(t, program.Env("HSA_ENABLE_IPC_MODE_LEGACY=1"), bugs...) // the CPU cannot use a dma-buf import
	})
}

func TestHostASanKnowsWhatCopiesTouch(t *testing.T) {
	t.Parallel()
	forEachHostASan(t, func(t *testing.T, _ harness.Runtime, program harness.Program) {
		checkGoingOn(t, program,
			planted("copy_past_heap", "heap-buffer-overflow", allocated, "WRITE of size 65", "0 bytes after 64-byte region"),
			planted("copy_after_free", "heap-use-after-free", allocated|freed, "READ of size 64"),
			planted("copy_past_stack", "stack-buffer-overflow", 0, "0 bytes after 64-byte region", "variable 'local'"),
			planted("copy_past_global", "global-buffer-overflow", 0, "0 bytes after global variable 'global'"),
			planted("free_pinned", "free-while-pinned", allocated))
	})
}

func TestHostASanKeepsItsOwnFindings(t *testing.T) {
	t.Parallel()
	forEachHostASan(t, func(t *testing.T, _ harness.Runtime, program harness.Program) {
		program.Preloaded().Run(t, "past_malloc,poisoned_pool,leak,handler_data").Clean()
		program.Run(t, "no_stale_poison").Clean()
		program = program.Env(withoutSymbolizer)
		program.Run(t, "callback,start,past_malloc", "bug").Prints("own callback").Report("heap-buffer-overflow").Says("Shadow bytes")
		program.Run(t, "poisoned_pool", "bug").Report("use-after-poison")
		leaks := program.Run(t, "leak", "bug").Report(harness.Leak)
		require.Regexp(t, `(576 byte\(s\) leaked in 9|640 byte\(s\) leaked in 10) `, leaks.Text) // a register may hold the last
	})
}

func TestHostASanReportsReachTheFiles(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gcc shared", "clang static"} {
		fixture := hostASanBuilds(t, harness.Default())[name]
		for _, variant := range []struct {
			flags           []string
			options, prints string
			asanPrints      bool
		}{
			{options: "halt_on_error=1"},
			{options: "halt_on_error=0", asanPrints: true},
			{flags: []string{"-DOWN_ON_ERROR"}, options: "halt_on_error=1", prints: "own on_error", asanPrints: true},
		} {
			fixture.Flags = slices.Concat(fixture.Flags, variant.flags)
			path := filepath.Join(t.TempDir(), "reports.json")
			program := harness.Default().BuildFixture(t, fixture).Env(withoutSymbolizer).Options(variant.options, "json="+path)
			run := program.Run(t, "after_free", "bug").Prints(variant.prints)
			run.Says(run.Location("after_free_allocated"), run.Location("after_free_freed"))
			found := run.Report("heap-use-after-free")
			if variant.asanPrints {
				found.Says("Shadow bytes")
			}
			records := jsonRecords(t, path)
			require.Len(t, records, 1)
			require.Equal(t, "heap-use-after-free", records[0].Kind)
			require.Contains(t, readText(t, path), "case_after_free")
		}
	}
}

func TestHostASanWithItsOwnSettings(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gcc shared", "clang static"} {
		fixture := hostASanBuilds(t, harness.Default())[name]
		fixture.Flags = append(fixture.Flags, "-DOWN_OPTIONS", "-fsanitize-recover=address")
		program := harness.Default().BuildFixture(t, fixture).Env(withoutSymbolizer)
		program.Run(t, "past_pool,past_malloc").Clean()
		program.Run(t, "past_malloc", "bug").Exits(7)
		program.Run(t, "callback,past_pool", "bug").Report("heap-buffer-overflow").Allocated("past_pool_allocated")

		run := program.Env(withoutSymbolizer+":halt_on_error=0").Run(t, "past_pool,past_malloc", "bug").Exits(1).Prints("finished")
		require.Len(t, run.Says(run.Location("past_pool_allocated")).Reports(), 2, run.String())
	}
}

func TestOtherSanitizersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for name, fixture := range map[string]harness.Fixture{
		"gcc thread":        {Compiler: "gcc", Flags: []string{"-fsanitize=thread"}},
		"gcc static thread": {Compiler: "gcc", Flags: []string{"-fsanitize=thread"}, LinkFlags: []string{"-static-libtsan"}},
		"clang thread":      {Compiler: "clang-19", Flags: []string{"-fsanitize=thread"}},
		"clang memory":      {Compiler: "clang-19", Flags: []string{"-fsanitize=memory"}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.Sources = []string{"instrumented_other.c"}
			// Old runtimes cannot place their shadow under every kernel's address randomisation.
			program := harness.Default().BuildFixture(t, fixture).Through("setarch", "-R")
			program = program.Env("MSAN_OPTIONS=intercept_memcmp=0:intercept_strcmp=0:intercept_strlen=0") // ROCr is not instrumented
			program.Run(t).Exits(0).Prints("finished").Says("not checking this process", "Sanitizer").NoReport()
		})
	}
}

func TestADeviceWithoutXNACKIsNamed(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "instrumented_other.c", "-DNO_XNACK")
		program.Run(t).Clean()
		program.Env("HSA_XNACK=1").Run(t).Exits(0).Says("cannot turn XNACK on")
	})
}
