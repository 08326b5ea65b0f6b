package diagnose

import (
	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/interposer/internal/code"
	"github.com/hsasan/hsasan/interposer/internal/heap"
	"github.com/hsasan/hsasan/interposer/internal/kernelheap"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/pin"
	"github.com/hsasan/hsasan/interposer/internal/stack"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// Region is the memory that an address is in or beside.
type Region struct {
	mem.Span
	Address          mem.Address // the address being located
	Symbol           string      // of a global variable
	Memory           Memory
	Pinned           bool
	Allocated, Freed stack.Trace

	// These are set for LDS and scratch.
	Space    gpuevent.Space
	Dispatch *work.Dispatch
	Moved    bool // it is one variable of LDS, which instrumented code keeps in global memory

	// These stand in for the traces, for a buffer from malloc in a kernel.
	AllocatedAt, FreedAt *gpuevent.Site
}

// Memory says what kind of memory something is.
type Memory struct {
	Text  string
	OfGPU bool
	GPU   mem.Place
}

// Describe puts it in words.
func (m Memory) Describe(s Symbolizer) string {
	if m.OfGPU {
		return m.Text + " of GPU " + s.GPU(m.GPU)
	}
	return m.Text
}

// PinnedMemory is what a pin holds.
func PinnedMemory() Memory { return Memory{Text: "host memory, pinned for the GPU"} }

// MemoryOf says what a chunk holds.
func MemoryOf(c *heap.Chunk) Memory {
	memory := kindOf(c)
	if c.View.Label != 0 {
		memory.Text = `View "` + c.View.Label.String() + `", in ` + memory.Text
	}
	return memory
}

func kindOf(c *heap.Chunk) Memory {
	switch {
	case c.Family == heap.Reservation:
		return Memory{Text: "reserved virtual addresses"}
	case c.Family == heap.Alias:
		return Memory{Text: "pinned host memory, at its device address"}
	case c.Family == heap.Import:
		return Memory{Text: "memory attached through IPC"}
	case c.Family == heap.HIPManaged:
		return Memory{Text: "managed memory"}
	case c.Place == mem.Host:
		return Memory{Text: "pinned host memory"}
	}
	return Memory{"device memory", true, c.Place}
}

// Buffer locates an address against a whole chunk.
func Buffer(c *heap.Snapshot, a mem.Address) Region {
	region := Region{
		Span: c.Data(), Address: a, Memory: MemoryOf(&c.Chunk), Pinned: c.Family == heap.Alias, Allocated: c.Allocated, Freed: c.Freed,
	}
	if c.Symbol != "" {
		region.Symbol, region.Memory, region.Allocated = c.Symbol, Memory{Text: "managed memory"}, stack.Trace{}
	}
	return region
}

// Regions locates an address against a chunk's nearest sub-allocation, or else the chunk. It is empty for a nil chunk.
func Regions(c *heap.Snapshot, a mem.Address) []Region {
	if c == nil {
		return nil
	}
	whole := Buffer(c, a)
	if c.Piece == nil {
		return []Region{whole}
	}
	memory := whole.Memory
	switch {
	case c.OfGraph():
		memory = Memory{Text: "memory that a graph allocates"}
	case c.Family == heap.Reservation:
		memory = Memory{Text: "mapped virtual memory"}
	default:
		memory.Text = "a sub-allocation of " + memory.Text
	}
	return []Region{{Span: c.Piece.Span, Address: a, Memory: memory, Allocated: c.Piece.Allocated, Freed: c.Piece.Freed}}
}

// Pin locates an address against a pin.
func Pin(p *pin.Pin, a mem.Address) Region {
	return Region{Span: p.Span, Address: a, Memory: PinnedMemory(), Pinned: true, Allocated: p.By}
}

// Variable locates an address against a device global.
func Variable(v *code.Variable, a mem.Address) Region {
	return Region{Span: v.Span, Address: a, Symbol: v.Symbol, Memory: Memory{Text: "device memory, in " + v.Object}}
}

// KernelBuffer locates an address against a buffer from malloc in a kernel.
func KernelBuffer(b kernelheap.Buffer, a mem.Address) Region {
	return Region{Span: b.Span, Address: a, Memory: Memory{Text: "device memory, from malloc in a kernel"}, AllocatedAt: b.Allocated, FreedAt: b.Freed}
}

// Segment locates an offset against a kernel's LDS or scratch.
func Segment(d *work.Dispatch, space gpuevent.Space, offset mem.Address) Region {
	size, text := d.LDSSize, "the workgroup's LDS (shared memory)"
	if space == gpuevent.Scratch {
		size, text = d.ScratchSize, "the work-item's scratch (private memory)"
	}
	return Region{Span: mem.SpanOf(0, uint64(size)), Address: offset, Memory: Memory{Text: text}, Space: space, Dispatch: d}
}

// Overflow is the kind of an access beside the region.
func (r *Region) Overflow() report.Kind {
	if r.Symbol != "" {
		return report.GlobalBufferOverflow
	}
	return report.HeapBufferOverflow
}
