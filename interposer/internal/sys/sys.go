// Package sys has the interposer's system calls.
package sys

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Hold maps r with no access, unless something is there already.
func Hold(r mem.Span) bool {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE | unix.MAP_FIXED_NOREPLACE
	got, _, errno := unix.RawSyscall6(unix.SYS_MMAP, uintptr(r.Start), uintptr(r.Size()), unix.PROT_NONE, flags, ^uintptr(0), 0)
	if errno == 0 && mem.Address(got) != r.Start { // kernels before 4.17 take the address as a hint
		Unmap(mem.SpanOf(mem.Address(got), r.Size()))
		return false
	}
	return errno == 0
}

// Unmap gives up held addresses.
func Unmap(r mem.Span) {
	_, _, _ = unix.RawSyscall(unix.SYS_MUNMAP, uintptr(r.Start), uintptr(r.Size()), 0)
}

// Open lets the CPU use held addresses, as scratch memory.
func Open(r mem.Span) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_MPROTECT, uintptr(r.Start), uintptr(r.Size()), unix.PROT_READ|unix.PROT_WRITE)
	return errno == 0
}

// IsMapped reports whether the process has any mapping at an address. The HSA runtime keeps
// one for all device memory, even where the CPU may not use it.
func IsMapped(a mem.Address) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_MSYNC, uintptr(mem.PageOf(a)), mem.PageSize, unix.MS_ASYNC)
	return errno == 0
}

// IsMlocked asks the kernel about the first and last pages of r.
func IsMlocked(r mem.Span) bool {
	locked := func(a mem.Address) bool {
		_, _, errno := unix.RawSyscall(unix.SYS_MSYNC, uintptr(mem.PageOf(a)), mem.PageSize, unix.MS_ASYNC|unix.MS_INVALIDATE)
		return errno == unix.EBUSY
	}
	return locked(r.Start) && locked(r.End-1)
}

// MappingLimit is vm.max_map_count.
func MappingLimit() int {
	const linuxDefault = 65530
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return limit
	}
	return linuxDefault
}

// Pause sleeps without Go's timers, which round short sleeps up to a millisecond.
func Pause(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil)
}

// Await polls a condition for a limited time, and reports whether it came true.
func Await(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); ; Pause(100 * time.Microsecond) {
		if met := condition(); met || time.Now().After(deadline) {
			return met
		}
	}
}
