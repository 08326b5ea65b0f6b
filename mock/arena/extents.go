package arena

import "github.com/google/btree"

type extent struct{ offset, size uint64 }

// extents is a best-fit allocator of offsets that joins free neighbours.
type extents struct {
	bySize  *btree.BTreeG[extent]
	byStart map[uint64]uint64 // to the size
	byEnd   map[uint64]uint64
}

func newExtents(size uint64) extents {
	smaller := func(a, b extent) bool { return a.size < b.size || a.size == b.size && a.offset < b.offset }
	e := extents{btree.NewG(16, smaller), map[uint64]uint64{}, map[uint64]uint64{}}
	e.insert(extent{0, size})
	return e
}

func (e extents) take(size uint64) (offset uint64, ok bool) {
	var best extent
	e.bySize.AscendGreaterOrEqual(extent{size: size}, func(x extent) bool {
		best, ok = x, true
		return false
	})
	if !ok {
		return 0, false
	}
	e.remove(best)
	if best.size > size {
		e.insert(extent{best.offset + size, best.size - size})
	}
	return best.offset, true
}

func (e extents) give(x extent) {
	if size, ok := e.byStart[x.offset+x.size]; ok {
		e.remove(extent{x.offset + x.size, size})
		x.size += size
	}
	if size, ok := e.byEnd[x.offset]; ok {
		e.remove(extent{x.offset - size, size})
		x = extent{x.offset - size, x.size + size}
	}
	e.insert(x)
}

func (e extents) insert(x extent) {
	e.bySize.ReplaceOrInsert(x)
	e.byStart[x.offset], e.byEnd[x.offset+x.size] = x.size, x.size
}

func (e extents) remove(x extent) {
	e.bySize.Delete(x)
	delete(e.byStart, x.offset)
	delete(e.byEnd, x.offset+x.size)
}
