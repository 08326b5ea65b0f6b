package heap

import (
	"github.com/google/btree"

	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/shadow"
)

// A sub-pool is a part of a chunk in which only the live pieces are addressable: a program's own
// pool, which it describes through hsasan.h, or a vmem reservation.

// maxShadowedPool keeps a huge pool from costing an eighth of its size in host memory.
const maxShadowedPool = 1 << 30

type subPool struct {
	mem.Span
	shadowed bool
	// reused is when the pool was made, or a freed piece was last overwritten. Kernels launched
	// before then may rightly use a layout that we no longer know.
	reused order.Tick
}

// Piece is a sub-allocation: a part of a program's pool, or a mapping in a reservation.
type Piece struct {
	mem.Span
	Allocated, Freed stack.Trace
	freedAt          order.Tick
}

type subPools struct {
	pools  *btree.BTreeG[*subPool]
	pieces *btree.BTreeG[*Piece]
}

func newSubPools() subPools {
	const degree = 16
	return subPools{
		btree.NewG(degree, func(a, b *subPool) bool { return a.Start < b.Start }),
		btree.NewG(degree, func(a, b *Piece) bool { return a.Start < b.Start }),
	}
}

// AddSubPool makes r a sub-pool, and reports whether it is inside one buffer.
// Busy says that kernels are under way, which may still use all of it.
func (h *Heap) AddSubPool(r mem.Span, busy bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.backed(r.Start)
	if c == nil || !c.User.Covers(r) || r.Size() == 0 {
		return false
	}
	h.dropSubPools(c, r)
	pool := &subPool{Span: r, shadowed: c.Family != Reservation && r.Size() <= maxShadowedPool}
	if busy {
		pool.reused = h.clock.Tick()
	}
	h.subPools.pools.ReplaceOrInsert(pool)
	c.Divided = true
	if pool.shadowed {
		h.poison(r.Start, r.End, shadow.HeapRedzone)
	}
	h.epoch.Add(1)
	return true
}

// DropSubPool makes the program's pool at an address an ordinary part of its buffer again.
func (h *Heap) DropSubPool(a mem.Address) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.backed(a); c != nil && c.Family.IsAllocation() {
		h.dropSubPools(c, mem.SpanOf(a, 1))
	}
}

// AddPiece makes r addressable, and reports whether it is in a sub-pool.
func (h *Heap) AddPiece(r mem.Span, by stack.Trace) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.addPiece(r, by)
}

// FreePiece ends the piece at an address for the kernels that are launched from now on. Idle says that no others are left.
func (h *Heap) FreePiece(a mem.Address, by stack.Trace, idle bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.pieceAt(a); p != nil {
		p.Freed, p.freedAt = by, h.clock.Tick()
		h.epoch.Add(1)
		if idle && h.subPoolAt(a).shadowed {
			h.poison(p.Start, p.End, shadow.HeapFreed)
		}
	}
}

// Map adds a mapping to a reservation, and reports whether there is one.
func (h *Heap) Map(r mem.Span, by stack.Trace) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.at(r.Start); c != nil && c.OfGraph() {
		r, by = r.Within(c.User), c.Allocated
	}
	if !h.addPiece(r, by) {
		return false
	}
	h.shadowMapping(r)
	return true
}

// Unmap ends the mapping at an address, for every kernel.
func (h *Heap) Unmap(a mem.Address, by stack.Trace) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.pieceAt(a); p != nil {
		p.Freed, p.freedAt = by, 0
		h.epoch.Add(1)
		h.markFreed(p.Span)
	}
}

// PieceAt returns the piece that an address is in, which is empty if there is none, and whether the address is in a sub-pool.
func (h *Heap) PieceAt(a mem.Address) (piece Piece, inSubPool bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.pieceAt(a); p != nil {
		return *p, true
	}
	return Piece{}, h.subPoolAt(a) != nil
}

