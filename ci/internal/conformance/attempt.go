package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// An outcome is how a test ended. Of two, the greater stands.
type outcome int

const (
	running outcome = iota
	passed
	skipped // by the library itself
	wrong   // it failed or crashed
	timedOut
	unsupported
	reported
	outcomes
)

func (o outcome) String() string {
	return [...]string{"running", "passed", "skipped", "wrong", "timed out", "unsupported", "reported"}[o]
}

func (o outcome) failed() bool { return o >= wrong }

// A result is what became of one test.
type result struct {
	test
	outcome outcome
	detail  string // one line on a failure
	output  string
	cpuTime time.Duration
}

func (r *result) worsen(o outcome, detail string) {
	if o > r.outcome {
		r.outcome, r.detail = o, detail
	}
}

// Exit statuses of `hsasan run`.
const (
	statusUnsupported = 3
	statusReported    = 86 // our choice, since test programs exit 1 when a test fails
)

const (
	startupTime   = 2 * time.Minute // of CPU, the least that a program gets to reach its first test
	wallFactor    = 10              // a deadlock uses no CPU, so it ends after this many times the limit
	maxTestOutput = 256 << 10
	maxLog        = 16 << 20
)

// An attempt is one process, which runs a batch until the end, or until a test stops it.
type attempt struct {
	pending []test
	dialect dialect
	timeout time.Duration
	emit    func(result)

	current *result
	// last is held back until another test ends, since what stops the program outside any test is
	// put down to it: a report at exit, for one.
	last       *result
	output     strings.Builder
	kept       boundedWriter
	sawFailure bool
	sawReport  bool
	complaint  string // hsasan's latest message

	clock   func() time.Duration
	cpuMark time.Duration
	began   time.Time
}

var (
	reportSummary = regexp.MustCompile(`SUMMARY: (?:Address|Leak|Thread|Memory)Sanitizer: (.*)`)
	hsasanMessage = regexp.MustCompile(`^(?:==\d+==)? ?(?:ERROR: )?hsasan: (.*)`)
	colour        = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// run gives at least one test a result, and returns the tests that still have none, and the CPU time used.
func (a *attempt) run(ctx context.Context, line []string, log io.Writer) ([]test, time.Duration, error) {
	p, err := startProcess(ctx, line)
	if err != nil {
		return nil, 0, err
	}
	defer p.kill()
	a.clock = p.cpuTime
	a.mark()
	a.advance()

	whole := boundedWriter{log, maxLog}
	watchdog := time.NewTicker(min(a.timeout/4, time.Second))
	defer watchdog.Stop()
	overdue := ""
	for {
		select {
		case line, open := <-p.lines:
			if !open {
				a.clock = p.finalTime
				if ctx.Err() == nil {
					a.conclude(p.state, overdue)
				}
				return a.pending, p.finalTime(), ctx.Err()
			}
			whole.writeLine(line)
			if overdue == "" {
				a.read(colour.ReplaceAllString(line, ""))
			}
		case <-watchdog.C:
			if overdue == "" {
				overdue = a.overdue()
			}
			if overdue != "" {
				p.kill()
			}
		}
	}
}

// overdue says which limit has passed, if any.
func (a *attempt) overdue() string {
	limit := a.timeout
	if a.current == nil && a.last == nil {
		limit = max(limit, startupTime)
	}
	switch {
	case a.clock()-a.cpuMark > limit:
		return fmt.Sprintf("over %v of CPU time", limit)
	case time.Since(a.began) > wallFactor*limit:
		return fmt.Sprintf("no end after %v", wallFactor*limit)
	}
	return ""
}

// mark starts a new stretch of time and output.
func (a *attempt) mark() {
	a.cpuMark, a.began = a.clock(), time.Now()
	a.output.Reset()
	a.kept = boundedWriter{&a.output, maxTestOutput}
}

func (a *attempt) read(line string) {
	e, isEvent := a.dialect.parse(line)
	if isEvent && e.outcome == running {
		a.begin(e.test)
		a.mark()
	}
	a.kept.writeLine(line)

	if match := hsasanMessage.FindStringSubmatch(line); match != nil {
		a.complaint = match[1]
	}
	if match := reportSummary.FindStringSubmatch(line); match != nil {
		if suspect := a.suspect(); suspect != nil {
			suspect.worsen(reported, match[1])
			a.sawReport = true
		}
	}
	if isEvent && e.outcome != running {
		a.judge(e, line)
	}
}

func (a *attempt) judge(e event, line string) {
	detail := ""
	if e.outcome.failed() {
		a.sawFailure, detail = true, "the library's check failed"
	}
	switch a.dialect.style() {
	case oneTestEach:
		a.current.worsen(e.outcome, strings.TrimSpace(line))
		return
	case reportsAfterwards:
		a.begin(e.test)
	}
	if a.current != nil && a.current.name == e.test {
		a.current.worsen(e.outcome, detail)
		a.end()
		a.advance()
	}
}

// begin makes a pending test the current one.
func (a *attempt) begin(name string) {
	i := slices.IndexFunc(a.pending, func(t test) bool { return t.name == name })
	switch {
	case i < 0:
	case a.current == nil:
		a.current = &result{test: a.pending[i]}
	default:
		a.current.test = a.pending[i] // the program's order was not the listing's
	}
}

// advance assumes the next test to be under way, in a program that does not say so.
func (a *attempt) advance() {
	if a.dialect.style() != announcesTests && len(a.pending) > 0 {
		a.begin(a.pending[0].name)
	}
}

func (a *attempt) end() {
	a.current.output, a.current.cpuTime = a.output.String(), a.clock()-a.cpuMark
	a.pending = slices.DeleteFunc(a.pending, func(t test) bool { return t.name == a.current.name })
	if a.last != nil {
		a.emit(*a.last)
	}
	a.last, a.current = a.current, nil
	a.mark()
}

func (a *attempt) suspect() *result {
	if a.current != nil {
		return a.current
	}
	return a.last
}

// conclude accounts for how the process ended.
func (a *attempt) conclude(state *os.ProcessState, overdue string) {
	ending, detail := wrong, "the program ended with "+state.String()
	switch status := state.ExitCode(); {
	case overdue != "":
		ending, detail = timedOut, overdue
	case status == statusReported && !a.sawReport:
		ending, detail = reported, "see hsasan's log"
	case status == statusUnsupported:
		ending, detail = unsupported, a.complaint
	case status == 0, status == 1 && a.sawFailure, status == statusReported:
		ending = running // nothing more than the output has shown
	}

	switch {
	case a.current != nil:
		a.current.worsen(ending, detail)
		if a.current.outcome == running {
			a.current.worsen(wrong, "the program ended without giving a result")
		}
		a.end()
	case a.last != nil:
		a.last.worsen(ending, detail+", after the test")
		a.last.output += a.output.String()
	default:
		if ending == running {
			ending, detail = wrong, "the program did not run it"
		}
		for _, t := range a.pending {
			a.emit(result{test: t, outcome: ending, detail: detail + ", before any test", output: a.output.String()})
		}
		a.pending = nil
		return
	}
	a.emit(*a.last)
}
