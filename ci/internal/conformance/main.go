// Command conformance runs a seeded sample of the ROCm libraries' own tests on the mock device.
// scripts/conformance.sh starts it, and docs/conformance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

const (
	exitFailed = 1 // the sample missed the standard, or could not be run
	exitUsage  = 2
)

func main() { os.Exit(run()) }

func run() int {
	settings, err := parseArguments(os.Args[1:])
	if errors.Is(err, errHelp) {
		fmt.Print(usage())
		return 0
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "conformance: %v; try --help\n", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := conform(ctx, settings); err != nil {
		fmt.Fprintf(os.Stderr, "conformance: %v\n", err)
		return exitFailed
	}
	return 0
}

func conform(ctx context.Context, settings settings) error {
	machine, err := newMachine(ctx, settings)
	if err != nil {
		return err
	}
	if err := machine.install(ctx); err != nil {
		return err
	}

	var rows []*row
	for _, library := range settings.libraries {
		rows = append(rows, machine.plan(ctx, library))
	}
	if settings.listOnly {
		return listSample(os.Stdout, rows)
	}

	runRows(ctx, rows, settings.jobs, newProgress(os.Stderr))
	summary := summarize(settings, rows)
	fmt.Print("\n", summary)
	fmt.Printf("\nLogs are in %s\n", machine.output)
	return errors.Join(
		os.WriteFile(filepath.Join(machine.output, "summary.md"), []byte(summary), 0o644),
		context.Cause(ctx),
		verdict(rows),
	)
}
