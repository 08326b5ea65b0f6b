// Package tally counts what was checked, so that a clean run can be told from one that did nothing on the GPU.
package tally

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/observe"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Check leaves out what HIP does for itself.
type Check struct {
	Core *core.Core

	kernels, copies, buffers atomic.Uint64
}

var _ interface {
	observe.Launches
	observe.Transfers
	observe.Allocations
	observe.Exit
} = (*Check)(nil)

// Submitted implements observe.Launches.
func (k *Check) Submitted(_ call.Call, d *work.Dispatch) {
	if !d.Kernel.IsHIPs() {
		k.kernels.Add(1)
	}
}

// Transferring implements observe.Transfers.
func (k *Check) Transferring(c call.Call, _ observe.Transfer) {
	if c.Hook().Library == call.LibraryHIP || c.Owner() != stack.HIP {
		k.copies.Add(1)
	}
}

// Transferred implements observe.Transfers.
func (*Check) Transferred(call.Call, observe.Transfer, bool) {}

// Allocated implements observe.Allocations.
func (k *Check) Allocated(_ call.Call, chunk heap.Chunk) {
	if chunk.Family.IsAllocation() && (chunk.Owner == stack.Program || chunk.Owner == stack.Offload) {
		k.buffers.Add(1)
	}
}

// Exited implements observe.Exit.
func (k *Check) Exited() {
	k.Core.Verdict.Sink.Notice("checked %d kernel(s), %d copies or fills, and %d buffer(s)", k.kernels.Load(), k.copies.Load(), k.buffers.Load())
}
