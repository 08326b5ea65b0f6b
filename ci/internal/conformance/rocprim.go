package main

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
)

var rocPRIM = library{
	name:     "rocPRIM",
	release:  "7.2",
	packages: []string{"librocprim-tests"},
	code:     []string{testPrograms + "librocprim-tests/test_hip_api"},
	quota:    70,
	limit:    1,
	list:     listRocPRIM,
}

var (
	// rocPRIMAlgorithms matches the programs that test kernels, and not types or iterators on the host.
	rocPRIMAlgorithms = regexp.MustCompile(`^test_(warp|block|device|intrinsics|thread|hipgraph|lookback|ordered_block_id|texture)`)
	// rocPRIMLarge matches the tests that go through billions of elements.
	rocPRIMLarge = regexp.MustCompile(`Large|Over4G`)
)

func listRocPRIM(ctx context.Context, w *workspace) ([]test, error) {
	files, _ := filepath.Glob(w.inRoot(testPrograms + "librocprim-tests/test_*"))
	var tests []test
	for _, file := range files {
		name := filepath.Base(file)
		if !rocPRIMAlgorithms.MatchString(name) {
			continue
		}
		// Each test would repeat itself with several seeds.
		p := googleTestProgram("librocprim-tests/"+name, "ROCPRIM_TEST_RUNS=1")
		all, err := w.listGoogleTestsOnce(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, l := range all {
			if !rocPRIMLarge.MatchString(l.fullName()) {
				tests = append(tests, test{l.fullName(), strings.TrimPrefix(name, "test_"), 1, p})
			}
		}
	}
	return tests, nil
}
