// Package execmem holds generated machine code. All of it lies in one range of addresses,
// so that a signal handler can tell a fault in it from the program's own by the PC alone.
package execmem

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const pageSize = 4096

// ErrFull says that the range has no room for more code until some is released.
var ErrFull = errors.New("no room for more translated code")

// arena hands out runs of pages from a reservation.
type arena struct {
	memory []byte

	mu   sync.Mutex
	free []extent // in order, and never adjacent
}

type extent struct{ start, end int }

// process is empty if the range cannot be reserved.
var process = sync.OnceValue(func() *arena {
	const roomy, shareOfLimit = 2 << 30, 64
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_AS, &limit) // it fails only for an unknown resource
	return newArena(int(min(roomy, limit.Cur/shareOfLimit)) &^ (pageSize - 1))
})

func newArena(size int) *arena {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return new(arena)
	}
	return &arena{memory: memory, free: []extent{{0, size}}}
}

// Range returns the addresses that all code lies between.
func Range() (start, end uintptr) {
	memory := process().memory
	start = uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return start, start + uintptr(len(memory))
}

// Install returns an executable copy of machine code, on pages of its own.
func Install(code []byte) ([]byte, error) { return process().install(code) }

// Release takes back what Install returned.
func Release(installed []byte) { process().release(installed) }

func (a *arena) install(code []byte) ([]byte, error) {
	pages := a.take((max(len(code), 1) + pageSize - 1) &^ (pageSize - 1))
	if pages == nil {
		return nil, ErrFull
	}
	err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE)
	if err == nil {
		copy(pages, code)
		err = unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC)
	}
	if err != nil {
		a.release(pages)
		return nil, err
	}
	return pages, nil
}

// take returns a slice whose capacity reaches the arena's end, which is how release finds its place.
func (a *arena) take(size int) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.free, func(e extent) bool { return e.end-e.start >= size })
	if i < 0 {
		return nil
	}
	pages := a.memory[a.free[i].start:][:size]
	if a.free[i].start += size; a.free[i].start == a.free[i].end {
		a.free = slices.Delete(a.free, i, i+1)
	}
	return pages
}

// release leaves the pages executable, so that they stay one mapping with their neighbours.
func (a *arena) release(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_DONTNEED) // at worst they stay resident
	start := len(a.memory) - cap(pages)
	freed := extent{start, start + len(pages)}

	a.mu.Lock()
	defer a.mu.Unlock()
	from, _ := slices.BinarySearchFunc(a.free, start, func(e extent, start int) int { return e.start - start })
	to := from
	if to < len(a.free) && a.free[to].start == freed.end {
		freed.end, to = a.free[to].end, to+1
	}
	if from > 0 && a.free[from-1].end == freed.start {
		freed.start, from = a.free[from-1].start, from-1
	}
	a.free = slices.Replace(a.free, from, to, freed)
}
