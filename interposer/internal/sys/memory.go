package sys

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Reserve maps zeros, of which only the pages that are touched take memory. Unmap gives them back.
func Reserve(size uint64) (mem.Span, bool) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	start, _, errno := unix.RawSyscall6(unix.SYS_MMAP, 0, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags, ^uintptr(0), 0)
	return mem.SpanOf(mem.Address(start), size), errno == 0
}

// PhysicalMemory is the size of the machine's memory.
var PhysicalMemory = sync.OnceValue(func() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return info.Totalram * uint64(info.Unit)
})
