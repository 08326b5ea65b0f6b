package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// A long jump is an access that lands in the empty space between buffers.

const wrap = 1 << 32

// jumpedFrom returns the buffer that an address in no mapping was probably computed from, or nil.
func (l *Location) jumpedFrom() *heap.Snapshot {
	if l.Mapped {
		return nil
	}
	var best Argument
	distance := uint64(math.MaxUint64)
	for _, candidate := range l.Arguments {
		from := mem.SpanOf(candidate.Pointer, 1).Distance(l.Address)
		if c := candidate.Chunk; c != nil {
			from = c.User.Distance(l.Address)
			if c.ReachesFar(l.Address) && wrappedElement(c, l.Address) != 0 {
				from = min(from, wrap/4) // among many buffers, that may be past others
			}
		}
		if from < distance {
			best, distance = candidate, from
		}
	}
	nearest := l.Nearest
	switch {
	case best.Chunk != nil && best.Chunk.ReachesFar(l.Address):
		return best.Chunk
	case nearest != nil && nearest.Backed() && nearest.ReachesFar(l.Address) && nearest.User.Distance(l.Address) < distance/2:
		return nearest
	}
	return nil
}

// wrappedElement returns the size of element with which an address would be in or beside a buffer,
// had its index not been off by 2^32. It is negative if the index was too low, and 0 if there is none.
func wrappedElement(c *heap.Snapshot, a mem.Address) int64 {
	middle := c.User.Start + mem.Address(c.User.Size()/2)
	element := (int64(a-middle) + wrap/2) >> 32
	if element == 0 || !c.Reaches(a-mem.Address(element*wrap)) {
		return 0
	}
	return element
}

// jumpHint says what may have sent an access of some size so far from a buffer.
func (l *Location) jumpHint(c *heap.Snapshot, size uint64) string {
	pointer, doubt := c.User.Start, " This is only the nearest buffer, so the pointer may also be stale."
	if i := slices.IndexFunc(l.Arguments, func(a Argument) bool { return c.Block.Has(a.Pointer) }); i >= 0 {
		pointer, doubt = l.Arguments[i].Pointer, ""
	}
	offset := int64(l.Address - pointer)
	switch element := wrappedBy(c, l.Address, offset, int64(size)); {
	case element == 0:
		return fmt.Sprintf("An index is far out of range: the address is at offset %d. "+
			"Look for a wrong pitch or stride, or one in bytes that is used as a count of elements.%s", offset, doubt)
	case offset > 0:
		return fmt.Sprintf("The index has wrapped around: %d, with %d-byte elements, is %d in an unsigned 32-bit integer.",
			offset/element, element, offset/element-wrap)
	default:
		return fmt.Sprintf("The index has wrapped around: %d, with %d-byte elements, is what %d becomes in a signed 32-bit integer. "+
			"Compute it in 64 bits.", offset/element, element, offset/element+wrap)
	}
}

// wrappedBy returns the size of element with which an offset looks like a wrapped index, or 0. The access's own is tried first.
func wrappedBy(c *heap.Snapshot, a mem.Address, offset, size int64) int64 {
	if size > 0 && hasWrapped(offset/size, c.User.Size()/uint64(size)) {
		return size
	}
	element := wrappedElement(c, a)
	if element = max(element, -element); element == 0 || offset/element < math.MinInt32 || offset/element >= wrap {
		return 0
	}
	return element
}

// hasWrapped reports whether an index that is outside an array looks like the result of a 32-bit overflow.
func hasWrapped(index int64, elements uint64) bool {
	const near = 1 << 28 // to a limit of the type
	if index < 0 {
		return index >= math.MinInt32 && (index < math.MinInt32+near || uint64(index+wrap) < elements)
	}
	return index >= wrap-near && index < wrap
}
