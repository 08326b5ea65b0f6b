package guard

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

func protect(r mem.Span, protection uintptr) bool {
	_, _, errno := unix.Syscall(unix.SYS_MPROTECT, uintptr(r.Start), uintptr(r.Size()), protection)
	return errno == 0
}

// fresh maps zeros anywhere, and returns 0 if it cannot.
func fresh(size uint64, sharing uintptr) mem.Address {
	flags := sharing | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	got, _, errno := unix.Syscall6(unix.SYS_MMAP, 0, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags, ^uintptr(0), 0)
	if errno != 0 {
		return 0
	}
	return mem.Address(got)
}

// remap moves some bytes of a mapping to a place, or anywhere if that starts at 0. With none, it maps a shared one again.
func remap(from mem.Address, moved uint64, to mem.Span) mem.Address {
	flags := uintptr(unix.MREMAP_MAYMOVE)
	if to.Start != 0 {
		flags |= unix.MREMAP_FIXED
	}
	got, _, errno := unix.Syscall6(unix.SYS_MREMAP, uintptr(from), uintptr(moved), uintptr(to.Size()), flags, uintptr(to.Start), 0)
	if errno != 0 {
		return 0
	}
	return mem.Address(got)
}

func keepFromChildren(r mem.Span) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(r.Start), uintptr(r.Size()), unix.MADV_DONTFORK)
}

// copyPages fills fresh memory, and leaves alone its pages that stay zero.
func copyPages(to mem.Address, from mem.Span) {
	var zeros [mem.PageSize]byte
	for at := from.Start; at < from.End; at += mem.PageSize {
		if page := hsabind.SliceAt[byte](at, mem.PageSize); !bytes.Equal(page, zeros[:]) {
			copy(hsabind.SliceAt[byte](to+(at-from.Start), mem.PageSize), page)
		}
	}
}
