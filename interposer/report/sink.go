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
	rules    suppress.List
	reported atomic.Bool

	mu         sync.Mutex
	console    console
	files      files
	bugs       []*bug // in the order of their first report
	byID       map[string]*bug
	suppressed map[*suppress.Rule]int
	closed     bool
}

// bug is the occurrences of one finding.
type bug struct {
	id      string
	summary string
	count   int
}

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
	}
	if o.SourceRoot == "" {
		s.recorder.root = FindSourceRoot()
	}
	if o.Suppressions != "" {
		var err error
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
func (s *Sink) Emit(r *Report) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suppresses(r.subject) {
		return false
	}
	s.reported.Store(true)
	id := r.identity(s.recorder.root)
	if known := s.byID[id]; known != nil {
		known.count++
		return true
	}
	text := s.printer()
	s.byID[id] = &bug{id: id, summary: text.summary(r.Kind, r.blamed()), count: 1}
	s.bugs = append(s.bugs, s.byID[id])
	// Files come first: whoever sees the text may kill the process.
	if s.files.wanted() {
		s.check(s.files.write([]record.Record{s.recorder.report(id, r)}))
	}
	text.report(r)
	s.console.write(text.String())
	return true
}

// Leaks writes the leaks that are not suppressed, the largest first, and reports whether there were any.
func (s *Sink) Leaks(leaks []Leak) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaks = slices.DeleteFunc(slices.Clone(leaks), func(l Leak) bool { return s.suppresses(l.subject) })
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
	s.Text(s.console.noticeText(strings.TrimRight(fmt.Sprintf(format, args...), "\n")))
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
	if text := s.suppressionsUsed() + s.closingSummary(); text != "" {
		s.console.write(text)
	}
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
	for _, rule := range s.rules {
		if count := s.suppressed[rule]; count > 0 {
			message += fmt.Sprintf("\n    %s: %s", plural(count, "time"), printable(rule.Text))
		}
	}
	return s.console.noticeText(message)
}

func (s *Sink) suppresses(subject func(SourceRoot) suppress.Subject) bool {
	if len(s.rules) == 0 {
		return false
	}
	rule := s.rules.Match(subject(s.recorder.root))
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
