// Package report holds findings as values, and writes them for people and machines.
package report

// Address is a host or device virtual address.
type Address uint64

// ThreadID numbers threads in the order of their first call; the main thread is 0.
type ThreadID uint32

// Frame is one function of a stack. Inlined functions repeat their caller's PC.
type Frame struct {
	PC       Address
	Function string // demangled; empty when unknown
	File     string
	Line     int
	Column   int
	Module   string // path of the executable, library or code object
	Offset   uint64 // of PC in Module

	Origin Origin
	Source string // the text of the line, for code that is in no file
	// Replaces is set in a stack's first Python frame. It has the interpreter's own frames, and their callers'.
	Replaces *Stack
}

// Origin says what kind of code a frame is of.
type Origin uint8

// The origins.
const (
	Compiled        Origin = iota // ahead of time
	RunTimeCompiled               // by hiprtc or OpenCL, with the line tables that hsasan asks for
	Python                        // it has no PC and no module
)

// Stack is a call stack, innermost frame first.
type Stack []Frame

// Trace is something that a host thread did, or a work-item if Lane is set.
type Trace struct {
	Thread ThreadID
	Stack  Stack
	Lane   *Lane
}

// Access is a read or a write. Size is 0, and Direction may be unknown, when hardware does not say.
type Access struct {
	Direction Direction
	Address   Address // of the first byte
	Size      uint64
}

// Direction tells a read from a write.
type Direction string

// The directions, as reports print them.
const (
	Read             Direction = "READ"
	Write            Direction = "WRITE"
	UnknownDirection Direction = "ACCESS"
)

// Kernel is one launch of a kernel.
type Kernel struct {
	Name   string // demangled
	Label  string // that a framework has given the launch
	Launch *Trace // nil when the launch was not seen
}

// Lane is the work-item that made an access.
type Lane struct {
	Workgroup [3]uint32
	WorkItem  [3]uint32
	Others    int // further lanes of the wave known to be at fault
}

// Region is the memory that an address is in or beside.
type Region struct {
	Address Address // the address being located
	Start   Address
	Size    uint64
	Global  string // the variable's name, when the region is a device global
	Memory  string // such as "device memory of GPU 0 (gfx90a)"

	// Pinned says that the region is a pin, so that it was "pinned" and "unpinned"
	// rather than "allocated" and "freed".
	Pinned    bool
	Allocated *Trace
	Freed     *Trace

	Variable *Variable
}

// Range is the half-open interval of addresses [Start, End).
type Range struct{ Start, End Address }

// PreviousAccess is an access that the report's own conflicts with, as in a race.
// Its fields mean what Report's do.
type PreviousAccess struct {
	Title  string // starts its line in place of "Previous", such as "The value comes from a"
	Access Access // zero for an event that has only a Label
	Label  string
	Stack  Stack
	Thread ThreadID
	GPU    string
	Kernel *Kernel
	Lane   *Lane
	Stream string
}

// Report is one finding. Parts that do not apply are left zero.
type Report struct {
	Kind    Kind
	Address Address // the first bad byte, or the pointer that was passed
	Detail  string  // ends the headline, such as "hipHostMalloc vs hipFree"
	Access  *Access
	Label   string  // names what is no plain read or write, such as "BARRIER" or "ATOMIC UPDATE"
	Overlap []Range // the two ranges of a param-overlap

	// Stack is where the bug happened: device frames when Lane is set, and otherwise
	// host frames of Thread. It is empty when that is not known.
	Stack  Stack
	Thread ThreadID

	// GPU is set when a device made the access, such as "0 (gfx90a)".
	GPU    string
	Kernel *Kernel // the kernel known to be at fault
	Lane   *Lane
	// Stream is where an operation of a stream race runs, such as "the null stream of device 0".
	// A kernel's Stack then has device frames, though no Lane is known.
	Stream string

	Dispatch     *Dispatch     // of that kernel, or of the only suspect
	Instructions []Instruction // around the innermost frame, if there is no line to show
	Waves        []Waves       // of a kernel that hangs, which text shows in place of Stack

	Previous []PreviousAccess

	// Suspects are kernels or copies that may be involved, under the heading
	// SuspectsTitle, such as "kernels in flight".
	Suspects      []Kernel
	SuspectsTitle string

	// Noticed is where the damage was found, when that is later than the access.
	Noticed *Trace

	Regions []Region
	Hints   []string
}

// Leak is the live allocations, or pins, that share an allocation stack.
type Leak struct {
	Bytes     uint64
	Count     int
	Memory    string
	Pinned    bool
	Allocated Stack
}
