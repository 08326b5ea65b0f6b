// Package mem has the values that describe memory: ranges, the shapes of copies, and places.
package mem

import (
	"math"
	"math/bits"

	"github.com/hsasan/hsasan/hsabind"
)

// Address is a host or device virtual address.
type Address = hsabind.Address

// The bounds of the address space.
const (
	PageSize   = hsabind.PageSize
	MaxAddress = Address(math.MaxUint64)
	// MaxSize is more than any allocation can have.
	MaxSize = 1 << 47
)

// Place is where memory is: on the GPU with this index, or on the host.
type Place int8

// The places that are no GPU.
const (
	Host    Place = -1
	Unknown Place = -2
)

// Span is the half-open range of addresses [Start, End).
type Span struct{ Start, End Address }

// Between is the span from start up to end.
func Between(start, end Address) Span { return Span{start, end} }

// SpanOf stops at the end of the address space rather than wrap around.
func SpanOf(start Address, size uint64) Span { return Span{start, Address(Add(uint64(start), size))} }

// Everything is the whole address space.
func Everything() Span { return Span{0, MaxAddress} }

// Size counts bytes.
func (r Span) Size() uint64 { return uint64(r.End - r.Start) }

// Has reports whether an address is in the span.
func (r Span) Has(a Address) bool { return r.Start <= a && a < r.End }

// Covers reports whether all of other is in the span.
func (r Span) Covers(other Span) bool { return r.Start <= other.Start && other.End <= r.End }

// Overlaps reports whether the spans share a byte.
func (r Span) Overlaps(other Span) bool { return r.Start < other.End && other.Start < r.End }

// Within is the intersection of two spans that overlap.
func (r Span) Within(other Span) Span { return Span{max(r.Start, other.Start), min(r.End, other.End)} }

// Pages rounds the span out to whole pages.
func (r Span) Pages() Span { return Span{PageOf(r.Start), RoundUp(r.End, PageSize)} }

// Distance is 0 inside the span, and 1 at the bytes on either side of it.
func (r Span) Distance(a Address) uint64 {
	switch {
	case a < r.Start:
		return uint64(r.Start - a)
	case a >= r.End:
		return uint64(a-r.End) + 1
	}
	return 0
}

// PageOf is the start of an address's page.
func PageOf(a Address) Address { return a &^ (PageSize - 1) }

// RoundUp is the next multiple of a power of two.
func RoundUp[T ~uint64 | ~uintptr](n, powerOfTwo T) T {
	return (n + powerOfTwo - 1) &^ (powerOfTwo - 1)
}

// Add saturates, since sizes come from the program.
func Add(a, b uint64) uint64 {
	if sum, carry := bits.Add64(a, b, 0); carry == 0 {
		return sum
	}
	return math.MaxUint64
}

// Multiply saturates too.
func Multiply(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 {
		return low
	}
	return math.MaxUint64
}
