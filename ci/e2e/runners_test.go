package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func TestRunnersCTestCountsDefects(t *testing.T) {
	t.Parallel()
	source, build := t.TempDir(), t.TempDir()
	writeText(t, filepath.Join(source, "CMakeLists.txt"), `cmake_minimum_required(VERSION 3.16)
project(example NONE)
include(CTest)
foreach(case clean overflow double-free leak)
  add_test(NAME ${case} COMMAND ${PROGRAM} ${case})
endforeach()
`, 0o644)
	harness.Program{Path: harness.Tool(t, "cmake")}.Bare().
		Run(t, "-S", source, "-B", build, "-DMEMORYCHECK_TYPE=AddressSanitizer", "-DPROGRAM="+findingsProgram(t).Path).Exits(0)

	ctest := harness.Program{Path: harness.Tool(t, "ctest")}.Flags("--detect-leaks")
	ctest.Run(t, "--test-dir", build, "-T", "memcheck", "-R", "clean").Exits(0).Prints("100% tests passed")
	result := ctest.Run(t, "--test-dir", build, "-T", "memcheck", "-j2").
		Prints("heap-buffer-overflow - 1", "attempting double-free - 1", "Direct leak - 1", "3 tests failed out of 4").
		Says("3 distinct bugs")
	assert.NotZero(t, result.ExitCode)
}

const pytestCases = `import ctypes, os, subprocess

def test_clean():
    subprocess.run([os.environ["PROGRAM"], "clean"], check=True)

def test_ignores_its_child():
    subprocess.run([os.environ["PROGRAM"], "overflow"], capture_output=True)

def test_in_process():
    library = ctypes.CDLL(os.environ["LIBRARY"])
    arguments = [ctypes.create_string_buffer(word) for word in (b"findings", b"double-free")]
    library.main(2, (ctypes.c_void_p * 2)(*map(ctypes.addressof, arguments)))
`

func TestRunnersPytest(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	writeText(t, filepath.Join(directory, "test_gpu.py"), pytestCases, 0o644)
	library := harness.Default().BuildFixture(t, harness.Fixture{Sources: []string{"findings.c"}, Shared: true})
	pytest := harness.Program{Path: harness.Tool(t, "pytest")}.Dir(directory).Markers(library).
		Env("PROGRAM="+findingsProgram(t).Path, "LIBRARY="+library.Path)

	pytest.Run(t, "-k", "clean").Clean().Prints("1 passed")
	pytest.Run(t, "-k", "child").Exits(1).Prints("1 passed").Says("heap-buffer-overflow")
	// The report stops pytest before it can show what it captured.
	pytest.Run(t, "-k", "in_process").Report("double-free").Summary("again")
}

func TestRunnersFourMPIRanks(t *testing.T) {
	t.Parallel()
	program := harness.Default().BuildFixture(t, harness.Fixture{Sources: []string{"findings.c"}, Compiler: "mpicc", Flags: []string{"-DWITH_MPI"}})
	host, err := os.Hostname()
	require.NoError(t, err)
	launcherOnLoopback := []string{"--prtemca", "prte_if_include", "lo"}
	if strings.Contains(harness.Default().Installed(t, "mpirun").Bare().Run(t, "--version").Stdout, ") 4.") {
		launcherOnLoopback = []string{"--mca", "oob_tcp_if_include", "lo"}
	}
	mpirun := slices.Concat([]string{
		harness.Tool(t, "mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "4", "--mca", "pml", "ob1",
		"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo",
	}, launcherOnLoopback)
	flags := []string{"--halt-on-error=0", "--json=ranks/%h.%r.json"}
	around := program.Flags(flags...).Through(mpirun...)
	inside := program.Preloaded().Through(append(mpirun, append([]string{harness.CLI(t), "run"}, flags...)...)...)

	clean := around.Dir(t.TempDir()).Run(t, "clean")
	if strings.Contains(clean.Stderr, "No network interfaces were found") {
		harness.Missing(t, "an mpirun that keeps to loopback beside other interfaces")
	}
	assert.Equal(t, 4, strings.Count(clean.Clean().Stdout, "done"))
	for _, launched := range []harness.Program{around, inside} {
		directory := t.TempDir()
		launched.Dir(directory).Run(t, "overflow", "overflow@0", "double-free@1", "double-free@3").Exits(1)
		var files []string
		for rank := range 4 {
			files = append(files, fmt.Sprintf("%s/ranks/%s.%d.json", directory, host, rank))
		}
		merged := func(format string) harness.Result {
			return harness.Hsasan(t, append([]string{"report", "--format=" + format}, files...)...).Exits(1)
		}

		text := merged("text").Prints("by ranks 0, 1, 2, 3 on "+host, "2 times, by ranks 1, 3 on "+host).Stdout
		assert.Equal(t, 2, strings.Count(text, "ERROR: AddressSanitizer"))
		merged("junit").Prints(`failures="2"`, "ranks 1, 3")
		results := sarifResults(t, writeText(t, filepath.Join(directory, "merged.sarif"), merged("sarif").Stdout, 0o644))
		assert.Len(t, results, 2)
	}
}
