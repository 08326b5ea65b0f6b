package report

// Dispatch is how a kernel was launched.
type Dispatch struct {
	Grid       [3]uint32 // in workgroups
	Workgroup  [3]uint32
	DynamicLDS uint32
	Arguments  []Argument
}

// Argument is one of a kernel's, or a member of one that is a structure.
type Argument struct {
	Name   string // as in the source, such as "view.size", or else "#1" for the first
	Type   string // empty if it is not known
	Value  string
	Buffer *Buffer // that it points into
}

// Buffer is what a pointer points into.
type Buffer struct {
	Offset int64
	Size   uint64
	Freed  bool
}

// Variable is what the source calls the memory at an address, or the nearest to it.
type Variable struct {
	Name    string // empty if only the element is known
	Storage Storage
	Type    string // of an element, if it is an array; empty if ElementSize is only the size of the access
	Offset  int64  // of the address
	Size    uint64

	ElementSize uint64   // 0 if it is no array
	Lengths     []uint64 // of an array of several dimensions
	// Nearest says that the address is outside it, and may as well have been meant for another.
	Nearest bool
}

// Storage says what kind of variable something is.
type Storage string

// The kinds of variable.
const (
	InArgument Storage = "argument" // it is what the argument points to
	InShared   Storage = "shared"
	InPrivate  Storage = "private"
	InGlobal   Storage = "global"
	// InDynamicShared is the LDS that a launch asks for, which has no name.
	InDynamicShared Storage = "dynamic-shared"
)

// Instruction is a line of disassembly.
type Instruction struct {
	PC   Address
	Text string
}

// Waves is those of a running kernel that are at one place, doing the same.
type Waves struct {
	Count    int
	Activity Activity
	First    Lane
	Stack    Stack

	// For those that poll: the first one's address, the memory if it is not global, and what is there.
	Address Address
	Memory  string
	Value   uint64
}

// Activity is what a wave is doing.
type Activity string

// The activities.
const (
	Running   Activity = "running"
	AtBarrier Activity = "barrier"
	Polling   Activity = "polling"
)

// Element is the index that the address has, in a variable that is an array.
func (v *Variable) Element() int64 {
	size := int64(v.ElementSize)
	return (v.Offset - (v.Offset%size+size)%size) / size
}
