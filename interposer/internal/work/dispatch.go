package work

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Launch is what a report says of a kernel.
type Launch struct {
	Kernel *code.Kernel // nil if it is in no code object that we know
	By     stack.Trace
	At     order.Tick // 0 if its queue is not intercepted
	Label  string     // that a framework has given it

	releases *releases // of its queue; nil if they are not followed
}

// AddLaunch keeps the last few distinct launches.
func AddLaunch(launches []Launch, added Launch) []Launch {
	const most = 16
	launches = slices.DeleteFunc(launches, func(l Launch) bool { return l.Kernel == added.Kernel && l.By == added.By })
	return append(slices.Delete(launches, 0, max(0, len(launches)+1-most)), added)
}

// Dispatch is a kernel that has been submitted. Observers must not change it.
type Dispatch struct {
	Launch
	AsOf      order.Tick // it sees memory as it was then: it may come before the frees that followed
	GPU       mem.Place
	Workgroup [3]uint16
	Grid      [3]uint32

	LDSSize, ScratchSize uint32 // of a workgroup, and of a work-item

	Kernarg mem.Address // 0 if there is none, or the kernel is unknown
	// Pointers are its pointer arguments, and then the words of other arguments that point into a chunk.
	Pointers []mem.Address
	Dangling []heap.Dangling
	Windows  []Window
	// ArgumentDigest is a hash of its declared arguments, if the tracker has a gatekeeper.
	ArgumentDigest uint64

	// ReportedItself is set once an instrumented kernel has reported an access.
	ReportedItself atomic.Bool
	// Prechecked is set once all its workgroups have been run on the CPU.
	Prechecked atomic.Bool

	completion Completion
	ordered    bool           // it waits for the packets before it
	retired    bool           // guarded by the tracker's lock
	declared   int            // how many Pointers are of the first kind
	few        [4]mem.Address // room for them, in most kernels
}

// newDispatch reads a packet and the kernel's arguments, which may be slow, as they can be in device memory.
func (t *Tracker) newDispatch(gpu mem.Place, packet *hsabind.Packet) *Dispatch {
	d := &Dispatch{GPU: gpu, Workgroup: packet.Workgroup, Grid: rocm.Grid(packet), LDSSize: packet.GroupSize, ScratchSize: packet.PrivateSize}
	if d.Kernel = t.config.Code.KernelAt(packet.KernelObject); d.Kernel == nil || packet.Kernarg == 0 {
		return d
	}
	d.Kernarg, d.Pointers = packet.Kernarg, d.few[:0]
	var usual [256]byte
	arguments := readArguments(d.Kernarg, d.Kernel.Layout.Read, usual[:])
	wordAt := func(offset mem.Address) mem.Address {
		return mem.Address(binary.LittleEndian.Uint64(arguments[offset:]))
	}
	for _, offset := range d.Kernel.Layout.Pointers {
		d.Pointers = append(d.Pointers, wordAt(offset))
	}
	var room [32]mem.Address
	words := room[:0]
	for _, offset := range d.Kernel.Layout.Words {
		if word := wordAt(offset); word >= mem.PageSize && word < mem.MaxSize {
			words = append(words, word)
		}
	}
	if t.gatekeeper != nil {
		d.ArgumentDigest = maphash.Bytes(argumentSeed, arguments)
	}
	if d.declared = len(d.Pointers); len(words) > 0 {
		d.Pointers = t.config.Heap.AppendPointers(d.Pointers, words)
	}
	return d
}

var argumentSeed = maphash.MakeSeed()

// readArguments makes one bulk read, as each load from device memory crosses the bus. What it cannot read is zero.
func readArguments(at mem.Address, size uint64, room []byte) []byte {
	if size > uint64(len(room)) {
		room = make([]byte, size)
	}
	hsabind.Try(func() { copy(room, hsabind.SliceAt[byte](at, int(size))) })
	return room[:size]
}

// uses reports whether a range holds a kernel's arguments, or what one of them points to.
func (d *Dispatch) uses(r mem.Span) (used bool) {
	if d.Kernarg == 0 {
		return false
	}
	if r.Has(d.Kernarg) && d.Kernel.Layout.Size > 0 {
		return true
	}
	// A program may rewrite the arguments of a kernel that waits behind a barrier.
	for i, pointer := range d.Pointers[:d.declared] {
		if r.Has(pointer) && !used {
			hsabind.Try(func() { used = r.Has(*hsabind.At[mem.Address](d.Kernarg + d.Kernel.Layout.Pointers[i])) })
		}
	}
	return used
}

// Given reports whether the kernel was launched with a pointer into r.
func (d *Dispatch) Given(r mem.Span) bool { return slices.ContainsFunc(d.Pointers, r.Has) }
