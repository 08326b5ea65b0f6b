package selftest

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/interposer/report/record"
)

// Outcome is what a run of a bug showed.
type Outcome string

// The outcomes.
const (
	Line   Outcome = "line"
	Fault  Outcome = "fault"
	Canary Outcome = "canary"
	Missed Outcome = "missed"
	Failed Outcome = "failed" // it ended badly, with no report
	Wrong  Outcome = "wrong"  // the report is of another kind, or there are several
)

// rank is higher for an outcome that tells the user more.
func (o Outcome) rank() int { return map[Outcome]int{Line: 3, Fault: 2, Canary: 2, Missed: 1}[o] }

// Mode is a column of the table.
type Mode struct {
	Title    string
	Flags    []string
	expected func(*Case) Outcome
}

// Modes lists the columns for a device that checks every access, or for one that acts as hardware does.
func Modes(exact bool) []Mode {
	line := func(*Case) Outcome { return Line }
	if exact {
		return []Mode{{"Mock", nil, line}}
	}
	return []Mode{
		{"Real", []string{"--guard=none", "--precheck=none"}, func(c *Case) Outcome { return c.plain }},
		{"Real, `guard=end`", []string{"--guard=end", "--guard-align=4", "--precheck=none"}, func(c *Case) Outcome { return c.guarded }},
		{"Real, `precheck`", []string{"--guard=none", "--precheck=all"}, line},
	}
}

// Run is how one process ended.
type Run struct {
	Reports        []record.Record
	Stdout, Stderr string
	Err            error // for any exit status but 0
}

// Runner runs cases under hsasan, in a process of their own.
type Runner func(flags []string, cases []Case, bug bool) Run

func (r *Run) isClean() bool {
	return r.Err == nil && len(r.Reports) == 0 && strings.HasSuffix(r.Stdout, finished+"\n")
}

func (r *Run) outcome(c *Case) Outcome {
	switch {
	case r.isClean():
		return Missed
	case len(r.Reports) == 0 || r.Reports[0].Unsupported:
		return Failed
	case len(r.Reports) > 1 || r.Reports[0].Kind != c.Kind:
		return Wrong
	}
	switch found := &r.Reports[0]; {
	case found.Lane != nil && found.Location != nil && strings.HasSuffix(found.Location.File, "selftest.hip") && found.Location.Line > 0:
		return Line
	case found.Lane != nil:
		return Wrong
	case strings.Contains(found.Message, "fault"):
		return Fault
	}
	return Canary
}

func (r *Run) output() string {
	const mostLines = 40
	lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
	text := strings.Join(lines[:min(len(lines), mostLines)], "\n")
	if r.Err != nil {
		text += "\n" + r.Err.Error()
	}
	return strings.TrimSpace(text)
}

// Result is what a device showed.
type Result struct {
	Device string
	cases  []Case
	modes  []Mode
	twins  []Run   // for each mode
	bugs   [][]Run // for each case and mode
}

// Test runs the twins and then the bugs, some at a time. It fails if not even the first twins could start.
func Test(run Runner, cases []Case, modes []Mode, atOnce int) (*Result, error) {
	r := &Result{cases: cases, modes: modes, bugs: make([][]Run, len(cases))}
	for _, mode := range modes {
		twins := run(flagsFor(mode, cases), cases, false)
		if r.Device == "" {
			if r.Device, _, _ = strings.Cut(twins.Stdout, "\n"); r.Device == "" {
				return nil, fmt.Errorf("the self-test cannot start:\n%s", twins.output())
			}
		}
		r.twins = append(r.twins, twins)
	}
	var runs sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for i := range cases {
		r.bugs[i] = make([]Run, len(modes))
		for j, mode := range modes {
			slots <- struct{}{}
			runs.Go(func() {
				r.bugs[i][j] = run(flagsFor(mode, cases[i:i+1]), cases[i:i+1], true)
				<-slots
			})
		}
	}
	runs.Wait()
	return r, nil
}

func flagsFor(mode Mode, cases []Case) []string {
	flags := slices.Clone(mode.Flags)
	for _, c := range cases {
		if c.flag != "" {
			flags = append(flags, c.flag)
		}
	}
	return flags
}

// Markdown gives the table, a verdict, and the output of each run that did worse than the manual says. It reports whether none did.
func (r *Result) Markdown() (text string, passed bool) {
	var titles, details []string
	for j, mode := range r.modes {
		titles = append(titles, mode.Title)
		if !r.twins[j].isClean() {
			details = append(details, detail("The correct twins", mode, &r.twins[j]))
		}
	}
	twins := "No correct twin was reported."
	if details != nil {
		twins = "**The correct twins did not all pass.**"
	}
	text = row("A kernel that", titles) + "|---" + strings.Repeat("|---", len(titles)) + "|\n"
	worse, others := 0, 0
	for i := range r.cases {
		c := &r.cases[i]
		var cells []string
		for j, mode := range r.modes {
			found, expected := r.bugs[i][j].outcome(c), mode.expected(c)
			switch {
			case found.rank() < expected.rank():
				worse++
				cells = append(cells, fmt.Sprintf("**%s**, not %s", found, expected))
				details = append(details, detail("`"+c.Name+"`", mode, &r.bugs[i][j]))
			case found != expected:
				others++
				cells = append(cells, fmt.Sprintf("%s, not %s", found, expected))
			default:
				cells = append(cells, string(found))
			}
		}
		text += row(c.Text, cells)
	}
	all := len(r.cases) * len(r.modes)
	text += fmt.Sprintf("\n%d of %d results are as the manual says, %d are worse and %d are different but no worse. %s\n",
		all-worse-others, all, worse, others, twins)
	return text + strings.Join(details, ""), details == nil
}

func row(first string, cells []string) string {
	return "| " + first + " | " + strings.Join(cells, " | ") + " |\n"
}

func detail(what string, mode Mode, run *Run) string {
	output := run.output()
	if output == "" {
		return fmt.Sprintf("\n%s, under %q, printed nothing.\n", what, mode.Title)
	}
	return fmt.Sprintf("\n%s, under %q:\n\n    %s\n", what, mode.Title, strings.ReplaceAll(output, "\n", "\n    "))
}
