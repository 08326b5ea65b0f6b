package mem

import "iter"

// Box is the bytes of one side of a copy or fill: slices of rows of a given width.
type Box struct {
	Start               Address
	width, rows, slices uint64
	pitch, slicePitch   uint64
}

// Line is a box of one row.
func Line(start Address, size uint64) Box { return Box{start, size, 1, 1, size, size} }

// Rectangle is a box of one slice.
func Rectangle(base Address, pitch, width, rows uint64) Box {
	return BoxAt(base, pitch, 0, [3]uint64{}, [3]uint64{width, rows, 1})
}

// BoxAt is a box of some extent at a position within pitched memory. It is empty for arguments
// that a runtime refuses for reasons of their own, such as a row wider than its pitch.
func BoxAt(base Address, pitch, slicePitch uint64, at, extent [3]uint64) Box {
	rowsOverlap := (extent[1] > 1 || extent[2] > 1) && extent[0] > pitch
	slicesOverlap := extent[2] > 1 && Multiply(extent[1], pitch) > slicePitch
	if base == 0 || rowsOverlap || slicesOverlap {
		return Box{}
	}
	offset := Add(at[0], Add(Multiply(at[1], pitch), Multiply(at[2], slicePitch)))
	return Box{SpanOf(base, offset).End, extent[0], extent[1], extent[2], pitch, slicePitch}
}

// Empty reports whether the box has no bytes.
func (b Box) Empty() bool { return b.Start == 0 || b.Bytes() == 0 }

// Bytes leaves out the gaps between rows.
func (b Box) Bytes() uint64 { return Multiply(b.width, Multiply(b.rows, b.slices)) }

// Hull runs from the box's first byte to its last.
func (b Box) Hull() Span {
	if b.Empty() {
		return Span{}
	}
	return SpanOf(b.Start, Add(b.width, Add(Multiply(b.rows-1, b.pitch), Multiply(b.slices-1, b.slicePitch))))
}

func (b Box) row(i uint64) Span {
	return SpanOf(SpanOf(b.Start, Add(Multiply(i%b.rows, b.pitch), Multiply(i/b.rows, b.slicePitch))).End, b.width)
}

// maxRows bounds the time spent on a box that is not plainly right.
const maxRows = 1 << 24

func (b Box) rowCount() uint64 { return min(Multiply(b.rows, b.slices), maxRows) }

// Rows yields the rows in the order of their addresses.
func (b Box) Rows() iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := uint64(0); i < b.rowCount() && yield(b.row(i)); i++ {
		}
	}
}

// Overlap returns a row of each box that share a byte. Interleaved rows share none.
func Overlap(a, b Box) (rowA, rowB Span, found bool) {
	if !a.Hull().Overlaps(b.Hull()) {
		return Span{}, Span{}, false
	}
	for i, j := uint64(0), uint64(0); i < a.rowCount() && j < b.rowCount(); {
		switch rowA, rowB = a.row(i), b.row(j); {
		case rowA.Overlaps(rowB):
			return rowA, rowB, true
		case rowA.Start < rowB.Start:
			i++
		default:
			j++
		}
	}
	return Span{}, Span{}, false
}

// Transfer is what a copy writes and reads. A fill reads nothing.
type Transfer struct{ To, From Box }

// Linear is a copy of one row. It is empty with a null pointer, which the runtime refuses.
func Linear(to, from Address, size uint64) Transfer {
	if to == 0 || from == 0 {
		return Transfer{}
	}
	return Transfer{Line(to, size), Line(from, size)}
}

// Touches reports whether either side has a byte of r.
func (t Transfer) Touches(r Span) bool {
	whole := Line(r.Start, r.Size())
	_, _, writes := Overlap(t.To, whole)
	_, _, reads := Overlap(t.From, whole)
	return writes || reads
}

// Linears is the copies that three lists describe.
func Linears(to, from []Address, sizes []uint64) []Transfer {
	all := make([]Transfer, min(len(to), len(from), len(sizes)))
	for i := range all {
		all[i] = Linear(to[i], from[i], sizes[i])
	}
	return all
}
