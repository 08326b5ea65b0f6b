package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// script is a Python program of testdata, with its first arguments.
type script struct {
	harness.Program
	arguments []string
}

func pythonScript(t *testing.T, python harness.Program, name string, arguments ...string) script {
	t.Helper()
	path := harness.Testdata(t, "python/"+name)
	return script{python.Markers(harness.Source(path)), append([]string{path}, arguments...)}
}

func (s script) run(t *testing.T, options string, arguments ...string) harness.Result {
	t.Helper()
	return s.Options(options).Run(t, append(s.arguments[:len(s.arguments):len(s.arguments)], arguments...)...)
}

func checkPythonFrames(t *testing.T, rt harness.Runtime, python harness.Program) {
	t.Helper()
	program, cases := pythonScript(t, python, "hip_script.py", rt.LibraryDirectory()), "copy,double_free,leak"
	if rt.AtLeast(6, 2) {
		cases = "copy,double_free,by_address,leak"
	}
	program.run(t, "detect_leaks=1", cases).Exits(0).NoReport().Prints("finished")
	run := program.run(t, "detect_leaks=1:halt_on_error=0", cases, "bug").Exits(1)
	reports := run.Reports()
	require.GreaterOrEqual(t, len(reports), 4, run)
	reports[0].Summary("copy").Access("main").Allocated("allocate").Says("heap-buffer-overflow", "in hipMemcpy", "in <module>")
	reports[1].Summary("second_copy")
	reports[2].Summary("double_free").Freed("first_free").Says("double-free", "frees ")
	reports[len(reports)-1].Allocated("leak").Says("123 byte(s) leaked in 1 allocation")
	if rt.AtLeast(6, 2) {
		reports[3].Summary("by_address")
	}
	require.NotContains(t, run.Stderr, "libffi")
}

func TestPythonCallsHIPByName(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) { checkPythonFrames(t, rt, rt.Installed(t, "python3")) })
}

func TestPythonOfOtherReleases(t *testing.T) {
	t.Parallel()
	if os.Getenv("HSASAN_TEST_PYTHONS") == "" {
		t.Skip("HSASAN_TEST_PYTHONS lists no more interpreters")
	}
	for _, python := range filepath.SplitList(os.Getenv("HSASAN_TEST_PYTHONS")) {
		t.Run(python, func(t *testing.T) { checkPythonFrames(t, harness.Default(), harness.Default().Program(python)) })
	}
}

func TestRunTimeCompilation(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	for _, rt := range []harness.Runtime{harness.ROCm64(), harness.ROCm72()} {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			program := pythonScript(t, rt.Installed(t, "python3"), "hip_script.py", rt.LibraryDirectory())
			plain := program.run(t, "checks=0", "machine_code").Clean().Stdout
			require.Equal(t, plain, program.run(t, "detect_leaks=1", "machine_code,kernel").Clean().Stdout)
			program.run(t, "", "kernel", "bug").Report("heap-buffer-overflow").Launched("launch").Launched("kernel").Allocated("kernel_buffer").
				Says("in scale scale.h:2", "in twice twice.hip:5", "2 |   *element *= 2;", "heap-buffer-overflow scale.h:2")
			if !rt.AtLeast(7, 0) { // clang 22 names its traps, and needs no source
				program.run(t, "", "index").Clean()
				program.run(t, "", "index", "bug").Report("index-out-of-bounds").Says("for 'tile'", "twice.hip:3")
			}
			run := program.run(t, "mock_arch=gfx90a", "other_gpu").Exits(3)
			run.Says("kernel twice cannot run", run.Location("launch"))
		})
	}
}
