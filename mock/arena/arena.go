// Package arena holds the memory of the mock's buffers, and shares it between processes.
//
// Blocks are cut from slabs. A slab is a sparse memory file with one mapping, the device's view,
// so a block costs no descriptor, no mapping and, until it is touched, no memory.
package arena

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	fileName = "hsasan-gpu"
	noFile   = -1

	// Address space is free unless it is limited. A larger block gets a slab to itself.
	roomySlabSize   = 256 << 30
	crampedSlabSize = 64 << 20
	maxBlockSize    = 1 << 40
)

// slab is a memory file. Another process's has no view and no free space here.
type slab struct {
	fd     int // noFile for memory that cannot be shared
	inode  uint64
	view   uintptr
	size   uint64
	free   extents
	blocks int
	shared map[uint64]*Block // exported and imported blocks, by offset
}

func (s *slab) foreign() bool { return s.view == 0 }

// Block is a run of zero-initialised pages.
type Block struct {
	slab   *slab
	offset uint64  // in the slab, of the header page that precedes the data
	base   uintptr // where that page is mapped
	size   uint64
	refs   int
}

// Host returns the address of the block in the device's view.
func (b *Block) Host() uintptr { return b.base + pageSize }

// Size returns the block's size in bytes.
func (b *Block) Size() uint64 { return b.size }

// Map maps part of the block once more: over addr, or anywhere if addr is zero.
func (b *Block) Map(addr uintptr, offset, size uint64, protection int) (uintptr, error) {
	if offset > b.size || size > b.size-offset {
		return 0, unix.EINVAL
	}
	return duplicate(b.Host()+uintptr(offset), addr, size, protection)
}

// Arena hands out blocks. It is safe for concurrent use, and its zero value is ready.
type Arena struct {
	mu            sync.Mutex
	slabs         []*slab
	heldElsewhere []*Block // released here, but still held by another process or by a descriptor
}

// Allocate returns a block of size bytes, a multiple of the page size.
func (a *Arena) Allocate(size uint64) (*Block, error) {
	if size > maxBlockSize {
		return nil, unix.ENOMEM
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reclaimLent()
	for _, s := range a.slabs {
		if b := s.cut(size); b != nil {
			return b, nil
		}
	}
	s, err := newSlab(size + pageSize)
	if err != nil {
		return nil, unix.ENOMEM
	}
	a.slabs = append(a.slabs, s)
	return s.cut(size), nil
}

// Release gives up the reference that Allocate or an import returned.
func (a *Arena) Release(b *Block) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b.refs--; b.refs > 0 {
		return
	}
	if b.slab.foreign() {
		Unmap(b.base, b.size+pageSize)
		_ = lockHeader(b.slab.fd, b.offset, unix.F_UNLCK) // at worst the owner keeps the block until we exit
		a.drop(b)
	} else if !a.reclaim(b) {
		a.heldElsewhere = append(a.heldElsewhere, b)
	}
}

// Holds reports whether the file with this inode is one of the arena's.
func (a *Arena) Holds(inode uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.slabOf(inode) != nil
}

func (a *Arena) slabOf(inode uint64) *slab {
	for _, s := range a.slabs {
		if s.fd != noFile && s.inode == inode {
			return s
		}
	}
	return nil
}

// reclaim returns a block's pages to the system and its space to the slab, unless someone holds it.
func (a *Arena) reclaim(b *Block) bool {
	s := b.slab
	if s.shared[b.offset] != nil {
		if lockHeader(s.fd, b.offset, unix.F_WRLCK) != nil {
			return false
		}
		defer func() { _ = lockHeader(s.fd, b.offset, unix.F_UNLCK) }()
	}
	discard(b.base, b.size+pageSize)
	s.free.give(extent{b.offset, b.size + pageSize})
	a.drop(b)
	return true
}

// reclaimLent retries the two blocks that have waited longest, which bounds the cost of a call.
func (a *Arena) reclaimLent() {
	for range min(2, len(a.heldElsewhere)) {
		b := a.heldElsewhere[0]
		a.heldElsewhere = a.heldElsewhere[1:]
		if !a.reclaim(b) {
			a.heldElsewhere = append(a.heldElsewhere, b)
		}
	}
}

func (a *Arena) drop(b *Block) {
	delete(b.slab.shared, b.offset)
	b.slab.blocks--
	a.closeIfEmpty(b.slab)
}

// closeIfEmpty spares the first slab, so that allocating and freeing one buffer stays cheap.
func (a *Arena) closeIfEmpty(s *slab) {
	if s.blocks > 0 || s == a.slabs[0] && !s.foreign() {
		return
	}
	a.slabs = slices.DeleteFunc(a.slabs, func(other *slab) bool { return other == s })
	s.close()
}

func (s *slab) cut(size uint64) *Block {
	if s.foreign() {
		return nil
	}
	offset, ok := s.free.take(size + pageSize)
	if !ok {
		return nil
	}
	s.blocks++
	return &Block{slab: s, offset: offset, base: s.view + uintptr(offset), size: size, refs: 1}
}

// newSlab makes a slab of at least size bytes within the process's limits.
func newSlab(size uint64) (*slab, error) {
	preferred, maxFile := uint64(roomySlabSize), limit(unix.RLIMIT_FSIZE)&^(pageSize-1)
	if Cramped() {
		preferred = crampedSlabSize
	}
	size = max(size, crampedSlabSize, min(preferred, maxFile))
	s := &slab{fd: noFile, size: size, free: newExtents(size), shared: map[uint64]*Block{}}
	var err error
	if size <= maxFile { // the limit does not apply to anonymous memory
		s.fd, s.inode, err = createFile(size)
	}
	if err == nil {
		s.view, err = mapView(s.fd, 0, size)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *slab) close() {
	if s.view != 0 {
		Unmap(s.view, s.size)
	}
	if s.fd != noFile {
		_ = unix.Close(s.fd)
		s.fd = noFile
	}
}
