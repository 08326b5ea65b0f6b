package heap

import "github.com/hsasan/hsasan/interposer/internal/mem"

// Snapshot is a chunk with all that a report may say of it, as it bears on one address.
type Snapshot struct {
	Chunk
	Symbol string // if it is a __managed__ variable
	Piece  *Piece // of a sub-pool at the address: the one that it is in or closest to
	Vacant bool   // the address is in a sub-pool, but in none of its pieces
}

// Surroundings is the chunks that an address may have been meant for, at one moment. Any may be nil.
type Surroundings struct {
	Holder    *Snapshot   // whose block has the address
	Nearest   *Snapshot   // whose buffer is closest
	Arguments []*Snapshot // one for each pointer that was asked about
}

// Surroundings captures what is around an address, and behind the pointers that it may have come from.
func (h *Heap) Surroundings(a mem.Address, pointers []mem.Address) Surroundings {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := Surroundings{Holder: h.snapshot(h.at(a), a), Nearest: h.snapshot(h.nearest(a), a)}
	for _, pointer := range pointers {
		found.Arguments = append(found.Arguments, h.snapshot(h.at(pointer), a))
	}
	return found
}

// Snapshot captures one chunk as it bears on an address. It returns nil if the chunk has gone.
func (h *Heap) Snapshot(ref Ref, a mem.Address) *Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.snapshot(h.find(ref), a)
}

// SnapshotAt captures the chunk whose block has an address, or returns nil.
func (h *Heap) SnapshotAt(a mem.Address) *Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.snapshot(h.at(a), a)
}

func (h *Heap) snapshot(c *record, a mem.Address) *Snapshot {
	if c == nil {
		return nil
	}
	s := &Snapshot{Chunk: c.Chunk, Symbol: h.symbols[c.Ref]}
	if c.Divided && c.Block.Has(a) {
		s.Vacant = h.subPoolAt(a) != nil && h.pieceAt(a) == nil
		if p := h.nearestPiece(a); p != nil {
			s.Piece = new(*p)
		}
	}
	return s
}
