package race

import (
	"sync"
	"sync/atomic"
)

const (
	chunkPages = 256
	chunkSize  = chunkPages * pageSize
)

// slab is pages that are handed out in order, so that the shadow of a stream of stores is one too.
type slab [32]page

var spareSlabs = sync.Pool{New: func() any { return new(slab) }}

type chunk [chunkPages]atomic.Pointer[page]

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// directory finds the pages of one address space. It is safe for concurrent use.
type directory struct {
	table[chunk]
	slabs []*slab
}

func (d *directory) newSlab() *slab {
	s := spareSlabs.Get().(*slab)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.slabs = append(d.slabs, s)
	return s
}

// recycle ends the directory's use.
func (d *directory) recycle() {
	for _, s := range d.slabs {
		spareSlabs.Put(s)
	}
	d.table.recycle(&spareChunks)
	d.slabs = nil
}

// cursor is one goroutine's way into a directory. It holds at most one page's lock.
type cursor struct {
	*directory
	shared bool
	recent recent[chunk]
	spare  []page

	held       *page
	heldNumber uint64
}

func (c *cursor) chunkAt(address uint64, create bool) *chunk {
	if create {
		return c.recent.find(&c.table, address, &spareChunks)
	}
	return c.recent.find(&c.table, address, nil)
}

// hold returns the page of an address, locked until the next call or release. Unless it is to create one, it may return nil.
func (c *cursor) hold(address uint64, create bool) *page {
	if c.held != nil && c.heldNumber == address/pageSize {
		return c.held
	}
	return c.move(address, create)
}

func (c *cursor) move(address uint64, create bool) *page {
	c.release()
	pages := c.chunkAt(address, create)
	if pages == nil {
		return nil
	}
	slot := &pages[address/pageSize%chunkPages]
	if create && slot.Load() == nil {
		if len(c.spare) == 0 {
			c.spare = c.newSlab()[:]
		}
		if c.spare[0].reset(); slot.CompareAndSwap(nil, &c.spare[0]) {
			c.spare = c.spare[1:]
		}
	}
	if c.held, c.heldNumber = slot.Load(), address/pageSize; c.held != nil && c.shared {
		c.held.mu.Lock()
	}
	return c.held
}

func (c *cursor) release() {
	if c.held != nil && c.shared {
		c.held.mu.Unlock()
	}
	c.held = nil
}

// mayBeWritten reports false only if none of the bytes has been written in or after a turn.
func (c *cursor) mayBeWritten(bytes interval, since turn) bool {
	const tooWide = 64 * chunkSize
	if bytes.end-bytes.start > tooWide {
		return true
	}
	for at := bytes.start / pageSize * pageSize; at < bytes.end; at += pageSize {
		if c.chunkAt(at, false) == nil {
			at += chunkSize - at%chunkSize - pageSize
		} else if p := c.hold(at, false); p != nil && p.latest >= since && bytes.overlaps(interval{at + uint64(p.start), at + uint64(p.end)}) {
			return true
		}
	}
	return false
}
