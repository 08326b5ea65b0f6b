package call

import (
	"cmp"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/order"
	"github.com/hsasan/hsasan/interposer/internal/rocm"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/report"
)

// Call is an intercepted call, valid until its handler returns.
type Call struct {
	frame *Frame
	table *Table
}

// ID is the index of the call's hook.
func (c Call) ID() ID { return c.frame.Hook }

// Hook is the call's row of the table.
func (c Call) Hook() *Hook { return &c.table.Hooks[c.frame.Hook] }

// Name is that of the function that was called.
func (c Call) Name() string { return c.Hook().Name }

// NameOf is that of any hook.
func (c Call) NameOf(id ID) string { return c.table.Hooks[id].Name }

// Thread is the calling thread.
func (c Call) Thread() report.ThreadID { return c.frame.Thread }

// PCs is the call's return addresses, innermost first, if its gate captures them.
func (c Call) PCs() []uintptr { return unsafe.Slice(c.frame.PCs, c.frame.Frames) }

// Stack stores the whole stack.
func (c Call) Stack() stack.Trace { return c.store(c.PCs()) }

// Context stores as much of the stack as is kept for an allocation or a free.
func (c Call) Context() stack.Trace {
	pcs := c.PCs()
	return c.store(pcs[:min(len(pcs), c.table.ContextSize)])
}

func (c Call) store(pcs []uintptr) stack.Trace {
	return c.table.Stacks.Put(c.table.Python.Extend(pcs), c.frame.Thread)
}

// Nested reports whether a hooked function of HIP made the call. It then has that one's stack.
// So has a call that one of OpenCL makes, but that is checked as any offload runtime's.
func (c Call) Nested() bool { return c.frame.Outer != nil && c.Outer().Hook().Library != LibraryOpenCL }

// Outer is that function's call, for a call that is nested.
func (c Call) Outer() Call { return Call{c.frame.Outer, c.table} }

// Within reports whether the call is nested in a function with a trait.
func (c Call) Within(trait Traits) bool { return c.Nested() && c.Outer().Hook().Is(trait) }

// Owner says who made the call. It may take the dynamic linker's lock.
func (c Call) Owner() stack.Owner {
	if c.Nested() {
		return stack.HIP
	}
	if c.frame.Outer != nil {
		return stack.Offload
	}
	pcs := c.PCs()
	return c.table.Callers.Of(pcs[min(1, len(pcs)):])
}

// Words is the arguments, untyped.
func (c Call) Words() []uintptr { return c.frame.Args[:c.Hook().Words] }

// Forward calls the real function with the arguments as they now are.
func (c Call) Forward() uintptr {
	return cmp.Or(hsabind.Func(c.table.targets[c.frame.Hook].Load()), c.frame.Real).Apply(c.Words())
}

// ForwardHSA is Forward for a function of HSA.
func (c Call) ForwardHSA() hsabind.Status { return hsabind.Status(c.Forward()) }

// ForwardHIP is Forward for a function of HIP.
func (c Call) ForwardHIP() hsabind.HIPError { return hsabind.HIPError(c.Forward()) }

// Result is that of a call which the gate has forwarded.
func (c Call) Result() uintptr { return c.frame.Result }

// Hold has C keep a range's addresses, with no access, if the runtime unmaps exactly that during the call.
func (c Call) Hold(r mem.Span) { c.frame.Hold = [2]mem.Address{r.Start, r.End} }

// Held reports whether that has happened.
func (c Call) Held() bool { return c.frame.Held != 0 }

// MapAt has C put the runtime's next anonymous mapping that is as large as r there, if that is free.
func (c Call) MapAt(r mem.Span) { c.frame.MapAt = [2]mem.Address{r.Start, r.End} }

// MappedSize is the size of the one variable that libgomp is mapping on this thread, or 0.
func (c Call) MappedSize() uint64 { return c.frame.MappedSize }

// Notes is a call's working memory, which starts as zero. The calls nested in it can reach it too.
type Notes struct {
	// Room for what a real function is given a pointer to.
	Result mem.Address
	Handle hsabind.IPCHandle

	Requested uint64      // by the program, of an allocator
	Stream    rocm.Stream // of a stream-ordered allocation or free
	OnStream  bool
	Timeline  order.Stream // that the packets which the call submits are of
	Ordered   bool
	Alias     mem.Address // the device's address for what is being pinned
	Unpinned  mem.Span    // the host's side of a copy that was counted, unless that is pinned
}

var _ [unsafe.Sizeof(Frame{}.Scratch) - unsafe.Sizeof(Notes{})]byte

// Notes returns the call's notes.
func (c Call) Notes() *Notes { return (*Notes)(unsafe.Pointer(&c.frame.Scratch)) }
