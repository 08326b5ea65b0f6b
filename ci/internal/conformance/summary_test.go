package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func countedRow(name string, counts [outcomes]int) *row {
	r := &row{workspace: &workspace{library: &library{name: name}}, counts: counts}
	for _, count := range counts {
		r.sample = append(r.sample, make([]test, count)...)
	}
	return r
}

func TestVerdict(t *testing.T) {
	judge := func(counts [outcomes]int) error { return verdict([]*row{countedRow("x", counts)}) }
	assert.NoError(t, judge([outcomes]int{passed: 99, timedOut: 1, skipped: 50}))
	assert.ErrorContains(t, judge([outcomes]int{passed: 98, wrong: 1, skipped: 500}), "98 of 99 tests passed")
	assert.ErrorContains(t, judge([outcomes]int{passed: 5000, reported: 1}), "1 of the tests got a report")
	assert.ErrorContains(t, judge([outcomes]int{}), "no test ran")

	good, broken := countedRow("good", [outcomes]int{passed: 5}), countedRow("broken", [outcomes]int{})
	broken.err = errors.New("no listing")
	assert.ErrorContains(t, verdict([]*row{good, broken}), "broken: no listing")
	assert.ErrorContains(t, verdict([]*row{good, countedRow("shy", [outcomes]int{skipped: 2})}), "shy skipped all")
}

func TestSummary(t *testing.T) {
	counted := countedRow("a", [outcomes]int{passed: 1, wrong: 2, reported: 3, unsupported: 4, timedOut: 5, skipped: 6})
	counted.failures = []result{{test: test{name: "s.t"}, outcome: wrong, detail: "why"}}
	absent, cut := countedRow("b", [outcomes]int{}), countedRow("c", [outcomes]int{passed: 10})
	absent.noCode = true
	cut.sample = append(cut.sample, test{})

	assert.Equal(t, `gfx942, seed 2

| Library   | Routines |   Ran | Passed | Wrong | Reported | Unsupported | Timed out | Skipped | CPU s |
|-----------|---------:|------:|-------:|------:|---------:|------------:|----------:|--------:|------:|
| a         |        1 |    15 |      1 |     2 |        3 |           4 |         5 |       6 |     0 |
| c         |        1 |    10 |     10 |     0 |        0 |           0 |         0 |       0 |     0 |
| All       |        2 |    25 |     11 |     2 |        3 |           4 |         5 |       6 |     0 |

- b is left out: it has no code for gfx942.
- c did not run to its end.

Failures:

    a: wrong: s.t: why
`, summarize(settings{arch: "gfx942", seed: 2, share: 1}, []*row{counted, absent, cut}))
}
