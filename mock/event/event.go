// Package event keeps the driver's events, which wake threads that wait for signals and faults.
package event

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
)

// maxEvents keeps ids within the 24 bits that an interrupt can carry.
const maxEvents = 1 << 24

type event struct {
	kind      kfd.EventType
	live      bool
	autoReset bool
	signalled bool
	age       uint64 // starts at one, and goes up each time the event is set
	retold    int    // how many waits have ended at once for this age
	fault     kfd.MemoryExceptionData
	watches   []*watch
}

// Table holds a process's events. It is safe for concurrent use, and its zero value is ready.
type Table struct {
	mu     sync.Mutex
	events []*event // by id, less one
	unused []kfd.EventID
	waits  map[*Wakeup]*wait
}

func (t *Table) find(id kfd.EventID) *event {
	if id == 0 || int(id) > len(t.events) || !t.events[id-1].live {
		return nil
	}
	return t.events[id-1]
}

// Create adds an event.
func (t *Table) Create(kind kfd.EventType, autoReset bool) (kfd.EventID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := &event{kind: kind, live: true, autoReset: autoReset, age: 1}
	if last := len(t.unused) - 1; last >= 0 {
		id := t.unused[last]
		t.unused, t.events[id-1] = t.unused[:last], e
		return id, nil
	}
	if len(t.events)+1 == maxEvents {
		return 0, unix.ENOSPC
	}
	t.events = append(t.events, e)
	return kfd.EventID(len(t.events)), nil
}

// Destroy removes an event, and fails the waits for it.
func (t *Table) Destroy(id kfd.EventID) error {
	return t.with(id, func(e *event) {
		e.live = false
		t.unused = append(t.unused, id)
		for _, w := range e.watches {
			w.wait.wakeup.ring()
		}
	})
}

// Set raises an event.
func (t *Table) Set(id kfd.EventID) error { return t.with(id, (*event).set) }

// Reset lowers an event.
func (t *Table) Reset(id kfd.EventID) error {
	return t.with(id, func(e *event) { e.signalled = false })
}

func (t *Table) with(id kfd.EventID, do func(*event)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.find(id)
	if e == nil {
		return unix.EINVAL
	}
	do(e)
	return nil
}

// Interrupt raises the signal events that a wave may mean. Older device libraries send only
// the low byte of the id; a needless wake-up is harmless, as waiters then look at their signal.
func (t *Table) Interrupt(partialID uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := kfd.EventID(partialID & 0xff); int(id) <= len(t.events); id += 0x100 {
		if e := t.find(id); e != nil && e.kind == kfd.EventSignal {
			e.set()
		}
	}
}

// Fault raises the memory events, and reports whether there are any. Each keeps its first fault.
func (t *Table) Fault(fault kfd.MemoryExceptionData) (heard bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.events {
		if !e.live || e.kind != kfd.EventMemory {
			continue
		}
		heard = true
		if !e.signalled {
			e.fault = fault
			e.set()
		}
	}
	return heard
}

func (e *event) set() {
	e.age, e.retold = e.age+1, 0
	e.signalled = !e.autoReset || len(e.watches) == 0
	for _, w := range e.watches {
		w.fire()
		if w.wait.satisfied() {
			w.wait.wakeup.ring()
		}
	}
}

func (e *event) unwatch(w *watch) {
	e.watches = slices.DeleteFunc(e.watches, func(other *watch) bool { return other == w })
}
