package compute

// Checker decides which bytes one dispatch may touch. It is safe for concurrent use.
type Checker interface {
	// Extent returns a range around addr in which every byte may be accessed,
	// or false when addr itself may not. The page table is consulted as well.
	Extent(addr Address) (start, end Address, ok bool)
	// Epoch changes whenever an earlier answer of Extent may have become wrong.
	Epoch() uint64
	// Violated is told of the first bad access of each instruction. If it returns, the
	// kernel goes on: bytes outside mapped memory read as zero and are not written.
	Violated(v Violation)
}

// Space is the kind of memory that an access addresses.
type Space uint8

// The address spaces. A flat access counts as the space that it resolves to.
const (
	Global Space = iota
	LDS
	Scratch
)

// Site is one work-item at one instruction.
type Site struct {
	PC        Address
	Callers   []Address // return addresses of the device calls under way, innermost first
	Workgroup [3]uint32
	WorkItem  [3]uint32
}

// Violation is an access that the checker, the page table or a segment's size forbids.
type Violation struct {
	Site
	Space    Space
	Address  Address // of the access's first byte; for LDS and scratch an offset, which wraps at 32 bits
	Size     uint32
	Write    bool
	ReadOnly bool   // the memory is mapped, but not for writing
	Limit    uint32 // for LDS and scratch, the segment's size
}

// AlignmentChecker is a Checker that is also told of each instruction's first
// atomic update at an address that is no multiple of its size. The update is then made.
type AlignmentChecker interface {
	Checker
	Misaligned(v Violation)
}

// SuppressingChecker is a Checker that may choose not to report a bad global access, for
// where it is. That one must not hide what the same instruction does elsewhere.
type SuppressingChecker interface {
	Checker
	// Suppresses takes the place of Violated. If it returns true, it is told of the instruction's next bad address too.
	Suppresses(v Violation) bool
}
