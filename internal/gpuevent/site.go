package gpuevent

// Address is a GPU virtual address.
type Address uint64

// Space is the kind of memory that an access addresses.
type Space uint8

// The address spaces. A flat access counts as the space that it resolves to.
const (
	Global Space = iota
	LDS
	Scratch
)

// StackWindow is where the global addresses of scratch start. GCC's code keeps its stack there.
const StackWindow = 1 << 47

// Site is one work-item at one instruction.
type Site struct {
	PC        Address
	Callers   []Address // return addresses of the device calls under way, innermost first
	Workgroup [3]uint32
	WorkItem  [3]uint32
}
