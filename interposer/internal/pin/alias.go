package pin

import (
	"slices"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// The runtime usually gives pinned memory a second address for the device. That range is a chunk,
// so copies and kernels that overrun it or outlive it are caught as for any buffer.

// registration is one of the runtime's, which repeated pins of a range share.
type registration struct {
	alias heap.Ref
	count int
}

// AddAlias counts a registration of the host memory at an address.
func (s *Set) AddAlias(host mem.Address, alias mem.Span, by stack.Trace, allocator call.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.registrations[host]
	if known, ok := s.Heap.Backed(alias.Start); ok {
		i := slices.IndexFunc(all, func(r registration) bool { return r.alias == known.Ref })
		if i >= 0 && known.User == alias {
			all[i].count++
		} else {
			s.Heap.ForgetAliases(alias)
		}
		return
	}
	added := s.Heap.Insert(heap.Chunk{
		Block: alias.Pages(), User: alias, Family: heap.Alias, Place: mem.Host, Allocated: by, Allocator: allocator,
	})
	if s.registrations == nil {
		s.registrations = map[mem.Address][]registration{}
	}
	s.registrations[host] = append(all, registration{added.Ref, 1})
}

// DropAlias counts an unlock, and returns the alias that it ends, if any. The call names only the
// host address, so where that could mean several registrations we stop checking them.
func (s *Set) DropAlias(host mem.Address, byProgram bool) (heap.Chunk, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.registrations[host]
	if len(all) == 1 && byProgram {
		if all[0].count--; all[0].count > 0 {
			return heap.Chunk{}, false
		}
		delete(s.registrations, host)
		return s.Heap.Find(all[0].alias)
	}
	for _, r := range all {
		s.Heap.Forget(r.alias)
	}
	delete(s.registrations, host)
	return heap.Chunk{}, false
}
