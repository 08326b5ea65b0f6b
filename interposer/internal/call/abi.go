// Package call describes intercepted calls: the memory that they share with C, the table of hooks, and typed arguments.
package call

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
)

// The sizes of the shared arrays.
const (
	MaxWords   = 16
	MaxHooks   = 1024
	FirstHooks = 256 // the released length of Entries and Saved; HSA's functions must be among these
	TouchSlots = 4096
	MaxWatched = 1 << 16
	MaxGuards  = 4096
)

// Layout is one intercepted call as C lays it out, on the calling thread's stack.
// It is generic so that package interposer can publish it under types of its own.
type Layout[Self any, HookID ~uint32] struct {
	Args    [MaxWords]uintptr // the six argument registers, then the words on the stack
	Scratch [MaxWords]uintptr // zeroed room for the handler, at no cost to Go's heap
	Real    hsabind.Func
	Result  uintptr
	Outer   *Self // the HIP function that made this call, if we saw one
	PCs     *uintptr
	Frames  uint32
	Hook    HookID
	Thread  report.ThreadID

	// If the runtime unmaps exactly Hold during the call, C holds those addresses instead and sets Held.
	Held uint32
	Hold [2]mem.Address

	// MappedSize is the size of the one variable that libgomp is mapping on this thread, or 0.
	MappedSize uint64

	// MapAt is where C sends the call's first anonymous mmap of at least that size, unless it starts at 0.
	MapAt [2]mem.Address
}

// Frame is the Layout that the handlers see.
type Frame Layout[Frame, ID]

// Shared is the memory through which Go steers the C side.
type Shared struct {
	Runtime uintptr                  // the dlopen handle of the HSA runtime
	Entries [FirstHooks]hsabind.Func // what the runtime should call for each hook
	Saved   [FirstHooks]hsabind.Func // the table entries that those replaced

	StackDepth    uint32 // frames to capture
	WatchWaits    uint32 // why Go wants to hear of finished waits, as cabi has the bits
	FailureStatus uint32 // replaces an exit status of 0
	Checks        uint32 // 0 forwards everything

	// Touches counts the host's changes to signals, by a hash of the handle.
	Touches [TouchSlots]uint32

	// Watched lists, in order, the host ranges whose release Go must hear of.
	// WatchedVersion is odd while the list changes.
	WatchedVersion uint32
	WatchedCount   uint32
	Watched        [MaxWatched][2]mem.Address

	// Unloads counts the calls of dlclose, after which a return address may be another library's.
	Unloads uint32

	// WatchLaunches has each of HIP's launches go through its handler. Otherwise only a refused one does, afterwards.
	WatchLaunches uint32

	// Guards lists the regions of host memory whose pages Go may protect, in the first GuardCount slots. Their states have
	// cabi's bits. GuardsClaimed counts those with GuardClaimed, and GuardsForced the times that C has set GuardForced.
	GuardCount, GuardsClaimed, GuardsForced uint32
	GuardStates                             [MaxGuards]uint32
	Guards                                  [MaxGuards][2]mem.Address

	// These continue Entries and Saved.
	MoreEntries, MoreSaved [MaxHooks - FirstHooks]hsabind.Func
}
