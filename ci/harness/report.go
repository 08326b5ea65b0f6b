package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Leak is the Kind of a leak report.
const Leak = "leak"

// Report is the text of one report. Its methods are assertions. Those that take a marker look for
// the source line with the comment "// @marker", in the program, its headers or its libraries.
type Report struct {
	Kind string
	Text string

	summary string
	run     Result
}

// Says asserts that the report holds each text.
func (r Report) Says(texts ...string) Report {
	r.run.t.Helper()
	for _, text := range texts {
		r.run.check(strings.Contains(r.Text, text), "want %q in the report", text)
	}
	return r
}

// Summary asserts that the SUMMARY line names the marked line.
func (r Report) Summary(marker string) Report {
	r.run.t.Helper()
	location := r.run.Location(marker)
	r.run.check(names(r.summary, location), "want %s (@%s) in the summary", location, marker)
	return r
}

// Access asserts that the report's first stack holds the marked line.
func (r Report) Access(marker string) Report {
	r.run.t.Helper()
	stacks := r.stacks()
	location := r.run.Location(marker)
	r.run.check(len(stacks) > 0 && names(stacks[0].frames, location), "want %s (@%s) in the first stack", location, marker)
	return r
}

// Allocated asserts that an allocation or pinning stack holds the marked line.
func (r Report) Allocated(marker string) Report {
	r.run.t.Helper()
	return r.Stack(`\b(allocated|pinned) (by|from)`, marker)
}

// Freed asserts that a free or unpinning stack holds the marked line.
func (r Report) Freed(marker string) Report {
	r.run.t.Helper()
	return r.Stack(`\b(freed|unpinned) by`, marker)
}

// Launched asserts that a kernel's launch stack holds the marked line.
func (r Report) Launched(marker string) Report {
	r.run.t.Helper()
	return r.Stack(`\blaunched\b`, marker)
}

// Stack asserts that the marked line is in a stack whose heading matches the regular expression.
func (r Report) Stack(heading, marker string) Report {
	r.run.t.Helper()
	pattern, location := regexp.MustCompile(heading), r.run.Location(marker)
	found := slices.ContainsFunc(r.stacks(), func(s stack) bool {
		return pattern.MatchString(s.heading) && names(s.frames, location)
	})
	r.run.check(found, "want %s (@%s) in a stack under %q", location, marker, heading)
	return r
}

// Location is the base name and number of the one line that bears the marker, as in "copy.c:42".
func (r Result) Location(marker string) string {
	r.t.Helper()
	pattern := regexp.MustCompile(`(//|/\*|#)(.*\s)?@` + regexp.QuoteMeta(marker) + `(\s|$)`)
	var locations []string
	for _, source := range slices.Compact(slices.Sorted(slices.Values(r.sources))) {
		content, err := os.ReadFile(source)
		require.NoError(r.t, err)
		for i, line := range strings.Split(string(content), "\n") {
			if pattern.MatchString(line) {
				locations = append(locations, fmt.Sprintf("%s:%d", filepath.Base(source), i+1))
			}
		}
	}
	require.Len(r.t, locations, 1, "lines marked @%s in %v", marker, r.sources)
	return locations[0]
}

// stack is a run of frames and the line above them.
type stack struct{ heading, frames string }

var frameLine = regexp.MustCompile(`^\s*#(\d+) 0x`)

func (r Report) stacks() []stack {
	var stacks []stack
	previous := ""
	for line := range strings.Lines(r.Text) {
		if frame := frameLine.FindStringSubmatch(line); frame != nil {
			if frame[1] == "0" || len(stacks) == 0 {
				stacks = append(stacks, stack{heading: previous})
			}
			stacks[len(stacks)-1].frames += line
		}
		previous = line
	}
	return stacks
}

func names(text, location string) bool {
	return regexp.MustCompile(`[\s/]` + regexp.QuoteMeta(location) + `\b`).MatchString(text)
}
