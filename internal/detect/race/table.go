package race

import (
	"sync"
	"sync/atomic"
)

// table has a T for some chunks of an address space. It is safe for concurrent use.
type table[T any] struct {
	mu     sync.RWMutex
	chunks map[uint64]*T
	count  atomic.Int64
}

// find takes a missing one from a pool, if it is given one.
func (t *table[T]) find(number uint64, spare *sync.Pool) *T {
	t.mu.RLock()
	c := t.chunks[number]
	t.mu.RUnlock()
	if c != nil || spare == nil {
		return c
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.chunks == nil {
		t.chunks = map[uint64]*T{}
	}
	if t.chunks[number] == nil {
		t.chunks[number] = spare.Get().(*T)
		t.count.Add(1)
	}
	return t.chunks[number]
}

func (t *table[T]) isEmpty() bool { return t.count.Load() == 0 }

// recycle ends the table's use.
func (t *table[T]) recycle(spare *sync.Pool) {
	for _, c := range t.chunks {
		*c = *new(T)
		spare.Put(c)
	}
	t.chunks = nil
}

// recent is what one goroutine has found in a table.
type recent[T any] [32]struct {
	number uint64
	chunk  *T
	count  int64 // the table's, when it had no such chunk
}

func (all *recent[T]) find(t *table[T], address uint64, spare *sync.Pool) *T {
	number := address / chunkSize
	r := &all[(number^number>>5^number>>14)%uint64(len(all))]
	if r.number != number || r.chunk == nil && (spare != nil || r.count != t.count.Load()) {
		r.number, r.count = number, t.count.Load()
		r.chunk = t.find(number, spare)
	}
	return r.chunk
}
