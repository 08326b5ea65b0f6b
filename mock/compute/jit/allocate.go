package jit

import (
	"slices"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// Vector registers from numAllocated up are never given to values.
const (
	numAllocated = 14
	temporary    = x86.Vec(14)
	activeLanes  = x86.Vec(15)
)

// maxSpills is room for every register and mask that a run can keep alive, and its temporaries.
const maxSpills = 8 * maxRun

// allocator gives values registers as their code is emitted, spilling the one needed last.
type allocator struct {
	*builder
	uses    [][]value // of each value, the nodes still to come that read it
	holds   [numAllocated]value
	spilled [maxSpills]value
}

// emit writes the machine code for the nodes that matter. It may be called again.
func (b *builder) emit() {
	a := allocator{builder: b, uses: make([][]value, len(b.nodes))}
	for v := value(len(b.nodes) - 1); v > 0; v-- {
		if a.matters(v) {
			for _, arg := range b.nodes[v].args {
				if arg != 0 {
					a.uses[arg] = append(a.uses[arg], v)
				}
			}
		}
	}
	for v := value(1); int(v) < len(b.nodes); v++ {
		if a.matters(v) && !b.nodes[v].isConstant { // constants are loaded when they are needed
			a.emitNode(v)
		}
	}
}

func (a *allocator) matters(v value) bool { return a.nodes[v].hasEffect || a.isLive(v) }
func (a *allocator) isLive(v value) bool  { return len(a.uses[v]) > 0 }

func (a *allocator) emitNode(v value) {
	n := &a.nodes[v]
	var regs [3]x86.Vec
	for i, arg := range n.args {
		if arg != 0 {
			regs[i] = a.fetch(arg, n.args)
		}
	}
	for _, arg := range n.args {
		if arg != 0 {
			a.uses[arg] = a.uses[arg][:len(a.uses[arg])-1]
		}
	}
	if n.hasEffect {
		n.emit(0, regs)
		return
	}
	dst := regs[0]
	if n.args[0] == 0 || a.isLive(n.args[0]) {
		dst = a.vacate(n.args)
		if n.overwrites {
			a.LoadVector(a.width, dst, regs[0].Direct())
		}
	}
	a.holds[dst] = v
	n.emit(dst, regs)
}

// fetch returns the register that holds v, reloading it without disturbing keep.
func (a *allocator) fetch(v value, keep [3]value) x86.Vec {
	if i := slices.Index(a.holds[:], v); i >= 0 {
		return x86.Vec(i)
	}
	reg := a.vacate(keep)
	a.holds[reg] = v
	if a.nodes[v].isConstant {
		a.nodes[v].emit(reg, [3]x86.Vec{})
	} else {
		a.LoadVector(a.width, reg, spillAt(slices.Index(a.spilled[:], v)))
	}
	return reg
}

// vacate returns a free register that holds none of keep.
func (a *allocator) vacate(keep [3]value) x86.Vec {
	victim, furthest := 0, value(0)
	for reg, v := range a.holds {
		switch {
		case v != 0 && slices.Contains(keep[:], v):
		case !a.isLive(v):
			return x86.Vec(reg)
		case a.uses[v][len(a.uses[v])-1] > furthest:
			victim, furthest = reg, a.uses[v][len(a.uses[v])-1]
		}
	}
	if v := a.holds[victim]; !a.nodes[v].isConstant && !slices.Contains(a.spilled[:], v) {
		slot := slices.IndexFunc(a.spilled[:], func(old value) bool { return !a.isLive(old) })
		a.spilled[slot] = v
		a.StoreVector(a.width, spillAt(slot), x86.Vec(victim))
	}
	return x86.Vec(victim)
}

func spillAt(slot int) x86.Operand { return frame.At(spillsOffset + 64*slot) }
