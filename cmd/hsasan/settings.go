package main

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/report/outfile"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/sarif"
)

// exportOptions puts the flags after the user's HSASAN_OPTIONS, where they win, and returns what
// the library will make of that. Paths become absolute, since test runners change directory.
func exportOptions(flags []string) (options.Options, error) {
	// ASAN_OPTIONS stays out of this: CTest sets it anew for each test, and that must still count.
	text := joinSettings(os.Getenv(options.Variable), flags...)
	typed, err := options.FromEnvironment(func(name string) string { return map[string]string{options.Variable: text}[name] })
	if err != nil {
		return typed, err
	}
	resolved := typed
	if err := resolved.ResolvePaths(os.Getenv); err != nil {
		return typed, err
	}
	if resolved.SourceRoot == "" {
		resolved.SourceRoot = string(report.FindSourceRoot())
	}
	before := typed.All()
	for i, option := range resolved.All() {
		if option.Setting() != before[i].Setting() {
			text = joinSettings(text, option.Setting())
		}
	}
	if err := os.Setenv(options.Variable, text); err != nil {
		return typed, err
	}
	return options.FromEnvironment(os.Getenv)
}

func joinSettings(text string, settings ...string) string {
	return strings.TrimPrefix(strings.Join(slices.Concat([]string{text}, settings), ":"), ":")
}

// prepareFiles does once what each process will do, so that a bad file is named once and before the
// program starts, and so that json and sarif exist even if the program never uses a GPU.
func prepareFiles(o options.Options) error {
	notOurs := "p"
	if record.ThisProcess(os.Getenv).Rank == nil {
		notOurs += "r"
	}
	for _, path := range []*string{&o.JSON, &o.SARIF} {
		if record.HasPlaceholder(*path, notOurs) || outfile.IsStream(*path) {
			*path = ""
		}
	}
	warnOfEarlierReports(o)
	if outfile.IsStream(o.Suppressions) {
		o.Suppressions = "" // it can be read only once
	}
	sink, err := report.Open(o, os.Getenv)
	if err == nil {
		sink.Close()
	}
	return err
}

// tidyFiles does for the sarif file what a process that was killed could not.
func tidyFiles(o options.Options) {
	if path := record.ThisProcess(os.Getenv).Expand(o.SARIF); !outfile.IsStream(path) {
		if _, err := os.Stat(path); err == nil {
			_ = sarif.Update(path, nil) // the processes have said if it cannot be written
		}
	}
}

// warnOfEarlierReports is for a person who runs again after a fix. Ranks and test runners share files on purpose.
func warnOfEarlierReports(o options.Options) {
	if !leadsForegroundJob() {
		return
	}
	for _, path := range []string{o.JSON, o.SARIF} {
		path = record.ThisProcess(os.Getenv).Expand(path)
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(`"message"`)) {
			warn("adding to the reports that are already in %s; delete it to start afresh", path)
		}
	}
}
