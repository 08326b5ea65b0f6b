package main

import (
	"context"
	"path/filepath"
	"strings"
)

var rocSPARSE = library{
	name:     "rocSPARSE",
	release:  "7.2",
	packages: []string{"librocsparse1-tests"},
	code:     []string{systemLibraries + "librocsparse.so.*.*"},
	quota:    1000,
	limit:    1 << 14,
	list:     listRocSPARSE,
}

func listRocSPARSE(ctx context.Context, w *workspace) ([]test, error) {
	cases := filepath.Join(w.directory, "rocsparse_test.data")
	if err := w.writeExcerpt("/usr/share/librocsparse1-tests/data/rocsparse_test.data", cases, byFunction, 64); err != nil {
		return nil, err
	}
	// Its --data flag takes the file for YAML.
	p := googleTestProgram("librocsparse1-tests/rocsparse-test", "ROCSPARSE_CLIENTS_TEST_DATA_DIR="+w.directory+"/")
	all, err := w.listGoogleTests(ctx, p)

	var tests []test
	for _, l := range all {
		fields := parseCase(l.parameter)
		// Debian does not carry the matrices that are read from files, and an "extra" test has its sizes in its code.
		usable := fields.ordinary() && fields["file"] == "*" && !strings.Contains(fields["function"], "_extra")
		if size := rocSPARSESize(fields); usable && size > 0 {
			tests = append(tests, test{l.fullName(), fields["function"], size, p})
		}
	}
	return tests, err
}

// rocSPARSESize is a case's longest dimension, times its block's size, its batch and a sixteenth of
// its dense columns. It is 0 for an empty matrix.
func rocSPARSESize(fields caseFields) float64 {
	m, n, k := fields.number("M", -1), fields.number("N", -1), fields.number("K", -1)
	if m == 0 || k == 0 || fields["matrix"] == "zero" {
		return 0
	}
	grid := fields.number("dim_x", 1) * fields.number("dim_y", 1) * fields.number("dim_z", 1)
	size := max(m, n, k, grid, fields.number("nnz", 1), 1)

	block := 1.0
	for _, side := range []string{"A", "B"} {
		block = max(block, fields.number("row_block_dim"+side, 1)*fields.number("col_block_dim"+side, 1))
	}
	block = max(block, fields.number("block_dim", 1)*fields.number("block_dim", 1))
	size *= max(block/4, 1) // blocks are 2 by 2 where they are not used

	function := fields["function"]
	if strings.Contains(function, "mm") || strings.Contains(function, "sm") || strings.Contains(function, "dense") {
		size *= max(min(m, max(n, k))/16, 1)
	}
	return size * max(fields.number("batch_count", 1), fields.number("batch_count_C", 1), 1)
}
