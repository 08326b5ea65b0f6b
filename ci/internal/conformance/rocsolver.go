package main

import (
	"context"
	"slices"
	"strings"
)

var rocSOLVER = library{
	name:     "rocSOLVER",
	release:  "7.2",
	packages: []string{"librocsolver0-tests"},
	code:     []string{systemLibraries + "librocsolver.so.*.*", rocBLASCode},
	quota:    1100,
	limit:    100,
	list:     listRocSOLVER,
}

func listRocSOLVER(ctx context.Context, w *workspace) ([]test, error) {
	p := googleTestProgram("librocsolver0-tests/rocsolver-test")
	all, err := w.listGoogleTestsOnce(ctx, p)

	var tests []test
	for _, l := range all {
		routine, ok := strings.CutPrefix(l.suite, "checkin_lapack/")
		needsFiles := strings.HasPrefix(routine, "CSRRF_") && !slices.Contains([]string{"CSRRF_SUMLU", "CSRRF_SPLITLU"}, routine) // that Debian does not carry
		if size := rocSOLVERSize(l.parameter); ok && size > 0 && !needsFiles {
			tests = append(tests, test{l.fullName(), routine, size, p})
		}
	}
	return tests, err
}

// rocSOLVERSize is a test's largest parameter. It is 0 for one that only checks arguments, which
// has an empty first dimension, or -1 somewhere.
func rocSOLVERSize(parameter string) float64 {
	numbers := numbersIn(parameter)
	if len(numbers) == 0 || numbers[0] <= 0 || slices.Contains(numbers, -1) {
		return 0
	}
	return slices.Max(numbers)
}
