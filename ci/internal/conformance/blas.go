package main

import (
	"context"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const rocBLASCode = systemLibraries + "librocblas.so.*.*"

var rocBLAS = library{
	name:     "rocBLAS",
	release:  "7.2",
	packages: []string{"librocblas5-tests"},
	code:     []string{rocBLASCode},
	quota:    2800,
	limit:    1 << 24,
	list:     listRocBLAS,
}

// rocBLASHostTests take tens of seconds on the host alone, to write logs and to load every kernel.
var rocBLASHostTests = []string{"ostream_threadsafety", "multiheaded"}

func listRocBLAS(ctx context.Context, w *workspace) ([]test, error) {
	cases := filepath.Join(w.directory, "rocblas_gtest.data")
	if err := w.writeExcerpt("/usr/share/librocblas5-tests/data/rocblas_gtest.data", cases, byFunction, 64); err != nil {
		return nil, err
	}
	p := googleTestProgram("librocblas5-tests/rocblas-test")
	p.arguments = []string{"--data", cases}
	all, err := w.listGoogleTests(ctx, p)

	var tests []test
	for _, l := range all {
		fields := parseCase(l.parameter)
		if size := rocBLASSize(l.name, fields); size > 0 && fields.ordinary() && !slices.Contains(rocBLASHostTests, fields["function"]) {
			tests = append(tests, test{l.fullName(), fields["function"], size, p})
		}
	}
	return tests, err
}

// rocBLASSize estimates multiply-adds, counting each element of memory as 32. It is 0 for a case
// with an empty or invalid dimension.
func rocBLASSize(name string, fields caseFields) float64 {
	var dimensions []float64
	for _, key := range []string{"M", "N", "K"} {
		if _, ok := fields[key]; ok {
			dimensions = append(dimensions, fields.number(key, 0))
		}
	}
	if len(dimensions) == 0 {
		dimensions = []float64{128} // the default, which is not printed
	}
	batch := fields.number("batch_count", 1)
	if fields.number("M", 1) <= 0 || fields.number("N", 1) <= 0 || fields.number("K", 0) < 0 || batch <= 0 {
		return 0
	}

	level := 2
	switch {
	case strings.HasPrefix(name, "blas1"):
		level = 1
	case strings.HasPrefix(name, "blas3"), strings.HasPrefix(name, "blas_ex"):
		level = 3
	}
	longest := max(slices.Max(dimensions), 1)
	work := math.Pow(longest, float64(max(level-len(dimensions), 0)))
	for _, dimension := range dimensions {
		work *= max(dimension, 1)
	}

	memory := longest
	for key := range fields {
		switch value := math.Abs(fields.number(key, 0)); {
		case strings.HasPrefix(key, "ld"), strings.HasPrefix(key, "inc"):
			memory = max(memory, value*longest)
		case strings.HasPrefix(key, "stride_"):
			memory = max(memory, value)
		}
	}
	if level == 2 {
		memory = max(memory, work)
	}
	copies := batch * max(fields.number("threads", 1), 1) * max(fields.number("streams", 1), 1)
	if strings.HasSuffix(fields["function"], "get_solutions") {
		copies *= 64 // it runs every kernel that fits
	}
	return copies * max(work, 32*memory)
}

var hipBLASLt = library{
	name:     "hipBLASLt",
	release:  "7.2",
	packages: []string{"libhipblaslt1-tests"},
	code:     []string{systemLibraries + "hipblaslt/library/Kernels.so-*.hsaco"},
	quota:    300,
	limit:    1 << 25,
	list:     listHipBLASLt,
}

// matmulShape finds M, N and K in a name, since hipBLASLt prints its cases without them.
var matmulShape = regexp.MustCompile(`_[NTC]{2}_(\d+_\d+_\d+)_`)

func listHipBLASLt(ctx context.Context, w *workspace) ([]test, error) {
	cases := filepath.Join(w.directory, "hipblaslt_gtest.data")
	if err := w.writeExcerpt(testPrograms+"libhipblaslt1-tests/hipblaslt_gtest.data", cases, byName, 32); err != nil {
		return nil, err
	}
	p := googleTestProgram("libhipblaslt1-tests/hipblaslt-test")
	p.arguments = []string{"--data", cases}
	all, err := w.listGoogleTests(ctx, p)

	var tests []test
	for _, l := range all {
		if routine, size := describeHipBLASLt(l); size > 0 {
			tests = append(tests, test{l.fullName(), routine, size, p})
		}
	}
	return tests, err
}

func describeHipBLASLt(l listed) (routine string, size float64) {
	fields := parseCase(l.parameter)
	switch shape := matmulShape.FindStringSubmatch(l.name); {
	case shape != nil && fields.ordinary():
		size = 1
		for _, dimension := range numbersIn(shape[1]) {
			size *= max(dimension, 16) // tiles are no smaller
		}
		for _, key := range []string{"batch_count", "grouped_gemm", "threads", "streams", "requested_solution_num"} {
			size *= max(fields.number(key, 1), 1)
		}
		if fields.number("requested_solution_num", 1) < 0 {
			size *= 256 // it runs every kernel that fits
		}
		return fields["name"], size
	case l.suite == "AllCombinations/MatrixTransformTest":
		side := slices.Max(append(numbersIn(l.parameter), 1))
		return "MatrixTransform", 32 * side * side
	case strings.HasPrefix(l.suite, "ExtOpTest/") && !strings.Contains(l.suite, "Unsupported"):
		return strings.TrimPrefix(l.suite, "ExtOpTest/"), 1
	}
	return "", 0
}
