package interposer

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// holdAddresses maps r with no access, unless something is there already.
func holdAddresses(r span) bool {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE | unix.MAP_FIXED_NOREPLACE
	got, _, errno := unix.RawSyscall6(unix.SYS_MMAP, uintptr(r.start), uintptr(r.size()), unix.PROT_NONE, flags, ^uintptr(0), 0)
	if errno == 0 && Address(got) != r.start { // kernels before 4.17 take the address as a hint
		releaseAddresses(spanOf(Address(got), r.size()))
		return false
	}
	return errno == 0
}

func releaseAddresses(r span) {
	_, _, _ = unix.RawSyscall(unix.SYS_MUNMAP, uintptr(r.start), uintptr(r.size()), 0)
}

// openAddresses lets the CPU use held addresses, as scratch memory.
func openAddresses(r span) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_MPROTECT, uintptr(r.start), uintptr(r.size()), unix.PROT_READ|unix.PROT_WRITE)
	return errno == 0
}

// isMapped reports whether the process has any mapping at an address. The HSA runtime keeps
// one for all device memory, even where the CPU may not use it.
func isMapped(a Address) bool {
	_, _, errno := unix.RawSyscall(unix.SYS_MSYNC, uintptr(a&^(pageSize-1)), pageSize, unix.MS_ASYNC)
	return errno == 0
}

// mappingLimit is vm.max_map_count.
func mappingLimit() int {
	const linuxDefault = 65530
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return limit
	}
	return linuxDefault
}

// pause sleeps without Go's timers, which round short sleeps up to a millisecond.
func pause(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil)
}
