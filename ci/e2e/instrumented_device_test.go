package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// documentedFlags returns the options of the command in docs/instrumented.md that builds an output.
func documentedFlags(t *testing.T, output string) (flags []string) {
	t.Helper()
	for line := range strings.Lines(readText(t, filepath.Join(harness.Root(t), "docs", "instrumented.md"))) {
		if command, found := strings.CutSuffix(line, " -o "+output+"\n"); found {
			for _, word := range strings.Fields(command) {
				if strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "-l") {
					flags = append(flags, word)
				}
			}
		}
	}
	require.NotEmpty(t, flags, "the manual's command for %s", output)
	return flags
}

func instrumentedFixture(t *testing.T, output string, more ...string) harness.Fixture {
	t.Helper()
	harness.MockOnly(t) // the commands name a GPU
	// Clang 15 cannot compile an instrumented printf once hipcc has inlined it.
	fixture := harness.Fixture{Sources: []string{"instrumented.hip"}, Flags: append(more, "--hipcc-func-supp", keepFrames)}
	// Clang 17 would register globals through a function that its device libraries leave empty.
	fixture.Flags = append(fixture.Flags, "-fno-sanitize-address-globals-dead-stripping")
	for _, flag := range documentedFlags(t, output) {
		if arch, found := strings.CutPrefix(flag, "--offload-arch="); found {
			fixture.Archs = append(fixture.Archs, arch)
		} else {
			fixture.Flags = append(fixture.Flags, flag)
		}
	}
	return fixture
}

func instrumentedKernelBugs() []plantedBug {
	const overflow = "heap-buffer-overflow"
	return []plantedBug{
		planted("write", overflow, allocated|launched, "heap-buffer-overflow on amdgpu device", "WRITE of size 4",
			"in workgroup id (0,0,0), work-item (10,0,0)", "0 bytes after 40-byte region", "in kernel number(int*)"),
		planted("read", overflow, allocated, "READ of size 4", "in kernel pick("),
		planted("global", "global-buffer-overflow", 0, "0 bytes after global variable 'table'", "of size 40"),
		planted("printing", overflow, 0, "in kernel greet("),
		planted("graph", overflow, 0, "in kernel replayed("),
		planted("after_free", "heap-use-after-free", allocated|freed, "0 bytes inside of 40-byte region"),
	}
}

func TestInstrumentedKernels(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.BuildFixture(t, instrumentedFixture(t, "app-device"))
		lastWave := planted("last_wave", "heap-buffer-overflow", allocated, "workgroup id (2,0,0), work-item (70,0,0) and 57 more")
		for _, checks := range []string{"mock_checks=0", "mock_checks=1"} {
			program := program.Options(checks)
			if bugs := instrumentedKernelBugs(); rt.AtLeast(6, 4) && checks == "mock_checks=0" {
				// These compilers' code goes on to the access, which for freed memory is a fault.
				checkGoingOn(t, program, bugs[:len(bugs)-1]...)
				checkPlanted(t, program, bugs[len(bugs)-1])
			} else {
				checkGoingOn(t, program, bugs...)
			}
			lastWave.describes(program.Run(t, "last_wave", "bug").Report(lastWave.kind))
			run := program.Run(t, "printing,streams,reuse,past_malloc,last_wave").Clean().Prints("hello from 1 of block 2\n")
			require.Equal(t, 3*2+5, strings.Count(run.Stdout, "hello from"), run.String())
		}

		checkPlanted(t, program, planted("cooperative", "heap-buffer-overflow", 0, "in kernel number(int*)", "work-item (10,0,0)"))

		program = program.Options("mock_checks=0")
		require.Equal(t, 2, strings.Count(program.Run(t, "at_exit").Clean().Stdout, "hello from"))
		program.Run(t, "at_exit", "bug").Report("heap-buffer-overflow").Summary("printing")
		suppressed(t, program, "heap-buffer-overflow:number\n").Run(t, "write,last_wave", "bug").Clean().Prints("finished")
	})
}

func TestInstrumentedKernelsThatRecover(t *testing.T) {
	t.Parallel()
	program := harness.Default().BuildFixture(t, instrumentedFixture(t, "app-device", "-Xarch_device", "-fsanitize-recover=address"))
	program = program.Options("mock_checks=0", "halt_on_error=0")
	bugs := instrumentedKernelBugs()
	checkGoingOn(t, program, bugs[:len(bugs)-1]...)
	program.Run(t, "after_free", "bug").Says("has faulted on the access reported above").Report("heap-use-after-free")
}

func TestInstrumentedHostAndKernels(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		fixture := instrumentedFixture(t, "app-both")
		fixture.LinkFlags = []string{"-fsanitize=address"}
		program := rt.BuildFixture(t, fixture)
		program.Run(t, "write,read,global,printing,graph,after_free,reuse").Clean()
		checkPlanted(t, program.Options("mock_checks=0"),
			planted("past_malloc", "heap-buffer-overflow", allocated, "on amdgpu device", "0 bytes after 40-byte region", "host heap memory"),
			planted("cpu_past_pinned", "heap-buffer-overflow", allocated, "WRITE of size 4", "pinned host memory"),
			planted("delete_pinned", "free-while-pinned", allocated))
	})
}

func TestInstrumentedKernelsNeedXNACK(t *testing.T) {
	t.Parallel()
	program := harness.Default().BuildFixture(t, instrumentedFixture(t, "app-device"))
	program.Preloaded().Run(t, "write").NoReport().Says("loads only with HSA_XNACK=1")
	program.Preloaded().Env("HSA_XNACK=1").Run(t, "write").Clean()
}
