package inspect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/interposer/internal/debuginfo"
)

func TestSubscriptAt(t *testing.T) {
	const none = "-"
	for line, want := range map[string]string{ // @ marks the column
		"x = a[i] + @b[j];":                      "b",
		"tile[rows[i]][j] @= 1;":                 "tile",
		"s.counts[i] @+= 1;":                     "counts",
		"cells[i].@next = 0;":                    "cells",
		"@++this->seen [i];":                     "seen",
		"if (a[i] < 0) @__builtin_trap();":       none,
		"@CHECK(a[i] > 0);":                      none,
		"nodes[i].@require(1);":                  none,
		"x = a[i]; @FAIL;":                       none,
		"a[i] = 1; // the column is past here @": none,
	} {
		array, ok := SubscriptAt(strings.Replace(line, "@", "", 1), strings.Index(line, "@")+1)
		if !ok {
			array = none
		}
		assert.Equal(t, want, array, line)
	}
}

func TestParametersFromASymbol(t *testing.T) {
	parameters := parametersOf("void run<int, 4>(unsigned long, pair<int, void (*)(int, int)>, double const*, bool)")
	var names []string
	for _, p := range parameters {
		names = append(names, p.Type.Name)
	}
	assert.Equal(t, []string{"unsigned long", "pair<int, void (*)(int, int)>", "double const*", "bool"}, names)
	assert.Equal(t, debuginfo.Type{Name: "double", Kind: debuginfo.Float, Size: 8}, *parameters[2].Type.Element)
	assert.Empty(t, parametersOf("plain_c_name"))
}

func TestValuesOfOpenCLsTypesAndOfHalves(t *testing.T) {
	ones := []byte{255, 255, 255, 255, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0}
	for name, want := range map[string]string{"uint": "4294967295", "int2": "{-1, 1}", "uchar3": "{255, 255, 255, 255}"} {
		assert.Equal(t, want, format(typeNamed(name), ones[:typeNamed(name).Size]), name)
	}
	for bits, want := range map[uint16]string{0x3e00: "1.5", 0x8001: "-5.9604645e-08", 0x7c00: "+Inf", 0x7e00: "NaN"} {
		assert.Equal(t, want, format(&debuginfo.Type{Name: "_Float16", Kind: debuginfo.Float}, []byte{byte(bits), byte(bits >> 8)}))
	}
	assert.Equal(t, "1.5", format(&debuginfo.Type{Name: "__bf16", Kind: debuginfo.Float}, []byte{0xc0, 0x3f}))
}

func FuzzSourceAndSymbols(f *testing.F) {
	f.Add("k<a[1]>(int*, b[2].c)", 3)
	f.Fuzz(func(t *testing.T, text string, column int) {
		array, _ := SubscriptAt(text, column)
		assert.Contains(t, text, array)
		for _, p := range parametersOf(text) {
			assert.Contains(t, text, p.Type.Name)
		}
	})
}
