package interposer

import (
	"math/bits"
	"slices"

	"github.com/hsasan/hsasan/hsabind"
)

// Every allocation of the runtime costs a mapping, of which Linux allows only so many. Near that
// limit, small buffers share slabs, as they would in the runtime's own fragment allocator. They keep
// their redzones, but have no unmapped page beside them and do not fault once freed.

// slabSize is that of ROCr's own blocks, within which an IPC handle can name a page.
const slabSize = 2 << 20

type slabID uint32

type slabClass struct {
	pool     hsabind.Pool
	flags    uint32
	slotSize uint64
}

type slab struct {
	slabClass
	id     slabID
	base   Address
	unused []Address
	agents []hsabind.Agent // that any of its buffers was opened to
}

type slabs struct {
	byID      map[slabID]*slab
	open      map[slabClass][]*slab // those with an unused slot
	empty     []Address             // waiting to be given back
	callbacks map[chunkRef][]freeCallback
	lastID    slabID
}

func (all *slabs) add(class slabClass, base Address) {
	if all.byID == nil {
		all.byID, all.open = map[slabID]*slab{}, map[slabClass][]*slab{}
		all.callbacks = map[chunkRef][]freeCallback{}
	}
	all.lastID++
	added := &slab{slabClass: class, id: all.lastID, base: base}
	for offset := uint64(slabSize); offset > 0; offset -= class.slotSize {
		added.unused = append(added.unused, base+Address(offset-class.slotSize))
	}
	all.byID[added.id] = added
	all.open[class] = append(all.open[class], added)
}

func (all *slabs) take(class slabClass) (Address, slabID) {
	open := all.open[class]
	if len(open) == 0 {
		return 0, 0
	}
	from := open[len(open)-1]
	slot := from.unused[len(from.unused)-1]
	if from.unused = from.unused[:len(from.unused)-1]; len(from.unused) == 0 {
		all.open[class] = open[:len(open)-1]
	}
	return slot, from.id
}

func (all *slabs) put(id slabID, slot Address) {
	to := all.byID[id]
	to.unused = append(to.unused, slot)
	switch len(to.unused) {
	case int(slabSize / to.slotSize):
		all.open[to.slabClass] = slices.DeleteFunc(all.open[to.slabClass], func(other *slab) bool { return other == to })
		all.empty = append(all.empty, to.base)
		delete(all.byID, id)
	case 1:
		all.open[to.slabClass] = append(all.open[to.slabClass], to)
	}
}

// takeFromSlab serves a request if mappings are running out. Otherwise the ID is 0.
func (s *Sanitizer) takeFromSlab(r request, plan layout) (span, slabID) {
	class := slabClass{r.pool, r.flags, 1 << bits.Len64(plan.capacity-1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heap.mappings < s.heap.maxMapping || class.slotSize > slabSize/2 {
		return span{}, 0
	}
	if len(s.slabs.open[class]) == 0 {
		s.mu.Unlock()
		s.noticeOnce("so many buffers are live that the process is nearing vm.max_map_count. Further small ones " +
			"share pages' mappings, so a GPU no longer faults beside them or after they are freed. " +
			"Raise that limit to check them fully.")
		base, status := s.allocateReal(r, slabSize)
		s.mu.Lock()
		if status != hsabind.Success {
			return span{}, 0
		}
		s.slabs.add(class, base)
	}
	slot, id := s.slabs.take(class)
	return spanOf(slot, plan.capacity), id
}

func (s *Sanitizer) freeEmptySlabs() {
	s.mu.Lock()
	empty := s.slabs.empty
	s.slabs.empty = nil
	s.mu.Unlock()
	for _, base := range empty {
		s.runtime.Load().Free(base)
	}
}

// realBase is the pointer that the runtime knows a chunk by. The caller holds mu.
func (s *Sanitizer) realBase(c *chunk) Address {
	if c.slab != 0 {
		return s.slabs.byID[c.slab].base
	}
	return c.block.start
}
