package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report/record"
	"github.com/hsasan/hsasan/interposer/report/suppress"
)

// Sink takes a process's findings to wherever its options send them. It is safe for concurrent use.
type Sink struct {
	options  options.Options
	recorder recorder
	rules    suppress.List // the user's
	builtin  suppress.List
	reported atomic.Bool

	mu         sync.Mutex
	console    console
	files      files
	bugs       []*bug // in the order of their first report
	byID       map[string]*bug
	suppressed map[*suppress.Rule]int
	outcomes   map[any]outcome // by the keys of EmitAs
	gaveUp     map[string]bool // the ids of what was unsupported
	closed     bool
}

// bug is the occurrences of one finding.
type bug struct {
	id      string
	summary string
	count   int
}

// outcome is what became of a report: one of the two is set.
type outcome struct {
	bug  *bug
	rule *suppress.Rule
}

// maxOutcomes bounds the keys that are remembered.
const maxOutcomes = 1 << 16

// Open reads the suppressions, and creates the json and sarif files. Its errors are the user's to fix.
func Open(o options.Options, getenv func(string) string) (*Sink, error) {
	if err := o.ResolvePaths(getenv); err != nil {
		return nil, err
	}
	process := record.ThisProcess(getenv)
	s := &Sink{
		options:    o,
		recorder:   recorder{process: process, root: SourceRoot(o.SourceRoot)},
		console:    newConsole(o, process, getenv),
		files:      files{json: process.Expand(o.JSON), sarif: process.Expand(o.SARIF), run: getenv(record.RunVariable)},
		byID:       make(map[string]*bug),
		suppressed: make(map[*suppress.Rule]int),
		outcomes:   make(map[any]outcome),
		gaveUp:     make(map[string]bool),
	}
	if o.SourceRoot == "" {
		s.recorder.root = FindSourceRoot()
	}
	var err error
	if o.DefaultSuppressions {
		if s.builtin, err = builtinRules(); err != nil {
			return nil, err
		}
	}
	if o.Suppressions != "" {
		if s.rules, err = suppress.Load(o.Suppressions, kindNames()); err != nil {
			return nil, fmt.Errorf("suppressions: %w", err)
		}
	}
	if err := s.files.create(); err != nil {
		return nil, err
	}
	return s, nil
}

// Emit writes a report, or counts it if it is a duplicate. It reports false if it is suppressed.
func (s *Sink) Emit(r *Report) bool { return s.EmitAs(nil, r) }

// EmitAs is Emit, and remembers the outcome for Repeat. The key is a comparable value, or nil for none.
// Reports with equal keys must agree in their kind, accesses, kernels, stacks and the owner of their memory,
// and in the size of an access that starts exactly at its buffer's end.
func (s *Sink) EmitAs(key any, r *Report) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := outcome{rule: s.ruleFor(r)}
	if result.rule == nil {
		result.bug = s.bugFor(r)
	}
	if key != nil {
		if len(s.outcomes) >= maxOutcomes {
			clear(s.outcomes)
		}
		s.outcomes[key] = result
	}
	return s.count(result)
}

// Repeat counts a finding whose key EmitAs has seen, and returns what that returned.
// It spares the caller describing and symbolizing a report that will not be printed.
func (s *Sink) Repeat(key any) (reported, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result, known := s.outcomes[key]
	return known && s.count(result), known
}

func (s *Sink) count(result outcome) (reported bool) {
	if result.rule != nil {
		s.suppressed[result.rule]++
		return false
	}
	result.bug.count++
	return true
}

func (s *Sink) ruleFor(r *Report) *suppress.Rule {
	if len(s.rules) > 0 {
		if rule := s.rules.Match(r.subject(s.recorder.root)); rule != nil {
			return rule
		}
	}
	return r.builtinRule(s.builtin)
}

// bugFor writes the report if its bug is new.
func (s *Sink) bugFor(r *Report) *bug {
	s.reported.Store(true)
	id := r.identity(s.recorder.root)
	if known := s.byID[id]; known != nil {
		return known
	}
	text := s.printer()
	s.byID[id] = &bug{id: id, summary: text.summary(r.Kind, r.blamed())}
	s.bugs = append(s.bugs, s.byID[id])
	// Files come first: whoever sees the text may kill the process.
	if s.files.wanted() {
		s.check(s.files.write([]record.Record{s.recorder.report(id, r)}))
	}
	text.report(r)
	s.console.write(text.String())
	return s.byID[id]
}

