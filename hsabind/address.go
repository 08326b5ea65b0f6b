// Package hsabind declares the parts of the HSA and HIP ABIs that hsasan uses, and calls the real
// runtimes through pointers resolved with purego. It holds no policy.
package hsabind

import (
	"runtime"
	"runtime/debug"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Address is a host or device virtual address.
type Address uintptr

// PageSize is the granule of every allocation and mapping.
const PageSize = 4096

// At views memory that Go does not manage as a T.
func At[T any](address Address) *T {
	return *(**T)(unsafe.Pointer(&address))
}

// SliceAt views memory that Go does not manage as n values of type T.
func SliceAt[T any](address Address, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice(At[T](address), n)
}

// AddressOf returns where a value is that Go does not manage, or is pinned.
func AddressOf[T any](value *T) Address { return Address(unsafe.Pointer(value)) }

// Try runs f, which touches memory that may be unmapped, and reports whether it got through.
func Try(f func()) (ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil && !IsFault(r) && !isFaultNearNull(r) {
			panic(r)
		}
	}()
	f()
	return true
}

// IsFault reports whether a recovered panic was a memory fault.
func IsFault(recovered any) bool {
	_, ok := recovered.(interface{ Addr() uintptr })
	return ok
}

// isFaultNearNull recognises a fault in the zero page, to which Go gives no address.
func isFaultNearNull(recovered any) bool {
	err, ok := recovered.(runtime.Error)
	return ok && strings.Contains(err.Error(), "invalid memory address")
}

// Func is a C function whose arguments and result are integers or pointers.
type Func uintptr

// Call calls f. Arguments may be Go pointers converted in the call expression.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr { return f.Apply(args) }

// Apply is Call for arguments that hold no Go pointers. It does not allocate.
func (f Func) Apply(args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(uintptr(f), args...)
	return result
}
