package mock

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
)

// at converts an address outside the Go heap to a pointer.
func at[T any](addr uintptr) *T { return *(**T)(unsafe.Pointer(&addr)) }

func sliceAt[T any](addr uintptr, count uint64) []T { return unsafe.Slice(at[T](addr), count) }

func roundToPages(size uint64) uint64 { return (size + kfd.PageSize - 1) &^ (kfd.PageSize - 1) }

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// isMapped reports whether the process has all of these pages.
func isMapped(addr uintptr, size uint64) bool {
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, addr, uintptr(size), unix.MS_ASYNC)
	return errno == 0
}

// clock counts nanoseconds since boot, as ROCr's system clock does.
type clock struct{ boot time.Time }

func newClock() clock {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // counting from zero would do too
	return clock{time.Now().Add(-time.Duration(now.Nano()))}
}

func (c clock) now() uint64 { return uint64(time.Since(c.boot)) }

// slots numbers objects from one, and reuses the numbers.
type slots[T any] struct {
	items  []*T
	unused []uint64
}

func (s *slots[T]) add(item *T) uint64 {
	if last := len(s.unused) - 1; last >= 0 {
		number := s.unused[last]
		s.unused, s.items[number-1] = s.unused[:last], item
		return number
	}
	s.items = append(s.items, item)
	return uint64(len(s.items))
}

// get returns nil for a number that is not in use.
func (s *slots[T]) get(number uint64) *T {
	if number-1 >= uint64(len(s.items)) {
		return nil
	}
	return s.items[number-1]
}

func (s *slots[T]) remove(number uint64) {
	s.items[number-1] = nil
	s.unused = append(s.unused, number)
}

func (s *slots[T]) count() int { return len(s.items) - len(s.unused) }
