package interposer

import (
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// Address is a host or device virtual address.
type Address = hsabind.Address

const (
	maxWords   = 16
	maxHooks   = 256
	touchSlots = 4096
	maxWatched = 1 << 16
)

// Call is one intercepted call. It lives in C memory, on the calling thread's stack.
type Call struct {
	Args    [maxWords]uintptr // the six argument registers, then the words on the stack
	Scratch [maxWords]uintptr // room for what the real function writes, at no cost to Go's heap
	Real    hsabind.Func
	Result  uintptr
	Outer   *Call // the HIP function that made this call, if we saw one
	PCs     *uintptr
	Frames  uint32
	Hook    HookID
	Thread  report.ThreadID

	// If the runtime unmaps exactly Hold during the call, C holds those addresses instead and sets Held.
	Held uint32
	Hold [2]Address
}

func (c *Call) address(i int) Address { return Address(c.Args[i]) }
func (c *Call) size(i int) uint64     { return uint64(c.Args[i]) }
func (c *Call) pcs() []uintptr        { return unsafe.Slice(c.PCs, c.Frames) }

// result reads the pointer that the real function stored through argument i.
func (c *Call) result(i int) Address { return *hsabind.At[Address](c.address(i)) }

// Shared is the memory through which Go steers the C side.
type Shared struct {
	Runtime uintptr                // the dlopen handle of the HSA runtime
	Entries [maxHooks]hsabind.Func // what the runtime should call for each hook
	Saved   [maxHooks]hsabind.Func // the table entries that those replaced

	StackDepth    uint32 // frames to capture
	WatchWaits    uint32 // whether Go wants to hear of finished waits
	FailureStatus uint32 // replaces an exit status of 0
	Checks        uint32 // 0 forwards everything

	// Touches counts the host's changes to signals, by a hash of the handle.
	Touches [touchSlots]uint32

	// Watched lists, in order, the host ranges whose release Go must hear of.
	// WatchedVersion is odd while the list changes.
	WatchedVersion uint32
	WatchedCount   uint32
	Watched        [maxWatched][2]Address
}
