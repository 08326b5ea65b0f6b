package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var rocFFT = library{
	name:     "rocFFT",
	release:  "7.2",
	packages: []string{"librocfft0-tests"},
	quota:    46,
	limit:    1 << 17,
	list:     listRocFFT,
}

func listRocFFT(ctx context.Context, w *workspace) ([]test, error) {
	// A helper process for each kernel would load the compiler again.
	p := googleTestProgram("librocfft0-tests/rocfft-test", "ROCFFT_RTC_PROCESS=0", "ROCFFT_RTC_CACHE_PATH="+filepath.Join(w.cache, "rocfft.db"))
	// The program draws its own tests from millions, by the same seed. By default it would skip
	// those in which the runtime fails.
	p.arguments = []string{fmt.Sprint("--seed=", w.seed), "--test_prob=0.2", "--emulation_prob=0.01", "--skip_runtime_fails=0"}
	// rocFFT compiles its kernels when it runs, but the callbacks are in the test program.
	hasCallbacks, err := hasCode([]string{w.inRoot(p.path)}, w.arch)
	if err != nil {
		return nil, err
	}
	all, err := w.listGoogleTests(ctx, p)

	var tests []test
	for _, l := range all {
		routine, ok := strings.CutSuffix(l.suite, "/accuracy_test")
		if size := rocFFTSize(l.name); ok && size > 0 && (hasCallbacks || !strings.Contains(l.name, "_CB")) {
			tests = append(tests, test{l.fullName(), routine, size, p})
		}
	}
	return tests, err
}

var transformShape = regexp.MustCompile(`_len_([\d_]+)_[a-z].*_batch_(\d+)_.*_idist_(\d+)_odist_(\d+)_`)

// rocFFTSize is the number of elements that a transform's batch spans.
func rocFFTSize(name string) float64 {
	shape := transformShape.FindStringSubmatch(name)
	if shape == nil {
		return 0
	}
	return volume(shape[2]) * max(volume(shape[1]), volume(shape[3]), volume(shape[4]))
}