func around[T any](tree *btree.BTreeG[*T], key *T) (below, above *T) {
	tree.DescendLessOrEqual(key, func(item *T) bool { below = item; return false })
	tree.AscendGreaterOrEqual(key, func(item *T) bool { above = item; return false })
	return below, above
}

func (h *Heap) subPoolsAround(a mem.Address) (below, above *subPool) {
	return around(h.subPools.pools, &subPool{Span: mem.Span{Start: a}})
}

func (h *Heap) piecesAround(a mem.Address) (below, above *Piece) {
	return around(h.subPools.pieces, &Piece{Span: mem.Span{Start: a}})
}

func (h *Heap) subPoolAt(a mem.Address) *subPool {
	if pool, _ := h.subPoolsAround(a); pool != nil && pool.Has(a) {
		return pool
	}
	return nil
}

func (h *Heap) pieceAt(a mem.Address) *Piece {
	if p, _ := h.piecesAround(a); p != nil && p.Has(a) {
		return p
	}
	return nil
}

// dropSubPools makes the sub-pools that overlap r ordinary parts of their chunk again.
func (h *Heap) dropSubPools(c *record, r mem.Span) {
	for c.Divided {
		pool, _ := h.subPoolsAround(r.End - 1)
		if pool == nil || !pool.Overlaps(r) {
			return
		}
		h.subPools.pools.Delete(pool)
		h.dropPieces(pool.Span)
		if pool.shadowed {
			h.clearShadow(pool.Start, pool.End&^(shadow.Granule-1))
		}
		h.epoch.Add(1)
	}
}

func (h *Heap) dropPieces(r mem.Span) (dropped bool) {
	for p, _ := h.piecesAround(r.End - 1); p != nil && p.Overlaps(r); p, _ = h.piecesAround(r.End - 1) {
		h.subPools.pieces.Delete(p)
		dropped = true
	}
	return dropped
}

func (h *Heap) addPiece(r mem.Span, by stack.Trace) bool {
	pool := h.subPoolAt(r.Start)
	if pool == nil || !pool.Covers(r) {
		return false
	}
	if h.dropPieces(r) && h.at(r.Start).Family != Reservation {
		pool.reused = h.clock.Tick()
	}
	h.subPools.pieces.ReplaceOrInsert(&Piece{Span: r, Allocated: by})
	if pool.shadowed {
		h.clearShadow(r.Start, r.End)
		if granule := mem.RoundUp(r.End, shadow.Granule); h.pieceAt(granule-1) == nil {
			h.poison(r.End, granule, shadow.HeapRedzone)
		}
	}
	h.epoch.Add(1)
	return true
}

// extentInSubPools narrows a chunk's addressable range by its sub-pools.
func (h *Heap) extentInSubPools(whole mem.Span, a mem.Address, asOf order.Tick) (mem.Span, Access) {
	below, above := h.subPoolsAround(a)
	if below == nil || !below.Has(a) {
		if below != nil {
			whole.Start = max(whole.Start, below.End)
		}
		if above != nil {
			whole.End = min(whole.End, above.Start)
		}
		return whole, Allowed
	}
	if asOf < below.reused {
		return below.Span, Allowed
	}
	if p := h.pieceAt(a); p != nil && (!p.Freed.Known || asOf < p.freedAt) {
		return p.Span, Allowed
	}
	return mem.Span{}, Forbidden
}

// nearestPiece returns the piece of a sub-pool that an address is in or closest to, or nil.
func (h *Heap) nearestPiece(a mem.Address) *Piece {
	pool := h.subPoolAt(a)
	if pool == nil {
		return nil
	}
	var nearest *Piece
	below, above := h.piecesAround(a)
	for _, p := range []*Piece{below, above} {
		if p != nil && pool.Covers(p.Span) && (nearest == nil || p.Distance(a) < nearest.Distance(a)) {
			nearest = p
		}
	}
	return nearest
}
