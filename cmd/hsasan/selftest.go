package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/cmd/hsasan/internal/selftest"
	"github.com/hsasan/hsasan/cmd/hsasan/merge"
	"github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// With one of these first, the command is the program under test.
const (
	plantFlag = "--plant"
	twinsFlag = "--twins"
)

func selftestHelp() string {
	return "\n" + wrap("", "It runs kernels with known bugs, and their correct twins, and prints in Markdown how each bug was caught. "+
		"It needs HIP, but no compiler. Some of the bugs make the GPU fault, which the kernel driver logs.") +
		"\n" + wrap("", "Of the options of \"hsasan run\", it takes --device and those of the mock. "+
		"To see a case's report, run: hsasan run -- hsasan selftest "+plantFlag+" CASE") +
		"\n" + wrap("", "The cases are "+strings.Join(selftest.Names(selftest.Cases()), ", ")+".") +
		"\n" + wrap("", "The exit status is 1 if a result is worse than the manual says or a twin is reported, and 3 if nothing could be run.")
}

func selftestCommand(arguments []string) (int, error) {
	if len(arguments) > 0 && (arguments[0] == plantFlag || arguments[0] == twinsFlag) {
		cases, err := selftest.Named(arguments[1:])
		if err != nil {
			return statusUsage, err
		}
		return statusUnsupported, selftest.Plant(cases, arguments[0] == plantFlag, os.Stdout)
	}
	settings, names, err := parseOptions(arguments, anywhere)
	if err != nil {
		return statusUsage, err
	}
	o, settings, err := deviceSettings(settings)
	if err != nil {
		return statusUsage, err
	}
	cases, err := selftest.Named(names)
	if err != nil {
		return statusUsage, err
	}
	self, err := os.Executable()
	if err != nil {
		return statusOwnFailure, err
	}
	scratch, err := makeScratch()
	if err != nil {
		return statusOwnFailure, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	// One process's fault may disturb another's work on a real GPU.
	onMock, _ := device.ChooseMock(o.Device, os.DirFS("/"))
	atOnce, kind := 1, "a real GPU"
	if onMock {
		atOnce, kind = runtime.NumCPU(), "the mock, not a GPU"
	}
	modes := selftest.Modes(onMock && o.MockChecks)
	result, err := selftest.Test(caseRunner(self, scratch, settings), cases, modes, atOnce)
	if err != nil {
		return statusUnsupported, err
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // it fails only for a bad pointer
	table, passed := result.Markdown()
	fmt.Printf("hsasan %s on %s: %s, Linux %s\n\n%s", version, kind, result.Device, unix.ByteSliceToString(system.Release[:]), table)
	if !passed {
		return statusFindings, nil
	}
	return 0, nil
}

// deviceSettings keeps those of the user's settings that choose the device, as the others would change the table.
func deviceSettings(flags []string) (o options.Options, kept []string, err error) {
	o = options.Default()
	if err := o.Parse(joinSettings(os.Getenv(options.Variable), flags...)); err != nil {
		return o, nil, fmt.Errorf("%s: %w", options.Variable, err)
	}
	choosesDevice := func(setting string) bool {
		return strings.HasPrefix(setting, "device=") || strings.HasPrefix(setting, "mock_")
	}
	if i := slices.IndexFunc(flags, func(flag string) bool { return !choosesDevice(flag) }); i >= 0 {
		key, _, _ := strings.Cut(flags[i], "=")
		return o, nil, fmt.Errorf("selftest sets the checks itself, so it takes no %s", flagName(key))
	}
	for _, option := range o.All() {
		if choosesDevice(option.Setting()) {
			kept = append(kept, option.Setting())
		}
	}
	return o, kept, nil
}

func caseRunner(self, scratch string, settings []string) selftest.Runner {
	const patience = time.Minute
	return func(flags []string, cases []selftest.Case, bug bool) selftest.Run {
		file, err := os.CreateTemp(scratch, "*.jsonl")
		if err != nil {
			return selftest.Run{Err: err}
		}
		defer file.Close()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		role := map[bool]string{true: plantFlag, false: twinsFlag}[bug]
		child := exec.CommandContext(ctx, self, slices.Concat(
			[]string{"run", "--json", file.Name()}, flags, []string{"--", self, "selftest", role}, selftest.Names(cases))...)
		var stdout, stderr bytes.Buffer
		child.Stdout, child.Stderr, child.WaitDelay = &stdout, &stderr, time.Second
		child.Env = append(os.Environ(),
			options.Variable+"="+joinSettings("", settings...), options.ASanVariable+"=", record.RunVariable+"=", "HSA_XNACK=0")
		run := selftest.Run{Err: child.Run()}
		if ctx.Err() != nil {
			run.Err = fmt.Errorf("it was stopped after %v", patience)
		}
		run.Stdout, run.Stderr = stdout.String(), stderr.String()
		records, _ := merge.ReadFiles([]string{file.Name()}, func(string) {}) // without them, the run has failed
		for _, bug := range merge.Bugs(records) {
			run.Reports = append(run.Reports, bug.Record)
		}
		return run
	}
}
