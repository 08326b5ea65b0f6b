package jit

import (
	"math"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
)

// value is one host vector: a dword for each lane of a chunk of the wave. Zero is no value.
type value int32

// arguments are the values that a node is computed from, and registers are where those are.
type (
	arguments [4]value
	registers [4]x86.Vec
)

// form is how a node is emitted.
type form uint8

const (
	custom       form = iota // by its emit
	binary                   // dst = op(args[0], args[1])
	accumulating             // dst = op(args[0], args[1], args[2]), where dst starts as args[0]
	comparing                // dst is all ones where op(args[0], args[1]) holds
	selecting                // on AVX-512, dst is args[2] where op(args[0], args[1]) holds, and else args[3]
	collecting               // on AVX-512, the bits of op(args[0], args[1]) go to AX, and then emit follows
	loading                  // dst = op(from)
	constant                 // bits in every lane
)

// stride is how a place in memory moves on from one chunk of the wave to the next.
type stride uint8

const (
	fixed stride = iota
	byLanes
	byBits
)

// forever is the stableUntil of memory that nothing in the builder writes.
const forever = math.MaxInt32

// node computes one value from earlier ones, or has an effect.
type node struct {
	args      arguments
	op        x86.VectorOp
	immediate int
	width     x86.Width
	emit      func(dst x86.Vec, args registers)
	form      form

	overwrites bool // dst must start as args[0]
	hasEffect  bool

	from        x86.Operand
	stride      stride
	stableUntil value // a load may be put off, or repeated, before this node

	bits   uint32     // of a constant
	zeros  uint32     // the bits that are known to be clear in every lane
	origin expression // what it was asked for as, if it is to be computed once
}

// expression identifies a node, so that it is computed once.
type expression struct {
	op        x86.VectorOp
	args      arguments
	immediate int
}

// builder collects straight-line vector code. What nothing uses is dropped when it is emitted.
type builder struct {
	*translator
	nodes     []node
	known     map[expression]value
	constants map[uint32]value
	splits    map[[2]value][2]value // undoes joinDoubles
	registers int                   // how many may be allocated
	chunk     int                   // the one being emitted, or inLoop
	allocator allocator
}

// inLoop is the chunk of code that serves them all, by chunkOffset and maskOffset.
const inLoop = -1

// newBuilder returns an empty builder, which should be released.
func (t *translator) newBuilder() (b *builder) {
	if n := len(t.builders); n > 0 {
		b, t.builders = t.builders[n-1], t.builders[:n-1]
	} else {
		b = &builder{translator: t, known: map[expression]value{}, constants: map[uint32]value{}, splits: map[[2]value][2]value{}}
	}
	b.nodes, b.chunk, b.registers = append(b.nodes[:0], node{}), 0, fewRegisters
	if t.width == 64 {
		b.registers = manyRegisters
	}
	return b
}

func (b *builder) release() {
	const small = 200 // clearing a map takes as long as it once was big
	if len(b.known) > small {
		b.known = map[expression]value{}
	}
	clear(b.known)
	clear(b.constants)
	clear(b.splits)
	b.builders = append(b.builders, b)
}

// straight emits the code that build describes, once.
func (t *translator) straight(build func(b *builder)) {
	b := t.newBuilder()
	build(b)
	b.emit()
	b.release()
}

func (b *builder) append(n node) value {
	if n.width == 0 {
		n.width = b.width
	}
	b.nodes = append(b.nodes, n)
	return value(len(b.nodes) - 1)
}

func (b *builder) leaf(emit func(dst x86.Vec)) value {
	return b.append(node{emit: func(dst x86.Vec, _ registers) { emit(dst) }})
}

func (b *builder) effect(v value, emit func(v x86.Vec)) value {
	return b.append(node{args: arguments{v}, hasEffect: true, emit: func(_ x86.Vec, args registers) { emit(args[0]) }})
}

