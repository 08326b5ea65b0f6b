// Package mlock implements pin_mlocked. mlock keeps pages resident, but tells the GPU runtime nothing, which
// then pins or stages them on every copy. Such a range is registered with the device when a copy first uses it.
package mlock

import (
	"slices"
	"sync"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// Cache is the pins that we have taken. It is safe for concurrent use, and does nothing without pin_mlocked.
type Cache struct {
	core    *core.Core
	pinning sync.Mutex // is held while a pin is taken

	mu      sync.Mutex
	users   map[*pin.Pin]int           // copies that were given its alias, and whose calls have not ended
	shared  map[mem.Address][]*pin.Pin // by the host address of the lock calls that we answered ourselves
	retired []*pin.Pin                 // no longer to be used, but not yet safe to unpin
	refused mem.Span                   // the last range that the runtime would not pin, such as a read-only one
}

// New returns an empty cache.
func New(c *core.Core) *Cache {
	return &Cache{core: c, users: map[*pin.Pin]int{}, shared: map[mem.Address][]*pin.Pin{}}
}

// Unloading implements observe.Unloading.
func (m *Cache) Unloading() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.users)
	clear(m.shared)
	m.retired, m.refused = nil, mem.Span{}
}

// around joins the mlock calls that together cover r. It is empty if they do not. The kernel must
// confirm it, as our list of calls cannot know that libc has unmapped the pages.
func (m *Cache) around(r mem.Span) mem.Span {
	start, end, found := m.core.Mlocked(r.Start)
	for found && end < r.End {
		_, end, found = m.core.Mlocked(end)
	}
	if !found || !sys.IsMlocked(mem.Between(start, end)) {
		return mem.Span{}
	}
	return mem.Between(start, end)
}

// lookUp returns our pin that covers r, or else the range to pin for it, which may be empty. It needs pinning.
func (m *Cache) lookUp(r mem.Span) (*pin.Pin, mem.Span) {
	m.sweep()
	var whole mem.Span
	if _, tracked := m.core.Heap.At(r.Start); !tracked && sys.IsMlocked(r) {
		for _, p := range m.core.Pins.Overlapping(r) {
			if !p.IsPrograms() && p.Covers(r) {
				return p, mem.Span{}
			}
		}
		whole = m.around(r)
	}
	if whole.Size() == 0 {
		m.Unpin(r) // a pin there is stale, or would make HIP refuse a copy that runs past it
		return nil, mem.Span{}
	}
	m.Unpin(whole)
	m.mu.Lock()
	defer m.mu.Unlock()
	// A runtime would answer with the retired pin, which may be on pages that have gone.
	lingers := slices.ContainsFunc(m.retired, func(p *pin.Pin) bool { return p.Overlaps(whole) })
	if lingers || whole == m.refused || m.core.Pins.Overlapping(whole) != nil {
		return nil, mem.Span{}
	}
	return nil, whole
}

// keep records the outcome of pinning an mlocked range.
func (m *Cache) keep(p *pin.Pin, pinned bool) *pin.Pin {
	if !pinned {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.refused = p.Span
		return nil
	}
	m.core.Pins.Add(p)
	if p.Kind == pin.MlockedHSA {
		m.core.Observers.Pinned(p.Span, p.Alias, false)
	}
	return p
}

// Register pins the mlocked side of a copy through HIP, which trusts only its own list of pinned memory.
func (m *Cache) Register(t mem.Transfer) {
	const portable = 1
	m.pinning.Lock()
	defer m.pinning.Unlock()
	for _, sides := range [][2]mem.Box{{t.To, t.From}, {t.From, t.To}} {
		if sides[0].Empty() {
			continue
		}
		_, whole := m.lookUp(sides[0].Hull())
		if whole.Size() > 0 && (sides[1].Empty() || m.core.Bounds.OnDevice(sides[1].Start)) {
			pinned := m.core.HIP.CallUnseen("hipHostRegister", uintptr(whole.Start), uintptr(whole.Size()), portable)
			m.keep(&pin.Pin{Span: whole, Kind: pin.MlockedHIP}, pinned)
		}
	}
}

