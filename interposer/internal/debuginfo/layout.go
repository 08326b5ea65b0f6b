package debuginfo

import (
	"cmp"
	"math/bits"
	"slices"
)

// This is how LLVM's LDS lowering packs the variables of a kernel.

// field is a __shared__ variable that is to be placed.
type field struct {
	Variable
	align uint64
	order string // decides between fields of one size
	early bool   // it is in the block that all kernels start with
}

// raisedAlign is the alignment that lets a variable be moved in the widest pieces.
func raisedAlign(size, align uint64) uint64 {
	return max(align, min(uint64(1)<<bits.Len64(size-1), 16))
}

func roundUp(n, align uint64) uint64 { return (n + align - 1) / align * align }

// pack gives fields their offsets from start on, and returns them in that order.
func pack(fields []field, start uint64) (placed []Variable) {
	fields = slices.SortedStableFunc(slices.Values(fields), func(a, b field) int {
		return cmp.Or(cmp.Compare(b.align, a.align), cmp.Compare(b.Type.Size, a.Type.Size), cmp.Compare(a.order, b.order))
	})
	if len(fields) > 0 {
		start = roundUp(start, fields[0].align)
	}
	for end := start; len(fields) > 0; {
		best := 0
		for i := range fields {
			if roundUp(end, fields[i].align) < roundUp(end, fields[best].align) {
				best = i
			}
		}
		v := fields[best].Variable
		v.Offset = roundUp(end, fields[best].align)
		placed, end, fields = append(placed, v), v.End(), slices.Delete(fields, best, best+1)
	}
	return placed
}

// layOut packs the early fields and then the others. It also returns the least and the most that the segment's size can then be.
func layOut(fields []field) (placed []Variable, least, most uint64) {
	for _, early := range []bool{true, false} {
		block := pack(slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.early != early }), most)
		widest := uint64(1)
		for _, v := range block {
			widest = max(widest, min(v.Type.Align, 16))
		}
		if len(block) > 0 {
			placed, least = append(placed, block...), block[len(block)-1].End()
			most = roundUp(least, widest)
		}
	}
	return placed, least, most
}

// split replaces a small aggregate by its scalars, as the optimiser does if every index is a constant. It returns nil for any other field.
func split(fields []field, i int, mostParts uint64) []field {
	t := fields[i].Type
	part := min(t.Align, 8)
	if t.Kind != Array && t.Kind != Record || t.Size/part > mostParts || t.Size == part {
		return nil
	}
	parts := slices.Delete(slices.Clone(fields), i, i+1)
	for range t.Size / part {
		parts = append(parts, field{Variable: Variable{Type: &Type{Size: part, Align: part}}, align: part, early: fields[i].early})
	}
	return parts
}
