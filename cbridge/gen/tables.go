package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/environment"
	"github.com/hsasan/hsasan/internal/nocode"
	"github.com/hsasan/hsasan/internal/runtimelib"
	"github.com/hsasan/hsasan/interposer"
)

// tablesHeader writes the tables that C needs before Go has started.
func tablesHeader() string {
	text := banner("the hook table, internal/environment, internal/nocode and internal/runtimelib") + "#pragma once\n"
	var gates, libraries []string
	for _, hook := range interposer.Hooks() {
		gates, libraries = append(gates, "GATE_"+string(hook.Gate)), append(libraries, "LIBRARY_"+string(hook.Library()))
	}
	text += enumOfNames("gate", gates) + enumOfNames("library", libraries)

	var variables []string
	for _, v := range environment.Table() {
		variables = append(variables, fmt.Sprintf("X(%q, %q, %q, %s)", v.Name, v.Value, v.Alias, v.Delivery))
	}
	var calls []string
	for _, f := range nocode.Functions() {
		calls = append(calls, fmt.Sprintf("X(%s, %d, %d, %d)", f.Name, f.Use, f.Word, f.Field))
	}
	return text + macro("CODE_CALLS", calls) + macro("ENVIRONMENT", variables) +
		macro("HSA_LIBRARIES", stems(runtimelib.HSA)) + macro("HIP_LIBRARIES", stems(runtimelib.HIP))
}

func enumOfNames(tag string, names []string) string {
	return fmt.Sprintf("\nenum %s { %s };\n", tag, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
}

func macro(name string, rows []string) string {
	return "\n#define " + name + "(X) \\\n    " + strings.Join(rows, " \\\n    ") + "\n"
}

func stems(role runtimelib.Role) []string {
	var rows []string
	for _, library := range runtimelib.Table() {
		if library.Role == role {
			rows = append(rows, fmt.Sprintf("X(%q)", library.Stem))
		}
	}
	return rows
}
