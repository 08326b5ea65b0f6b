package main

// The calls from the hooks in mock_*.c to the mock device. Those that return a C.int
// return zero or an errno value, unless they say otherwise.

/*
#include <stdbool.h>
#include <stdint.h>
*/
import "C"

import (
	"io/fs"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/hsasan/hsasan/mock"
	"github.com/hsasan/hsasan/mock/event"
	"github.com/hsasan/hsasan/mock/kfd"
)

func copyText(out *C.char, capacity C.int, text string) int {
	return copy(unsafe.Slice((*byte)(unsafe.Pointer(out)), capacity), text)
}

//export goMockArch
func goMockArch(out *C.char, capacity C.int) C.bool {
	return copyText(out, capacity, string(device.Arch())) > 0
}

//export goMockOpen
func goMockOpen(knowsArch, wantsXNACK C.bool, release C.int) C.bool {
	device.Open(mock.Runtime{KnowsArch: bool(knowsArch), WantsXNACK: bool(wantsXNACK), Release: int(release), Unmaps: &unmaps})
	return true
}

// goMockLookup returns the path's S_IFMT type, or zero if there is nothing.
//
//export goMockLookup
func goMockLookup(path *C.char, follow C.bool, out *C.char, capacity C.int) C.uint {
	mode, text, found := device.Lookup(C.GoString(path), bool(follow))
	if !found {
		return 0
	}
	copyText(out, capacity, text)
	return map[fs.FileMode]C.uint{0: syscall.S_IFREG, fs.ModeDir: syscall.S_IFDIR, fs.ModeSymlink: syscall.S_IFLNK}[mode]
}

//export goMockIoctl
func goMockIoctl(request C.uint8_t, arguments unsafe.Pointer) C.int {
	return C.int(device.Ioctl(kfd.Request(request), arguments))
}

//export goMockRenderIoctl
func goMockRenderIoctl(gpu C.int, request C.uint8_t, arguments unsafe.Pointer) C.int {
	return C.int(device.RenderIoctl(int(gpu), kfd.Request(request), arguments))
}

//export goMockBeginWait
func goMockBeginWait(arguments, wakeup unsafe.Pointer, milliseconds *C.uint32_t) C.int {
	wait := (*kfd.WaitEventsArgs)(arguments)
	*milliseconds = C.uint32_t(wait.Timeout)
	return C.int(device.BeginWait(wait, (*event.Wakeup)(wakeup)))
}

//export goMockEndWait
func goMockEndWait(arguments, wakeup unsafe.Pointer) C.int {
	return C.int(device.EndWait((*kfd.WaitEventsArgs)(arguments), (*event.Wakeup)(wakeup)))
}

//export goMockMmap
func goMockMmap(address *C.uintptr_t, size C.size_t, protection C.int, offset C.uint64_t) C.int {
	mapped, errno := device.Mmap(uintptr(*address), uint64(size), int(protection), uint64(offset))
	*address = C.uintptr_t(mapped)
	return C.int(errno)
}

//export goMockMmapOffset
func goMockMmapOffset(handle C.uint32_t) C.uint64_t {
	return C.uint64_t(mock.MmapOffset(kfd.Handle(handle)))
}

// mockName is never freed, as libdrm's callers may keep it.
var mockName atomic.Pointer[C.char]

//export goMockName
func goMockName() *C.char {
	if mockName.Load() == nil {
		mockName.Store(C.CString(device.Name()))
	}
	return mockName.Load()
}

//export goMockGPUInfo
func goMockGPUInfo(info unsafe.Pointer) C.bool {
	*(*kfd.GPUInfo)(info) = device.GPUInfo()
	return true
}

//export goMockImportBuffer
func goMockImportBuffer(gpu, fd C.int, handle, size *C.uint64_t) C.int {
	imported, bytes, errno := device.ImportBuffer(int(gpu), int(fd))
	*handle, *size = C.uint64_t(imported), C.uint64_t(bytes)
	return C.int(errno)
}

//export goMockFreeBuffer
func goMockFreeBuffer(handle C.uint64_t) C.int {
	return C.int(device.Ioctl(kfd.FreeMemoryOfGPU, unsafe.Pointer(&kfd.FreeMemoryOfGPUArgs{Handle: kfd.Handle(handle)})))
}

//export goMockSetMetadata
func goMockSetMetadata(handle C.uint64_t, metadata unsafe.Pointer) C.int {
	return C.int(device.SetMetadata(kfd.Handle(handle), (*kfd.BufferMetadata)(metadata)))
}

//export goMockDescribeBuffer
func goMockDescribeBuffer(handle C.uint64_t, info unsafe.Pointer) C.int {
	return C.int(device.DescribeBuffer(kfd.Handle(handle), (*kfd.BufferInfo)(info)))
}

//export goMockMapForCPU
func goMockMapForCPU(handle C.uint64_t, address *C.uintptr_t) C.int {
	mapped, errno := device.MapForCPU(kfd.Handle(handle))
	*address = C.uintptr_t(mapped)
	return C.int(errno)
}

//export goMockChangeMapping
func goMockChangeMapping(handle C.uint64_t, operation C.uint32_t, address, offset, size C.uint64_t) C.int {
	return C.int(device.ChangeMapping(kfd.Handle(handle), uint32(operation), uint64(address), uint64(offset), uint64(size)))
}
