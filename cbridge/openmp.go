package main

// #include <stddef.h>
import "C"

import (
	"unsafe"

	"github.com/hsasan/hsasan/interposer/gomp"
)

// goSeparableMaps overwrites the start of a list of gomp.Map with its separable entries, and returns their number.
//
//export goSeparableMaps
func goSeparableMaps(list unsafe.Pointer, count C.size_t) C.size_t {
	defer sanitizer.Contain("an OpenMP target construct")
	maps := unsafe.Slice((*gomp.Map)(list), count)
	return C.size_t(copy(maps, sanitizer.SeparableMaps(maps)))
}
