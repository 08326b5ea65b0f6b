package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

const (
	unsupported = 3
	useGFX906   = "--mock-arch=gfx906"
)

// launchesForGFX906 is a program, or a library, that the mock runs only as a gfx906.
func launchesForGFX906(t *testing.T, rt harness.Runtime, shared bool) harness.Program {
	t.Helper()
	return rt.BuildFixture(t, harness.Fixture{Sources: []string{"no_code/launches.hip"}, Archs: []string{"gfx906"}, Shared: shared})
}

func moduleFor(t *testing.T, rt harness.Runtime, arch string, flags ...string) string {
	t.Helper()
	flags = append(flags, "--cuda-device-only", "-nogpuinc")
	return rt.Compile(t, harness.Fixture{Sources: []string{"no_code/kernel.hip"}, Archs: []string{arch}, Flags: flags})
}

func TestNoCodeForALaunch(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := launchesForGFX906(t, rt, false)
		ways := []string{"chevrons"} // HIP 5 aborts before any launch
		if rt.AtLeast(6, 0) {
			ways = append(ways, "extended", "cooperative", "by_pointer", "multi_device", "captured", "kernel_node")
		}
		if rt.AtLeast(7, 0) {
			ways = append(ways, "any_node", "configured", "by_symbol")
		}
		clean := program.Run(t, strings.Join(ways, ",")).Clean()
		assert.Equal(t, len(ways), strings.Count(clean.Stdout, "answer 42\n"), "%s", clean)

		stranded := program.Options("mock_arch=gfx90a")
		for _, way := range ways {
			result := stranded.Run(t, way).Exits(unsupported).NoReport().Says("only for gfx906", "HINT: Run with "+useGFX906)
			assert.NotContains(t, result.Stdout, "finished", way)
		}
		stranded.Preloaded().Options("checks=0").Run(t, "chevrons").Exits(unsupported)
		if rt.AtLeast(6, 0) {
			result := stranded.Run(t, "chevrons").Says("kernel answer cannot run")
			result.Says(result.Location("launch"))
			stranded.Run(t, "asks_first").Exits(0).Prints("on the CPU instead")
		}
	})
}

func TestNoCodeInAModule(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := rt.Build(t, "no_code/modules.c").Env("PLUG_IN=" + launchesForGFX906(t, rt, true).Path)
		bare := program.Env("FOREIGN="+moduleFor(t, rt, "gfx906", "--no-gpu-bundle-output"), "NATIVE="+moduleFor(t, rt, "gfx90a", "--no-gpu-bundle-output"))
		bundled := bare.Env("FOREIGN=" + moduleFor(t, rt, "gfx906"))
		for _, p := range []harness.Program{bare, bundled} {
			failing := []string{"ignores_file", "native,ignores_image", "probes"}
			if rt.AtLeast(7, 0) {
				failing = append(failing, "native,ignores_library")
			}
			for _, cases := range failing {
				p.Run(t, cases).Exits(unsupported).NoReport().Says("only for gfx906", useGFX906)
			}
			if rt.AtLeast(6, 0) { // HIP 5 aborts a program that probes
				p.Run(t, "probes,native").Exits(0).Prints("answer 42")
				p.Run(t, "native,probes").Exits(0).Prints("answer 42")
			}
		}
		bare.Run(t, "native,plug_in").Exits(unsupported).Says("liblaunches.so has no code", useGFX906)
		bare.Run(t, "hsa_foreign").Exits(unsupported).Says("no kernel ran")
		bare.Run(t, "hsa_foreign,hsa_native").Clean()
		if rt.AtLeast(6, 0) {
			bare.Run(t, "loads_nonsense").Exits(0)
			bare.Run(t, "native,unused_plug_in,native").Exits(0).NoReport().Prints("finished")
		}
	})
}

func TestNoCodeCanBeSuppressedOnlyByName(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	program := launchesForGFX906(t, harness.ROCm6(), false).Options("mock_arch=gfx90a")
	program.Options("print_suppressions=1").Run(t, "chevrons").Says("\nno-code-for-gpu:^answer$\n")
	suppressed(t, program, "no-code-for-gpu:^answer$").Run(t, "chevrons,chevrons").Exits(0).Prints("finished")
	suppressed(t, program, "*:*\nkernel:answer").Run(t, "chevrons").Exits(unsupported)
}

