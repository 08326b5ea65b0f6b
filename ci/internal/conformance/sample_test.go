package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// population has routines with these numbers of tests.
func population(counts ...int) []test {
	var tests []test
	for routine, count := range counts {
		for i := range count {
			tests = append(tests, test{name: fmt.Sprintf("%d.%04d", routine, i), routine: fmt.Sprint(routine)})
		}
	}
	return tests
}

func perRoutine(tests []test) map[string]int {
	counts := map[string]int{}
	for _, t := range tests {
		counts[t.routine]++
	}
	return counts
}

func TestDrawCoversEveryRoutineFirst(t *testing.T) {
	for s := range seed(20) {
		assert.Equal(t, map[string]int{"0": 1, "1": 1, "2": 1}, perRoutine(draw(population(5000, 1, 3), 3, s)))
	}
}

func TestDrawGoesBySquareRoot(t *testing.T) {
	counts := perRoutine(draw(population(900, 100), 82, 1))
	assert.InDelta(t, 61, counts["0"], 2)
	assert.InDelta(t, 21, counts["1"], 2)
}

func TestDrawDependsOnlyOnTheSeed(t *testing.T) {
	tests := population(300, 200, 7)
	sample := draw(tests, 60, 1)
	require.Len(t, sample, 60)
	assert.Equal(t, sample, draw(tests, 60, 1))
	assert.NotSubset(t, sample, draw(tests, 20, 2))
	assert.Subset(t, sample, draw(tests, 20, 1))
	assert.True(t, slices.IsSortedFunc(sample, func(a, b test) int { return strings.Compare(a.name, b.name) }))
	assert.Equal(t, tests, draw(tests, 1000, 1))
}

func TestEveryTestHasItsChance(t *testing.T) {
	drawn := map[string]int{}
	for s := range seed(1000) {
		drawn[draw(population(10), 1, s)[0].name]++
	}
	require.Len(t, drawn, 10)
	for name, count := range drawn {
		assert.InDelta(t, 100, count, 35, name)
	}
}

func TestBound(t *testing.T) {
	sized := func(routine string, size float64) test { return test{routine: routine, size: size} }
	kept, tooLarge := bound([]test{
		sized("small", 11), sized("small", 10), sized("small", 1),
		sized("large", 50), sized("large", 40), sized("large", 40),
		sized("huge", 10*stretch+1),
	}, 10)
	assert.Equal(t, []test{sized("small", 10), sized("small", 1), sized("large", 40), sized("large", 40)}, kept)
	assert.Equal(t, []string{"huge"}, tooLarge)
}

func TestBatches(t *testing.T) {
	one, other, driver := &program{dialect: googleTest{}}, &program{dialect: googleTest{}}, &program{dialect: miopenDriver{}}
	long := test{name: strings.Repeat("x", maxSelection/2-1), program: one}
	var lengths []int
	for _, batch := range batches([]test{long, long, long, {program: one}, {program: other}, {program: driver}, {program: driver}}) {
		lengths = append(lengths, len(batch))
	}
	assert.Equal(t, []int{2, 2, 1, 1, 1}, lengths)
}
