package main

// #include "mock_unmaps.h"
import "C"

import "sync/atomic"

// unmapReader is the mock.UnmapLog of this process.
type unmapReader struct{ read uint64 }

var unmaps unmapReader

// Next skips an entry that is overwritten or not yet whole. Read later, it could undo a newer mapping's access.
func (r *unmapReader) Next() (start, end uint64, ok bool) {
	load := func(word *C.uint64_t) uint64 { return atomic.LoadUint64((*uint64)(word)) }
	log := &C.mock_unmaps
	count := load(&log.count)
	r.read = max(r.read, count-min(count, C.MOCK_UNMAPS_KEPT))
	for r.read < count {
		r.read++
		entry := &log.entries[r.read%C.MOCK_UNMAPS_KEPT]
		if load(&entry.number) != r.read {
			continue
		}
		start, end = load(&entry.start), load(&entry.end)
		if load(&entry.number) == r.read {
			return start, end, true
		}
	}
	return 0, 0, false
}
