// Package pagetable translates a GPU's virtual addresses to this process's.
package pagetable

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/ranges"
)

type entry struct {
	shift    uintptr // host address minus GPU address, which survives splitting a range
	writable bool
}

// Table is one GPU's page table. It is safe for concurrent use.
type Table struct {
	mu      sync.RWMutex
	entries ranges.Map[entry]
	epoch   atomic.Uint64
	host    atomic.Pointer[HostMemory]
}

// New returns a table with nothing mapped.
func New() *Table { return &Table{entries: ranges.New[entry]()} }

// Map adds m, replacing whatever it overlaps.
func (t *Table) Map(m compute.Mapping) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries.Set(uint64(m.Start), uint64(m.End), entry{m.Host - uintptr(m.Start), m.Writable}) {
		t.epoch.Add(1)
	}
}

// Unmap removes [start, end).
func (t *Table) Unmap(start, end compute.Address) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries.Clear(uint64(start), uint64(end)) {
		t.epoch.Add(1)
	}
}

// RetryOn makes addresses that the table lacks resolve to the same addresses of host,
// as XNACK does. Nil turns that off.
func (t *Table) RetryOn(host *HostMemory) {
	t.host.Store(host)
	t.epoch.Add(1)
}

// ForgetHost discards what was learnt of host memory, which comes and goes without notice.
func (t *Table) ForgetHost() {
	if host := t.host.Load(); host != nil {
		host.forget()
		t.epoch.Add(1)
	}
}

// Lookup returns the mapping that holds addr.
func (t *Table) Lookup(addr compute.Address) (compute.Mapping, bool) {
	t.mu.RLock()
	r, ok := t.entries.Find(uint64(addr))
	t.mu.RUnlock()
	if ok {
		return compute.Mapping{
			Start: compute.Address(r.Start), End: compute.Address(r.End),
			Host: uintptr(r.Start) + r.Value.shift, Writable: r.Value.writable,
		}, true
	}
	if host := t.host.Load(); host != nil {
		return host.lookup(addr)
	}
	return compute.Mapping{}, false
}

// Epoch changes whenever an earlier answer of Lookup may have become wrong.
func (t *Table) Epoch() uint64 { return t.epoch.Load() }