// intern returns the value of an expression, and computes it by n if it is new.
func (b *builder) intern(e expression, n node) value {
	v, ok := b.known[e]
	if !ok {
		n.origin = e
		v = b.append(n)
		b.known[e] = v
	}
	return v
}

func (b *builder) once(e expression, overwrites bool, emit func(dst x86.Vec, args registers)) value {
	return b.intern(e, node{args: e.args, overwrites: overwrites, emit: emit})
}

// instruction is a node that is just what its expression says.
func (b *builder) instruction(f form, op x86.VectorOp, args arguments, immediate int) value {
	return b.intern(expression{op, args, immediate}, node{form: f, op: op, args: args, immediate: immediate, overwrites: f == accumulating})
}

// at returns a place in the chunk that is being emitted.
func (b *builder) at(first x86.Operand, s stride) x86.Operand {
	switch {
	case s == fixed:
		return first
	case s == byLanes && b.chunk == inLoop:
		return first.Indexed(chunkOffset, 1)
	case s == byLanes:
		return first.Plus(b.chunk * int(b.width))
	case b.chunk == inLoop:
		return first.Indexed(maskOffset, 1)
	}
	return first.Plus(b.chunk * int(b.width) / 32)
}

// loadWith reads memory exactly once, and in the order of the builder's effects.
func (b *builder) loadWith(op x86.VectorOp, from x86.Operand) value {
	return b.append(node{form: loading, op: op, from: from})
}

func (b *builder) load(from x86.Operand) value      { return b.loadWith(x86.MOVUPS, from) }
func (b *builder) broadcast(from x86.Operand) value { return b.loadWith(x86.BROADCASTD, from) }

// stable says of a load that it may be made whenever its value is needed.
func (b *builder) stable(load value) value {
	b.nodes[load].stableUntil = forever
	return load
}

func (b *builder) broadcastRegister(reg x86.Reg) value {
	return b.leaf(func(dst x86.Vec) {
		if b.width == 64 {
			b.Vector(x86.BROADCASTDOfGeneral, b.width, dst, 0, reg.Direct(), x86.NoImmediate)
			return
		}
		b.Vector(x86.MOVD, 16, dst, 0, reg.Direct(), x86.NoImmediate)
		b.Vector(x86.BROADCASTD, b.width, dst, 0, dst.Direct(), x86.NoImmediate)
	})
}

func (b *builder) store(to x86.Operand, v value) {
	b.effect(v, func(v x86.Vec) { b.StoreVector(b.width, to, v) })
}

// jumpIfAny leaves the straight line if v is not all zeros.
func (b *builder) jumpIfAny(v value, to x86.Label) {
	b.effect(v, func(v x86.Vec) {
		b.TestVector(b.width, v)
		b.JumpIf(x86.NotEqual, to)
	})
}

// table returns a constant whose dwords may differ.
func (b *builder) table(dword func(i uint32) uint32) value {
	var words [16]uint32
	var ones, differences uint32
	for i := range uint32(b.width / 4) {
		words[i] = dword(i)
		ones, differences = ones|words[i], differences|(words[i]^words[0])
	}
	if differences == 0 {
		return b.constant(words[0])
	}
	label := b.Constant(words[:b.width/4])
	return b.intern(expression{op: x86.MOVUPS, immediate: int(label)},
		node{form: loading, op: x86.MOVUPS, from: label.At(), stableUntil: forever, zeros: ^ones})
}

// byteTable returns the same sixteen bytes in each 128 bits, as PSHUFB wants them.
func (b *builder) byteTable(bytes [16]byte) value {
	return b.table(func(i uint32) uint32 {
		part := bytes[i%4*4:]
		return uint32(part[0]) | uint32(part[1])<<8 | uint32(part[2])<<16 | uint32(part[3])<<24
	})
}

func (b *builder) constant(c uint32) value {
	v, ok := b.constants[c]
	if !ok {
		v = b.append(node{form: constant, bits: c, zeros: ^c, stableUntil: forever})
		b.constants[c] = v
	}
	return v
}

