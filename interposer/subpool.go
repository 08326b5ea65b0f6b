package interposer

import (
	"github.com/google/btree"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// A sub-pool is a part of a chunk in which only the live pieces are addressable: a program's own
// pool, which it describes through hsasan.h, or a vmem reservation.

// maxShadowedPool keeps a huge pool from costing an eighth of its size in host memory.
const maxShadowedPool = 1 << 30

type subPool struct {
	span
	shadowed bool
	// reused is when a freed piece was last overwritten. Kernels launched
	// before then may rightly use a layout that we no longer know.
	reused tick
}

type piece struct {
	span
	allocated, freed trace
	freedAt          tick
}

type subPools struct {
	pools  *btree.BTreeG[*subPool]
	pieces *btree.BTreeG[*piece]
}

func (p *subPools) init() {
	const degree = 16
	p.pools = btree.NewG(degree, func(a, b *subPool) bool { return a.start < b.start })
	p.pieces = btree.NewG(degree, func(a, b *piece) bool { return a.start < b.start })
}

func floor[T any](tree *btree.BTreeG[*T], key *T) (found *T) {
	tree.DescendLessOrEqual(key, func(item *T) bool { found = item; return false })
	return found
}

func ceiling[T any](tree *btree.BTreeG[*T], key *T) (found *T) {
	tree.AscendGreaterOrEqual(key, func(item *T) bool { found = item; return false })
	return found
}

func (h *heap) subPoolsAround(a Address) (below, above *subPool) {
	key := &subPool{span: span{start: a}}
	return floor(h.subPools.pools, key), ceiling(h.subPools.pools, key)
}

func (h *heap) piecesAround(a Address) (below, above *piece) {
	key := &piece{span: span{start: a}}
	return floor(h.subPools.pieces, key), ceiling(h.subPools.pieces, key)
}

func (h *heap) subPoolAt(a Address) *subPool {
	if pool, _ := h.subPoolsAround(a); pool != nil && pool.has(a) {
		return pool
	}
	return nil
}

func (h *heap) pieceAt(a Address) *piece {
	if p, _ := h.piecesAround(a); p != nil && p.has(a) {
		return p
	}
	return nil
}

func (h *heap) addSubPool(c *chunk, r span) {
	h.dropSubPools(c, r)
	pool := &subPool{span: r, shadowed: c.family != familyReservation && r.size() <= maxShadowedPool}
	h.subPools.pools.ReplaceOrInsert(pool)
	c.divided = true
	if pool.shadowed {
		h.poison(r, shadow.HeapRedzone)
	}
	h.epoch.Add(1)
}

// dropSubPools makes the sub-pools that overlap r ordinary parts of their chunk again.
func (h *heap) dropSubPools(c *chunk, r span) {
	for c.divided {
		pool, _ := h.subPoolsAround(r.end - 1)
		if pool == nil || !pool.overlaps(r) {
			return
		}
		h.subPools.pools.Delete(pool)
		h.dropPieces(pool.span)
		if pool.shadowed {
			h.clearShadow(span{pool.start, pool.end &^ (shadow.Granule - 1)})
		}
		h.epoch.Add(1)
	}
}

func (h *heap) dropPieces(r span) (dropped bool) {
	for p, _ := h.piecesAround(r.end - 1); p != nil && p.overlaps(r); p, _ = h.piecesAround(r.end - 1) {
		h.subPools.pieces.Delete(p)
		dropped = true
	}
	return dropped
}

// addPiece makes r addressable, and reports whether it is in a sub-pool.
func (h *heap) addPiece(r span, by trace) bool {
	pool := h.subPoolAt(r.start)
	if pool == nil || !pool.covers(r) {
		return false
	}
	if h.dropPieces(r) && h.at(r.start).family != familyReservation {
		pool.reused = h.tick()
	}
	h.subPools.pieces.ReplaceOrInsert(&piece{span: r, allocated: by})
	if pool.shadowed {
		h.clearShadow(r)
		if granule := roundUp(r.end, shadow.Granule); h.pieceAt(granule-1) == nil {
			h.poison(span{r.end, granule}, shadow.HeapRedzone)
		}
	}
	h.epoch.Add(1)
	return true
}

// freePiece ends a piece for the kernels launched from a given time on.
func (h *heap) freePiece(p *piece, by trace, at tick) {
	p.freed, p.freedAt = by, at
	h.epoch.Add(1)
}

// extentInSubPools narrows a chunk's addressable range by its sub-pools.
func (h *heap) extentInSubPools(whole span, a Address, asOf tick) (span, bool) {
	below, above := h.subPoolsAround(a)
	if below == nil || !below.has(a) {
		if below != nil {
			whole.start = max(whole.start, below.end)
		}
		if above != nil {
			whole.end = min(whole.end, above.start)
		}
		return whole, true
	}
	if asOf < below.reused {
		return below.span, true
	}
	if p := h.pieceAt(a); p != nil && (!p.freed.known || asOf < p.freedAt) {
		return p.span, true
	}
	return span{}, false
}

// nearestPiece returns the piece of a sub-pool that an address is in or closest to, or nil.
func (h *heap) nearestPiece(a Address) *piece {
	pool := h.subPoolAt(a)
	if pool == nil {
		return nil
	}
	var nearest *piece
	below, above := h.piecesAround(a)
	for _, p := range []*piece{below, above} {
		if p != nil && pool.covers(p.span) && (nearest == nil || p.distance(a) < nearest.distance(a)) {
			nearest = p
		}
	}
	return nearest
}

// misfreePiece describes the release of what is in a sub-pool, but is not a live piece's start.
// The caller holds mu.
func (s *Sanitizer) misfreePiece(c *Call, pointer Address) *report.Report {
	p := s.heap.pieceAt(pointer)
	if s.heap.subPoolAt(pointer) == nil || p != nil && p.start == pointer && !p.freed.known {
		return nil
	}
	r := reportAt(c, report.BadFree, pointer)
	if p != nil && p.start == pointer {
		r.Kind = report.DoubleFree
	}
	r.Regions = s.describeAround(s.heap.at(pointer), pointer)
	return r
}
