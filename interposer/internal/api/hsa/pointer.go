package hsa

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// The functions here take a buffer's pointer, and must answer as if it had no padding.

func (f *Frontend) padded(a mem.Address) (heap.Chunk, bool) {
	chunk, ok := f.core.Heap.Backed(a)
	return chunk, ok && chunk.Padded()
}

type allowAccessArgs struct {
	Count   call.Uint32
	Agents  call.Pointer[hsabind.Agent]
	Flags   call.Pointer[uint32]
	Pointer mem.Address
}

func (f *Frontend) allowAccess(c call.Call, a *allowAccessArgs) hsabind.Status {
	agents := a.Agents.List(uint64(a.Count.Get()))
	switch target, ok := f.padded(a.Pointer); {
	case !ok || agents == nil || a.Flags != 0:
	case a.Pointer != target.User.Start:
		if a.Pointer == target.Base() {
			a.Pointer++ // the runtime must refuse it like any other pointer that is not a buffer's
		}
	case target.Slab != 0:
		return f.slabs.allow(f.core.HSA.Load(), target.Slab, agents)
	default:
		a.Pointer = target.Base()
	}
	return c.ForwardHSA()
}

type pointerInfoArgs struct {
	Pointer mem.Address
	Info    call.Pointer[hsabind.PointerInfo]
	_       [3]call.Word
}

func (f *Frontend) pointerInfo(c call.Call, a *pointerInfoArgs) hsabind.Status {
	status := c.ForwardHSA()
	target, ok := f.core.Heap.At(a.Pointer)
	if status != hsabind.Success || !ok || !target.Padded() || target.State == heap.Freeing {
		return status
	}
	var info hsabind.PointerInfo
	ours := unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	theirs := hsabind.SliceAt[byte](mem.Address(a.Info), min(len(ours), int(a.Info.Get().Size)))
	copy(ours, theirs)
	if target.State == heap.Quarantined || !target.AsRequested().Has(a.Pointer) {
		info = hsabind.PointerInfo{Size: info.Size, Type: hsabind.PointerUnknown}
	} else {
		info.AgentBase, info.SizeInBytes = target.User.Start, target.Requested
		if info.HostBase != 0 {
			info.HostBase = target.User.Start
		}
		if target.Slab != 0 {
			info.UserData = f.slabs.get(target.Ref).userData
		}
	}
	copy(theirs, ours)
	return status
}

type userDataArgs struct{ Pointer, Data mem.Address }

func (f *Frontend) setUserData(c call.Call, a *userDataArgs) hsabind.Status {
	if target, ok := f.padded(a.Pointer); ok && target.User.Start == a.Pointer {
		if target.Slab != 0 {
			f.slabs.edit(target.Ref, func(b *slabBuffer) { b.userData = a.Data })
			return hsabind.Success
		}
		a.Pointer = target.Block.Start
	}
	return c.ForwardHSA()
}

func (f *Frontend) addFreeCallback(c call.Call, a *freeCallback) hsabind.Status {
	switch target, ok := f.padded(a.Pointer); {
	case !ok || a.Function == 0:
	case !target.AsRequested().Pages().Has(a.Pointer):
		return hsabind.ErrorInvalidAllocation
	case target.Slab != 0:
		f.slabs.edit(target.Ref, func(b *slabBuffer) { b.callbacks = append(b.callbacks, *a) })
		return hsabind.Success
	}
	return c.ForwardHSA()
}

type removeCallbackArgs struct {
	Pointer  mem.Address
	Function hsabind.Func
}

func (f *Frontend) removeFreeCallback(c call.Call, a *removeCallbackArgs) hsabind.Status {
	target, ok := f.padded(a.Pointer)
	if !ok || target.Slab == 0 {
		return c.ForwardHSA()
	}
	status := hsabind.ErrorInvalidArgument
	f.slabs.edit(target.Ref, func(b *slabBuffer) {
		before := len(b.callbacks)
		b.callbacks = slices.DeleteFunc(b.callbacks, func(k freeCallback) bool { return k.Pointer == a.Pointer && k.Function == a.Function })
		if len(b.callbacks) < before {
			status = hsabind.Success
		}
	})
	return status
}
