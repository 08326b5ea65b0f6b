package interposer

import (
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
