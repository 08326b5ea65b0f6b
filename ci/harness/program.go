package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// defaultTimeout only ends hangs, so it is generous enough for a loaded machine.
const defaultTimeout = 2 * time.Minute

type launcher int

const (
	underCLI launcher = iota
	preloaded
	bare
)

// Program is an executable or library, and how to run it: by default under `hsasan run`.
// Its methods return changed copies.
type Program struct {
	Path string

	root        debianRoot
	sources     []string
	launcher    launcher
	options     []string
	flags       []string
	environment []string
	wrapper     []string
	directory   string
	stdin       string
	timeout     time.Duration
}

// Installed is a command found on PATH, such as rocminfo or python3, that loads this runtime.
func (rt Runtime) Installed(t testing.TB, name string) Program {
	t.Helper()
	rt.Require(t)
	program := Program{Path: rt.root.tool(t, name), root: rt.root}
	if rt.Prefix != "" {
		program = program.Env("LD_LIBRARY_PATH=" + rt.LibraryDirectory())
	}
	return program
}

// Program is an executable that runs where the runtime's programs do, such as a script of the test's or CLI.
func (rt Runtime) Program(path string) Program { return Program{Path: path, root: rt.root} }

// Hsasan runs the hsasan command itself.
func Hsasan(t testing.TB, arguments ...string) Result {
	t.Helper()
	return Program{Path: CLI(t)}.Bare().Run(t, arguments...)
}

// Options adds key=value settings to HSASAN_OPTIONS, after device=.
func (p Program) Options(options ...string) Program {
	p.options = slices.Concat(p.options, options)
	return p
}

// Flags adds flags for `hsasan run`.
func (p Program) Flags(flags ...string) Program {
	p.flags = slices.Concat(p.flags, flags)
	return p
}

// Env adds NAME=value variables, which replace any that the harness sets.
func (p Program) Env(variables ...string) Program {
	p.environment = slices.Concat(p.environment, variables)
	return p
}

// Markers makes the markers of other programs known, such as a library that this one dlopens.
func (p Program) Markers(others ...Program) Program {
	for _, other := range others {
		p.sources = slices.Concat(p.sources, other.sources)
	}
	return p
}

// Through has a command, such as env or mpirun, start the program. The sanitizer is loaded into both.
func (p Program) Through(command ...string) Program { p.wrapper = command; return p }

// Preloaded uses LD_PRELOAD in place of `hsasan run`.
func (p Program) Preloaded() Program { p.launcher = preloaded; return p }

// Bare runs without the sanitizer, and so without the mock.
func (p Program) Bare() Program { p.launcher = bare; return p }

// Dir sets the working directory.
func (p Program) Dir(directory string) Program { p.directory = directory; return p }

// Stdin sets the standard input.
func (p Program) Stdin(text string) Program { p.stdin = text; return p }

// Timeout sets how long the program has before its process group is killed and the test fails.
func (p Program) Timeout(limit time.Duration) Program { p.timeout = limit; return p }

// Run runs the program to its end.
func (p Program) Run(t testing.TB, arguments ...string) Result {
	t.Helper()
	return p.Start(t, arguments...).Wait()
}

// Process is a program that has been started.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	deadline       context.Context
	sources        []string
	stdout, stderr bytes.Buffer
}

// Start starts the program, for tests that run several at once.
func (p Program) Start(t testing.TB, arguments ...string) *Process {
	t.Helper()
	process := &Process{t: t, sources: p.sources}
	process.command, process.deadline = p.command(t, arguments)
	process.command.Stdin = strings.NewReader(p.stdin)
	process.command.Stdout, process.command.Stderr = &process.stdout, &process.stderr
	require.NoError(t, process.command.Start())
	return process
}

// signalPoolWarning is printed at exit by a ROCr built with assertions, as Debian's is, with or without hsasan.
var signalPoolWarning = regexp.MustCompile(`(?m)^Warning: Resource leak detected by SharedSignalPool, \d+ Signals leaked\.\n`)

// Wait waits for the program, and kills any children that it left.
func (p *Process) Wait() Result {
	p.t.Helper()
	err := p.command.Wait()
	_ = killGroup(p.command) // usually nothing is left
	require.NotNil(p.t, p.command.ProcessState, "%v", err)
	result := Result{
		Stdout:   p.stdout.String(),
		Stderr:   signalPoolWarning.ReplaceAllString(p.stderr.String(), ""),
		ExitCode: p.command.ProcessState.ExitCode(),
		t:        p.t,
		command:  p.command.String(),
		sources:  p.sources,
	}
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		result.Signal = status.Signal()
	}
	if err != nil && errors.Is(p.deadline.Err(), context.DeadlineExceeded) {
		p.t.Fatalf("timed out\n%s", result)
	}
	return result
}

// Command is the program's unstarted command, for tests that need its pipes or its process.
func (p Program) Command(t testing.TB, arguments ...string) *exec.Cmd {
	t.Helper()
	command, _ := p.command(t, arguments)
	return command
}

func (p Program) command(t testing.TB, arguments []string) (*exec.Cmd, context.Context) {
	t.Helper()
	line := slices.Concat(p.wrapper, []string{p.Path}, arguments)
	if p.launcher == underCLI {
		line = slices.Concat([]string{CLI(t), "run"}, p.flags, []string{"--"}, line)
	}
	settings := slices.Concat(p.sanitizerEnvironment(t), p.environment)
	if p.root != "" { // the commands that enter a root must not get LD_PRELOAD
		line, settings = slices.Concat(p.root.enter(t), []string{"env"}, settings, line), nil
	}

	deadline, cancel := context.WithTimeout(t.Context(), cmp.Or(p.timeout, defaultTimeout))
	t.Cleanup(cancel)
	command := exec.CommandContext(deadline, line[0], line[1:]...)
	command.Env, command.Dir = append(inheritedEnvironment(), settings...), p.directory
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return killGroup(command) }
	command.WaitDelay = 10 * time.Second // for an orphan that holds the pipes
	return command, deadline
}

func (p Program) sanitizerEnvironment(t testing.TB) []string {
	t.Helper()
	options := p.options
	if p.launcher != bare {
		device := "device=mock"
		if RealDevice() {
			device = "device=real"
		}
		options = append([]string{device}, options...)
	}
	var variables []string
	if len(options) > 0 {
		variables = append(variables, "HSASAN_OPTIONS="+strings.Join(options, ":"))
	}
	if p.launcher == preloaded {
		library := Library(t)
		if strings.Contains(library, " ") { // LD_PRELOAD splits on spaces
			variables = append(variables, "LD_LIBRARY_PATH="+filepath.Dir(library))
			library = filepath.Base(library)
		}
		variables = append(variables, "LD_PRELOAD="+library)
	}
	return variables
}

// inheritedEnvironment leaves out the developer's settings that would change a test's result.
func inheritedEnvironment() []string {
	unwanted := []string{"HSASAN_", "ASAN_", "LSAN_", "LD_PRELOAD=", "HSA_TOOLS_", "HSA_XNACK=", "GITHUB_"}
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(unwanted, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

func killGroup(command *exec.Cmd) error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }

// Source stands for a script, whose markers Program.Markers then makes known.
func Source(path string) Program { return Program{Path: path, sources: []string{path}} }
