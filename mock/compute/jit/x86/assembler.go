// Package x86 encodes the x86-64 instructions that the translator needs.
package x86

import (
	"encoding/binary"
	"math/bits"
)

// Reg is a general register.
type Reg uint8

// The general registers, less those that Go keeps for itself.
const (
	AX Reg = iota
	CX
	DX
	BX
	sp
	_
	SI
	DI
	R8
	R9
	R10
	R11
	R12
	R13
	_
	R15
)

// Label is a position in the code, which may be used before it is known. Zero is no label.
type Label int

// Operand is a register or a place in memory: what a ModRM byte names.
type Operand struct {
	isMemory    bool
	repeated    bool
	base, index Reg
	scale       uint8
	offset      int32
	label       Label
}

// Direct names the register itself.
func (r Reg) Direct() Operand { return Operand{base: r} }

// At names the memory at the register plus offset.
func (r Reg) At(offset int) Operand {
	return Operand{isMemory: true, base: r, index: sp, offset: int32(offset)}
}

// Indexed adds a register, times 1, 2, 4 or 8, to a place in memory.
func (o Operand) Indexed(index Reg, scale uint8) Operand {
	o.index, o.scale = index, uint8(bits.TrailingZeros8(scale))
	return o
}

// Plus moves a place in memory on by some bytes.
func (o Operand) Plus(offset int) Operand {
	o.offset += int32(offset)
	return o
}

// Repeated names one element in memory, which stands for every element of a vector. It needs AVX-512.
func (o Operand) Repeated() Operand {
	o.repeated = true
	return o
}

// At names the memory at the label. It cannot be indexed, and only vector instructions can have an immediate too.
func (l Label) At() Operand { return Operand{isMemory: true, label: l} }

// Assembler accumulates machine code.
type Assembler struct {
	code      []byte
	labels    []int
	uses      []labelUse
	constants map[string]Label
	pool      []string
	dwords    map[uint32]Label
	dwordPool []uint32
}

// labelUse is a 32-bit distance, from its own end to a label, that is yet to be filled in.
type labelUse struct {
	at     int
	label  Label
	addend int
}

// Reset empties the assembler, and keeps its memory.
func (a *Assembler) Reset() {
	clear(a.constants)
	clear(a.dwords)
	a.code, a.labels, a.uses, a.pool, a.dwordPool = a.code[:0], a.labels[:0], a.uses[:0], a.pool[:0], a.dwordPool[:0]
}

// NewLabel returns a label that is not yet bound.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, -1)
	return Label(len(a.labels))
}

// Bind puts a label at the current position.
func (a *Assembler) Bind(l Label) { a.labels[l-1] = len(a.code) }

// Here returns a new label at the current position.
func (a *Assembler) Here() Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

// Offset returns where a label is bound.
func (a *Assembler) Offset(l Label) int { return a.labels[l-1] }

// Constant returns the label of read-only data, aligned to a cache line.
func (a *Assembler) Constant(words []uint32) Label {
	data := make([]byte, 0, 256)
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	l, ok := a.constants[string(data)]
	if !ok {
		if a.constants == nil {
			a.constants = map[string]Label{}
		}
		l = a.NewLabel()
		a.constants[string(data)], a.pool = l, append(a.pool, string(data))
	}
	return l
}

// Dword returns the label of four read-only bytes.
func (a *Assembler) Dword(word uint32) Label {
	l, ok := a.dwords[word]
	if !ok {
		if a.dwords == nil {
			a.dwords = map[uint32]Label{}
		}
		l = a.NewLabel()
		a.dwords[word], a.dwordPool = l, append(a.dwordPool, word)
	}
	return l
}

// Finish appends the constants, resolves the labels and returns the code.
func (a *Assembler) Finish() []byte {
	const cacheLine = 64
	for _, data := range a.pool {
		a.code = append(a.code, make([]byte, -len(a.code)&(cacheLine-1))...)
		a.Bind(a.constants[data])
		a.code = append(a.code, data...)
	}
	for _, word := range a.dwordPool {
		a.code = append(a.code, make([]byte, -len(a.code)&3)...)
		a.Bind(a.dwords[word])
		a.int32(int32(word))
	}
	for _, use := range a.uses {
		if a.Offset(use.label) < 0 {
			panic("x86: a label is used and never bound")
		}
		binary.LittleEndian.PutUint32(a.code[use.at:], uint32(a.Offset(use.label)+use.addend-use.at-4))
	}
	return a.code
}

// Byte appends raw bytes, such as an 8-bit immediate.
func (a *Assembler) Byte(b ...byte) { a.code = append(a.code, b...) }

func (a *Assembler) int32(n int32) { a.code = binary.LittleEndian.AppendUint32(a.code, uint32(n)) }

func (a *Assembler) distanceTo(l Label) {
	a.uses = append(a.uses, labelUse{len(a.code), l, 0})
	a.int32(0)
}

// extensions returns the high bits of an instruction's three register numbers, as REX has them.
func extensions(reg uint8, o Operand) byte {
	return reg>>3&1<<2 | byte(o.index>>3)<<1 | byte(o.base>>3&1)
}

// immediate8 ends an instruction. A distance in it counts from after this.
func (a *Assembler) immediate8(o Operand, value byte) {
	if o.label != 0 {
		a.uses[len(a.uses)-1].addend--
	}
	a.Byte(value)
}

// modRM appends the operands. EVEX scales short displacements, so it gets none.
func (a *Assembler) modRM(reg uint8, o Operand, allowShort bool) {
	reg, base := reg&7<<3, byte(o.base&7)
	switch {
	case !o.isMemory:
		a.Byte(0xc0 | reg | base)
		return
	case o.label != 0:
		a.Byte(reg | 5)
		a.distanceTo(o.label)
		a.uses[len(a.uses)-1].addend = int(o.offset)
		return
	}
	isShort := o.offset == 0 || allowShort && o.offset == int32(int8(o.offset))
	mode := byte(0x80)
	if isShort {
		mode = 0x40
	}
	if o.index != sp || base == byte(sp) {
		a.Byte(mode|reg|4, o.scale<<6|byte(o.index&7)<<3|base)
	} else {
		a.Byte(mode | reg | base)
	}
	if isShort {
		a.Byte(byte(o.offset))
	} else {
		a.int32(o.offset)
	}
}
