package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var llamaCpp = library{
	name:     "llama.cpp",
	release:  "6.4",
	packages: []string{"llama.cpp-tests", "libggml0-backend-hip", "libggml0-backend-blas"},
	code:     []string{systemLibraries + "ggml/backends0/libggml-hip.so"},
	quota:    900,
	limit:    1 << 26,
	list:     listLlamaCpp,
}

func listLlamaCpp(ctx context.Context, w *workspace) ([]test, error) {
	p := &program{path: "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops", dialect: backendOps{}}
	list := func(mode, backend string) ([]operation, error) {
		output, err := w.query(ctx, p, mode, "-b", backend, "--output", "csv")
		if err != nil {
			return nil, err
		}
		return parseOperations(output)
	}
	// "support" leaves out the tests of fused operations. A test of the BLAS backend names them all,
	// and is quick, since that backend supports almost none.
	all, err := list("test", "BLAS")
	if err != nil {
		return nil, err
	}
	probed, err := list("support", "ROCm0")

	omit := map[string]bool{}
	for _, o := range probed {
		omit[o.name()] = !o.supported
	}
	var tests []test
	for _, o := range all {
		if !omit[o.name()] {
			tests = append(tests, test{o.name(), o.op, o.size(), p})
		}
		omit[o.name()] = true // some are listed twice
	}
	return tests, err
}

// An operation is one test of test-backend-ops.
type operation struct {
	op, parameters string
	supported      bool
}

func (o operation) name() string { return o.op + "(" + o.parameters + ")" }

func parseOperations(table []byte) ([]operation, error) {
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	if err != nil || len(rows) == 0 {
		return nil, errors.Join(errors.New("test-backend-ops printed no table"), err)
	}
	op, parameters, supported := slices.Index(rows[0], "op_name"), slices.Index(rows[0], "op_params"), slices.Index(rows[0], "supported")
	if min(op, parameters, supported) < 0 {
		return nil, fmt.Errorf("test-backend-ops printed the columns %q", rows[0])
	}
	var operations []operation
	for _, row := range rows[1:] {
		operations = append(operations, operation{row[op], row[parameters], row[supported] == "1"})
	}
	return operations, nil
}

var (
	operationParameter = regexp.MustCompile(`(\w+)=(\[[\d,]*\]|\d+)`)
	operationDimension = regexp.MustCompile(
		`^([mnk]|bs|nr|nr23|batch_dims|be[12]|hsk|nh|kv|nb|ns|head_\w+|d_state|n_(used|embd|hc|head|seq\w+|tokens?|experts?_used)|[IO][CDHW]|K[DHW]|T_in)$`)
)

// size estimates multiply-adds, counting each element of a tensor as 64.
func (o operation) size() float64 {
	tensor, product := 1.0, 1.0
	values := map[string]float64{}
	for _, match := range operationParameter.FindAllStringSubmatch(o.parameters, -1) {
		key, value := match[1], volume(match[2])
		values[key] = value
		switch {
		case key == "ne" || strings.HasPrefix(key, "ne_") && key != "ne_kernel":
			tensor = max(tensor, value)
		case operationDimension.MatchString(key):
			product *= value
		}
	}
	switch {
	case values["k"] > 0 && values["m"] > 0: // a product, whose weights are first made and quantized
		weights := max(values["m"], values["n"]) * values["k"] * max(values["n_mats"], 1) * max(values["bs"], 1)
		return max(product, 64*weights)
	case values["kv"] > 0: // attention, which works on tiles of queries
		return 4 * product * max(4/values["nb"], 1)
	case values["ne_kernel"] > 0:
		return tensor * max(values["ne_kernel"], 64)
	case o.op == "TOP_K":
		return 64 * tensor
	}
	return 64 * tensor * product
}

// backendOps is the dialect of test-backend-ops.
type backendOps struct{}

func (backendOps) style() style { return reportsAfterwards }

func (backendOps) selection(names []string) []string {
	return []string{"test", "-b", "ROCm0", "-o", strings.Join(names, ",")}
}

var (
	backendOpsLine     = regexp.MustCompile(`  ([A-Z0-9_]+\([^ ]*\)): .*?(OK|FAIL|not supported)`)
	backendOpsOutcomes = map[string]outcome{"OK": passed, "FAIL": wrong, "not supported": skipped}
)

func (backendOps) parse(line string) (event, bool) {
	match := backendOpsLine.FindStringSubmatch(line)
	if match == nil {
		return event{}, false
	}
	return event{match[1], backendOpsOutcomes[match[2]]}, true
}
