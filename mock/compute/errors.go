package compute

import "fmt"

// PageFaultError ends a dispatch without a checker that touched unmapped or read-only memory.
type PageFaultError struct {
	Address  Address
	ReadOnly bool
}

func (e *PageFaultError) Error() string { return fmt.Sprintf("page fault at %#x", e.Address) }

// TrapError ends a dispatch that executed s_trap, as abort and a failed assert do.
type TrapError struct {
	Site
	ID uint32
}

func (e *TrapError) Error() string { return fmt.Sprintf("trap %d at %#x", e.ID, e.PC) }

// UnsupportedError ends a dispatch that reached an instruction which the mock lacks.
type UnsupportedError struct {
	Site
	Instruction string
}

func (e *UnsupportedError) Error() string { return "unsupported instruction " + e.Instruction }

// InvalidDispatchError refuses a dispatch that asks for more than the device has.
type InvalidDispatchError struct{ Request string }

func (e *InvalidDispatchError) Error() string { return "the dispatch asks for " + e.Request }
