package hsa

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/sys"
)

// With guard=end a buffer does not start its block, so its handle must carry the offset. That goes in
// a word that ROCr leaves nearly empty. The words that name the buffer are scrambled too, so that
// an importer without hsasan fails, rather than get the block and read the wrong bytes.
const (
	shiftWord     = 5
	shiftTag      = 0xa5 << 24
	shiftTagMask  = 0xff << 24
	shiftPosition = 12
	shiftScramble = 0x5a5a5a5a
)

func scramble(handle *hsabind.IPCHandle) {
	for i := range 3 {
		handle[i] ^= shiftScramble
	}
}

func addShift(handle *hsabind.IPCHandle, offset mem.Address) {
	handle[shiftWord] |= shiftTag | uint32(offset)<<shiftPosition
	scramble(handle)
}

func takeShift(handle *hsabind.IPCHandle) mem.Address {
	if handle[shiftWord]&shiftTagMask != shiftTag {
		return 0
	}
	offset := mem.Address(handle[shiftWord]>>shiftPosition) % mem.PageSize
	handle[shiftWord] &= 1<<shiftPosition - 1
	scramble(handle)
	return offset
}

type ipcCreateArgs struct {
	Pointer mem.Address
	Length  uint64
	Handle  call.Pointer[hsabind.IPCHandle]
}

// ipcCreate exports the whole block, since the runtime wants the length that it allocated.
func (f *Frontend) ipcCreate(c call.Call, a *ipcCreateArgs) hsabind.Status {
	target, ok := f.padded(a.Pointer)
	if !ok || a.Handle == 0 {
		return c.ForwardHSA()
	}
	if a.Pointer != target.User.Start || a.Length != target.Requested && a.Length != mem.RoundUp(target.Requested, mem.PageSize) {
		return hsabind.ErrorInvalidArgument
	}
	f.core.Heap.MarkExported(target.Ref)
	switch a.Pointer = target.Base(); {
	case target.Slab != 0:
		a.Length = heap.SlabSize
	case target.Family == heap.Import:
		a.Length = uint64(target.User.End - a.Pointer)
	default:
		a.Length = target.Block.Size()
	}
	status := c.ForwardHSA()
	if status != hsabind.Success {
		return status
	}
	handle := a.Handle.Get()
	if target.Slab != 0 {
		handle[hsabind.IPCFragmentWord] |= hsabind.IPCFragmentFlag | uint32((target.Block.Start-target.Slab)/mem.PageSize)
	}
	if shift := target.User.Start - target.Block.Start; shift != 0 {
		addShift(handle, shift)
		f.core.Verdict.NoticeOnce("with guard=end, only a process that also runs under hsasan can attach this IPC handle. " +
			"Others will be refused.")
	}
	return status
}

type ipcAttachArgs struct {
	Handle call.Pointer[hsabind.IPCHandle]
	Length uint64
	_      [2]call.Word
	Result call.Pointer[mem.Address]
}

// ipcAttach tracks an import. Its only known size is the caller's length, and its pages are
// another process's, so its redzone never holds a canary.
func (f *Frontend) ipcAttach(c call.Call, a *ipcAttachArgs) hsabind.Status {
	if a.Handle == 0 || a.Result == 0 {
		return c.ForwardHSA()
	}
	handle := &c.Notes().Handle
	*handle = *a.Handle.Get()
	offset, length := takeShift(handle), a.Length
	a.Handle, a.Length = call.PointerTo(handle), length+uint64(offset)
	defer f.core.Heap.Settle(f.core.Spread(c, a.Length))
	status := c.ForwardHSA()
	if status != hsabind.Success {
		return status
	}
	base := *a.Result.Get()
	*a.Result.Get() = base + offset

	// The runtime does not check the length, so believe no more of it than is mapped.
	rt := f.core.HSA.Load()
	info, user := rt.PointerInfo(base), mem.SpanOf(base+offset, length)
	if info.AgentBase == base {
		user = user.Within(mem.SpanOf(base, info.SizeInBytes))
	}
	if offset == 0 && (length == 0 || !sys.IsMapped(user.End-1) || rt.PointerInfo(user.End-1).AgentBase != base) {
		return status
	}
	block := user.Pages()
	if next := rt.PointerInfo(block.End); next.AgentBase != 0 && next.AgentBase <= base {
		block.End += mem.PageSize // the mapping goes on, into the exporter's padding or its other buffers
	}
	f.core.Observers.Allocated(c, f.core.Heap.Insert(heap.Chunk{
		Block: block, User: user, Family: heap.Import, Place: rt.PlaceOf(info.Owner), Allocated: c.Context(), Allocator: c.ID(),
	}))
	return status
}

func (f *Frontend) ipcDetach(c call.Call, a *pointerArgs) hsabind.Status {
	return f.free(c, &a.Pointer, heap.Import)
}
