// Package devmem reads and writes a runtime's memory: by the CPU where it can, and otherwise by the GPU.
package devmem

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/runtimes"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

const stagingSize = 64 << 10

// Access is safe for concurrent use. Its callers keep the memory from being freed meanwhile.
type Access struct {
	HSA      *runtimes.HSA
	Work     *work.Tracker
	Doorbell func()

	hidden sync.Map // the pools that the CPU cannot reach

	reads, bytesRead atomic.Uint64 // of device memory

	mu      sync.Mutex
	staging mem.Address
}

// Read fills data from an address in a pool. It fails where the GPU's copy might wait for the program.
func (a *Access) Read(pool hsabind.Pool, from mem.Address, data []byte) bool {
	a.count(pool, len(data))
	return a.direct(pool, data, func() { copy(data, hsabind.SliceAt[byte](from, len(data))) }) ||
		a.staged(from, data, func(rt *runtimes.Loaded, at mem.Address, part []byte) bool {
			copied := rt.Copy(a.staging, at, uint64(len(part))) == hsabind.Success
			copy(part, hsabind.SliceAt[byte](a.staging, len(part)))
			return copied
		})
}

// Write is the reverse of Read.
func (a *Access) Write(pool hsabind.Pool, to mem.Address, data []byte) bool {
	return a.direct(pool, data, func() { a.writeThrough(pool, to, data) }) || a.writeByGPU(to, data)
}

// Overwrite is Write for bytes that a finished kernel may have written. Those may still be
// in the GPU's cache, from where they would later come down on what the CPU had put there.
func (a *Access) Overwrite(pool hsabind.Pool, to mem.Address, data []byte) bool {
	if a.isOnDevice(pool) {
		return a.writeByGPU(to, data)
	}
	return a.Write(pool, to, data)
}

func (a *Access) writeByGPU(to mem.Address, data []byte) bool {
	return a.staged(to, data, func(rt *runtimes.Loaded, at mem.Address, part []byte) bool {
		copy(hsabind.SliceAt[byte](a.staging, len(part)), part)
		return rt.Copy(at, a.staging, uint64(len(part))) == hsabind.Success
	})
}

func (a *Access) isOnDevice(pool hsabind.Pool) bool {
	rt := a.HSA.Load()
	return pool != 0 && rt != nil && rt.Pools[pool].Place != mem.Host
}

// writeThrough reads its last word back, as a write across the bus may otherwise arrive after the next kernel has started.
func (a *Access) writeThrough(pool hsabind.Pool, to mem.Address, data []byte) {
	const word = 4
	copy(hsabind.SliceAt[byte](to, len(data)), data)
	hsabind.At[atomic.Uint32]((to + mem.Address(len(data)) - 1) &^ (word - 1)).Load()
	a.count(pool, word)
}

func (a *Access) count(pool hsabind.Pool, bytes int) {
	if bytes > 0 && a.isOnDevice(pool) {
		a.reads.Add(1)
		a.bytesRead.Add(uint64(bytes))
	}
}

// Traffic counts the reads of device memory so far, and their bytes.
func (a *Access) Traffic() (reads, bytes uint64) { return a.reads.Load(), a.bytesRead.Load() }

// Clear forgets what belonged to a runtime that is going.
func (a *Access) Clear() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.staging = 0
	a.hidden.Clear()
}

func (a *Access) direct(pool hsabind.Pool, data []byte, move func()) bool {
	if len(data) == 0 {
		return true
	}
	if _, hidden := a.hidden.Load(pool); hidden {
		return false
	}
	moved := hsabind.Try(move)
	if !moved && pool != 0 { // memory from no pool has nothing in common
		a.hidden.Store(pool, true)
	}
	return moved
}

func (a *Access) staged(at mem.Address, data []byte, move func(rt *runtimes.Loaded, at mem.Address, part []byte) bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	rt := a.HSA.Load()
	if rt == nil || a.Work.CopiesMayStall() {
		return false
	}
	if a.staging == 0 {
		if a.staging = rt.HostBuffer(stagingSize); a.staging == 0 {
			return false
		}
	}
	for part := range slices.Chunk(data, stagingSize) {
		a.Doorbell()
		if !move(rt, at, part) {
			return false
		}
		at += stagingSize
	}
	return true
}
