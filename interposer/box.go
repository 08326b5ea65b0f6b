package interposer

import "iter"

// box is the bytes of one side of a copy or fill: slices of rows of a given width.
type box struct {
	start               Address
	width, rows, slices uint64
	pitch, slicePitch   uint64
}

func line(start Address, size uint64) box { return box{start, size, 1, 1, size, size} }

// boxAt is a box of some extent at a position within pitched memory. It is empty for arguments
// that a runtime refuses for reasons of their own, such as a row wider than its pitch.
func boxAt(base Address, pitch, slicePitch uint64, at, extent [3]uint64) box {
	rowsOverlap := (extent[1] > 1 || extent[2] > 1) && extent[0] > pitch
	if base == 0 || rowsOverlap || extent[2] > 1 && multiply(extent[1], pitch) > slicePitch {
		return box{}
	}
	offset := add(at[0], add(multiply(at[1], pitch), multiply(at[2], slicePitch)))
	return box{spanOf(base, offset).end, extent[0], extent[1], extent[2], pitch, slicePitch}
}

func (b box) empty() bool   { return b.start == 0 || b.bytes() == 0 }
func (b box) bytes() uint64 { return multiply(b.width, multiply(b.rows, b.slices)) }

// hull runs from the box's first byte to its last.
func (b box) hull() span {
	if b.empty() {
		return span{}
	}
	return spanOf(b.start, add(b.width, add(multiply(b.rows-1, b.pitch), multiply(b.slices-1, b.slicePitch))))
}

func (b box) row(i uint64) span {
	return spanOf(spanOf(b.start, add(multiply(i%b.rows, b.pitch), multiply(i/b.rows, b.slicePitch))).end, b.width)
}

// maxRows bounds the time spent on a box that is not plainly right.
const maxRows = 1 << 24

func (b box) rowCount() uint64 { return min(multiply(b.rows, b.slices), maxRows) }

func (b box) allRows() iter.Seq[span] {
	return func(yield func(span) bool) {
		for i := uint64(0); i < b.rowCount() && yield(b.row(i)); i++ {
		}
	}
}

// overlap returns a row of each box that share a byte. Interleaved rows share none.
func overlap(a, b box) (rowA, rowB span, found bool) {
	if !a.hull().overlaps(b.hull()) {
		return span{}, span{}, false
	}
	for i, j := uint64(0), uint64(0); i < a.rowCount() && j < b.rowCount(); {
		switch rowA, rowB = a.row(i), b.row(j); {
		case rowA.overlaps(rowB):
			return rowA, rowB, true
		case rowA.start < rowB.start:
			i++
		default:
			j++
		}
	}
	return span{}, span{}, false
}
