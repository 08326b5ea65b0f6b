// Package leak lists what the program has left allocated or pinned.
package leak

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
)

// Check keeps what was left at each shut-down of the runtime, until exit.
type Check struct {
	Core *core.Core

	mu    sync.Mutex
	leaks map[site]report.Leak
}

var _ interface {
	observe.Unloading
	observe.Exit
} = (*Check)(nil)

type site struct {
	stack   stack.ID
	memory  string
	pinned  bool
	offload bool // an offload runtime allocated it, perhaps for the program
}

// Unloading implements observe.Unloading.
func (k *Check) Unloading() { k.collect() }

// collect adds what is there now, and returns all that has been found.
func (k *Check) collect() map[site]report.Leak {
	chunks, pins, symbols := k.Core.Heap.Allocations(), k.Core.Pins.Overlapping(mem.Everything()), k.Core.Verdict.Symbols
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.leaks == nil {
		k.leaks = map[site]report.Leak{}
	}
	add := func(at site, bytes uint64) {
		k.leaks[at] = report.Leak{Bytes: k.leaks[at].Bytes + bytes, Count: k.leaks[at].Count + 1, Memory: at.memory, Pinned: at.pinned}
	}
	for _, c := range chunks {
		if c.Owner == stack.Program || c.Owner == stack.Offload {
			add(site{stack: c.Allocated.Stack, memory: diagnose.MemoryOf(&c).Describe(symbols), offload: c.Owner == stack.Offload}, c.User.Size())
		}
	}
	for _, p := range pins {
		if p.IsPrograms() {
			add(site{stack: p.By.Stack, memory: diagnose.PinnedMemory().Text, pinned: true}, p.Size())
		}
	}
	return maps.Clone(k.leaks)
}

// Exited implements observe.Exit, and reports the leaks, the largest first.
func (k *Check) Exited() {
	all := k.collect()
	var list []report.Leak
	for _, at := range slices.SortedFunc(maps.Keys(all), func(a, b site) int {
		return cmp.Or(cmp.Compare(all[b].Bytes, all[a].Bytes), cmp.Compare(a.stack, b.stack), cmp.Compare(a.memory, b.memory))
	}) {
		leak := all[at]
		leak.Allocated = k.Core.Verdict.Symbols.Host(at.stack)
		if !at.offload || stack.HandsOut(leak.Allocated, stack.DeviceHandout) {
			list = append(list, leak)
		}
	}
	k.Core.Verdict.Leaks(list)
}
