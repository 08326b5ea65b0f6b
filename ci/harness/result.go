package harness

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Result is a finished run. Its methods are assertions, which end the test when they fail.
type Result struct {
	Stdout, Stderr string
	ExitCode       int            // -1 after a signal
	Signal         syscall.Signal // 0 unless a signal ended the run

	t       testing.TB
	command string
	sources []string
}

// String is the whole run, for failure messages.
func (r Result) String() string {
	status := fmt.Sprint("exit status ", r.ExitCode)
	if r.Signal != 0 {
		status = "signal: " + r.Signal.String()
	}
	return fmt.Sprintf("%s\n%s\n--- stdout\n%s--- stderr\n%s", r.command, status, r.Stdout, r.Stderr)
}

// Clean asserts exit status 0 and nothing on stderr.
func (r Result) Clean() Result {
	r.t.Helper()
	r.check(r.ExitCode == 0 && r.Stderr == "", "want a clean run")
	return r
}

// Exits asserts the exit status.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	r.check(r.ExitCode == code, "want exit status %d", code)
	return r
}

// Prints asserts that stdout holds each text.
func (r Result) Prints(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.Stdout, text), "want %q on stdout", text)
	}
	return r
}

// Says asserts that stderr holds each text.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.Stderr, text), "want %q on stderr", text)
	}
	return r
}

// NoReport asserts that there is no report, though there may be notices.
func (r Result) NoReport() Result {
	r.t.Helper()
	r.check(len(r.Reports()) == 0, "want no report")
	return r
}

// Report asserts exit status 1 and exactly one report, whose summary names kind.
func (r Result) Report(kind string) Report {
	r.t.Helper()
	reports := r.Reports()
	r.check(len(reports) == 1 && reports[0].Kind == kind, "want exactly one report, of %s", kind)
	r.Exits(1)
	return reports[0]
}

// Leaks asserts exit status 1 and only a leak report, with these totals.
func (r Result) Leaks(bytes, allocations int) Report {
	r.t.Helper()
	return r.Report(Leak).Says(fmt.Sprintf("%d byte(s) leaked in %d allocation(s)", bytes, allocations))
}

var (
	errorLine   = regexp.MustCompile(`(?m)^==\d+==ERROR: \w+Sanitizer`)
	summaryLine = regexp.MustCompile(`(?m)^SUMMARY: \w+Sanitizer: (\S+)(.*)$`)
)

// Reports lists the reports on stderr, and asserts nothing.
func (r Result) Reports() []Report {
	var reports []Report
	starts := errorLine.FindAllStringIndex(r.Stderr, -1)
	for i, start := range starts {
		end := len(r.Stderr)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		report := Report{Text: r.Stderr[start[0]:end], run: r}
		if summary := summaryLine.FindStringSubmatch(report.Text); summary != nil {
			report.Kind, report.summary = summary[1], summary[0]
			if strings.Contains(summary[2], "byte(s) leaked") {
				report.Kind = Leak
			}
		}
		reports = append(reports, report)
	}
	return reports
}

func (r Result) check(ok bool, format string, arguments ...any) {
	r.t.Helper()
	if !ok {
		require.FailNow(r.t, fmt.Sprintf(format, arguments...), "%s", r)
	}
}
