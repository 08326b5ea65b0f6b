package arena

import (
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A shared block stays where it is, as kernels may be using it. Whoever holds it outside its owner
// has a read lock on its header, and the owner reuses the space only once it can get a write lock.
// The kernel drops the locks of a process that dies.

// Label is what an exporter tells importers about a block.
type Label struct {
	GPU       uint32
	Flags     uint32
	UserFlags uint32
}

// header fills the start of a shared block's first page.
type header struct {
	nonce uint32 // tells this block from later ones at the same offset; never zero
	label Label
	size  uint64
	notes [notesBytes]byte
}

const notesBytes = 512

// Notes returns memory that every holder of a shared block sees, zero when it is first exported.
// It returns nil for a block that is not shared.
func (a *Arena) Notes(b *Block) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b.slab.shared[b.offset] != b {
		return nil
	}
	return at[header](b.base).notes[:]
}

// Token names a block to other processes of the same user, for as long as its exporter has it.
type Token [4]uint32

// Export returns a token for b.
func (a *Arena) Export(b *Block, label Label) (Token, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h, err := b.publish(label)
	if err != nil {
		return Token{}, err
	}
	return Token{uint32(os.Getpid()), uint32(b.slab.fd), uint32(b.offset / pageSize), h.nonce}, nil
}

// ExportFile returns a descriptor that names b and keeps it alive, as a dma-buf does.
func (a *Arena) ExportFile(b *Block, label Label) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := b.publish(label); err != nil {
		return noFile, err
	}
	fd, err := reopen(self, b.slab.fd)
	if err != nil {
		return noFile, err
	}
	if err = lockHeader(fd, b.offset, unix.F_RDLCK); err == nil {
		_, err = unix.Seek(fd, int64(b.offset), io.SeekStart) // the position says which block is meant
	}
	if err != nil {
		_ = unix.Close(fd)
		return noFile, err
	}
	return fd, nil
}

func (b *Block) publish(label Label) (*header, error) {
	if b.slab.fd == noFile {
		return nil, unix.EFBIG
	}
	h := at[header](b.base)
	if h.nonce == 0 {
		*h = header{nonce: rand.Uint32() | 1, label: label, size: b.size}
		b.slab.shared[b.offset] = b
	} else if label.UserFlags != 0 {
		h.label.UserFlags = label.UserFlags
	}
	return h, nil
}

// Import returns a reference to the block that token names.
func (a *Arena) Import(token Token) (*Block, Label, error) {
	process, fd, page, nonce := token[0], token[1], token[2], token[3]
	b, err := a.attach(strconv.FormatUint(uint64(process), 10), int(fd), uint64(page)*pageSize)
	if err != nil {
		return nil, Label{}, err
	}
	h := at[header](b.base)
	if h.nonce != nonce {
		a.Release(b)
		return nil, Label{}, unix.EINVAL
	}
	return b, h.label, nil
}

// ImportFile returns a reference to the block that a descriptor from ExportFile names.
func (a *Arena) ImportFile(fd int) (*Block, Label, error) {
	offset, err := unix.Seek(fd, 0, io.SeekCurrent)
	if err != nil {
		return nil, Label{}, unix.EINVAL
	}
	b, err := a.attach(self, fd, uint64(offset))
	if err != nil {
		return nil, Label{}, err
	}
	return b, at[header](b.base).label, nil
}

func (a *Arena) attach(process string, fd int, offset uint64) (*Block, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, err := a.openSlab(process, fd)
	if err != nil {
		return nil, err
	}
	b := s.shared[offset]
	if b == nil {
		if b, err = s.borrow(offset); err != nil {
			a.closeIfEmpty(s)
			return nil, err
		}
	}
	if b.refs == 0 {
		a.heldElsewhere = slices.DeleteFunc(a.heldElsewhere, func(other *Block) bool { return other == b })
	}
	b.refs++
	return b, nil
}

// openSlab returns the slab behind a process's descriptor, opening each slab only once.
func (a *Arena) openSlab(process string, theirs int) (*slab, error) {
	fd, err := reopen(process, theirs)
	if err != nil {
		return nil, err
	}
	inode, err := inodeOf(fd)
	s := a.slabOf(inode)
	if err != nil || s != nil {
		_ = unix.Close(fd)
		return s, err
	}
	s = &slab{fd: fd, inode: inode, shared: map[uint64]*Block{}}
	a.slabs = append(a.slabs, s)
	return s, nil
}

// borrow locks and maps a block of another process.
func (s *slab) borrow(offset uint64) (*Block, error) {
	if !s.foreign() || lockHeader(s.fd, offset, unix.F_RDLCK) != nil {
		return nil, unix.EINVAL
	}
	b, err := s.mapBlock(offset)
	if err != nil {
		_ = lockHeader(s.fd, offset, unix.F_UNLCK)
		return nil, err
	}
	s.shared[offset] = b
	s.blocks++
	return b, nil
}

func (s *slab) mapBlock(offset uint64) (*Block, error) {
	var h header
	n, err := unix.Pread(s.fd, unsafe.Slice((*byte)(unsafe.Pointer(&h)), unsafe.Sizeof(h)), int64(offset))
	if err != nil || n != int(unsafe.Sizeof(h)) || h.nonce == 0 || h.size > maxBlockSize {
		return nil, unix.EINVAL
	}
	base, err := mapView(s.fd, offset, h.size+pageSize)
	if err != nil {
		return nil, err
	}
	return &Block{slab: s, offset: offset, base: base, size: h.size}, nil
}
