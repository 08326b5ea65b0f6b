package runtimes

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
)

// HIP calls the HIP runtime, past our hooks. It is safe for concurrent use.
type HIP struct {
	Find func(name string) hsabind.Func

	found sync.Map // name to hsabind.Func
}

// Function returns one of HIP's functions, or 0 if this release lacks it.
func (h *HIP) Function(name string) hsabind.Func {
	found, ok := h.found.Load(name)
	if !ok {
		found = h.Find(name)
		h.found.Store(name, found)
	}
	function, _ := found.(hsabind.Func)
	return function
}

// Release is HIP's major version.
func (h *HIP) Release() int {
	const perMajor = 10_000_000
	var version int32
	if query := h.Function("hipRuntimeGetVersion"); query != 0 {
		query.Call(uintptr(unsafe.Pointer(&version)))
	}
	return int(version / perMajor)
}

// Capturing reports whether a stream records its work into a graph instead of doing it.
func (h *HIP) Capturing(stream rocm.Stream) bool {
	if stream == 0 {
		return false
	}
	var status uint32
	query := h.Function("hipStreamIsCapturing")
	return query != 0 && query.Call(uintptr(stream), uintptr(unsafe.Pointer(&status))) == 0 && status != 0
}

// CallUnseen keeps a call of ours from spoiling a stream capture or the program's last error. It reports success.
func (h *HIP) CallUnseen(name string, args ...uintptr) bool {
	const relaxed = 2
	hadError := hsabind.HIPError(h.Function("hipPeekAtLastError").Call()) != hsabind.HIPSuccess
	if exchange := h.Function("hipThreadExchangeStreamCaptureMode"); exchange != 0 {
		mode := uint32(relaxed)
		swap := func() { exchange.Call(uintptr(unsafe.Pointer(&mode))) }
		swap()
		defer swap()
	}
	succeeded := hsabind.HIPError(h.Function(name).Apply(args)) == hsabind.HIPSuccess
	if !succeeded && !hadError {
		h.Function("hipGetLastError").Call()
	}
	return succeeded
}

// IsOff reads one of HIP's switches that is on by default. It stays on for "true", and for a number other than 0.
func IsOff(value string) bool {
	digits := strings.TrimLeft(strings.TrimLeft(value, " \t"), "+-0")
	return value != "" && value != "true" && (digits == "" || digits[0] < '1' || digits[0] > '9')
}
