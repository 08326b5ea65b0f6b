package diagnose

import (
	"fmt"
	"math"
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// Location is all that was known of a bad address at one moment.
type Location struct {
	Address         mem.Address
	Holder, Nearest *heap.Snapshot
	Arguments       []Argument // that it may have been computed from
	Mapped, Pinned  bool

	// These are looked for only outside chunks.
	Variable *code.Variable // the nearest, if the address is in or just past a code object
	Poison   *HostPoison
}

// Argument is a pointer that a kernel or a copy was given.
type Argument struct {
	Pointer mem.Address
	Chunk   *heap.Snapshot
	Mapped  bool // is set only outside chunks
}

// HostPoison is what the program's own AddressSanitizer says of host memory that it forbids.
type HostPoison struct {
	Value   shadow.Poison
	Regions []Region
}

// Explain fills in the kind of a bad access, and the memory that it is about.
func (f *Finding) Explain(l *Location) {
	a := l.Address
	f.Kind, f.Address = report.WildAccess, a
	if l.Variable != nil {
		f.Kind, f.Regions = report.GlobalBufferOverflow, []Region{Variable(l.Variable, a)}
		return
	}
	if l.Poison != nil {
		f.Kind, f.Regions = KindOfPoison(l.Poison.Value), l.Poison.Regions
		return
	}
	c := l.culprit()
	if c == nil {
		c = l.jumpedFrom()
	}
	if c == nil {
		f.Hints = append(append(f.Hints, l.wildHint()), l.farIndexHints()...)
		return
	}
	f.Chunk, f.Regions = c.Ref, Regions(c, a)
	region := &f.Regions[0]
	switch inside := region.Has(a); {
	case region.Freed.Known && (inside || c.Block.Has(a) && c.State != heap.Live):
		f.Kind = report.HeapUseAfterFree
		if c.State == heap.Quarantined && !slices.ContainsFunc(l.Arguments, func(a Argument) bool { return c.Block.Has(a.Pointer) }) {
			f.Hints = append(f.Hints, l.farIndexHints()...)
		}
	case !inside:
		if f.Kind = region.Overflow(); c.Block.Distance(a) > mem.PageSize {
			f.Hints = append(f.Hints, l.jumpHint(c, f.accessSize()))
		}
	case c.Vacant:
		f.Hints = append(f.Hints, "Nothing is mapped or allocated at this address of the region.")
	default:
		f.Hints = append(f.Hints, noAccessHint)
	}
}

const noAccessHint = "The buffer is live, but the processor that used it has no such access to it. " +
	"See hsa_amd_agents_allow_access, hsa_amd_vmem_set_access and hipDeviceEnablePeerAccess."

// ExplainOnCPU is Explain for an access by the host.
func (f *Finding) ExplainOnCPU(l *Location) {
	f.Explain(l)
	if i := slices.Index(f.Hints, noAccessHint); i >= 0 {
		f.Hints[i] = "The CPU cannot reach this device memory. Copy the data with hipMemcpy or hsa_memory_copy, " +
			"or allocate it with hipMallocManaged or hipHostMalloc."
	}
}

// accessSize is that of a GPU's access, or 0. A copy's says nothing of its elements.
func (f *Finding) accessSize() uint64 {
	if f.Access == nil || !f.By.OnGPU {
		return 0
	}
	return f.Access.Size
}

// culprit returns the chunk that the address was probably meant for, or nil.
func (l *Location) culprit() *heap.Snapshot {
	a := l.Address
	var best *heap.Snapshot
	distance := uint64(math.MaxUint64)
	for _, argument := range l.Arguments {
		switch c := argument.Chunk; {
		case c != nil && c.User.Distance(a) < distance:
			best, distance = c, c.User.Distance(a)
		case argument.Mapped && l.Holder == nil && argument.Pointer <= a && uint64(a-argument.Pointer) < distance:
			best, distance = nil, uint64(a-argument.Pointer) // host memory, which is no chunk's fault
			if distance < mem.PageSize {
				return nil
			}
		}
	}
	switch {
	case l.Holder != nil && (best == nil || l.Holder.User.Has(a) || !best.Reaches(a)):
		return l.Holder
	case best != nil && best.Reaches(a):
		return best
	case l.Nearest != nil && l.Nearest.Reaches(a) && !l.Mapped:
		return l.Nearest
	}
	return nil
}

func (l *Location) wildHint() string {
	switch {
	case l.Address < mem.PageSize:
		return "The address is in the zero page: a null pointer was used."
	case l.Pinned:
		return "The address is pinned host memory, which the device knows by another address. " +
			"Use the pointer from hipHostGetDevicePointer or hsa_amd_memory_lock."
	case l.Mapped:
		return "The address is host memory that is not registered with the device. " +
			"Copy the data to device memory, map it, or pin it."
	}
	return "The address is not in or near any allocation."
}

// farIndexHints mentions the argument that a wild or freed address may have come from by a large index, if all are sound.
func (l *Location) farIndexHints() []string {
	var nearest *heap.Snapshot
	distance := uint64(16 << 20)
	for _, argument := range l.Arguments {
		switch c := argument.Chunk; {
		case argument.Pointer == 0:
		case c == nil || !c.Backed():
			return nil
		case c.User.Distance(l.Address) < distance:
			nearest, distance = c, c.User.Distance(l.Address)
		}
	}
	if nearest == nil {
		return nil
	}
	return []string{fmt.Sprintf("An index may be far out of range: this is offset %d of the kernel's %d-byte argument %#x.",
		int64(l.Address-nearest.User.Start), nearest.User.Size(), nearest.User.Start)}
}

// ArrayBoundsFlags make clang check the indices of shared and private arrays.
const ArrayBoundsFlags = "-Xclang -fsanitize=array-bounds,local-bounds -Xclang -fsanitize-trap=array-bounds,local-bounds"

// ExplainSegment fills in a work-item's access at an offset that is outside its LDS or scratch, which has limit bytes.
func (f *Finding) ExplainSegment(space gpuevent.Space, offset mem.Address, limit uint32) {
	f.Kind, f.Address = report.LDSBufferOverflow, max(offset, mem.Address(limit))
	if space == gpuevent.Scratch {
		f.Kind = report.ScratchOverflow
		f.Hints = []string{"If no index is wrong, the kernel's stack is too small: raise hipLimitStackSize, or optimise the build."}
	}
	region := Segment(f.By.Dispatch, space, f.Address)
	region.End = mem.Address(limit)
	if signed := int32(offset); signed < 0 { // a negative index wraps in 32 bits
		f.Hints = []string{fmt.Sprintf("The address is %d bytes before %s, which has %d bytes.", -int64(signed), region.Memory.Text, limit)}
	} else {
		f.Regions = []Region{region}
	}
}

// KindOfPoison is ASan's name for a bad access to memory with a given shadow byte.
func KindOfPoison(value shadow.Poison) report.Kind {
	const (
		allocaLeft, allocaRight            = 0xca, 0xcb
		stackLeft, stackMiddle, stackRight = 0xf1, 0xf2, 0xf3
		afterReturn, afterScope            = 0xf5, 0xf8
		spareCapacity                      = 0xfc
	)
	switch value {
	case shadow.HeapFreed:
		return report.HeapUseAfterFree
	case shadow.HeapRedzone, spareCapacity:
		return report.HeapBufferOverflow
	case shadow.GlobalRedzone:
		return report.GlobalBufferOverflow
	case stackLeft, stackMiddle, stackRight, allocaLeft, allocaRight:
		return report.StackBufferOverflow
	case afterReturn:
		return report.StackUseAfterReturn
	case afterScope:
		return report.StackUseAfterScope
	}
	return report.UseAfterPoison
}
