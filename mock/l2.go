package mock

import (
	"bytes"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// l2 stands in for a GPU's cache, in which kernels' writes to device memory stay until a release at system scope.
// Until then the CPU, copy engines and other GPUs read what was there before. It holds only the end of each
// buffer, where redzones are. It is the page table that kernels use. A nil l2 holds nothing.
type l2 struct {
	compute.PageTable

	mu    sync.Mutex
	tails map[compute.Address]*tail // by their ends
}

// tail is the last pages of a buffer.
type tail struct {
	memory []byte
	lines  []byte // what kernels see; nil until one has looked
	clean  []byte // what each byte was when lines and memory last agreed on it
}

const (
	cachedPages = 2
	// Fine-grained memory has one of these flags.
	uncachedFlags kfd.AllocFlags = 7 << 24
	// The release scope in a packet's header.
	releaseShift, releaseMask, systemScope = 11, 3, 2
)

func newL2(pages compute.PageTable) *l2 {
	return &l2{PageTable: pages, tails: map[compute.Address]*tail{}}
}

// kernelPages is the page table through which kernels reach memory.
func (g *gpu) kernelPages() compute.PageTable {
	if g.cache != nil {
		return g.cache
	}
	return g.pages
}

// add hears of a mapping, whose first byte is at host.
func (c *l2) add(b *buffer, m mapping, host uintptr) {
	if c == nil || m.gpu != b.gpu || b.flags&kfd.AllocVRAM == 0 || b.flags&uncachedFlags != 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	size := uint64(m.end - m.start)
	c.tails[m.end] = &tail{memory: sliceAt[byte](host, size)[size-min(size, cachedPages*kfd.PageSize):]}
}

func (c *l2) remove(m mapping) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tails[m.end]; t != nil && t.lines != nil {
		t.writeBack()
		_ = unix.Munmap(t.lines) // a kernel that still uses it faults, as it should
	}
	delete(c.tails, m.end)
}

// Lookup implements compute.PageTable.
func (c *l2) Lookup(addr compute.Address) (compute.Mapping, bool) {
	m, ok := c.PageTable.Lookup(addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tails[m.End]
	if t == nil {
		return m, ok
	}
	start := m.End - compute.Address(len(t.memory))
	if addr < start {
		m.End = start
		return m, true
	}
	if t.lines == nil {
		lines, err := unix.Mmap(-1, 0, len(t.memory), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			panic(err)
		}
		t.lines, t.clean = lines, bytes.Clone(t.memory)
		copy(t.lines, t.clean)
	}
	m.Start, m.Host = start, uintptr(unsafe.Pointer(&t.lines[0]))
	return m, true
}

// acquire lets kernels see what others have written.
func (c *l2) acquire() { c.each((*tail).refresh) }

// release acts on the header of a packet that has been carried out.
func (c *l2) release(header uint32) {
	if header>>releaseShift&releaseMask == systemScope {
		c.each((*tail).writeBack)
	}
}

func (c *l2) each(do func(*tail)) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tails {
		if t.lines != nil {
			do(t)
		}
	}
}

func (t *tail) refresh() {
	if bytes.Equal(t.memory, t.clean) {
		return
	}
	for i, b := range t.memory {
		if b != t.clean[i] && t.lines[i] == t.clean[i] {
			t.lines[i], t.clean[i] = b, b
		}
	}
}

// writeBack moves only the bytes that kernels changed.
func (t *tail) writeBack() {
	if bytes.Equal(t.lines, t.clean) {
		return
	}
	for i, b := range t.lines {
		if b != t.clean[i] {
			t.memory[i], t.clean[i] = b, b
		}
	}
}
