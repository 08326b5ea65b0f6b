package streams

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/footprint"
	"github.com/hsasan/hsasan/interposer/internal/hazard"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// pools follows the program's own pools of device memory. hsasan_pool_free names no stream, and a caching allocator may rightly
// take back what a stream still uses, to hand it out again for that stream. So a free that comes too soon is reported only
// at the end, if no pool has shown itself to be of that kind. The users of a piece are compared with those of the last anyway.
type pools struct {
	recent  []recycled
	inOrder bool
	early   []*hazard.Race
}

// recycled is a piece that was taken back, and all that had been submitted by then.
type recycled struct {
	mem.Span
	after hazard.Past
}

// putOff reports whether a race is such a free.
func (p *pools) putOff(r *hazard.Race) bool {
	const mostKept = 64
	if operationOf(r.Later.Op).what != poolFree {
		return false
	}
	if len(p.early) < mostKept && !slices.ContainsFunc(p.early, func(other *hazard.Race) bool { return other.Key == r.Key }) {
		p.early = append(p.early, r)
	}
	return true
}

func (p *pools) conclude() (races []*hazard.Race) {
	if !p.inOrder {
		races = p.early
	}
	p.early = nil
	return races
}

// SubAllocated implements observe.Pieces.
func (k *Check) SubAllocated(c call.Call, r mem.Span) {
	k.lock()
	defer k.unlock()
	if c.Hook().Library != call.LibraryNone { // a new mapping
		k.graph.Renew(r)
		return
	}
	p := &k.pools
	p.inOrder = p.inOrder || slices.ContainsFunc(p.recent, func(piece recycled) bool { return piece.Overlaps(r) && !k.graph.KnowsAll(piece.after) })
}

// Recycled implements observe.Recycling, for the program's own pools.
func (k *Check) Recycled(c call.Call, r mem.Span) {
	const mostKept = 256
	if c.Hook().Library != call.LibraryNone {
		return
	}
	op := &operation{what: free, function: c.ID(), by: c.Stack()}
	k.lock()
	defer k.unlock()
	if p := &k.pools; k.exposureOf(r.Start) != toHost {
		if p.inOrder {
			return
		}
		op.what, p.recent = poolFree, append(p.recent[max(0, len(p.recent)+1-mostKept):], recycled{r, k.graph.Everything()})
	}
	k.graph.Describe(&k.submit(op, nil).Op, footprint.Of(footprint.Life, r))
}
