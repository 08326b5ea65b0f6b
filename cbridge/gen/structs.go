package main

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/interposer/gomp"
)

// sharedStructs names the structs that C and Go both use, in the order of their definitions.
var sharedStructs = []struct {
	tag    string
	layout reflect.Type
}{
	{"hsasan_call", reflect.TypeFor[interposer.Call]()},
	{"hsasan_shared", reflect.TypeFor[interposer.Shared]()},
	{"hsasan_map", reflect.TypeFor[gomp.Map]()},
}

// structsHeader writes the structs, and has the C compiler confirm that each field lies where Go has it.
func structsHeader() (string, error) {
	var text strings.Builder
	text.WriteString(banner("interposer.Call, interposer.Shared and gomp.Map") + `#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hsasan_range {
    uintptr_t start, end;
};
`)
	for _, shared := range sharedStructs {
		var fields, checks strings.Builder
		for field := range shared.layout.Fields() {
			name := snakeCase(field.Name)
			declaration, err := declare(field.Type, name)
			if err != nil {
				return "", fmt.Errorf("%s.%s: %w", shared.layout, field.Name, err)
			}
			fmt.Fprintf(&fields, "    %s;\n", declaration)
			fmt.Fprintf(&checks, "_Static_assert(offsetof(struct %s, %s) == %d, \"as in Go\");\n", shared.tag, name, field.Offset)
		}
		fmt.Fprintf(&text, "\nstruct %s {\n%s};\n%s_Static_assert(sizeof(struct %[1]s) == %[4]d, \"as in Go\");\n",
			shared.tag, &fields, &checks, shared.layout.Size())
	}
	return text.String(), nil
}

// declare gives C's declaration of a variable.
func declare(t reflect.Type, name string) (string, error) {
	for _, shared := range sharedStructs {
		if t == shared.layout {
			return "struct " + shared.tag + " " + name, nil
		}
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[[2]interposer.Address]():
		return "struct hsasan_range " + name, nil
	case kind == reflect.Array:
		return declare(t.Elem(), fmt.Sprintf("%s[%d]", name, t.Len()))
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Array:
		return declare(t.Elem(), "*"+name)
	case kind == reflect.Bool:
		return "bool " + name, nil
	case kind >= reflect.Int8 && kind <= reflect.Uintptr && kind != reflect.Uint:
		return kind.String() + "_t " + name, nil
	}
	return "", fmt.Errorf("%s has no counterpart in C", t)
}
