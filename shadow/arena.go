package shadow

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// region maps zeroed memory for n values. T must hold no Go pointers.
func region[T any](n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	memory, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		panic(fmt.Errorf("cannot map %d bytes of metadata: %w", size, err))
	}
	return unsafe.Slice((*T)(memory), n)
}

// fill sets every element of a slice that is not empty, at the speed of copy.
func fill[T any](values []T, value T) {
	values[0] = value
	for filled := 1; filled < len(values); filled *= 2 {
		copy(values[filled:], values[:filled])
	}
}

// ID names a value in an Arena. No value has ID 0.
type ID uint32

const segmentLength = 1 << 12

// Arena stores values of a type without Go pointers, which never move. Its zero value is empty.
type Arena[T any] struct {
	segments [][]slot[T]
	issued   ID
	unused   ID // head of the list of released slots
}

type slot[T any] struct {
	value      T
	nextUnused ID
}

func (a *Arena[T]) slot(id ID) *slot[T] { return &a.segments[id/segmentLength][id%segmentLength] }

// New returns a zeroed value.
func (a *Arena[T]) New() (ID, *T) {
	id := a.unused
	if id != 0 {
		a.unused = a.slot(id).nextUnused
		return id, a.Get(id)
	}
	a.issued++
	if int(a.issued/segmentLength) == len(a.segments) {
		a.segments = append(a.segments, region[slot[T]](segmentLength))
	}
	return a.issued, a.Get(a.issued)
}

// Get returns the value with an ID that New gave. After Release it reads as zero until it is reused.
func (a *Arena[T]) Get(id ID) *T { return &a.slot(id).value }

// Release makes a value's slot available again.
func (a *Arena[T]) Release(id ID) {
	*a.slot(id) = slot[T]{nextUnused: a.unused}
	a.unused = id
}
