package hsabind

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// HostASan is the debugging interface of an AddressSanitizer runtime, from sanitizer/asan_interface.h.
type HostASan struct {
	LocateAddress, AllocStack, FreeStack, IgnoreObject Func
}

// Keep tells LeakSanitizer, if there is one, that a pointer is held where it does not look.
func (h *HostASan) Keep(pointer uintptr) {
	if h != nil && pointer != 0 {
		h.IgnoreObject.Call(pointer)
	}
}

// HostRegion is the host variable or heap block that an address is in or beside.
type HostRegion struct {
	Kind  string // "heap", "stack", "global", or one for an address that is none of these
	Name  string
	Start Address
	Size  uint64
}

// Locate is __asan_locate_address.
func (h *HostASan) Locate(address Address) (region HostRegion) {
	var name [128]byte
	kind := h.LocateAddress.Call(uintptr(address), uintptr(unsafe.Pointer(&name)), uintptr(len(name)),
		uintptr(unsafe.Pointer(&region.Start)), uintptr(unsafe.Pointer(&region.Size)))
	region.Kind, region.Name = unix.BytePtrToString(At[byte](Address(kind))), unix.ByteSliceToString(name[:])
	return region
}

// Stack calls AllocStack or FreeStack, and returns return addresses and ASan's thread number.
func (h *HostASan) Stack(which Func, address Address) (pcs []uintptr, thread uint32) {
	pcs = make([]uintptr, 64)
	pcs = pcs[:which.Call(uintptr(address), uintptr(unsafe.Pointer(&pcs[0])), uintptr(len(pcs)), uintptr(unsafe.Pointer(&thread)))]
	for i := range pcs {
		pcs[i]++ // ASan has stepped back into the call
	}
	return pcs, thread
}
