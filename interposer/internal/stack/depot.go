// Package stack stores host call stacks, unsymbolized, and tells whose code is on them.
package stack

import (
	"sync"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// ID names a stored stack. Equal stacks have equal IDs.
type ID = shadow.StackID

// Trace is a stored stack and its thread. The zero trace stands for something that has not happened.
type Trace struct {
	Stack  ID
	Thread report.ThreadID
	Known  bool
}

// Depot keeps stacks for good. It is safe for concurrent use.
type Depot struct {
	mu     sync.Mutex
	stacks shadow.Depot
}

// Put stores return addresses.
func (d *Depot) Put(pcs []uintptr, thread report.ThreadID) Trace {
	d.mu.Lock()
	defer d.mu.Unlock()
	return Trace{d.stacks.Put(pcs), thread, true}
}

// Get returns the addresses of a stack, which must not be changed.
func (d *Depot) Get(id ID) []uintptr {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stacks.Get(id)
}
