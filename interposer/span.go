package interposer

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/hsabind"
)

const (
	pageSize   = hsabind.PageSize
	maxAddress = Address(math.MaxUint64)
)

// span is the half-open range of addresses [start, end).
type span struct{ start, end Address }

// spanOf stops at the end of the address space rather than wrap around.
func spanOf(start Address, size uint64) span { return span{start, Address(add(uint64(start), size))} }

func (r span) size() uint64             { return uint64(r.end - r.start) }
func (r span) has(a Address) bool       { return r.start <= a && a < r.end }
func (r span) covers(other span) bool   { return r.start <= other.start && other.end <= r.end }
func (r span) overlaps(other span) bool { return r.start < other.end && other.start < r.end }
func (r span) within(other span) span   { return span{max(r.start, other.start), min(r.end, other.end)} }
func (r span) pages() span              { return span{r.start &^ (pageSize - 1), roundUp(r.end, pageSize)} }

// distance is 0 inside the span, and 1 at the bytes on either side of it.
func (r span) distance(a Address) uint64 {
	switch {
	case a < r.start:
		return uint64(r.start - a)
	case a >= r.end:
		return uint64(a-r.end) + 1
	}
	return 0
}

func roundUp[T ~uint64 | ~uintptr](n, powerOfTwo T) T {
	return (n + powerOfTwo - 1) &^ (powerOfTwo - 1)
}

// add and multiply saturate, since sizes come from the program.
func add(a, b uint64) uint64 {
	if sum, carry := bits.Add64(a, b, 0); carry == 0 {
		return sum
	}
	return math.MaxUint64
}

func multiply(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 {
		return low
	}
	return math.MaxUint64
}
