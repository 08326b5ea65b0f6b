package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/cmd/hsasan/merge"
	"github.com/hsasan/hsasan/interposer/options"
)

func reportHelp() string {
	text := "\n" + wrap("", "Each FILE was written by the json option. A directory stands for its .json and .jsonl files, "+
		"and - for the standard input. A bug that several processes hit appears once, with their ranks.") +
		"\n  --format=FORMAT\n"
	for _, format := range merge.Formats() {
		text += fmt.Sprintf("      %-10s%s\n", format.Name, format.Help)
	}
	return text + "  --output=PATH, -o PATH\n      Write to a file in place of the standard output.\n\n" +
		wrap("", "The exit status is 1 with any bug, 3 with none if something could not be checked, "+
			"2 for a wrong option or file, and otherwise 0.")
}

type reportRequest struct {
	format merge.Format
	output string
	files  []string
}

func reportCommand(arguments []string) (int, error) {
	request, err := parseReportFlags(arguments)
	if err != nil {
		return statusUsage, err
	}
	records, err := merge.ReadFiles(request.files, func(message string) { warn("%s", message) })
	if err != nil {
		return statusUsage, err
	}
	text, err := request.format.Render(records)
	if err != nil {
		return statusOwnFailure, err
	}
	if err := writeOutput(request.output, text); err != nil {
		return statusUsage, err
	}
	return verdict(merge.Bugs(records), statusFindings), nil
}

// verdict is the exit status that a run's records call for.
func verdict(bugs []*merge.Bug, onBug int) int {
	switch {
	case slices.ContainsFunc(bugs, func(bug *merge.Bug) bool { return !bug.Unsupported }):
		return onBug
	case len(bugs) > 0:
		return statusUnsupported
	}
	return 0
}

func parseReportFlags(arguments []string) (request reportRequest, err error) {
	request.format = merge.Formats()[0]
	request.files, err = parseArguments(arguments, anywhere, func(flag string, following []string) ([]string, error) {
		name, value, hasValue := strings.Cut(flag, "=")
		if !hasValue && len(following) > 0 {
			value, following = following[0], following[1:]
		}
		return following, request.set(name, value)
	})
	if err == nil && len(request.files) == 0 {
		err = errors.New("no files to merge: write hsasan report [OPTION...] FILE")
	}
	return request, err
}

func (r *reportRequest) set(flag, value string) (err error) {
	switch strings.TrimLeft(flag, "-") {
	case "format":
		r.format, err = merge.FindFormat(value)
	case "output", "o":
		if r.output = value; value == "" {
			err = fmt.Errorf("%s needs a path", flag)
		}
	default:
		if format, notOne := merge.FindFormat(strings.TrimLeft(flag, "-")); notOne == nil {
			return fmt.Errorf("unknown option %s; write --format=%s --output=PATH", flag, format.Name)
		}
		err = fmt.Errorf("unknown option %s; the nearest is %s", flag, options.Nearest(flag, []string{"--format", "--output"}))
	}
	return err
}

func writeOutput(path string, text []byte) error {
	if path == "" || path == "-" {
		_, err := os.Stdout.Write(text)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
