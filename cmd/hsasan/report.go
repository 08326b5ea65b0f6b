package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
		"The exit status is 0 with no bug, 1 with any, and 2 for a wrong option or file.\n"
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
	if len(merge.Bugs(records)) > 0 {
		return statusFindings, nil
	}
	return 0, nil
}

// parseReportFlags takes flags before, between and after the files.
func parseReportFlags(arguments []string) (reportRequest, error) {
	request := reportRequest{format: merge.Formats()[0]}
	for i := 0; i < len(arguments); i++ {
		argument := arguments[i]
		name, value, hasValue := strings.Cut(argument, "=")
		switch {
		case argument == "--":
			request.files, i = append(request.files, arguments[i+1:]...), len(arguments)
		case !isFlag(argument):
			request.files = append(request.files, argument)
		case isHelpFlag(argument):
			return request, errHelp
		default:
			if !hasValue && i+1 < len(arguments) {
				i++
				value = arguments[i]
			}
			if err := request.set(name, value); err != nil {
				return request, err
			}
		}
	}
	if len(request.files) == 0 {
		return request, errors.New("no files to merge: write hsasan report [OPTION...] FILE")
	}
	return request, nil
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
