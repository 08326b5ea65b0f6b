package heap

import (
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// HIP gets its buffers from HSA, where we make their chunks. These methods record what it does with them.

// Claim is one of HIP's allocators giving a chunk to the program.
type Claim struct {
	Family    Family
	Size      uint64
	By        stack.Trace
	Allocator call.ID
	Busy      bool // kernels of the chunk's last owner may still be running
}

// Claim gives a chunk, which may come out of HIP's cache, its new owner and size.
func (h *Heap) Claim(ref Ref, claim Claim) (Chunk, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.find(ref)
	if c == nil || !c.Backed() {
		return Chunk{}, false
	}
	// It may not be Cached yet: the call that freed it can still be returning, on another thread.
	reused, size := c.Family.IsHIP(), min(claim.Size, c.Requested)
	if reused || size != c.User.Size() {
		h.unpoison(c)
		c.User = mem.SpanOf(c.User.Start, size)
		if reused && claim.Busy {
			c.User = c.AsRequested() // the last owner's size may have been that
		}
		h.poisonRedzones(c)
		c.User = mem.SpanOf(c.User.Start, size)
	}
	if reused {
		c.Reused = h.clock.Tick()
		h.dropSubPools(c, c.Block)
	}
	c.State, c.Family, c.Owner, c.View = Live, claim.Family, stack.Program, View{}
	c.Allocated, c.Allocator, c.Freed = claim.By, claim.Allocator, stack.Trace{}
	return c.Chunk, true
}

// MarkCached ends a buffer that HIP has kept, unless it has been handed out again since the caller saw it.
// Kernels that were launched before may still use it. Idle says that there are none.
func (h *Heap) MarkCached(seen *Chunk, by stack.Trace, idle bool) (marked bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.find(seen.Ref)
	if c == nil || c.State != Live || c.Reused != seen.Reused {
		return false
	}
	c.State, c.Freed, c.FreedAt = Cached, by, h.clock.Tick()
	h.dropSubPools(c, c.Block)
	h.epoch.Add(1)
	if idle {
		h.poisonFreed(c)
	}
	return true
}

// DisownHIP follows hipDeviceReset, a program's way to give up all its buffers, whether or not HIP frees them.
func (h *Heap) DisownHIP() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.overlapping(mem.Everything()) {
		switch {
		case c.MappedByHIP() && c.State == Live:
			h.remove(c) // it may have been unmapped
		case c.Family.IsHIP():
			c.Owner = stack.HIP
		}
	}
}

// SizeGraphAllocation gives its exact size to the reservation that HIP has just made for a
// graph's allocation. HIP maps whole pages there at each launch, and unmaps them at the free.
func (h *Heap) SizeGraphAllocation(user mem.Span) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.backed(user.Start); c != nil && c.Family == Reservation && c.User == user.Pages() {
		c.User, c.Owner = user, stack.HIP
		h.epoch.Add(1)
	}
}

// NameVariable notes that the buffer that starts at an address, if there is one, is a __managed__ variable.
func (h *Heap) NameVariable(start mem.Address, symbol string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.backed(start); c != nil && c.User.Start == start {
		h.symbols[c.Ref] = symbol
	}
}
