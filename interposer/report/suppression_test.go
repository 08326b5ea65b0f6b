package report

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func suppressing(t *testing.T, lines string) *Sink {
	t.Helper()
	require.NoError(t, os.WriteFile("known.supp", []byte(lines), 0o644))
	return open(t, "suppressions=known.supp:verbosity=1", nil)
}

func TestWhatSuppressesAKernelsOverflow(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]bool{
		"heap-buffer-overflow:saxpy":          true,
		"heap-buffer-overflow:^saxpy$":        true,
		"heap-buffer-overflow:*":              true,
		"heap-*:s?x*(float":                   true,
		"*:^src/main.hip$":                    true,
		"kind:heap-buffer-overflow":           true,
		"kernel:saxpy":                        true,
		"function:^main$":                     true, // which launched it
		"file:main.hip:9":                     true,
		"library:^app$":                       true,
		"heap-use-after-free:saxpy":           false,
		"leak:*":                              false,
		"heap-buffer-overflow:^axpy":          false,
		"kernel:main":                         false,
		"file:saxpy":                          false,
		"file:main.hip:3":                     false, // not line 30
		"heap-buffer-overflow:hipMalloc":      false, // only the allocation has it
		"odr_violation:saxpy":                 false,
		"interceptor_via_lib:librocsparse.so": false,
	} {
		sink := suppressing(t, line)
		assert.Equal(t, !want, sink.Emit(kernelOverflow()), line)
		assert.Equal(t, !want, sink.Reported(), line)
	}
}

func TestPrintedSuppressionsSuppress(t *testing.T) {
	t.Chdir(t.TempDir())
	reports := sampleReports()
	for _, function := range []string{"main::{lambda(int)#1}::operator()(int) const", "(anonymous namespace)::f(void (*)(int))", "a #b$"} {
		reports = append(reports, &Report{Kind: BadFree, Stack: Stack{at(function, "/project/a.cpp", 1)}})
	}
	printing := open(t, "print_suppressions=1", nil)
	for _, r := range reports {
		printing.Emit(r)
	}
	printing.Leaks(sampleLeaks())
	printed := strings.Split(logged(t), "add this line to the suppressions file:\n")[1:]
	require.Len(t, printed, len(reports)+2)
	line := func(i int) string { return strings.Split(printed[i], "\n")[0] }

	assert.Equal(t, "heap-buffer-overflow:^saxpy$", line(0))
	for i, r := range reports {
		assert.False(t, suppressing(t, line(i)).Emit(r), line(i))
	}
	assert.False(t, suppressing(t, line(len(reports))).Leaks(sampleLeaks()))
}

func TestSuppressedLeaksLeaveTheTotals(t *testing.T) {
	t.Chdir(t.TempDir())
	sink := suppressing(t, "leak:hipHostRegister\nparam-overlap:unused")
	assert.True(t, sink.Leaks(sampleLeaks()))
	sink.Close()
	assert.Contains(t, logged(t), "800 byte(s) leaked in 2 allocation(s).")
	assert.True(t, strings.HasSuffix(logged(t), "suppressions used:\n    1 time: leak:hipHostRegister\n"))
}
