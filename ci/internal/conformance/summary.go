package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// progress prints each failure at once, and a count every few seconds.
type progress struct {
	to    io.Writer
	total int

	mu           sync.Mutex
	done, failed int
	began, shown time.Time
}

func newProgress(to io.Writer) *progress { return &progress{to: to, began: time.Now()} }

func (p *progress) show(library string, r result, log string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	if r.outcome.failed() {
		p.failed++
		fmt.Fprintf(p.to, "%s: %s: %s\n    %s\n    %s\n", library, r.outcome, r.name, r.detail, log)
	}
	if time.Since(p.shown) >= 10*time.Second || p.done == p.total {
		p.shown = time.Now()
		fmt.Fprintf(p.to, "[%d/%d] %v, %d failed; at %s %s\n",
			p.done, p.total, time.Since(p.began).Round(time.Second), p.failed, library, r.routine)
	}
}

func listSample(to io.Writer, rows []*row) error {
	var problems []error
	for _, r := range rows {
		for _, t := range r.sample {
			fmt.Fprintf(to, "%s\t%s\t%.3g\t%s\n", r.library.name, t.routine, t.size, t.name)
		}
		problems = append(problems, r.problem())
	}
	return errors.Join(problems...)
}

func (r *row) problem() error {
	if r.err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.library.name, r.err)
}

// A tally is one line of the table.
type tally struct {
	routines int
	counts   [outcomes]int
	cpuTime  time.Duration
}

func tallyOf(rows ...*row) tally {
	var t tally
	for _, r := range rows {
		t.routines += r.routines()
		t.cpuTime += r.cpuTime
		for o, count := range r.counts {
			t.counts[o] += count
		}
	}
	return t
}

// ran leaves out the tests that their library skipped.
func (t tally) ran() int {
	return t.counts[passed] + t.counts[wrong] + t.counts[reported] + t.counts[unsupported] + t.counts[timedOut]
}

func (t tally) line(name string) string {
	c := t.counts
	return fmt.Sprintf("| %-9s | %8d | %5d | %6d | %5d | %8d | %11d | %9d | %7d | %5.0f |\n",
		name, t.routines, t.ran(), c[passed], c[wrong], c[reported], c[unsupported], c[timedOut], c[skipped], t.cpuTime.Seconds())
}

const maxListedFailures = 20 // for each library

// summarize gives the table and the failures, in Markdown.
func summarize(s settings, rows []*row) string {
	var table, notes, failures strings.Builder
	fmt.Fprintf(&table, "%s, seed %d", s.arch, s.seed)
	if s.share != 1 {
		fmt.Fprintf(&table, ", %g of the default sample", s.share)
	}
	if len(s.hsasan) > 0 {
		fmt.Fprintf(&table, ", with `%s`", strings.Join(s.hsasan, " "))
	}
	table.WriteString("\n\n| Library   | Routines |   Ran | Passed | Wrong | Reported | Unsupported | Timed out | Skipped | CPU s |\n")
	table.WriteString("|-----------|---------:|------:|-------:|------:|---------:|------------:|----------:|--------:|------:|\n")
	for _, r := range rows {
		name := r.library.name
		if r.noCode {
			fmt.Fprintf(&notes, "- %s is left out: it has no code for %s.\n", name, s.arch)
			continue
		}
		t := tallyOf(r)
		table.WriteString(t.line(name))
		if missing := len(r.sample) - t.ran() - t.counts[skipped]; r.err != nil || missing > 0 {
			fmt.Fprintf(&notes, "- %s did not run to its end.\n", name)
		}
		if len(r.tooLarge) > 0 {
			fmt.Fprintf(&notes, "- %s has only tests that are too large for `%s`.\n", name, strings.Join(r.tooLarge, "`, `"))
		}
		for i, failure := range r.failures {
			if i == maxListedFailures {
				fmt.Fprintf(&failures, "    %s: and %d more\n", name, len(r.failures)-i)
				break
			}
			fmt.Fprintf(&failures, "    %s: %s: %s: %s\n", name, failure.outcome, failure.name, failure.detail)
		}
	}
	table.WriteString(tallyOf(rows...).line("All"))
	if notes.Len() > 0 {
		table.WriteString("\n" + notes.String())
	}
	if failures.Len() > 0 {
		table.WriteString("\nFailures:\n\n" + failures.String())
	}
	return table.String()
}

const requiredPercent = 99

// verdict says how a run falls short of the standard, if it does.
func verdict(rows []*row) error {
	var problems []error
	for _, r := range rows {
		problems = append(problems, r.problem())
		if len(r.sample) > 0 && r.counts[skipped] == len(r.sample) {
			problems = append(problems, fmt.Errorf("%s skipped all its tests", r.library.name))
		}
	}
	t := tallyOf(rows...)
	if t.ran() == 0 {
		problems = append(problems, errors.New("no test ran"))
	}
	if t.counts[reported] > 0 {
		problems = append(problems, fmt.Errorf("%d of the tests got a report", t.counts[reported]))
	}
	if 100*t.counts[passed] < requiredPercent*t.ran() {
		problems = append(problems, fmt.Errorf("%d of %d tests passed, which is under %d%%", t.counts[passed], t.ran(), requiredPercent))
	}
	return errors.Join(problems...)
}
