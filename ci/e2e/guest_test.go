package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

const guestBug = "GUEST_BUG=1"

// guest builds a program of testdata/guest. It is preloaded, so that its exit status is its own.
func guest(t *testing.T, rt harness.Runtime, source string) harness.Program {
	t.Helper()
	return rt.Build(t, "guest/"+source).Preloaded().Timeout(time.Minute)
}

// requireGoodGuest asserts that the program works undisturbed, and that its planted bug is still caught.
func requireGoodGuest(t *testing.T, program harness.Program, arguments ...string) {
	t.Helper()
	program.Run(t, arguments...).Clean().Prints("worked")
	program.Env(guestBug).Run(t, arguments...).Report("heap-buffer-overflow").Summary("upload").Allocated("allocation")
}

func runGuestCases(t *testing.T, source string, names ...string) {
	t.Helper()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := guest(t, rt, source)
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				requireGoodGuest(t, program, name)
			})
		}
	})
}

func TestGuestAtStartAndExit(t *testing.T) {
	t.Parallel()
	runGuestCases(t, "process.c", "constructor", "destructor", "first_use_at_exit", "last_use_at_exit", "exit_from_thread")
}

func TestGuestWithChildren(t *testing.T) {
	t.Parallel()
	runGuestCases(t, "process.c", "fork_before_use", "fork_after_use", "spawn_after_use", "exec_after_use")
}

func TestGuestChildIsToldThatItIsUnchecked(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		guest(t, rt, "process.c").Run(t, "fork_after_shut_down").Exits(0).NoReport().Says("not checking this process", "forked after")
	})
}

func TestGuestWithThreads(t *testing.T) {
	t.Parallel()
	runGuestCases(t, "process.c", "many_threads", "small_stack", "coroutine", "changes_group", "cancels_threads", "main_thread_exits")
}

func TestGuestWithSignals(t *testing.T) {
	t.Parallel()
	runGuestCases(t, "signals.c",
		"profiler_installed_first", "profiler_installed_later", "alarm_by_signal_function", "handler_needs_much_stack",
		"handles_what_go_wants", "sees_its_own_settings", "waits_for_a_signal", "sleeps_uninterrupted",
		"fault_handler_installed_first", "fault_handler_installed_later",
		"alternate_stack_set_first", "alternate_stack_set_later", "exit_from_handler")
}

func TestGuestDiesOfItsOwnSignal(t *testing.T) {
	t.Parallel()
	program := guest(t, harness.Default(), "signals.c")
	for name, signal := range map[string]syscall.Signal{
		"segv": syscall.SIGSEGV, "abort": syscall.SIGABRT, "pipe": syscall.SIGPIPE, "term": syscall.SIGTERM, "quit": syscall.SIGQUIT,
	} {
		result := program.Run(t, "dies_of_"+name)
		assert.Equal(t, signal, result.Signal, "%s", result)
		assert.Empty(t, result.Stderr, name)
	}
}

func TestGuestThatClosesDescriptors(t *testing.T) {
	t.Parallel()
	runGuestCases(t, "process.c", "closes_descriptors")

	directory := t.TempDir()
	program := guest(t, harness.Default(), "process.c").Dir(directory).Options("log_path=log", "json=json")
	program.Run(t, "reuses_descriptors").Clean()
	program.Env(guestBug).Run(t, "reuses_descriptors").Exits(1)
	assert.Empty(t, concatenated(t, directory, "own"))
	assert.Contains(t, concatenated(t, directory, "log*"), "heap-buffer-overflow")
	assert.Contains(t, concatenated(t, directory, "json*"), "heap-buffer-overflow")
}

func concatenated(t *testing.T, directory, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(directory, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	var text []byte
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		text = append(text, content...)
	}
	return string(text)
}

func TestGuestThatNeverUsesTheGPU(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		assert.Equal(t, "1 thread\n", guest(t, rt, "process.c").Run(t, "never_uses_the_gpu").Clean().Stdout)
	})
}

// The kernel refuses a new user namespace to a process with a second thread.
func TestGuestUnderUnshare(t *testing.T) {
	t.Parallel()
	unshare := harness.Tool(t, "unshare")
	if output, err := exec.Command(unshare, "-U", "true").CombinedOutput(); err != nil {
		t.Skipf("this machine allows no user namespaces: %s", output)
	}
	harness.MockOnly(t)
	requireGoodGuest(t, guest(t, harness.Default(), "process.c").Through(unshare, "-U"), "plain")
}

func limited(program harness.Program, limit string) harness.Program {
	return program.Through("sh", "-c", "ulimit "+limit+` && exec "$0" "$@"`)
}

func TestGuestWithoutRoomForShadow(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		program := limited(guest(t, rt, "process.c"), "-v 16000000")
		program.Run(t, "plain").Exits(0).NoReport().Prints("worked").Says("shadow", "ulimit -v")
		program.Run(t, "double_free").Report("double-free").Summary("second-free")
		program.Env(guestBug).Run(t, "plain").Report("heap-buffer-overflow").Summary("upload")
	})
}

func TestGuestIsToldWhenTheFailureIsOurs(t *testing.T) {
	t.Parallel()
	harness.MockOnly(t)
	const ownFailure = 4
	program := guest(t, harness.Default(), "process.c")
	for _, result := range []harness.Result{
		limited(program, "-v 300000").Run(t, "plain").Says("hsasan: not checking this process", "ulimit -v"),
		limited(program, "-s 8000000 && ulimit -v 4000000").Run(t, "plain").Exits(ownFailure).Says("hsasan: cannot start a thread"),
		program.Run(t, "breaks_the_sanitizer").Exits(ownFailure).Says("hsasan itself has failed"),
	} {
		assert.Zero(t, result.Signal, "%s", result)
		assert.NotContains(t, result.Stderr, "goroutine")
	}
}

func TestGuestWithASmallSignalStackGetsItsReport(t *testing.T) {
	t.Parallel()
	harness.ForEachRuntime(t, func(t *testing.T, rt harness.Runtime) {
		guest(t, rt, "signals.c").Run(t, "touches_freed_memory").Report("heap-use-after-free").Summary("touch").Says("in main")
	})
}
