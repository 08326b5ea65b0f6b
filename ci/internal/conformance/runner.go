package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A row is one library's sample, and what has become of it.
type row struct {
	*workspace
	noCode   bool // for the architecture
	sample   []test
	tooLarge []string // routines

	mu        sync.Mutex
	err       error // why tests could not be run
	counts    [outcomes]int
	failures  []result
	cpuTime   time.Duration
	processes int
}

func (r *row) routines() int {
	routines := map[string]bool{}
	for _, t := range r.sample {
		routines[t.routine] = true
	}
	return len(routines)
}

// runRows runs every sample, with at most jobs programs at once.
func runRows(ctx context.Context, rows []*row, jobs int, progress *progress) {
	for _, r := range rows {
		progress.total += len(r.sample)
	}
	var all sync.WaitGroup
	slots := make(chan struct{}, jobs)
	for _, r := range rows {
		for _, batch := range batches(r.sample) {
			slots <- struct{}{}
			all.Go(func() {
				defer func() { <-slots }()
				if err := r.runBatch(ctx, batch, progress); ctx.Err() == nil {
					r.fail(err)
				}
			})
		}
	}
	all.Wait()
}

func (r *row) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

// runBatch starts the program again after each test that stops it.
func (r *row) runBatch(ctx context.Context, pending []test, progress *progress) error {
	program := pending[0].program
	for len(pending) > 0 && ctx.Err() == nil {
		r.mu.Lock()
		r.processes++
		name := fmt.Sprintf("process-%d.log", r.processes)
		r.mu.Unlock()
		log, err := os.Create(filepath.Join(r.directory, name))
		if err != nil {
			return err
		}

		line := r.commandFor(pending...)
		fmt.Fprintln(log, shellLine(line))
		a := attempt{pending: slices.Clone(pending), dialect: program.dialect, timeout: r.timeout, emit: func(result result) {
			path, err := r.record(result, name)
			r.fail(err)
			progress.show(r.library.name, result, path)
		}}
		var used time.Duration
		pending, used, err = a.run(ctx, line, log)
		r.mu.Lock()
		r.cpuTime += used
		r.mu.Unlock()
		if err := errors.Join(err, log.Close()); err != nil {
			return err
		}
	}
	return nil
}

// commandFor runs tests of one program.
func (w *workspace) commandFor(tests ...test) []string {
	names := make([]string, len(tests))
	for i, t := range tests {
		names[i] = t.name
	}
	return w.command(tests[0].program, tests[0].program.dialect.selection(names)...)
}

// A resultLine is one line of results.jsonl.
type resultLine struct {
	Test    string  `json:"test"`
	Routine string  `json:"routine"`
	Outcome string  `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
	Size    float64 `json:"size"`
	Seconds float64 `json:"cpu_seconds"`
}

// record counts a result and writes it down. For a failure, it returns the path of its log.
func (r *row) record(result result, processLog string) (failureLog string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[result.outcome]++
	if result.outcome.failed() {
		failureLog = filepath.Join(r.directory, fmt.Sprintf("failure-%d.log", len(r.failures)+1))
		text := fmt.Sprintf("%s: %s\n%s\n\nTo repeat it (its whole batch is in %s):\n%s\n\n%s",
			result.outcome, result.name, result.detail, processLog, shellLine(r.commandFor(result.test)), result.output)
		result.output = ""
		r.failures = append(r.failures, result)
		if err := os.WriteFile(failureLog, []byte(text), 0o644); err != nil {
			return "", err
		}
	} else {
		result.detail = ""
	}

	file, err := os.OpenFile(filepath.Join(r.directory, "results.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return "", err
	}
	line := resultLine{result.name, result.routine, result.outcome.String(), result.detail, result.size, result.cpuTime.Seconds()}
	return failureLog, errors.Join(json.NewEncoder(file).Encode(line), file.Close())
}
