package heap

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/shadow"
)

// Family is the kind of function that made a chunk, and so the kind that should release it.
type Family uint8

// The families.
const (
	FromPool   Family = iota // hsa_amd_memory_pool_allocate
	FromRegion               // hsa_memory_allocate
	HIPDevice
	HIPHost
	HIPManaged
	Import      // an IPC attachment
	Reservation // virtual addresses, usable only where mapped
	Alias       // the device's addresses for pinned host memory
)

// IsHIP reports whether one of HIP's allocators has given the chunk to the program.
func (f Family) IsHIP() bool { return f == HIPDevice || f == HIPHost || f == HIPManaged }

// IsAllocation reports whether chunks of the family are the program's to leak and to free.
func (f Family) IsAllocation() bool { return f == FromPool || f == FromRegion || f.IsHIP() }

// State is how far a chunk's life has got.
type State uint8

// The states, in their order.
const (
	Live State = iota
	// Cached is freed by the program, but kept by HIP.
	Cached
	// Freeing is on its way out of the runtime, so its addresses may already be someone else's.
	Freeing
	Quarantined
)

// Ref names a chunk for as long as it has its block. The zero Ref names none.
type Ref struct {
	ID   shadow.ID // small, and used again by later chunks
	Born order.Tick
}

// Chunk is a buffer and the pages around it that are ours, as they were when the heap was asked. It holds no Go pointers.
type Chunk struct {
	Ref   Ref
	Block mem.Span // whole pages
	User  mem.Span
	// Requested is the size that the HSA runtime was asked for, which is more than the
	// user's when HIP rounds up or reuses a buffer.
	Requested uint64

	Reused, FreedAt  order.Tick // Reused is when HIP last handed it out again
	Allocated, Freed stack.Trace
	Allocator        call.ID
	View             View

	Pool     hsabind.Pool // 0 when the runtime's pool allocators did not make the block
	Slab     mem.Address  // 0 when the block is an allocation of its own
	Place    mem.Place
	Family   Family
	State    State
	Owner    stack.Owner
	Divided  bool // it has sub-pools
	Reserved bool // managed memory that HIP took from the runtime as a reservation
	Exported bool // another process may be using it
}

// Backed reports whether the HSA runtime still has the chunk's memory.
func (c *Chunk) Backed() bool { return c.State <= Cached }

// AsRequested is the buffer as the HSA runtime's caller knows it.
func (c *Chunk) AsRequested() mem.Span { return mem.SpanOf(c.User.Start, c.Requested) }

// Base is the pointer that the runtime knows the chunk by.
func (c *Chunk) Base() mem.Address {
	if c.Slab != 0 {
		return c.Slab
	}
	return c.Block.Start
}

// Padded reports whether the runtime's idea of the buffer differs from the program's.
func (c *Chunk) Padded() bool { return c.Pool != 0 || c.Family == Import }

// MappedByHIP is true of managed memory that HIP will unmap with no HSA call.
func (c *Chunk) MappedByHIP() bool { return c.Family == HIPManaged && c.Pool == 0 && !c.Reserved }

// OfGraph is true of the reservation for a graph's allocation.
func (c *Chunk) OfGraph() bool { return c.Family == Reservation && c.Owner == stack.HIP }

// Reaches reports whether an address is close enough to be an index gone wrong.
func (c *Chunk) Reaches(a mem.Address) bool {
	const leastReach = 64 << 10
	return c.Block.Distance(a) <= max(c.User.Size(), leastReach)
}
