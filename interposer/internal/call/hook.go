package call

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/python"
	"github.com/hsasan/hsasan/interposer/internal/stack"
)

// Gate says what the C side does with a call before, or in place of, its handler.
type Gate string

// The gates.
const (
	GateChecked Gate = "CHECKED" // captures the stack; the handler forwards the call
	GateQuery   Gate = "QUERY"   // the same, without the stack
	GateWait    Gate = "WAIT"    // forwards, and then calls the handler if Shared.WatchWaits is set
	GateOrder   Gate = "ORDER"   // the same without the stack, and only for cabi.WatchOrder
	GateRaces   Gate = "RACES"   // GateQuery for cabi.WatchRaces, and otherwise only forwards
	GateTouch   Gate = "TOUCH"   // counts a change to a signal, and forwards
	GateLaunch  Gate = "LAUNCH"  // checks that the kernel is registered and has code, and forwards
	GatePackets Gate = "PACKETS" // captures the stack for kernel dispatches only
)

// Library says whose function a hook stands in front of.
type Library string

// The libraries.
const (
	LibraryNone Library = "NONE"
	LibraryHSA  Library = "HSA"
	LibraryHIP  Library = "HIP"

	LibraryOpenCL Library = "OPENCL"
)

// Traits are the facts about a function that code other than its handler needs.
type Traits uint16

// The traits.
const (
	Internal       Traits = 1 << iota // a callback or an event, not an exported symbol
	BeforeInit                        // its handler runs without an initialised HSA runtime too
	PerThread                         // its null stream is the calling thread's own
	PinsAsNeeded                      // it pins host memory itself, where no hook sees that
	Pins                              // the pin that is taken inside it is the program's
	Unpins                            // and so is the one that is dropped
	WaitsForDevice                    // it frees only once the work under way is done
	TakesFlags                        // it allocates memory of a kind that the program chooses
	StreamOrdered                     // it allocates from a pool, in the order of a stream
	Unmaps                            // it ends a mapping, and does not wait for every stream
)

// ID is a hook's index in its Table.
type ID uint32

// Hook is one entry point of the library: a row of the table.
type Hook struct {
	Name      string
	Library   Library
	Gate      Gate
	Words     int // counts the arguments. If any is passed on the stack, all six registers count.
	WaitState int // the argument that is an hsa_wait_state_t, or 0
	Traits    Traits
	Handle    func(Call) uintptr // nil if the gate does it all
}

// Is reports whether the hook has a trait.
func (h *Hook) Is(trait Traits) bool { return h.Traits&trait != 0 }

// With adds traits.
func (h Hook) With(traits Traits) Hook {
	h.Traits |= traits
	return h
}

// Checked declares a function whose handler gets the stack, and forwards the call.
// A is a struct of its arguments, each a whole word. What the handler stores there is what is forwarded.
func Checked[A any, R ~uint32 | ~uintptr](name string, handle func(Call, *A) R) Hook {
	return Hook{Name: name, Gate: GateChecked, Words: words(reflect.TypeFor[A]()), Handle: func(c Call) uintptr {
		return uintptr(handle(c, (*A)(unsafe.Pointer(&c.frame.Args))))
	}}
}

// Query is Checked without the stack.
func Query[A any, R ~uint32 | ~uintptr](name string, handle func(Call, *A) R) Hook {
	h := Checked(name, handle)
	h.Gate = GateQuery
	return h
}

// ForRaces is Query for a function that only the check for stream races needs to hear of.
func ForRaces[A any](name string, handle func(Call, *A) uintptr) Hook {
	return Hook{Name: name, Gate: GateRaces, Words: words(reflect.TypeFor[A]()), Handle: func(c Call) uintptr {
		return handle(c, (*A)(unsafe.Pointer(&c.frame.Args)))
	}}
}

// Event declares an entry point whose handler leaves the result alone.
func Event[A any](name string, gate Gate, handle func(Call, *A)) Hook {
	return Hook{Name: name, Gate: gate, Words: words(reflect.TypeFor[A]()), Handle: func(c Call) uintptr {
		handle(c, (*A)(unsafe.Pointer(&c.frame.Args)))
		return c.frame.Result
	}}
}

// words refuses a field that would not lie where the calling convention puts its argument.
func words(t reflect.Type) int {
	const wordSize = 8
	if t.Kind() == reflect.Struct {
		for i := range t.NumField() {
			words(t.Field(i).Type)
		}
	}
	if t.Size()%wordSize != 0 || t.Size() > MaxWords*wordSize || t.Kind() == reflect.Pointer {
		panic(fmt.Sprintf("%s is not made of at most %d integer words", t, MaxWords))
	}
	return int(t.Size() / wordSize)
}

// Of marks hooks as standing in front of a library.
func Of(library Library, lists ...[]Hook) []Hook {
	hooks := slices.Concat(lists...)
	for i := range hooks {
		hooks[i].Library = library
	}
	return hooks
}

// Table is the hooks of one process, and what their calls share.
type Table struct {
	Hooks   []Hook // set before the first call
	Shared  *Shared
	Stacks  *stack.Depot
	Callers *stack.Callers
	Python  *python.Interpreter // nil if the process has none
	// ContextSize is how many frames of an allocation or a free are kept.
	ContextSize int

	targets [MaxHooks]atomic.Uintptr
}

// Call returns the call in a frame.
func (t *Table) Call(frame *Frame) Call { return Call{frame, t} }

// Redirect makes a hook forward to a function of its own, or with 0 to the one that C found.
func (t *Table) Redirect(id ID, target hsabind.Func) { t.targets[id].Store(uintptr(target)) }

// Entry is the C function that leads to a hook.
func (t *Table) Entry(name string) hsabind.Func {
	id := slices.IndexFunc(t.Hooks, func(h Hook) bool { return h.Name == name })
	if id >= FirstHooks {
		return t.Shared.MoreEntries[id-FirstHooks]
	}
	return t.Shared.Entries[id]
}

// Replace puts a hook's entry point into a slot of a runtime's table, and has the hook forward to what was there.
func (t *Table) Replace(id ID, slot *hsabind.Func) {
	if id >= FirstHooks {
		t.Shared.MoreSaved[id-FirstHooks] = *slot
	} else {
		t.Shared.Saved[id] = *slot
	}
	*slot = t.Entry(t.Hooks[id].Name)
}
