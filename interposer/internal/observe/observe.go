// Package observe is how a check hears of what the program does. A check implements the interfaces that it
// needs and is added to the List. Events come on any thread, with no lock held unless they say so.
package observe

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/work"
)

// Transfer is a copy or a fill.
type Transfer struct {
	mem.Transfer
	Blocking bool        // the call returns only once it is done
	Stream   rocm.Stream // of HIP's, if it is not blocking
	// OfSymbol says that the empty side is a device global.
	OfSymbol bool
	Symbol   mem.Span // its bytes, under detect_races
	// OfValue says that it is a stream's wait for a value, or its write of one.
	OfValue bool
	// Overruns is the buffer that it writes beside, as a suppression allows.
	Overruns heap.Ref
}

// Kernels hears of each kernel that the mock is about to run, and returns a tool to watch it, or nil.
type Kernels interface {
	Watch(d *work.Dispatch) gpuevent.Tool
}

// Launches hears of each kernel on the launching thread, before the GPU can start it.
type Launches interface {
	Submitted(c call.Call, d *work.Dispatch)
}

// Completions hears of each kernel some time after it has finished. It is called under the tracker's lock, so it must not use the tracker.
type Completions interface{ Finished(d *work.Dispatch) }

// Steps hears of each kernel as it finishes, while its queue is held. That needs check_every_kernel.
type Steps interface{ Stepped(d *work.Dispatch) }

// Untracked hears that from now on kernels may run that Launches will not hear of.
type Untracked interface{ Untracked() }

// Loads hears of GPU code that is ready to run.
type Loads interface{ Loaded() }

// Waits hears of calls that have waited for work. Those that do nothing else come only while Shared.WatchWaits is set.
type Waits interface{ Waited(c call.Call) }

// Calls hears of every call that had a handler, once that has run.
type Calls interface {
	Returned(c call.Call, result uintptr)
}

// Allocations hears of each new chunk before its caller does. What HIP allocates comes in a nested call,
// and again in HIP's own each time that it is given to the program.
type Allocations interface {
	Allocated(c call.Call, chunk heap.Chunk)
}

// Releases hears of memory that is about to go back to the runtime. The Ref is zero if it is a part of a chunk, or of none.
type Releases interface {
	Releasing(c call.Call, r mem.Span, chunk heap.Ref)
}

// Pieces hears of sub-allocations: parts of a program's pool, and mappings in a reservation.
type Pieces interface{ SubAllocated(c call.Call, r mem.Span) }

// Recycling hears of memory that the program has freed into a pool, which is HIP's or its own.
type Recycling interface{ Recycled(c call.Call, r mem.Span) }

// Transfers hears of each copy or fill that is passed on, before and after the runtime is called.
// Those that HIP makes of HSA on its behalf come too, and so do those that a stream captures.
type Transfers interface {
	Transferring(c call.Call, t Transfer)
	Transferred(c call.Call, t Transfer, accepted bool)
}

// RuntimePins hears of the pins that are not the program's: a runtime's, and those of pin_mlocked.
type RuntimePins interface {
	// ForCopy says that a runtime took it for one of the program's copies.
	Pinned(host mem.Span, alias mem.Address, forCopy bool)
	Unpinned(host mem.Address)
}

// Overruns hears that a write beside a buffer has been found, and that it takes place all the same, now or soon.
// The Ref is zero if no buffer is to blame.
type Overruns interface{ Overran(chunk heap.Ref) }

// Stopping hears of the last moment at which the runtime works, at its shut-down or at exit. That may come twice.
type Stopping interface{ Stopping(c call.Call) }

// Unloading hears, after Stopping, that the runtime is being shut down. Chunks, pins and code are still there.
type Unloading interface{ Unloading() }

// Exit hears that the last destructor has run.
type Exit interface{ Exited() }
