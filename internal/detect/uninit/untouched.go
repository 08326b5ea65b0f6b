package uninit

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Filling a large buffer would make all of it resident. So its pages are filled when a kernel
// first reaches them, provided that the system says that nobody has done so before.

// View gives the host's view of global memory, from an address to the end of what a kernel may use there.
type View interface{ Global(Address) []byte }

// see decides what the unseen pages of a range are.
func (b *buffer) see(r Range, v View) {
	for page := range b.pagesOf(r) {
		if b.pages[page].Load() == unseen {
			b.seePage(page, v)
		}
	}
}

func (b *buffer) seePage(page int, v View) {
	r := b.pageRange(page)
	var memory []byte
	if b.lazy && r.Size() == pageSize {
		memory = v.Global(r.Start) // it may take the heap's lock, which comes before ours
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.pages[page].Load() != unseen:
	case len(memory) >= pageSize && isUntouched(memory[:pageSize]):
		b.pattern.fillZeros(memory[:pageSize])
		b.markPage(page, r)
	default:
		b.setState(page, written)
	}
}

var zeroPage [pageSize]byte

// isUntouched reports whether no process has used a page. A page that is
// not resident may also be in swap, but then reading it is a major fault.
func isUntouched(page []byte) bool {
	var resident byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), pageSize, uintptr(unsafe.Pointer(&resident)))
	if errno != 0 || resident&1 != 0 {
		return false
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Rusage
	return unix.Getrusage(unix.RUSAGE_THREAD, &before) == nil && bytes.Equal(page, zeroPage[:]) &&
		unix.Getrusage(unix.RUSAGE_THREAD, &after) == nil && after.Majflt == before.Majflt
}

// fillZeros spares what another device or process is writing to the page just now.
func (p Pattern) fillZeros(page []byte) {
	for i := 0; i < len(page); i += 8 {
		atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(&page[i])), 0, uint64(p)<<32|uint64(p))
	}
}
