// Package compute runs compiled GPU kernels on the CPU.
package compute

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// Address is a GPU virtual address.
type Address uint64

// The flat-address windows onto LDS and scratch, each 4 GiB long.
const (
	LDSAperture     Address = alu.SharedBase
	ScratchAperture Address = alu.PrivateBase
)

// Mapping is a run of GPU addresses backed by contiguous memory of this process.
type Mapping struct {
	Start, End Address
	Host       uintptr // where the byte at Start is
	Writable   bool
}

// PageTable translates one GPU's addresses. It is safe for concurrent use.
type PageTable interface {
	// Lookup returns the mapping that holds addr.
	Lookup(addr Address) (Mapping, bool)
	// Epoch changes whenever an earlier answer of Lookup may have become wrong.
	Epoch() uint64
}

// Dispatch is one kernel launch, as an AQL packet describes it.
type Dispatch struct {
	Arch isa.Arch
	GPU  int // counted from 0

	Packet Address // the AQL packet, readable by the kernel until it ends
	Queue  Address // the amd_queue_t
	ID     uint64  // the packet's index in its queue

	KernelObject Address // the kernel descriptor
	Kernarg      Address
	Grid         [3]uint32 // in work-items
	Workgroup    [3]uint32
	LDSSize      uint32 // bytes for each workgroup, static and dynamic
	ScratchSize  uint32 // bytes for each work-item

	// Groups, if set, are the only workgroups to run, by their place in the grid with x fastest.
	Groups []uint64

	// Cooperative asks that all workgroups be resident at once.
	Cooperative bool
	// WaveSlots is how many waves the device says that it holds; 0 means 256. Runtimes give
	// hostcall that many packets, and a wave takes one without checking that any is left.
	WaveSlots int

	Pages PageTable
	// Checker is nil to act as hardware does, which notices page faults only.
	Checker Checker
	// Tools watch the kernel run.
	Tools []gpuevent.Tool
	// Heap is set to follow the calls of malloc and free.
	Heap *Heap
	// Interrupt is called when a wave raises a signal event, as hostcall does.
	Interrupt func(event uint32)
	// Stalled, if set, is called each time that a core's workgroups have all had a turn and none has ended.
	// Waits says that they did nothing but poll or sleep.
	Stalled func(waits bool)

	// Finished counts the workgroups that have ended.
	Finished atomic.Uint64

	question atomic.Pointer[question]
}
