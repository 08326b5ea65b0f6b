// Package ranges maps disjoint address ranges to values.
package ranges

import "github.com/google/btree"

// Range gives a value to the addresses from Start up to, but not including, End.
type Range[V any] struct {
	Start, End uint64
	Value      V
}

// Map is a set of disjoint ranges. Reads may run together, but not with a write.
type Map[V any] struct {
	tree *btree.BTreeG[Range[V]]
}

// New returns an empty map.
func New[V any]() Map[V] {
	// Ranges that overlap compare as equal, so a plain lookup finds an overlap.
	return Map[V]{btree.NewG(16, func(a, b Range[V]) bool { return a.End <= b.Start })}
}

// Find returns the range that holds addr.
func (m Map[V]) Find(addr uint64) (Range[V], bool) {
	if addr+1 == 0 {
		return Range[V]{}, false
	}
	return m.tree.Get(Range[V]{Start: addr, End: addr + 1})
}

// Next returns the first range that ends after addr.
func (m Map[V]) Next(addr uint64) (next Range[V], found bool) {
	m.tree.AscendGreaterOrEqual(Range[V]{Start: addr, End: addr + 1}, func(r Range[V]) bool {
		next, found = r, true
		return false
	})
	return next, found
}

// Set gives value to [start, end), and reports whether that replaced anything.
func (m Map[V]) Set(start, end uint64, value V) bool {
	if start >= end {
		return false
	}
	replaced := m.Clear(start, end)
	m.tree.ReplaceOrInsert(Range[V]{start, end, value})
	return replaced
}

// Clear removes [start, end), keeping the parts of ranges that stick out of it.
// It reports whether there was anything to remove.
func (m Map[V]) Clear(start, end uint64) (cleared bool) {
	for start < end {
		old, ok := m.tree.Get(Range[V]{Start: start, End: end})
		if !ok {
			break
		}
		cleared = true
		m.tree.Delete(old)
		if old.Start < start {
			m.tree.ReplaceOrInsert(Range[V]{old.Start, start, old.Value})
		}
		if old.End > end {
			m.tree.ReplaceOrInsert(Range[V]{end, old.End, old.Value})
		}
	}
	return cleared
}