// Unsupported writes why the program cannot be checked. The report's Detail is a whole sentence.
// It returns false if the user has suppressed it, which only NoCodeForGPU allows, and only by name.
func (s *Sink) Unsupported(r *Report) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	subject := r.subject(s.recorder.root)
	if subject.NeedsKind = true; r.Kind == NoCodeForGPU && s.suppresses(subject) {
		return false
	}
	if id := r.identity(s.recorder.root); !s.gaveUp[id] {
		s.gaveUp[id] = true
		s.check(s.files.write([]record.Record{s.recorder.unsupported(id, r)}))
		text := s.printer()
		text.unsupported(r)
		s.console.write(text.String())
	}
	return true
}

// Leaks writes the leaks that are not suppressed, the largest first, and reports whether there were any.
func (s *Sink) Leaks(leaks []Leak) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaks = slices.DeleteFunc(slices.Clone(leaks), func(l Leak) bool { return s.suppresses(l.subject(s.recorder.root)) })
	if len(leaks) == 0 {
		return false
	}
	s.reported.Store(true)
	slices.SortStableFunc(leaks, func(a, b Leak) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if s.files.wanted() {
		s.check(s.files.write(mapped(leaks, func(l Leak) record.Record {
			return s.recorder.leak(l.identity(s.recorder.root), l)
		})))
	}
	text := s.printer()
	text.leaks(leaks)
	s.console.write(text.String())
	return true
}

// Notice writes one message that is not a finding.
func (s *Sink) Notice(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aside(s.console.noticeText(strings.TrimRight(fmt.Sprintf(format, args...), "\n")))
}

// aside writes what is not worth a file of its own when standard error is gone.
func (s *Sink) aside(text string) {
	if text != "" && !s.console.isCutOff() {
		s.console.write(text)
	}
}

// GuardStderr keeps text off descriptor 2 whenever the function says that it is not standard error.
// Findings then go to "hsasan run", or else to hsasan.log.PID. Call it before any output.
func (s *Sink) GuardStderr(hasStderr func() bool) {
	s.console.hasStderr, s.console.collected, s.files.cutOff = hasStderr, s.files.collected, s.console.isCutOff
}

// Text writes a block as it is.
func (s *Sink) Text(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text != "" {
		s.console.write(text)
	}
}

// Progress shows a status line on a terminal, until the next output. An empty line clears it.
func (s *Sink) Progress(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.console.status(line)
	}
}

// Reported reports whether any finding was not suppressed.
func (s *Sink) Reported() bool { return s.reported.Load() }

// Close writes the counts and the closing summary, once. The caller does the exiting.
func (s *Sink) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.console.status("")
	var repeats []record.Record
	for _, b := range s.bugs {
		if b.count > 1 {
			repeats = append(repeats, s.recorder.header(record.TypeRepeats, b.id, b.count-1))
		}
	}
	if len(repeats) > 0 {
		s.check(s.files.write(repeats))
	}
	s.check(s.files.close())
	s.aside(s.suppressionsUsed() + s.closingSummary())
}

func (s *Sink) closingSummary() string {
	if len(s.bugs) == 0 {
		return ""
	}
	if s.options.HaltOnError {
		return fmt.Sprintf("==%d==ABORTING\n", s.console.pid)
	}
	total, list := 0, ""
	for _, b := range s.bugs {
		total += b.count
		list += fmt.Sprintf("\n    %s: %s", plural(b.count, "time"), b.summary)
	}
	return s.console.noticeText(fmt.Sprintf("%s, %s in all:%s", plural(len(s.bugs), "distinct bug"), plural(total, "error"), list))
}

func (s *Sink) suppressionsUsed() string {
	if len(s.suppressed) == 0 || s.options.Verbosity == 0 {
		return ""
	}
	message := "suppressions used:"
	for _, rule := range slices.Concat(s.rules, s.builtin) {
		if count := s.suppressed[rule]; count > 0 {
			message += fmt.Sprintf("\n    %s: %s", plural(count, "time"), printable(rule.Text))
			if slices.Contains(s.builtin, rule) {
				message += " (built in)"
			}
		}
	}
	return s.console.noticeText(message)
}

func (s *Sink) suppresses(subject suppress.Subject) bool {
	rule := s.rules.Match(subject)
	if rule != nil {
		s.suppressed[rule]++
	}
	return rule != nil
}

func (s *Sink) printer() *printer {
	return &printer{
		pid: s.console.pid, color: s.console.colored(), root: s.recorder.root,
		printSuppression: s.options.PrintSuppressions,
	}
}

// check says that a file could not be written. The run goes on, since the text still has the report.
func (s *Sink) check(err error) {
	if err != nil {
		s.console.write(s.console.noticeText(err.Error()))
	}
}
