package heap

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// Every allocation of the runtime costs a mapping, of which Linux allows only so many. Near that
// limit, small buffers share slabs, as they would in the runtime's own fragment allocator. They keep
// their redzones, but have no unmapped page beside them and do not fault once freed.

// SlabSize is that of ROCr's own blocks, within which an IPC handle can name a page.
const SlabSize = 2 << 20

// SlabClass is what the buffers of a slab have in common.
type SlabClass struct {
	Pool     hsabind.Pool
	Flags    uint32
	SlotSize uint64 // a power of two
}

// Slot is a place in a slab.
type Slot struct{ Slab, Start mem.Address }

type slab struct {
	SlabClass
	base   mem.Address
	unused []mem.Address
}

type slabs struct {
	byBase map[mem.Address]*slab
	open   map[SlabClass][]*slab // those with an unused slot
	empty  []mem.Address         // waiting to be given back
}

// TakeSlot says whether a buffer should go into a slab, as mappings are running out.
// The slot is zero if it should but no slab has room.
func (h *Heap) TakeSlot(class SlabClass) (slot Slot, wanted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.mappings < h.maxMapping || class.SlotSize > SlabSize/2 {
		return Slot{}, false
	}
	return h.slabs.take(class), true
}

// AddSlab takes over an allocation of SlabSize bytes, and returns its first slot.
func (h *Heap) AddSlab(class SlabClass, base mem.Address) Slot {
	h.mu.Lock()
	defer h.mu.Unlock()
	all, added := &h.slabs, &slab{SlabClass: class, base: base}
	if all.byBase == nil {
		all.byBase, all.open = map[mem.Address]*slab{}, map[SlabClass][]*slab{}
	}
	for offset := uint64(SlabSize); offset > 0; offset -= class.SlotSize {
		added.unused = append(added.unused, base+mem.Address(offset-class.SlotSize))
	}
	all.byBase[base], all.open[class] = added, append(all.open[class], added)
	return all.take(class)
}

// TakeEmptySlabs returns the slabs that the caller must give back to the runtime.
func (h *Heap) TakeEmptySlabs() []mem.Address {
	h.mu.Lock()
	defer h.mu.Unlock()
	empty := h.slabs.empty
	h.slabs.empty = nil
	return empty
}

func (all *slabs) take(class SlabClass) Slot {
	open := all.open[class]
	if len(open) == 0 {
		return Slot{}
	}
	from := open[len(open)-1]
	start := from.unused[len(from.unused)-1]
	if from.unused = from.unused[:len(from.unused)-1]; len(from.unused) == 0 {
		all.open[class] = open[:len(open)-1]
	}
	return Slot{from.base, start}
}

func (all *slabs) put(base, slot mem.Address) {
	to := all.byBase[base]
	to.unused = append(to.unused, slot)
	switch len(to.unused) {
	case int(SlabSize / to.SlotSize):
		all.open[to.SlabClass] = slices.DeleteFunc(all.open[to.SlabClass], func(other *slab) bool { return other == to })
		all.empty = append(all.empty, base)
		delete(all.byBase, base)
	case 1:
		all.open[to.SlabClass] = append(all.open[to.SlabClass], to)
	}
}
