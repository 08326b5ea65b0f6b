// Package spin tells from the host's machine code whether an access is a program's way to wait for a flag.
// A flag that is raised already is loaded only once, so the accesses alone do not show that.
package spin

import (
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Code is the process's memory.
type Code struct {
	// Read returns up to some bytes at an address, and none if that is not readable.
	Read func(at uintptr, most int) []byte
	// Submits reports whether a function may give a GPU work.
	Submits func(function uintptr) bool
}

const longestInstruction = 15

// decode makes nothing of what the decoder lacks, which are mostly vector instructions.
func (c Code) decode(pc uintptr) (x86asm.Inst, bool) {
	bytes := c.Read(pc, longestInstruction)
	if endBranch := []byte{0xf3, 0x0f, 0x1e, 0xfa}; len(bytes) >= 4 && slices.Equal(bytes[:4], endBranch) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endBranch)}, true
	}
	in, err := x86asm.Decode(bytes, 64)
	return in, err == nil && in.Op != 0
}

// Access is what is known of one instruction's access.
type Access struct {
	Size   int // 0 if that is unknown
	Atomic bool
}

// Describe looks at the instruction that has made an access.
func (c Code) Describe(pc uintptr) Access {
	in, ok := c.decode(pc)
	locked := slices.ContainsFunc(in.Prefix[:], func(p x86asm.Prefix) bool { return p&0xff == x86asm.PrefixLOCK })
	return Access{Size: in.MemBytes, Atomic: ok && (locked || in.Op == x86asm.XCHG)}
}

// Polls reports whether the load at the top of a stack is in a loop that loads the same address
// again, or just before one. Such a loop may ask the runtime about its work, but does not give it more.
func (c Code) Polls(stack []uintptr) bool {
	const mostCallers, mostSteps = 3, 2000 // unoptimised code loads an atomic some calls deep
	w := walk{Code: c, stack: stack[:min(len(stack), 1+mostCallers)], steps: mostSteps}
	return len(stack) > 0 && w.from(stack[0], 0)
}

// step is an instruction on the way from the load.
type step struct {
	x86asm.Inst
	pc uintptr
}

func isCall(s step) bool { return s.Op == x86asm.CALL }

type walk struct {
	Code
	stack []uintptr
	path  []step
	steps int
}

// from follows every way on from an instruction, in the function that is some depth up the stack.
func (w *walk) from(pc uintptr, depth int) bool {
	const longestPath = 96
	defer func(length int) { w.path = w.path[:length] }(len(w.path))
	for ; w.steps > 0 && len(w.path) < longestPath; w.steps-- {
		if i := slices.IndexFunc(w.path, func(s step) bool { return s.pc == pc }); i >= 0 {
			return w.isWait(i, depth)
		}
		in, ok := w.decode(pc)
		if !ok {
			return false
		}
		w.path = append(w.path, step{in, pc})
		pc += uintptr(in.Len)
		offset, relative := in.Args[0].(x86asm.Rel)
		switch target := pc + uintptr(offset); {
		case in.Op == x86asm.RET && depth+1 < len(w.stack) && !slices.ContainsFunc(w.path, isCall): // it only wraps the load
			depth++
			pc = w.stack[depth]
		case in.Op == x86asm.RET, in.Op == x86asm.UD2, in.Op == x86asm.HLT, in.Op == x86asm.JMP && !relative:
			return false
		case in.Op == x86asm.CALL:
			if w.leadsToWork(w.callee(in, pc), 2) {
				return false
			}
		case in.Op == x86asm.JMP:
			pc = target
		case relative && w.from(target, depth):
			return true
		}
	}
	return false
}

// leadsToWork looks for a submission in a function, and in those that it calls before its first return, to some depth.
func (c Code) leadsToWork(function uintptr, depth int) bool {
	const mostInstructions = 256
	if function == 0 || c.Submits(function) {
		return function != 0
	}
	for pc, left := function, mostInstructions; depth > 0 && left > 0; left-- {
		in, ok := c.decode(pc)
		if pc += uintptr(in.Len); !ok || in.Op == x86asm.RET {
			break
		}
		if in.Op == x86asm.CALL && c.leadsToWork(c.callee(in, pc), depth-1) {
			return true
		}
	}
	return false
}

// callee looks through the procedure linkage table. It returns 0 for a function pointer.
func (c Code) callee(in x86asm.Inst, next uintptr) uintptr {
	if offset, relative := in.Args[0].(x86asm.Rel); relative {
		start := next + uintptr(offset)
		for next = start; in.Op == x86asm.CALL && next == start || in.Op == x86asm.NOP; next += uintptr(in.Len) {
			in, _ = c.decode(next)
		}
		if in.Op != x86asm.JMP {
			return start
		}
	}
	if slot, ok := in.Args[0].(x86asm.Mem); ok && slot.Base == x86asm.RIP {
		if word := c.Read(next+uintptr(int32(slot.Disp)), 8); len(word) == 8 {
			return uintptr(binary.LittleEndian.Uint64(word))
		}
	}
	return 0
}

// isWait judges the loop that starts at a step of the path.
func (w *walk) isWait(start, depth int) bool {
	before, loop := w.path[:start], w.path[start:]
	switch {
	case start == 0:
		return loadsOneAddress(loop[0], loop)
	case depth > 0 && slices.ContainsFunc(loop, func(s step) bool { return isCall(s) && s.pc+uintptr(s.Len) == w.stack[depth] }):
		return loadsOneAddress(w.path[0], nil)
	}
	// A compiler may have peeled off the first trip.
	const longestPeel = 16
	return len(before) <= longestPeel && !slices.ContainsFunc(before, isCall) &&
		slices.ContainsFunc(loop, func(s step) bool { return s.MemBytes == w.path[0].MemBytes && loadsOneAddress(s, loop) })
}

// loadsOneAddress reports whether a step loads a word outside the stack, at an address that a loop does not advance.
func loadsOneAddress(load step, loop []step) bool {
	if load.Op == x86asm.NOP || load.Op == x86asm.LEA || load.Op == x86asm.CALL || load.MemBytes > 8 {
		return false
	}
	for i, argument := range load.Args {
		at, ok := argument.(x86asm.Mem)
		if !ok || at.Base == x86asm.RSP || at.Base == x86asm.RBP && at.Disp < 0 || i == 0 && load.Op == x86asm.MOV {
			continue
		}
		return !slices.ContainsFunc(loop, func(s step) bool { return advances(s, at.Base) || advances(s, at.Index) })
	}
	return false
}

func advances(s step, register x86asm.Reg) bool {
	written, _ := s.Args[0].(x86asm.Reg)
	if x86asm.EAX <= written && written <= x86asm.R15L {
		written += x86asm.RAX - x86asm.EAX
	}
	return register != 0 && written == register && slices.Contains([]x86asm.Op{x86asm.ADD, x86asm.SUB, x86asm.INC, x86asm.DEC}, s.Op)
}
