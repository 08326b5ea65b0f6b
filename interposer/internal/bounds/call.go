package bounds

import (
	"cmp"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/report"
)

// In starts a finding of a bug in a call.
func In(c call.Call, kind report.Kind, a mem.Address) *diagnose.Finding {
	return &diagnose.Finding{Kind: kind, Address: a, By: diagnose.Actor{Call: c.Stack()}}
}

// Transfer returns the first bug of a copy or fill that was asked for at a given time, or nil.
func (s *Space) Transfer(c call.Call, t mem.Transfer, asOf order.Tick) *diagnose.Finding {
	if f := s.box(c, t.From, report.Read, asOf); f != nil {
		return f
	}
	if f := s.box(c, t.To, report.Write, asOf); f != nil {
		return f
	}
	to, from, found := mem.Overlap(t.To, t.From)
	if !found || t.To == t.From {
		return nil
	}
	f := In(c, report.ParamOverlap(c.Name()), max(to.Start, from.Start))
	f.Overlap = []mem.Span{to, from}
	if holder, ok := s.Heap.Backed(to.Start); ok {
		f.Regions = diagnose.Regions(s.Heap.Snapshot(holder.Ref, f.Address), f.Address)
	}
	return f
}

func (s *Space) box(c call.Call, b mem.Box, direction report.Direction, asOf order.Tick) *diagnose.Finding {
	if _, bad := s.FirstBad(b.Hull(), asOf); !bad {
		return cmp.Or(s.pinned(c, b.Hull(), direction), s.intoHeader(c, b.Hull(), direction), s.OnHost(c, b.Hull(), direction))
	}
	for row := range b.Rows() {
		if f := s.Range(c, row, direction, asOf); f != nil {
			return f
		}
	}
	return nil
}

// Range returns the bug in a call's access to r, or nil.
func (s *Space) Range(c call.Call, r mem.Span, direction report.Direction, asOf order.Tick) *diagnose.Finding {
	bad, found := s.FirstBad(r, asOf)
	if !found {
		return nil
	}
	f := In(c, "", bad)
	f.Access = diagnose.AccessTo(r, direction)
	f.Explain(s.Locate(bad, s.Origin(r)))
	return f
}

// Origin returns an address in the first buffer that a range starts in or runs into, if there is one.
func (s *Space) Origin(r mem.Span) []mem.Address {
	if c, ok := s.Heap.First(r); ok {
		return []mem.Address{c.User.Start}
	}
	return nil
}

// pinned finds a copy that starts in a pin, by its host address, and runs past the end. HIP refuses that, and the GPU faults on it.
func (s *Space) pinned(c call.Call, r mem.Span, direction report.Direction) *diagnose.Finding {
	if r.Size() == 0 {
		return nil
	}
	hook := c.Hook()
	viaHIP := hook.Library == call.LibraryHIP
	if rt := s.HSA.Load(); !viaHIP && (rt == nil || rt.XNACK || hook.Is(call.PinsAsNeeded)) {
		return nil
	}
	var longest *pin.Pin
	for _, p := range s.Pins.Overlapping(mem.SpanOf(r.Start, 1)) {
		if p.Covers(r) {
			return nil
		}
		usedByCopy := viaHIP && p.Kind == pin.HIP || !viaHIP && p.Kind == pin.HSA && p.Alias == p.Start
		if usedByCopy && (longest == nil || p.End > longest.End) {
			longest = p
		}
	}
	if longest == nil || !viaHIP && s.Pins.Reach(r.Start) >= r.End {
		return nil
	}
	f := In(c, report.HeapBufferOverflow, longest.End)
	f.Access, f.Regions = diagnose.AccessTo(r, direction), []diagnose.Region{diagnose.Pin(longest, longest.End)}
	return f
}

// Misfree describes a release that does not fit its chunk.
func (s *Space) Misfree(c call.Call, target *heap.Chunk, pointer mem.Address) *diagnose.Finding {
	f := In(c, report.AllocDeallocMismatch, pointer)
	switch {
	case pointer != target.User.Start:
		f.Kind = report.BadFree
	case target.State != heap.Live:
		f.Kind = report.DoubleFree
	default:
		f.Detail = c.NameOf(target.Allocator) + " vs " + c.Name()
	}
	snapshot := heap.Snapshot{Chunk: *target}
	if now := s.Heap.Snapshot(target.Ref, pointer); now != nil {
		snapshot.Symbol = now.Symbol
	}
	f.Regions = []diagnose.Region{diagnose.Buffer(&snapshot, pointer)}
	return f
}

// UnknownFree describes the release of what the runtime has refused, and no chunk has.
func UnknownFree(c call.Call, pointer mem.Address) *diagnose.Finding {
	f := In(c, report.BadFree, pointer)
	f.Hints = []string{"The runtime did not allocate this address, or freed it so long ago that it has left the quarantine."}
	return f
}

// FreeOfPiece returns the bug in the release of what is in a sub-pool, but is not a live piece's start. Otherwise it is nil.
func (s *Space) FreeOfPiece(c call.Call, pointer mem.Address) *diagnose.Finding {
	piece, inSubPool := s.Heap.PieceAt(pointer)
	if !inSubPool || piece.Start == pointer && !piece.Freed.Known {
		return nil
	}
	f := In(c, report.BadFree, pointer)
	if piece.Start == pointer {
		f.Kind = report.DoubleFree
	}
	f.Regions = diagnose.Regions(s.Heap.SnapshotAt(pointer), pointer)
	return f
}
