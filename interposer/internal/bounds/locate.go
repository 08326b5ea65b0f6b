package bounds

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// Locate captures what is known of a bad address. Pointers are the arguments of the kernels involved, if any.
func (s *Space) Locate(a mem.Address, pointers []mem.Address) *diagnose.Location {
	l := s.LocateInOurs(a, pointers)
	if l.Holder == nil && l.Variable == nil && s.HostASan != nil {
		l.Poison = s.hostPoison(a)
	}
	return l
}

// LocateInOurs is Locate without asking the program's AddressSanitizer, for a thread that holds its locks.
func (s *Space) LocateInOurs(a mem.Address, pointers []mem.Address) *diagnose.Location {
	around := s.Heap.Surroundings(a, pointers)
	l := &diagnose.Location{
		Address: a, Holder: around.Holder, Nearest: around.Nearest,
		Mapped: around.Holder != nil || sys.IsMapped(a), Pinned: s.Pins.Overlapping(mem.SpanOf(a, 1)) != nil,
	}
	for i, pointer := range pointers {
		c := around.Arguments[i]
		l.Arguments = append(l.Arguments, diagnose.Argument{Pointer: pointer, Chunk: c, Mapped: c == nil && sys.IsMapped(pointer)})
	}
	if l.Holder == nil {
		l.Variable = s.variableNear(l)
	}
	return l
}

func (s *Space) variableNear(l *diagnose.Location) *code.Variable {
	a := l.Address
	object := s.Code.At(a)
	besideChunk := l.Nearest != nil && l.Nearest.Block.Distance(a) <= mem.PageSize
	if object == nil && a >= mem.PageSize && !l.Mapped && !besideChunk {
		object = s.Code.At(a - mem.PageSize)
	}
	if object == nil {
		return nil
	}
	return s.Code.NearestVariable(object, a)
}

// A program built with -fsanitize=address shares its shadow with us. Each side then sees
// the other's poison, and asks the other what the memory is.

// hostPoison returns nil for an address that ASan allows.
func (s *Space) hostPoison(a mem.Address) *diagnose.HostPoison {
	if _, poisoned := s.Shadow.FirstPoisoned(shadow.Address(a), shadow.Address(a)+1); !poisoned {
		return nil
	}
	poison, found := &diagnose.HostPoison{Value: s.Shadow.PoisonAt(shadow.Address(a))}, s.locateOnHost(a)
	region := diagnose.Region{Span: mem.SpanOf(found.Start, found.Size), Address: a}
	switch found.Kind {
	case "heap":
		region.Memory.Text = "host heap memory"
		region.Allocated, region.Freed = s.hostTrace(s.HostASan.AllocStack, a), s.hostTrace(s.HostASan.FreeStack, a)
	case "stack":
		region.Memory.Text = "the host stack variable '" + found.Name + "'"
	case "global":
		region.Memory.Text, region.Symbol = "host memory", found.Name
	}
	if region.Memory.Text != "" && found.Size > 0 {
		poison.Regions = []diagnose.Region{region}
	}
	return poison
}

// locateOnHost asks about the bytes before a global's redzone too,
// since ASan names any global within 64 bytes, not the nearest.
func (s *Space) locateOnHost(a mem.Address) hsabind.HostRegion {
	const near = 64
	distance := func(r hsabind.HostRegion) uint64 { return mem.SpanOf(r.Start, r.Size).Distance(a) }
	best := s.HostASan.Locate(a)
	for back := mem.Address(1); best.Kind == "global" && back <= near; back++ {
		if other := s.HostASan.Locate(a - back); other.Kind == "global" && distance(other) < distance(best) {
			best = other
		}
	}
	return best
}

func (s *Space) hostTrace(which hsabind.Func, a mem.Address) stack.Trace {
	pcs, thread := s.HostASan.Stack(which, a)
	if len(pcs) == 0 {
		return stack.Trace{}
	}
	return s.Stacks.Put(pcs, report.ThreadID(thread))
}
