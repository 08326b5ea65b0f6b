package arena

import (
	"fmt"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

// at converts an address outside the Go heap to a pointer.
func at[T any](addr uintptr) *T { return *(**T)(unsafe.Pointer(&addr)) }

func limit(resource int) uint64 {
	var l unix.Rlimit
	if unix.Getrlimit(resource, &l) != nil {
		return unix.RLIM_INFINITY
	}
	return l.Cur
}

// Cramped reports whether the process's address space is limited, as by ulimit -v.
func Cramped() bool { return limit(unix.RLIMIT_AS) < 1<<46 }

func createFile(size uint64) (fd int, inode uint64, err error) {
	if fd, err = unix.MemfdCreate(fileName, unix.MFD_CLOEXEC); err != nil {
		return noFile, 0, err
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		inode, err = inodeOf(fd)
	}
	return fd, inode, err
}

func inodeOf(fd int) (uint64, error) {
	var status unix.Stat_t
	err := unix.Fstat(fd, &status)
	return status.Ino, err
}

// self is this process in /proc, even once its main thread has exited.
const self = "thread-self"

// reopen opens a slab that a process has open. Unlike dup, that gives it locks and a position of its own.
func reopen(process string, fd int) (int, error) {
	const want = "/memfd:" + fileName + " (deleted)"
	path := fmt.Sprintf("/proc/%s/fd/%d", process, fd)
	var target [len(want) + 1]byte
	if n, err := unix.Readlink(path, target[:]); err != nil || string(target[:n]) != want {
		return noFile, unix.EINVAL
	}
	return unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
}

func lockHeader(fd int, offset uint64, kind int16) error {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: int64(offset), Len: 1}
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &lock)
}

// mapView maps memory that core dumps and forked children go without, as they do device memory.
func mapView(fd int, offset, size uint64) (uintptr, error) {
	flags := unix.MAP_SHARED | unix.MAP_NORESERVE
	if fd == noFile {
		flags |= unix.MAP_ANONYMOUS
	}
	p, err := unix.MmapPtr(fd, int64(offset), nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return 0, err
	}
	for _, advice := range []int{unix.MADV_DONTDUMP, unix.MADV_DONTFORK} {
		_ = unix.Madvise(unsafe.Slice((*byte)(p), size), advice)
	}
	return uintptr(p), nil
}

// duplicate maps shared pages a second time, which mremap does when the old size is zero.
func duplicate(from, to uintptr, size uint64, protection int) (uintptr, error) {
	flags := uintptr(unix.MREMAP_MAYMOVE)
	if to != 0 {
		flags |= unix.MREMAP_FIXED
	}
	addr, _, errno := unix.Syscall6(unix.SYS_MREMAP, from, 0, uintptr(size), flags, to, 0)
	if errno != 0 {
		return 0, errno
	}
	if protection == unix.PROT_READ|unix.PROT_WRITE {
		return addr, nil
	}
	return addr, unix.Mprotect(unsafe.Slice(at[byte](addr), size), protection)
}

// discard makes pages zero again, and frees them unless the program has locked its memory.
func discard(addr uintptr, size uint64) {
	pages := unsafe.Slice(at[byte](addr), size)
	if unix.Madvise(pages, unix.MADV_REMOVE) != nil {
		clear(pages)
	}
}

// Unmap undoes Block.Map.
func Unmap(addr uintptr, size uint64) {
	_ = unix.MunmapPtr(unsafe.Pointer(at[byte](addr)), uintptr(size)) // fails only for a range that was never valid
}
