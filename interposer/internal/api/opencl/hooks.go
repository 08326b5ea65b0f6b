// Package opencl is the front end for AMD's OpenCL runtime. Its entry points are in that runtime's own dispatch table.
//
// The runtime's HSA calls are checked as any others. This adds what only OpenCL's calls tell: who launched a kernel, which
// runs from a queue's own thread; which part of an allocation a kernel was given; and when a counted handle has ended.
package opencl

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/core"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/refusal"
	"github.com/hsasan/hsasan/shadow"
)

// Frontend is safe for concurrent use. It calls nothing under its lock.
type Frontend struct {
	core     *core.Core
	refusals refusal.Reporter
	real     atomic.Pointer[map[string]hsabind.Func] // nil until the runtime is loaded

	creatingQueue sync.Mutex              // is held while the runtime makes a queue
	newQueue      atomic.Pointer[backlog] // and that one's

	mu       sync.Mutex
	objects  map[memory]*object
	released []*object // the newest that are still in objects, oldest first
	shared   map[mem.Address]*object
	kernels  map[kernel]*arguments
	queues   map[queue]*backlog
	pools    map[shadow.ID]pool
	indexes  map[*code.Kernel][]int

	foreignObjects bool // an extension may make objects that we do not see, at a released one's address
	skipsCommands  bool // some launch may never have reached the GPU
}

// New returns a front end that waits for the runtime to be loaded.
func New(c *core.Core) *Frontend {
	return &Frontend{
		core: c, refusals: refusal.Reporter{Core: c}, objects: map[memory]*object{}, shared: map[mem.Address]*object{},
		kernels: map[kernel]*arguments{}, queues: map[queue]*backlog{}, pools: map[shadow.ID]pool{}, indexes: map[*code.Kernel][]int{},
	}
}

// Hooks is the front end's rows of the table. A function also needs its place in slots.
func (f *Frontend) Hooks() []call.Hook {
	functions := call.Of(call.LibraryOpenCL, f.memoryHooks(), f.transferHooks(), f.kernelHooks(), []call.Hook{
		call.Query("clGetExtensionFunctionAddressForPlatform", f.findExtension),
	})
	hooks := slices.Concat(functions, call.Of(call.LibraryNone, []call.Hook{call.Event("opencl_loaded", call.GateQuery, f.loaded)}))
	for i := range hooks {
		hooks[i] = hooks[i].With(call.Internal)
	}
	return hooks
}

// loaded puts our entry points into the table that a platform's handle starts with.
func (f *Frontend) loaded(_ call.Call, platform *mem.Address) {
	start := *hsabind.At[mem.Address](*platform)
	slot := func(name string) *hsabind.Func { return hsabind.At[hsabind.Func](start + mem.Address(8*slots[name])) }
	var version [256]byte
	slot("clGetPlatformInfo").Call(uintptr(*platform), platformVersion, uintptr(len(version)-1), uintptr(unsafe.Pointer(&version)), 0)
	old := unix.ByteSliceToString(version[:]) < "OpenCL 3"

	functions := map[string]hsabind.Func{}
	for name, index := range slots {
		if !old || index < slotsBefore3 {
			functions[name] = *slot(name)
		}
	}
	f.real.Store(&functions)
	if !hsabind.Try(func() {
		for id, hook := range f.core.Table.Hooks {
			if hook.Library == call.LibraryOpenCL && functions[hook.Name] != 0 {
				f.core.Table.Replace(call.ID(id), slot(hook.Name))
			}
		}
	}) {
		f.core.Verdict.NoticeOnce("this OpenCL runtime's table is read-only. Kernels are checked, but not sub-buffers, releases or leaks.")
	}
}

// function is one of the runtime's own, past our hooks.
func (f *Frontend) function(name string) hsabind.Func { return (*f.real.Load())[name] }

type extensionArgs struct {
	_    call.Word
	Name call.Pointer[byte]
}

func (f *Frontend) findExtension(c call.Call, a *extensionArgs) uintptr {
	found := c.Forward()
	if name := unix.BytePtrToString(a.Name.Get()); found != 0 && (strings.Contains(name, "Image") || strings.Contains(name, "Buffer")) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.foreignObjects = true
	}
	return found
}
