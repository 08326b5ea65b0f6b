package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

// findingsProgram makes the findings that its arguments name.
func findingsProgram(t *testing.T) harness.Program {
	t.Helper()
	return harness.Default().Build(t, "findings.c")
}

func shellProgram() harness.Program { return harness.Program{Path: "/bin/sh"} }

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func writeText(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func TestCLIExplainsItself(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^hsasan \d+\.\d+\.\d+ `, harness.Hsasan(t, "version").Clean().Stdout)
	harness.Hsasan(t, "--help").Clean().Prints("run ", "report ")
	harness.Hsasan(t, "run", "--device=mock", "--help").Clean().Prints("--detect-leaks")
	harness.Hsasan(t, "help", "report").Clean().Prints("junit")
	harness.Hsasan(t).Exits(2).Says("Usage:")
	harness.Hsasan(t, "rnu").Exits(2).Says("the nearest is run")
	harness.Hsasan(t, "./app").Exits(2).Says("hsasan run ./app")
}

func TestCLIWrongOptionStopsTheRun(t *testing.T) {
	t.Parallel()
	program := findingsProgram(t)
	for _, wrong := range []harness.Program{
		program.Flags("--detect-leak"), program.Options("detect_leak=1"), program.Options("detect_leak=1").Preloaded(),
	} {
		result := wrong.Run(t, "clean").Exits(2)
		assert.Regexp(t, `detect.leak\b.*nearest is .*detect.leaks`, result.Stderr)
		assert.Empty(t, result.Stdout)
	}
}

func TestCLIPrecedence(t *testing.T) {
	t.Parallel()
	program := findingsProgram(t).Env("ASAN_OPTIONS=exitcode=11:detect_leaks=1:unheard_of=1")
	program.Run(t, "leak").Clean()
	program.Run(t, "overflow").Exits(11)
	program.Options("exitcode=12").Run(t, "overflow").Exits(12)
	program.Options("exitcode=12").Flags("--exitcode=13").Run(t, "overflow").Exits(13)
}

func TestCLIPassesStreamsAndStatusThrough(t *testing.T) {
	t.Parallel()
	result := shellProgram().Stdin("in").Run(t, "-c", `cat; echo " $1" ; echo err >&2; exit 42`, "sh", "--two words").Exits(42)
	assert.Equal(t, "in --two words\n", result.Stdout)
	assert.Equal(t, "err\n", result.Stderr)

	for name, signal := range map[string]syscall.Signal{"SEGV": syscall.SIGSEGV, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL} {
		result := shellProgram().Run(t, "-c", "ulimit -c 0; kill -"+name+" $$")
		assert.Equal(t, signal, result.Signal)
		assert.Empty(t, result.Stderr)
	}
	shellProgram().Bare().Run(t, "-c", `trap '' HUP; "$0" run sh -c 'kill -HUP $$; echo extra >&3' 3>&1`, harness.CLI(t)).Clean().Prints("extra")
}

func TestCLIPassesSignalsOn(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1, "QUIT": syscall.SIGQUIT} {
		temporary := t.TempDir()
		command := shellProgram().Env("TMPDIR="+temporary).Command(t, "-c", "trap 'exit 7' "+name+"; echo ready; while :; do sleep 0.01; done")
		output, err := command.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, command.Start())
		require.True(t, bufio.NewScanner(output).Scan())
		require.NoError(t, command.Process.Signal(signal))
		require.EqualError(t, command.Wait(), "exit status 7")
		left, err := os.ReadDir(temporary)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

// typeControlC runs its arguments as a terminal's foreground job. The program counts SIGINTs until a
// SIGTERM, which hsasan passes on after any SIGINT that it would.
const typeControlC = `import os, pty, signal, sys
counter = """import signal
both = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, both)
print("ready", flush=True)
while signal.sigwait(both) == signal.SIGINT: print("interrupted", flush=True)"""
pid, fd = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:] + [sys.executable, "-c", counter])
terminal = open(fd)
terminal.readline()
os.kill(pid, signal.SIGSTOP)
os.waitpid(pid, os.WUNTRACED)
os.write(fd, b"\x03")
print(terminal.readline())
os.kill(pid, signal.SIGCONT)
os.kill(pid, signal.SIGTERM)
os.waitpid(pid, 0)
try: print(terminal.readline())
except OSError: pass
`

func TestCLIControlCArrivesOnce(t *testing.T) {
	t.Parallel()
	result := bareTool(t, "python3").Run(t, "-c", typeControlC, harness.CLI(t), "run").Clean()
	assert.Equal(t, 1, strings.Count(result.Stdout, "interrupted"), result.Stdout)
}

func TestCLIKilledTakesTheProgramWithIt(t *testing.T) {
	t.Parallel()
	// cat ends only when the loop, which holds the other end of its pipe, is gone.
	const script = `"$0" run sh -c 'kill -KILL $PPID; while :; do sleep 0.01; done' | cat`
	shellProgram().Bare().Env("TMPDIR="+t.TempDir()).Run(t, "-c", script, harness.CLI(t)).Exits(0)
}

func TestCLIStartsProgramsAsAShellDoes(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	run := func(name string) harness.Result { return harness.Program{Path: name}.Dir(directory).Run(t) }
	writeText(t, filepath.Join(directory, "data"), "", 0o644)
	writeText(t, filepath.Join(directory, "garbage"), "\x00\x01", 0o755)
	writeText(t, filepath.Join(directory, "no-shebang"), "echo no interpreter line", 0o755)

	run("./missing").Exits(127).Says("./missing")
	run("no-shebang").Exits(127).Says("write ./no-shebang")
	run("./data").Exits(126).Says("permission denied")
	run("./garbage").Exits(126)
	run("./no-shebang").Clean().Prints("no interpreter line")
}

func TestCLIKeepsTheUsersPreload(t *testing.T) {
	t.Parallel()
	result := shellProgram().Env("LD_PRELOAD=libm.so.6 libdl.so.2").Run(t, "-c", `echo "$LD_PRELOAD"`).Clean()
	assert.True(t, strings.HasSuffix(result.Stdout, "/libhsasan.so:libm.so.6:libdl.so.2\n"), result.Stdout)
}

func TestCLILetsASanComeSecond(t *testing.T) {
	t.Parallel()
	shellProgram().Env("ASAN_OPTIONS=detect_leaks=0").Run(t, "-c", `echo "[$ASAN_OPTIONS]"`).Prints("[verify_asan_link_order=0:detect_leaks=0]")
}

func TestCLIFailsWhenOnlyAChildReported(t *testing.T) {
	t.Parallel()
	script := findingsProgram(t).Through("sh", "-c", `"$0" "$@" 2>/dev/null; true`)
	script.Run(t, "clean").Clean()
	result := script.Options("exitcode=9", "halt_on_error=0").Run(t, "overflow", "overflow").Exits(9)
	result.Says("1 distinct bug, 2 errors in all", "heap-buffer-overflow", result.Location("copy"), "2 times, by findings (pid ")

	nested := findingsProgram(t).Through("sh", "-c", `"$0" run "$@"; true`, harness.CLI(t))
	nested.Run(t, "overflow").Report("heap-buffer-overflow")
}

func TestCLIGoesOnAndCountsDuplicates(t *testing.T) {
	t.Parallel()
	program := findingsProgram(t).Options("halt_on_error=0")
	for _, launched := range []harness.Program{program, program.Preloaded()} {
		result := launched.Run(t, "overflow", "overflow", "double-free", "overflow").Exits(1).Prints("done")
		assert.Len(t, result.Reports(), 2)
		result.Says("2 distinct bugs, 4 errors in all", "3 times: heap-buffer-overflow", "1 time: double-free")
	}
}

func TestCLISetsXNACKForCodeThatNeedsIt(t *testing.T) {
	t.Parallel()
	needy := harness.Default().BuildFixture(t, harness.Fixture{Sources: []string{"runners.hip"}, Archs: []string{"gfx90a:xnack+"}})
	needy.Run(t, "xnack").Prints("HSA_XNACK=1")
	needy.Env("HSA_XNACK=0").Run(t, "xnack").Prints("HSA_XNACK=0")
	harness.Default().Build(t, "runners.hip").Run(t, "xnack").Prints("HSA_XNACK=unset")
}