// acquire returns our HSA pin for mlocked memory, or nil. It lasts until Release.
func (m *Cache) acquire(r mem.Span) *pin.Pin {
	if !m.core.Options.PinMlocked || r.Size() == 0 {
		return nil
	}
	m.pinning.Lock()
	defer m.pinning.Unlock()
	p, whole := m.lookUp(r)
	if whole.Size() > 0 {
		alias, status := m.core.HSA.Load().Lock(whole.Start, whole.Size())
		p = m.keep(&pin.Pin{Span: whole, Kind: pin.MlockedHSA, Alias: alias}, status == hsabind.Success)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if p == nil || m.core.Pins.At(p.Start, pin.MlockedHSA) != p {
		return nil
	}
	m.users[p]++
	return p
}

// Release ends a use of a pin, which may be nil.
func (m *Cache) Release(p *pin.Pin) {
	if p == nil {
		return
	}
	m.mu.Lock()
	if m.users[p]--; m.users[p] <= 0 {
		delete(m.users, p)
	}
	m.mu.Unlock()
	m.sweep()
}

// Substitute swaps the mlocked side of an HSA copy for its alias, if the other is on
// a device. The caller releases the pin once it has forwarded the call.
func (m *Cache) Substitute(c call.Call, to, from *mem.Address, size uint64) *pin.Pin {
	if !m.core.Options.PinMlocked || c.Nested() {
		return nil
	}
	host := to
	if m.core.Bounds.OnDevice(*to) {
		host = from
	} else if !m.core.Bounds.OnDevice(*from) {
		return nil
	}
	p := m.acquire(mem.SpanOf(*host, size))
	if p != nil {
		*host += p.Alias - p.Start
	}
	return p
}

// Lock answers an offload runtime's pin for one copy with ours, if the memory is mlocked.
func (m *Cache) Lock(host mem.Span) (alias mem.Address, answered bool) {
	p := m.acquire(host)
	if p == nil {
		return 0, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shared[host.Start] = append(m.shared[host.Start], p)
	return p.Alias + host.Start - p.Start, true
}

// Unlock answers the unlock that matches a Lock.
func (m *Cache) Unlock(host mem.Address) (answered bool) {
	m.mu.Lock()
	shared := m.shared[host]
	if len(shared) > 1 {
		m.shared[host] = shared[1:]
	} else {
		delete(m.shared, host)
	}
	m.mu.Unlock()
	if len(shared) > 0 {
		m.Release(shared[0])
	}
	return len(shared) > 0
}

// Unpin releases our pins that overlap r.
func (m *Cache) Unpin(r mem.Span) {
	if m.core.Options.PinMlocked {
		m.retire(r)
		m.sweep()
	}
}

// UnpinIn is Unpin for a call of libc. Unregistering waits for every stream, so inside a stream's callback it is left to the next copy.
func (m *Cache) UnpinIn(c call.Call, r mem.Span) {
	if m.retire(r) && !slices.ContainsFunc(c.PCs(), func(pc uintptr) bool { return m.core.Callers.At(pc) == stack.HIP }) {
		m.sweep()
	}
}

func (m *Cache) retire(r mem.Span) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ours := m.core.Pins.Drop(r, func(p *pin.Pin) bool { return !p.IsPrograms() })
	m.retired = append(m.retired, ours...)
	return len(ours) > 0
}

// sweep unpins the retired pins that no copy uses. A program may munlock during one.
func (m *Cache) sweep() {
	var idle []*pin.Pin
	m.mu.Lock()
	m.retired = slices.DeleteFunc(m.retired, func(p *pin.Pin) bool {
		inUse := m.users[p] > 0 || p.Kind == pin.MlockedHSA && m.core.Work.Copying(p.OnDevice()) != nil
		if !inUse {
			idle = append(idle, p)
		}
		return !inUse
	})
	m.mu.Unlock()
	for _, p := range idle {
		m.core.Observers.Unpinned(p.Start)
		if p.Kind == pin.MlockedHIP {
			m.core.HIP.CallUnseen("hipHostUnregister", uintptr(p.Start))
		} else if rt := m.core.HSA.Load(); rt != nil {
			rt.Unlock(p.Start)
		}
	}
}
