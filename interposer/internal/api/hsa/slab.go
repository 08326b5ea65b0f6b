package hsa

import (
	"slices"
	"sync"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
)

// slabs keeps for each buffer in a slab what the runtime keeps for an allocation.
type slabs struct {
	// granting is held until the runtime has a new list, or an older one could replace it.
	granting sync.Mutex
	agents   map[mem.Address][]hsabind.Agent // that any buffer of each slab was opened to

	mu      sync.Mutex
	buffers map[heap.Ref]slabBuffer
}

type slabBuffer struct {
	userData  mem.Address
	callbacks []freeCallback
}

// freeCallback is a deallocation callback. The runtime runs those of other buffers itself,
// at the right time, since we do not put off their frees.
type freeCallback struct {
	Pointer  mem.Address
	Function hsabind.Func
	Data     uintptr
}

// allow opens a slab to more agents. The runtime's call replaces the list, for every buffer in it.
func (s *slabs) allow(rt *runtimes.Loaded, slab mem.Address, more []hsabind.Agent) hsabind.Status {
	s.granting.Lock()
	defer s.granting.Unlock()
	agents := slices.Concat(s.agents[slab], more)
	slices.Sort(agents)
	agents = slices.Compact(agents)
	status := rt.AllowAccess(agents, slab)
	if status == hsabind.Success {
		if s.agents == nil {
			s.agents = map[mem.Address][]hsabind.Agent{}
		}
		s.agents[slab] = agents
	}
	return status
}

func (s *slabs) get(ref heap.Ref) slabBuffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buffers[ref]
}

func (s *slabs) edit(ref heap.Ref, change func(*slabBuffer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffers == nil {
		s.buffers = map[heap.Ref]slabBuffer{}
	}
	buffer := s.buffers[ref]
	change(&buffer)
	s.buffers[ref] = buffer
}

// release stands in for the runtime's free.
func (s *slabs) release(ref heap.Ref) {
	s.mu.Lock()
	callbacks := s.buffers[ref].callbacks
	delete(s.buffers, ref)
	s.mu.Unlock()
	for _, callback := range callbacks {
		callback.Function.Call(uintptr(callback.Pointer), callback.Data)
	}
}

func (s *slabs) clear() {
	s.granting.Lock()
	defer s.granting.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agents, s.buffers = nil, nil
}

func (f *Frontend) freeEmptySlabs() {
	for _, slab := range f.core.Heap.TakeEmptySlabs() {
		f.slabs.granting.Lock()
		delete(f.slabs.agents, slab)
		f.slabs.granting.Unlock()
		f.core.HSA.Load().Free(slab)
	}
}
