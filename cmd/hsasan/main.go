// Command hsasan runs programs under the sanitizer, and merges their reports.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/interposer/options"
)

const version = "0.1.0"

// The command's own exit statuses. The last two are a shell's.
const (
	statusFindings      = 1
	statusUsage         = cabi.ExitUsage
	statusUnsupported   = cabi.ExitUnsupported
	statusOwnFailure    = cabi.ExitInternal
	statusNotExecutable = 126
	statusNotFound      = 127
)

// command is one word after "hsasan".
type command struct {
	name      string
	arguments string
	summary   string
	details   func() string // the rest of its help; may be nil
	run       func(arguments []string) (status int, err error)
}

func commands() []command {
	return []command{
		{"run", "[OPTION...] [--] PROGRAM [ARGUMENT...]", "Run a program, and its children, under the sanitizer", runHelp, runCommand},
		{"report", "[OPTION...] FILE...", "Merge json files into one report", reportHelp, reportCommand},
		{"doctor", "[OPTION...] [PROGRAM]", "Check this machine, and a program without running it", doctorHelp, doctorCommand},
		{"selftest", "[OPTION...] [CASE...]", "Show which planted bugs are caught on this machine's GPU", selftestHelp, selftestCommand},
		{"version", "", "Print the version", nil, versionCommand},
		{"help", "[COMMAND]", "Explain a command", nil, helpCommand},
	}
}

// errHelp is a command's way to have its help printed.
var errHelp = errors.New("help was asked for")

func main() {
	status, err := dispatch(os.Args[1:])
	if err != nil {
		warn("%v", err)
	}
	os.Exit(status)
}

func dispatch(arguments []string) (int, error) {
	if len(arguments) == 0 {
		fmt.Fprint(os.Stderr, overview())
		return statusUsage, nil
	}
	c, err := findCommand(arguments[0])
	if err != nil {
		return statusUsage, err
	}
	status, err := 0, errHelp
	if len(arguments) == 1 || !isHelpFlag(arguments[1]) {
		status, err = c.run(arguments[1:])
	}
	if errors.Is(err, errHelp) {
		fmt.Print(c.help())
		return 0, nil
	}
	return status, err
}

func findCommand(name string) (command, error) {
	switch {
	case isHelpFlag(name):
		name = "help"
	case name == "--version" || name == "-V":
		name = "version"
	}
	var names []string
	for _, c := range commands() {
		if c.name == name {
			return c, nil
		}
		names = append(names, c.name)
	}
	if strings.HasPrefix(name, "-") || strings.Contains(name, "/") {
		return command{}, fmt.Errorf("unknown command %q; to check a program, start with: hsasan run %s", name, name)
	}
	return command{}, fmt.Errorf("unknown command %q; the nearest is %s", name, options.Nearest(name, names))
}

func isHelpFlag(argument string) bool {
	return argument == "-h" || argument == "--help" || argument == "-help"
}

func versionCommand(arguments []string) (int, error) {
	if len(arguments) > 0 {
		return statusUsage, errors.New("version takes no arguments")
	}
	fmt.Printf("hsasan %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return 0, nil
}

func warn(format string, arguments ...any) {
	fmt.Fprintf(os.Stderr, "hsasan: "+format+"\n", arguments...)
}
