package main

import (
	"os"
	"syscall"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/environment"
	"github.com/hsasan/hsasan/interposer/options"
)

func runCommand(arguments []string) (int, error) {
	flags, line, err := parseRunFlags(arguments)
	if err != nil {
		return statusUsage, err
	}
	o, err := exportOptions(flags)
	if err != nil {
		return statusUsage, err
	}
	if err := prepareFiles(o); err != nil {
		return statusUsage, err
	}
	status, signal, err := runChecked(line, o)
	if signal != 0 {
		dieOf(signal)
	}
	return status, err
}

// runChecked returns how the command should end: with a status, or by the signal that ended the program.
func runChecked(line []string, o options.Options) (int, syscall.Signal, error) {
	library, err := findLibrary()
	if err != nil {
		return statusOwnFailure, 0, err
	}
	path, err := findProgram(line[0])
	if err != nil {
		return startFailure(err), 0, err
	}
	exportXNACK(path, o)
	exportForHIP(o)

	signals := catchSignals() // from here on there is something to clean up
	scratch, err := makeScratch()
	if err != nil {
		return statusOwnFailure, 0, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := exportPreload(library, scratch); err != nil {
		return statusOwnFailure, 0, err
	}
	collected, err := newCollector(scratch)
	if err != nil {
		return statusOwnFailure, 0, err
	}

	pid, ending, err := supervise(path, line, signals)
	if err != nil {
		return startFailure(err), 0, err
	}
	status := collected.finish(pid, o.ExitCode)
	tidyFiles(o)
	switch {
	case ending.Signaled():
		return 128 + int(ending.Signal()), ending.Signal(), nil
	case ending.ExitStatus() == 0:
		return status, 0, nil
	}
	return ending.ExitStatus(), 0, nil
}

// exportForHIP sets HIP's flags, which the library would otherwise do only as HIP is loaded.
func exportForHIP(o options.Options) {
	for _, variable := range environment.Table() {
		if _, chosen := os.LookupEnv(variable.Name); o.Checks && !chosen && variable.Delivery == environment.Exported {
			_ = os.Setenv(variable.Name, variable.Value) // it fails only for a malformed name
		}
	}
}

// exportXNACK turns on what code built for xnack+ needs in order to load at all.
func exportXNACK(program string, o options.Options) {
	if _, chosen := os.LookupEnv("HSA_XNACK"); chosen {
		return
	}
	// A script, or a library that cannot be read, only means fewer entries.
	entries, _ := codeobject.InProgram(program, os.Getenv)
	if codeobject.NeedsXNACK(entries) && os.Setenv("HSA_XNACK", "1") == nil && o.Verbosity > 0 {
		warn("set HSA_XNACK=1, since %s has code only for xnack+", program)
	}
}
