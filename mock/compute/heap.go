package compute

import (
	"sync"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// Heap is the two functions behind a kernel's malloc and free, and who follows their calls.
// Each takes its argument in the first two vector registers, where the first also leaves its result.
type Heap struct {
	Allocate, Free Address
	// LargestSmall is the size above which the first takes another path.
	LargestSmall uint64
	HeapObserver

	examined                sync.Once
	takesSize, takesAnySize bool
}

// HeapObserver hears of each work-item's call. It is safe for concurrent use.
type HeapObserver interface {
	// Padded returns the size to ask for in place of one.
	Padded(size uint64) uint64
	Allocated(by gpuevent.Site, start gpuevent.Address, size uint64)
	// Freeing returns the pointer to free in place of one, which may be null.
	Freeing(by gpuevent.Site, start gpuevent.Address) gpuevent.Address
	// Missed hears of allocations whose size is not known, as the compiler has built it into the function.
	Missed()
}

// heapCall is a wave's call of one of the two.
type heapCall struct {
	heap      *Heap
	function  Address
	depth     int
	lanes     uint64
	arguments [alu.WaveSize]uint64
	sites     []gpuevent.Site // of an allocation's lanes
}

var firstArgument = isa.Operand{Kind: isa.Vector, Regs: 2, Type: isa.Type{Class: isa.Untyped, Bits: 64}}

// enterHeap follows a jump to any function.
func (w *wave) enterHeap() {
	h := w.group.Heap
	if w.fn.entry != h.Allocate && w.fn.entry != h.Free || len(w.calls) == 0 || w.group.inTrial() {
		return
	}
	call := &heapCall{heap: h, function: w.fn.entry, depth: len(w.calls), lanes: w.Exec()}
	for lane := range alu.EachLane(call.lanes) {
		call.arguments[lane] = w.Lane(&firstArgument, lane)
	}
	if call.function == h.Allocate {
		w.enterAllocate(call)
	} else {
		w.enterFree(call)
	}
}

// enterAllocate allows for link-time optimisation, which may have fitted the function to the sizes that the program asks for.
func (w *wave) enterAllocate(call *heapCall) {
	h := call.heap
	if h.examined.Do(func() { h.takesSize, h.takesAnySize = w.fn.readsArgument(), w.fn.hasConstantNear(h.LargestSmall) }); !h.takesSize {
		h.Missed()
		return
	}
	for lane := range alu.EachLane(call.lanes) {
		if call.sites = append(call.sites, observedWave{w}.Site(lane)); h.takesAnySize {
			w.SetLane(&firstArgument, lane, h.Padded(call.arguments[lane]))
		}
	}
	w.heapCall = call
}

// enterFree leaves out the lanes that have nothing to free, and the whole call if none has.
func (w *wave) enterFree(call *heapCall) {
	var lanes uint64
	for lane := range alu.EachLane(call.lanes) {
		if pointer := call.heap.Freeing(observedWave{w}.Site(lane), gpuevent.Address(call.arguments[lane])); pointer != 0 {
			w.SetLane(&firstArgument, lane, uint64(pointer))
			lanes |= 1 << lane
		}
	}
	w.SetPair(isa.EXEC, lanes)
	if w.heapCall = call; lanes == 0 {
		w.position, w.calls = w.calls[call.depth-1], w.calls[:call.depth-1]
		w.leaveHeap()
	}
}

// leaveHeap follows any return while such a call is under way.
func (w *wave) leaveHeap() {
	call := w.heapCall
	if len(w.calls) >= call.depth || w.group.inTrial() {
		return
	}
	if w.heapCall = nil; call.heap != w.group.Heap { // it is left from a dispatch that failed
		return
	}
	w.SetPair(isa.EXEC, call.lanes)
	for lane := range alu.EachLane(call.lanes) {
		if call.function == call.heap.Free {
			w.SetLane(&firstArgument, lane, call.arguments[lane]) // the caller may know that the function keeps it
			continue
		}
		call.heap.Allocated(call.sites[0], gpuevent.Address(w.Lane(&firstArgument, lane)), call.arguments[lane])
		call.sites = call.sites[1:]
	}
	w.group.memory.revalidate()
}

// inTrial reports whether what the workgroup's wave does will be undone.
func (g *workgroup) inTrial() bool {
	if len(g.subscribers.all) != 1 {
		return false
	}
	_, is := g.subscribers.all[0].(*spinTrial)
	return is
}

// readsArgument reports whether a function's first use of v0, other than to save it, is as a source.
func (fn *function) readsArgument() bool {
	isFirst := func(o isa.Operand) bool { return o.Kind == isa.Vector && o.Reg == 0 }
	for i := fn.start; i < len(fn.ops); i++ {
		written := false
		for in := fn.ops[i].Inst; in != nil && in.Op != op.Store; in = in.Dual {
			if isFirst(in.Operands[isa.Src0]) || isFirst(in.Operands[isa.Src1]) || isFirst(in.Operands[isa.Src2]) {
				return true
			}
			written = written || isFirst(in.Operands[isa.Dst]) || isFirst(in.Operands[isa.Data])
		}
		if written {
			break
		}
	}
	return false
}

// hasConstantNear reports whether a function has a constant that a comparison with a limit may use.
func (fn *function) hasConstantNear(limit uint64) bool {
	for i := range fn.ops {
		if in := fn.ops[i].Inst; in != nil {
			for _, source := range in.Operands[isa.Src0 : isa.Src1+1] {
				if source.Kind == isa.Constant && source.Value-limit <= 1 {
					return true
				}
			}
			if in.Encoding == isa.SOPK && uint64(in.Imm)-limit <= 1 {
				return true
			}
		}
	}
	return false
}
