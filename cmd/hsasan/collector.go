package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hsasan/hsasan/cmd/hsasan/merge"
	"github.com/hsasan/hsasan/interposer/report/outfile"
	"github.com/hsasan/hsasan/interposer/report/record"
)

// collector is the file to which every process of a run adds its reports.
type collector struct {
	path  string
	outer string // the file of a "hsasan run" around this one
}

func newCollector(scratch string) (collector, error) {
	c := collector{path: filepath.Join(scratch, "reports.jsonl"), outer: os.Getenv(record.RunVariable)}
	if err := os.WriteFile(c.path, nil, 0o600); err != nil {
		return c, err
	}
	return c, os.Setenv(record.RunVariable, c.path)
}

// finish says what the user may not have seen, and returns the status that the records call for.
func (c collector) finish(programPID, onBug int) int {
	if info, err := os.Stat(c.path); err != nil || info.Size() == 0 {
		return 0
	}
	records, err := merge.ReadFiles([]string{c.path}, func(string) {})
	if err != nil {
		warn("a bug was reported, but %v", err)
		return onBug
	}
	bugs := merge.Bugs(records)
	for _, bug := range bugs {
		switch bug.Captured {
		case "", record.CapturedStderr():
			continue
		case record.NoStderr:
			warn("this report comes from a process that has no standard error:")
		default:
			warn("this report went to a test runner's captured output:")
		}
		fmt.Fprint(os.Stderr, bug.Text)
	}
	if slices.ContainsFunc(records, func(r record.Record) bool { return r.Process.PID != programPID }) {
		fmt.Fprint(os.Stderr, "hsasan: "+merge.Summary(bugs))
	}
	c.tellOuter(records)
	return verdict(bugs, onBug)
}

func (c collector) tellOuter(records []record.Record) {
	if _, err := os.Stat(c.outer); err != nil {
		return
	}
	for i := range records {
		records[i].Captured = "" // we have shown those
	}
	_ = outfile.Append(c.outer, record.Lines(records))
}
