package heap

import (
	"github.com/hsasan/hsasan/interposer/internal/label"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// View is what Kokkos has said of a buffer. It keeps a header at the start, which is no part of the program's data.
type View struct {
	Label  label.ID
	Header uint32
}

// Data is the buffer without its header.
func (c *Chunk) Data() mem.Span {
	return mem.Between(c.User.Start+mem.Address(c.View.Header), c.User.End)
}

// NameView notes that the buffer that starts at an address, if there is one, ends with a View's data of a given size.
func (h *Heap) NameView(start mem.Address, size uint64, name label.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.backed(start)
	if c == nil || c.User.Start != start {
		return
	}
	c.View = View{Label: name}
	if header := c.User.Size() - size; header == 128 || header == 256 { // by the GPU that Kokkos was built for
		c.View.Header = uint32(header)
		h.hasHeaders.Store(true)
	}
}

// Headed returns the live buffer at an address, if it has a header.
func (h *Heap) Headed(a mem.Address) (Chunk, bool) {
	if !h.hasHeaders.Load() {
		return Chunk{}, false
	}
	c, ok := h.At(a)
	return c, ok && c.View.Header != 0 && c.State == Live
}
