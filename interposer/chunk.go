package interposer

import (
	"iter"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/shadow"
)

// tick orders allocations, frees and launches.
type tick uint64

// now is later than anything that has happened.
const now = ^tick(0)

// family is the kind of function that made a chunk, and so the kind that should release it.
type family uint8

const (
	familyPool   family = iota // hsa_amd_memory_pool_allocate
	familyRegion               // hsa_memory_allocate
	familyHIPDevice
	familyHIPHost
	familyHIPManaged
	familyImport      // an IPC attachment
	familyReservation // virtual addresses, usable only where mapped
	familyAlias       // the device's addresses for pinned host memory
)

// allocated reports whether chunks of the family are the program's to leak and to free.
func (f family) allocated() bool { return f <= familyHIPManaged }
func (f family) fromHIP() bool   { return f >= familyHIPDevice && f <= familyHIPManaged }

type chunkState uint8

const (
	stateLive chunkState = iota
	// stateCached is freed by the program, but kept by HIP.
	stateCached
	// stateFreeing is on its way out of the runtime, so its addresses may already be someone else's.
	stateFreeing
	stateQuarantined
)

// chunk is a buffer and the pages around it that are ours. It holds no Go pointers.
type chunk struct {
	id    shadow.ID
	block span // whole pages
	user  span
	// requested is the size that the HSA runtime was asked for, which is more than the
	// user's when HIP rounds up or reuses a buffer.
	requested uint64

	born, reused, freedAt tick
	allocated, freed      trace
	allocator             HookID

	pool     hsabind.Pool // 0 when the runtime's pool allocators did not make the block
	slab     slabID       // 0 when the block is an allocation of its own
	userData Address      // kept here only for chunks in a slab
	place    place
	family   family
	state    chunkState
	owner    owner
	divided  bool // it has sub-pools
	exported bool // another process may be using it

	poisonedFreed Address // the end of the part that is marked freed in the shadow
	canary        canaryPhase
	trap          span // a part of a cached chunk that holds the canary too
	verified      tick // when the canary was last seen whole

	list           listID
	previous, next shadow.ID
}

// chunkRef finds a chunk again after mu was released, unless it has gone.
type chunkRef struct {
	id   shadow.ID
	born tick
}

func (c *chunk) ref() chunkRef { return chunkRef{c.id, c.born} }

// heap is every chunk that we know, by address.
type heap struct {
	chunks   shadow.Arena[chunk]
	pages    shadow.PageMap
	stacks   shadow.Depot
	lists    [listCount]chunkList
	subPools subPools
	shadow   shadow.Memory
	// shadowIsRead says that instrumented code is present.
	shadowIsRead bool

	clock tick
	// epoch changes when what is addressable does. It alone may be read without mu.
	epoch atomic.Uint64

	quarantine quarantine
	mappings   int // chunks that cost the process a mapping
	maxMapping int
}

func (h *heap) init(memory shadow.Memory, quarantineBytes uint64, mappingLimit int) {
	h.shadow = memory
	h.subPools.init()
	// The program keeps half of the mappings, and the quarantine takes a quarter of ours.
	h.maxMapping = mappingLimit / 2
	h.quarantine = quarantine{maxBytes: quarantineBytes, maxCount: min(mappingLimit/8, 8192)}
}

func (h *heap) tick() tick {
	h.clock++
	return h.clock
}

func (h *heap) get(id shadow.ID) *chunk {
	if id == 0 {
		return nil
	}
	return h.chunks.Get(id)
}

func (h *heap) find(ref chunkRef) *chunk {
	if c := h.get(ref.id); c != nil && c.born == ref.born {
		return c
	}
	return nil
}

func (h *heap) at(a Address) *chunk    { return h.get(h.pages.At(shadow.Address(a))) }
func (h *heap) above(a Address) *chunk { return h.get(h.pages.Next(shadow.Address(a))) }
func (h *heap) below(a Address) *chunk { return h.get(h.pages.Previous(shadow.Address(a))) }

// live returns the chunk at an address if the HSA runtime still has it.
func (h *heap) live(a Address) *chunk {
	if c := h.at(a); c != nil && c.state <= stateCached {
		return c
	}
	return nil
}

// overlapping yields the chunks with pages in r, any of which may be removed meanwhile.
func (h *heap) overlapping(r span) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		for c := h.above(r.start); c != nil && c.block.start < r.end; c = h.above(r.start) {
			r.start = c.block.end
			if !yield(c) {
				return
			}
		}
	}
}

func (h *heap) all() iter.Seq[*chunk] { return h.overlapping(span{0, maxAddress}) }

// insert adds a live chunk. The runtime has just given out its addresses,
// so whatever we still had there is gone.
func (h *heap) insert(template chunk) *chunk {
	for stale := range h.overlapping(template.block) {
		h.remove(stale)
	}
	id, c := h.chunks.New()
	*c = template
	c.id, c.born = id, h.tick()
	c.requested = c.user.size()
	h.pages.Set(shadow.Address(c.block.start), shadow.Address(c.block.end), id)
	if c.slab == 0 {
		h.mappings++
	}
	h.poisonRedzones(c)
	return c
}

func (h *heap) remove(c *chunk) {
	if c.state == stateQuarantined {
		h.quarantine.bytes -= h.quarantine.charge(c)
	}
	if c.slab == 0 {
		h.mappings--
	}
	h.unpoison(c)
	h.dropSubPools(c, c.block)
	h.enlist(c, listNone)
	h.pages.Set(shadow.Address(c.block.start), shadow.Address(c.block.end), 0)
	h.chunks.Release(c.id)
}

// listID names the one list that a chunk may be on.
type listID uint8

const (
	listNone listID = iota
	listUnarmed
	listArmed
	listQuarantined
	listCount
)

type chunkList struct {
	first, last shadow.ID
	length      int
}

// enlist moves a chunk to the end of a list.
func (h *heap) enlist(c *chunk, to listID) {
	if c.list != listNone {
		list := &h.lists[c.list]
		*h.linkAfter(list, c.previous), *h.linkBefore(list, c.next) = c.next, c.previous
		list.length--
	}
	c.list, c.previous, c.next = to, 0, 0
	if to != listNone {
		list := &h.lists[to]
		c.previous = list.last
		*h.linkAfter(list, list.last), list.last = c.id, c.id
		list.length++
	}
}

func (h *heap) linkAfter(list *chunkList, id shadow.ID) *shadow.ID {
	if id == 0 {
		return &list.first
	}
	return &h.get(id).next
}

func (h *heap) linkBefore(list *chunkList, id shadow.ID) *shadow.ID {
	if id == 0 {
		return &list.last
	}
	return &h.get(id).previous
}

func (h *heap) listed(id listID) []chunkRef {
	refs := make([]chunkRef, 0, h.lists[id].length)
	for c := h.get(h.lists[id].first); c != nil; c = h.get(c.next) {
		refs = append(refs, c.ref())
	}
	return refs
}
