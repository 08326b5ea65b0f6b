// Package pagetable translates a GPU's virtual addresses to this process's.
package pagetable

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/hostview"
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
	shared  ranges.Map[entry] // host memory, behind the entries
	epoch   atomic.Uint64
	host    atomic.Pointer[HostMemory]
}

// New returns a table with nothing mapped.
func New() *Table { return &Table{entries: ranges.New[entry](), shared: ranges.New[entry]()} }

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

// ShareHost sets whether the addresses in [start, end) that the table lacks resolve to the same addresses of the host.
func (t *Table) ShareHost(start, end compute.Address, shared bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if shared {
		t.shared.Set(uint64(start), uint64(end), entry{writable: true})
	} else if t.shared.Clear(uint64(start), uint64(end)) {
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
	if !ok {
		r, ok = t.shared.Find(uint64(addr))
	}
	t.mu.RUnlock()
	if ok {
		return viewed(compute.Mapping{
			Start: compute.Address(r.Start), End: compute.Address(r.End),
			Host: uintptr(r.Start) + r.Value.shift, Writable: r.Value.writable,
		}, addr), true
	}
	host := t.host.Load()
	if host == nil {
		return compute.Mapping{}, false
	}
	if v := hostview.Around(uintptr(addr)); v.Shift != 0 { // the program's own mapping may be protected
		return compute.Mapping{Start: compute.Address(v.Start), End: compute.Address(v.End), Host: v.Start + v.Shift, Writable: true}, true
	}
	if m, ok := host.lookup(addr); ok {
		return viewed(m, addr), true
	}
	return compute.Mapping{}, false
}

// viewed cuts a mapping down to what has one view around an address, and points it there.
func viewed(m compute.Mapping, addr compute.Address) compute.Mapping {
	at := m.Host + uintptr(addr-m.Start)
	v := hostview.Around(at)
	before, after := min(uintptr(addr-m.Start), at-v.Start), min(uintptr(m.End-addr), v.End-at)
	m.Start, m.End, m.Host = addr-compute.Address(before), addr+compute.Address(after), at-before+v.Shift
	return m
}

// Epoch changes whenever an earlier answer of Lookup may have become wrong.
func (t *Table) Epoch() uint64 { return t.epoch.Load() + hostview.Epoch() }
