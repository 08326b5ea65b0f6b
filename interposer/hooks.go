package interposer

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/api/hip"
	"github.com/hsasan/hsasan/interposer/internal/api/host"
	"github.com/hsasan/hsasan/interposer/internal/api/hsa"
	"github.com/hsasan/hsasan/interposer/internal/api/kokkos"
	"github.com/hsasan/hsasan/interposer/internal/api/opencl"
	"github.com/hsasan/hsasan/interposer/internal/call"
)

// Address is a host or device virtual address.
type Address = hsabind.Address

// Call is one intercepted call. It lives in C memory, on the calling thread's stack.
type Call call.Layout[Call, HookID]

// Shared is the memory through which Go steers the C side.
type Shared call.Shared

// Gate says what the C side does with a call before, or in place of, its handler.
type Gate string

// The gates.
const (
	GateChecked = Gate(call.GateChecked) // captures the stack; the handler forwards the call
	GateQuery   = Gate(call.GateQuery)   // the same, without the stack
	GateWait    = Gate(call.GateWait)    // forwards, and then calls the handler if Shared.WatchWaits is set
	GateTouch   = Gate(call.GateTouch)   // counts a change to a signal, and forwards
	GateLaunch  = Gate(call.GateLaunch)  // checks that the kernel is registered and has code, and forwards
	GatePackets = Gate(call.GatePackets) // captures the stack for kernel dispatches only
)

// Library says whose function a hook stands in front of.
type Library string

// The libraries.
const (
	LibraryNone = Library(call.LibraryNone)
	LibraryHSA  = Library(call.LibraryHSA)
	LibraryHIP  = Library(call.LibraryHIP)

	LibraryOpenCL = Library(call.LibraryOpenCL)
)

// HookID is a hook's index in Hooks.
type HookID uint32

// Hook is one entry point of the library, as the C side needs to know it.
type Hook struct {
	Name string
	// Words counts the arguments. If any is passed on the stack, all six registers count.
	Words     int
	Gate      Gate
	Internal  bool // a callback or an event, not an exported symbol
	WaitState int  // the argument that is an hsa_wait_state_t, or 0
}

// Library follows from the hook's name.
func (h Hook) Library() Library {
	switch {
	case strings.HasPrefix(h.Name, "hsa_"):
		return LibraryHSA
	case strings.HasPrefix(strings.TrimLeft(h.Name, "_Z0123456789"), "hip"): // C++ puts the length first
		return LibraryHIP
	case strings.HasPrefix(h.Name, "cl"):
		return LibraryOpenCL
	}
	return LibraryNone
}

// Hooks lists every entry point, the exported ones first. Run go generate ./cbridge after a change.
func Hooks() (hooks []Hook) {
	for _, h := range table(hsa.New(nil, nil), hip.New(nil, nil), host.New(nil, nil), opencl.New(nil), kokkos.New(nil)) {
		hooks = append(hooks, Hook{Name: h.Name, Words: h.Words, Gate: Gate(h.Gate), Internal: h.Is(call.Internal), WaitState: h.WaitState})
	}
	return hooks
}

// table joins the rows of the front ends.
func table(frontends ...interface{ Hooks() []call.Hook }) []call.Hook {
	var exported, internal []call.Hook
	for _, frontend := range frontends {
		for _, hook := range frontend.Hooks() {
			if hook.Is(call.Internal) {
				internal = append(internal, hook)
			} else {
				exported = append(exported, hook)
			}
		}
	}
	return slices.Concat(exported, internal)
}
