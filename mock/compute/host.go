package compute

import (
	"fmt"
	"runtime/debug"
	"unsafe"
)

// hostPointer turns an address of this process, outside Go's heap, into a pointer.
func hostPointer(addr uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&addr)) }

// guarded runs f, and turns a fault on memory that the host took away into an error.
// So it does with any other panic, as the process is not ours to crash.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = &PageFaultError{Address: Address(cause.Addr())}
		default:
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}

// readMapped fills into from GPU memory, unchecked, and returns how many bytes were mapped.
func readMapped(pages PageTable, addr Address, into []byte) int {
	done := 0
	for done < len(into) {
		at := addr + Address(done)
		m, ok := pages.Lookup(at)
		if !ok {
			break
		}
		size := min(Address(len(into)-done), m.End-at)
		done += copy(into[done:], unsafe.Slice((*byte)(hostPointer(m.Host+uintptr(at-m.Start))), size))
	}
	return done
}

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}