// asConstant returns the bits that a value has in every lane, if they are known.
func (b *builder) asConstant(v value) (uint32, bool) {
	return b.nodes[v].bits, b.nodes[v].form == constant
}

func (b *builder) is(v value, c uint32) bool {
	return b.nodes[v].form == constant && b.nodes[v].bits == c
}

func (b *builder) opWith(op x86.VectorOp, x, y value, immediate int) value {
	return b.instruction(binary, op, arguments{x, y}, immediate)
}

func (b *builder) op(op x86.VectorOp, x, y value) value { return b.opWith(op, x, y, x86.NoImmediate) }
func (b *builder) unary(op x86.VectorOp, x value) value { return b.op(op, 0, x) }

// accumulate applies an instruction that has three sources, and overwrites the first.
func (b *builder) accumulate(op x86.VectorOp, first, x, y value) value {
	return b.instruction(accumulating, op, arguments{first, x, y}, x86.NoImmediate)
}

// clearing notes bits that a value is sure not to have.
func (b *builder) clearing(v value, zeros uint32) value {
	b.nodes[v].zeros |= zeros
	return v
}

func (b *builder) add(x, y value) value {
	cx, isX := b.asConstant(x)
	cy, isY := b.asConstant(y)
	switch {
	case isX && isY:
		return b.constant(cx + cy)
	case isY && cy == 0:
		return x
	case isX && cx == 0:
		return y
	}
	return b.op(x86.PADDD, x, y)
}

func (b *builder) sub(x, y value) value {
	if c, ok := b.asConstant(y); ok {
		return b.add(x, b.constant(-c))
	}
	if test := b.nodes[y]; b.isTest(y) && !test.op.IsWide() { // a carry
		op, predicate, args := test.op, test.immediate, arguments{x, test.args[0], test.args[1], b.constant(1)}
		return b.intern(expression{x86.PSUBD, arguments{x, y}, x86.NoImmediate}, node{args: args, overwrites: true, emit: func(dst x86.Vec, args registers) {
			b.Vector(op, b.width, passingMask.AsResult(), args[1], args[2].Direct(), predicate)
			b.Merging(x86.PADDD, passingMask, dst, dst, args[3].Direct())
		}})
	}
	return b.op(x86.PSUBD, x, y)
}

// permute moves dwords: element i of the result is element from(i) of x.
func (b *builder) permute(x value, from func(i uint32) uint32) value {
	if b.isUniform(x) {
		return x
	}
	var moved uint32
	for i := range uint32(b.width / 4) {
		moved |= from(i) ^ i
	}
	switch {
	case moved == 0:
		return x
	case moved < 4: // within each 128 bits, which is quicker
		return b.op(x86.PSHUFB, x, b.table(func(i uint32) uint32 { return from(i)%4*0x04040404 + 0x03020100 }))
	}
	return b.op(x86.PERMD, b.table(from), x)
}

// isUniform reports whether a value is sure to be the same in every lane.
func (b *builder) isUniform(v value) bool {
	n := &b.nodes[v]
	return n.form == constant || n.form == loading && n.op == x86.BROADCASTD && n.width == b.width
}

// narrow packs the low size bytes of each dword into the start of the vector.
func (b *builder) narrow(x value, size uint32) value {
	if b.width == 64 && size == 2 {
		return b.once(expression{op: x86.PMOVDW, args: arguments{x}}, false, func(dst x86.Vec, args registers) {
			b.Vector(x86.PMOVDW, b.width, args[0], 0, dst.Direct(), x86.NoImmediate)
		})
	}
	var order [16]byte
	for i := range 4 * size {
		order[i] = byte(i/size*4 + i%size)
	}
	return b.permute(b.op(x86.PSHUFB, x, b.byteTable(order)), func(i uint32) uint32 { return i/size*4 + i%size })
}