func TestNoCodeForAnOpenMPRegion(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	for compiler, arch := range map[string]string{"LLVM": "gfx90a", "GCC": "gfx906"} {
		program := harness.Default().BuildFixture(t, offloadFixtures(t)[compiler]).Options("mock_arch=gfx908")
		program.Run(t, "combined").Exits(unsupported).Says("HINT: Run with --mock-arch=" + arch)
		program.Env("OMP_TARGET_OFFLOAD=DISABLED").Run(t, "combined").Exits(0)
	}
}

func TestUncheckedChildFailsTheRunInEveryFormat(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	rt := harness.ROCm6()
	modules := rt.Build(t, "no_code/modules.c").Options("mock_arch=gfx90a").
		Env("FOREIGN="+moduleFor(t, rt, "gfx906"), "NATIVE="+moduleFor(t, rt, "gfx90a", "-DUNSUPPORTED"))
	for kind, c := range map[string]struct{ argument, says, file string }{
		"no-code-for-gpu":         {"ignores_file", useGFX906, "modules.c"},
		"unsupported-instruction": {"native", "in kernel answer", "kernel.hip"},
	} {
		json, sarif := filepath.Join(t.TempDir(), "run.json"), filepath.Join(t.TempDir(), "run.sarif")
		result := modules.Through("sh", "-c", `"$0" "$@"; true`).Flags("--json="+json, "--sarif="+sarif).Run(t, c.argument)
		_, summary, _ := strings.Cut(result.Exits(unsupported).NoReport().Stderr, "hsasan: Not everything was checked:")
		assert.Contains(t, summary, c.says, "%s", result)

		assert.Contains(t, readText(t, json), `"unsupported":true,"kind":"`+kind+`"`)
		assert.Contains(t, readText(t, sarif), `"executionSuccessful": false`)
		results := sarifResults(t, sarif)
		require.Len(t, results, 1)
		assert.Contains(t, sarifPlace(results[0].Locations[0]), c.file)
		for format, want := range map[string]string{
			"text": "Not everything was checked", "junit": `<error type="` + kind, "markdown": "not everything was checked", "github": "::error file=",
		} {
			merged := harness.Hsasan(t, "report", "--format="+format, json).Exits(unsupported).Prints(want, c.says)
			assert.NotContains(t, strings.ToLower(merged.Stdout), "no bugs", format)
		}
	}
}

func TestArchOverrideDoesNotReachTheMock(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	const override = "HSA_OVERRIDE_GFX_VERSION=10.3.0"
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := launchesForGFX906(t, rt, false)
		program.Env(override, "HSA_OVERRIDE_GFX_VERSION_1=11.0.0").Run(t, "chevrons").Exits(0).Prints("answer 42").Says(override + " is ignored")
		program.Env("HSA_OVERRIDE_GFX_VERSION=9.0.6").Run(t, "chevrons").Clean().Prints("answer 42")
	})
	harness.Program{Path: harness.CLI(t)}.Bare().Env(override).
		Run(t, "doctor", "--device=mock", launchesForGFX906(t, harness.Default(), false).Path).Clean().Prints(override + " is ignored")
}

func TestActionSaysWhatWasNotChecked(t *testing.T) {
	harness.MockOnly(t)
	t.Parallel()
	runnerTemp := t.TempDir() // as an earlier step of the job leaves it
	require.NoError(t, os.MkdirAll(filepath.Join(runnerTemp, "hsasan", "bin"), 0o755))
	require.NoError(t, os.Symlink(harness.CLI(t), filepath.Join(runnerTemp, "hsasan", "bin", "hsasan")))

	step := runAction(t, runnerTemp, launchesForGFX906(t, harness.ROCm6(), false), `"$PROGRAM" chevrons || true`, "mock_arch=gfx90a")
	step.Exits(unsupported).Prints("::error file=ci/e2e/testdata/no_code/launches.hip,")
	assert.Regexp(t, "^### hsasan: not everything was checked\n\n- no-code-for-gpu: kernel answer .*"+useGFX906, step.summary)
	assert.Contains(t, readText(t, step.outputs["junit"]), `failures="0" errors="1"`)
}
