package hip

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Where the driver shares virtual memory, HIP maps managed memory itself, and no allocator of HSA's
// pads it. HIP is then asked for the redzone too, and its answers about the size are put right.

func (f *Frontend) allocateManaged(c call.Call, a *allocateWithFlagsArgs) hsabind.HIPError {
	if f.core.HSA.Load() == nil {
		f.core.HIP.Function("hipInit").Call(0)
	}
	size := a.Size
	// Some releases store only the low half of a size, so only that may differ.
	padded := size + uint64(f.core.Options.Redzone)
	if rt := f.core.HSA.Load(); rt != nil && rt.SVM && size > 0 && size>>32 == padded>>32 {
		a.Size = padded
	}
	defer f.core.Heap.Settle(f.core.Spread(c, size))
	status, claimed := f.allocate(c, a.Result, heap.HIPManaged, size)
	if status == hsabind.HIPSuccess && size > 0 && !claimed {
		f.trackManaged(c, mem.SpanOf(*a.Result.Get(), size), a.Size, stack.Program)
	}
	return status
}

// trackManaged makes the chunk for managed memory that HIP has mapped, or since HIP 7 reserved.
func (f *Frontend) trackManaged(c call.Call, user mem.Span, mapped uint64, owner stack.Owner) {
	chunk := heap.Chunk{
		Block: mem.SpanOf(user.Start, mapped).Pages(), User: user, Family: heap.HIPManaged, Place: mem.Host,
		Owner: owner, Allocated: c.Context(), Allocator: c.ID(),
	}
	known, ok := f.core.Heap.Backed(user.Start)
	if chunk.Reserved = ok && known.Family == heap.Reservation && !known.Divided && known.User.Start == user.Start; chunk.Reserved {
		chunk.Block = known.Block
	}
	if (!ok || chunk.Reserved) && user.Start != 0 && user.Start%mem.PageSize == 0 {
		f.core.Observers.Allocated(c, f.core.Heap.Insert(chunk))
	}
}

type variableArgs struct {
	Start  mem.Address
	Size   uint64
	Symbol call.Pointer[byte]
	Length uint64
}

// addVariable hears of a __managed__ variable. One that HIP has mapped itself has only the rest of its
// last page for a redzone, and that is ours only if it is as fresh as mmap left it.
func (f *Frontend) addVariable(c call.Call, a *variableArgs) {
	user := mem.SpanOf(a.Start, a.Size)
	fresh := false
	hsabind.Try(func() {
		fresh = !slices.ContainsFunc(hsabind.SliceAt[byte](user.End, int(user.Pages().End-user.End)), func(b byte) bool { return b != 0 })
	})
	if fresh && a.Size > 0 {
		f.trackManaged(c, user, a.Size, stack.HIP)
	}
	f.core.Heap.NameVariable(a.Start, string(a.Symbol.List(a.Length)))
	if k := f.core.Streams; k != nil {
		k.AddVariable(a.Start)
	}
}

// dropVariable comes before HIP frees a variable, with the library that has it.
func (f *Frontend) dropVariable(c call.Call, start *mem.Address) {
	if target, ok := f.core.Heap.Backed(*start); ok && target.MappedByHIP() && target.User.Start == *start {
		f.core.Observers.Releasing(c, target.User, target.Ref)
		f.core.Heap.Forget(target.Ref)
	}
}

// hideRedzone puts right the low half of a size that HIP has stored for the buffer at a pointer.
func (f *Frontend) hideRedzone(status hsabind.HIPError, pointer mem.Address, size call.Pointer[uint32]) hsabind.HIPError {
	if target, ok := f.core.Heap.Backed(pointer); ok && target.Family == heap.HIPManaged && status == hsabind.HIPSuccess && size != 0 {
		*size.Get() = uint32(target.User.Size())
	}
	return status
}

type addressRangeArgs struct {
	_       call.Word
	Size    call.Pointer[uint32]
	Pointer mem.Address
}

func (f *Frontend) addressRange(c call.Call, a *addressRangeArgs) hsabind.HIPError {
	return f.hideRedzone(c.ForwardHIP(), a.Pointer, a.Size)
}

type pointerSizeArgs struct {
	Pointer mem.Address
	Size    call.Pointer[uint32]
}

func (f *Frontend) pointerSize(c call.Call, a *pointerSizeArgs) hsabind.HIPError {
	return f.hideRedzone(c.ForwardHIP(), a.Pointer, a.Size)
}

type attributeArgs struct {
	Value     call.Pointer[uint32]
	Attribute call.Uint32
	Pointer   mem.Address
}

func (f *Frontend) pointerAttribute(c call.Call, a *attributeArgs) hsabind.HIPError {
	if a.Attribute.Get() != rocm.AttributeRangeSize {
		return c.ForwardHIP()
	}
	return f.hideRedzone(c.ForwardHIP(), a.Pointer, a.Value)
}

type attributesArgs struct {
	Count      call.Uint32
	Attributes call.Pointer[uint32]
	Values     call.Pointer[call.Pointer[uint32]]
	Pointer    mem.Address
}

func (f *Frontend) pointerAttributes(c call.Call, a *attributesArgs) hsabind.HIPError {
	status, values := c.ForwardHIP(), a.Values.List(uint64(a.Count.Get()))
	for i, attribute := range a.Attributes.List(uint64(len(values))) {
		if attribute == rocm.AttributeRangeSize {
			f.hideRedzone(status, a.Pointer, values[i])
		}
	}
	return status
}
