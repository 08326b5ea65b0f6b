package jit

import (
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// value is one host vector: a dword for each lane of a chunk of the wave. Zero is no value.
type value int32

// node computes one value from earlier ones, or has an effect.
type node struct {
	args       [3]value
	emit       func(dst x86.Vec, args [3]x86.Vec)
	overwrites bool // dst must start as args[0]
	hasEffect  bool
	isConstant bool
	constant   uint32 // in every lane
}

// expression identifies a node, so that it is computed once.
type expression struct {
	op        x86.VectorOp
	args      [3]value
	immediate int
}

// builder collects straight-line vector code. What nothing uses is dropped when it is emitted.
type builder struct {
	*translator
	nodes     []node
	known     map[expression]value
	constants map[uint32]value
	splits    map[[2]value][2]value // undoes joinDoubles
}

func (t *translator) newBuilder() *builder {
	return &builder{
		translator: t, nodes: make([]node, 1, 32),
		known: map[expression]value{}, constants: map[uint32]value{}, splits: map[[2]value][2]value{},
	}
}

// straight emits the code that build describes, once.
func (t *translator) straight(build func(b *builder)) {
	b := t.newBuilder()
	build(b)
	b.emit()
}

func (b *builder) append(n node) value {
	b.nodes = append(b.nodes, n)
	return value(len(b.nodes) - 1)
}

func (b *builder) leaf(emit func(dst x86.Vec)) value {
	return b.append(node{emit: func(dst x86.Vec, _ [3]x86.Vec) { emit(dst) }})
}

func (b *builder) effect(v value, emit func(v x86.Vec)) value {
	return b.append(node{args: [3]value{v}, hasEffect: true, emit: func(_ x86.Vec, args [3]x86.Vec) { emit(args[0]) }})
}

func (b *builder) once(e expression, overwrites bool, emit func(dst x86.Vec, args [3]x86.Vec)) value {
	v, ok := b.known[e]
	if !ok {
		v = b.append(node{args: e.args, overwrites: overwrites, emit: emit})
		b.known[e] = v
	}
	return v
}

func (b *builder) loadWith(op x86.VectorOp, from x86.Operand) value {
	return b.leaf(func(dst x86.Vec) { b.Vector(op, b.width, dst, 0, from, x86.NoImmediate) })
}

func (b *builder) load(from x86.Operand) value      { return b.loadWith(x86.MOVUPS, from) }
func (b *builder) broadcast(from x86.Operand) value { return b.loadWith(x86.BROADCASTD, from) }

func (b *builder) broadcastRegister(reg x86.Reg) value {
	return b.leaf(func(dst x86.Vec) {
		b.Vector(x86.MOVD, 16, dst, 0, reg.Direct(), x86.NoImmediate)
		b.Vector(x86.BROADCASTD, b.width, dst, 0, dst.Direct(), x86.NoImmediate)
	})
}

func (b *builder) maskOf(bits x86.Operand) value {
	return b.leaf(func(dst x86.Vec) { b.BitsToMask(b.width, dst, bits) })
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

// table returns a constant whose dwords differ.
func (b *builder) table(dword func(i uint32) uint32) value {
	return b.leaf(func(dst x86.Vec) {
		words := make([]uint32, b.width/4)
		for i := range words {
			words[i] = dword(uint32(i))
		}
		b.LoadVector(b.width, dst, b.Constant(words).At())
	})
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
		v = b.table(func(uint32) uint32 { return c })
		b.nodes[v].isConstant, b.nodes[v].constant = true, c
		b.constants[c] = v
	}
	return v
}

func (b *builder) is(v value, c uint32) bool {
	return b.nodes[v].isConstant && b.nodes[v].constant == c
}

func (b *builder) opWith(op x86.VectorOp, x, y value, immediate int) value {
	return b.once(expression{op, [3]value{x, y}, immediate}, false, func(dst x86.Vec, args [3]x86.Vec) {
		b.Vector(op, b.width, dst, args[0], args[1].Direct(), immediate)
	})
}

func (b *builder) op(op x86.VectorOp, x, y value) value { return b.opWith(op, x, y, x86.NoImmediate) }
func (b *builder) unary(op x86.VectorOp, x value) value { return b.op(op, 0, x) }

func (b *builder) compare(op x86.VectorOp, x, y value, predicate int) value {
	return b.once(expression{op, [3]value{x, y}, predicate}, false, func(dst x86.Vec, args [3]x86.Vec) {
		b.VectorCompare(op, b.width, dst, args[0], args[1].Direct(), predicate)
	})
}

// choose takes yes in the lanes where mask is all ones, and no where it is zero.
func (b *builder) choose(mask, yes, no value) value {
	return b.once(expression{args: [3]value{no, mask, yes}}, b.width == 64, func(dst x86.Vec, args [3]x86.Vec) {
		b.Select(b.width, dst, args[1], args[2], args[0])
	})
}

// folded is op, worked out now if the operands are constants or y is the operation's identity.
func (b *builder) folded(op x86.VectorOp, x, y value, identity uint32, f func(x, y uint32) uint32) value {
	switch {
	case b.nodes[x].isConstant && b.nodes[y].isConstant:
		return b.constant(f(b.nodes[x].constant, b.nodes[y].constant))
	case b.is(y, identity):
		return x
	case b.is(x, identity) && op != x86.PSUBD:
		return y
	}
	return b.op(op, x, y)
}

const allOnes = 1<<32 - 1

func (b *builder) add(x, y value) value {
	return b.folded(x86.PADDD, x, y, 0, func(x, y uint32) uint32 { return x + y })
}

func (b *builder) sub(x, y value) value {
	return b.folded(x86.PSUBD, x, y, 0, func(x, y uint32) uint32 { return x - y })
}

func (b *builder) and(x, y value) value {
	return b.folded(x86.PAND, x, y, allOnes, func(x, y uint32) uint32 { return x & y })
}

func (b *builder) or(x, y value) value {
	return b.folded(x86.POR, x, y, 0, func(x, y uint32) uint32 { return x | y })
}

func (b *builder) xor(x, y value) value {
	return b.folded(x86.PXOR, x, y, 0, func(x, y uint32) uint32 { return x ^ y })
}

func (b *builder) not(x value) value           { return b.xor(x, b.constant(allOnes)) }
func (b *builder) andNot(x, y value) value     { return b.op(x86.PANDN, y, x) }
func (b *builder) low(x value, bits int) value { return b.and(x, b.constant(1<<bits-1)) }
func (b *builder) equal(x, y value) value      { return b.compare(x86.PCMPEQD, x, y, x86.NoImmediate) }
func (b *builder) less(x, y value) value       { return b.compare(x86.PCMPGTD, y, x, x86.NoImmediate) }
func (b *builder) isZero(x value) value        { return b.equal(x, b.constant(0)) }
func (b *builder) signs(x value) value         { return b.shiftBy(x86.RightSigned, x, 31) }
func (b *builder) below(x, y value) value      { return b.less(b.flipSign(x), b.flipSign(y)) }
func (b *builder) flipSign(x value) value      { return b.xor(x, b.constant(1<<31)) }

// shift shifts by counts that are not reduced: from 32 up, every bit is shifted out.
func (b *builder) shift(kind x86.Shift, x, count value) value {
	if n := b.nodes[count]; n.isConstant {
		return b.shiftBy(kind, x, int(min(n.constant, 32)))
	}
	return b.op([...]x86.VectorOp{x86.Left: x86.PSLLVD, x86.Right: x86.PSRLVD, x86.RightSigned: x86.PSRAVD}[kind], x, count)
}

func (b *builder) shiftBy(kind x86.Shift, x value, count int) value {
	switch n := b.nodes[x]; {
	case count == 0:
		return x
	case kind == x86.Left && (n.isConstant || count == 32):
		return b.constant(n.constant << count)
	case kind == x86.Right && (n.isConstant || count == 32):
		return b.constant(n.constant >> count)
	case n.isConstant:
		return b.constant(uint32(int32(n.constant) >> count))
	}
	return b.once(expression{args: [3]value{x}, immediate: int(kind)<<8 | count}, false, func(dst x86.Vec, args [3]x86.Vec) {
		b.VectorShift(kind, b.width, dst, args[0], count)
	})
}

// field extracts some bits, and extends them.
func (b *builder) field(x value, f isa.Field, signed bool) value {
	if signed {
		return b.shiftBy(x86.RightSigned, b.shiftBy(x86.Left, x, int(32-f.Shift-f.Bits)), int(32-f.Bits))
	}
	x = b.shiftBy(x86.Right, x, int(f.Shift))
	if f.Shift+f.Bits == 32 {
		return x
	}
	return b.low(x, int(f.Bits))
}

// permute moves dwords: element i of the result is element from(i) of x.
func (b *builder) permute(x value, from func(i uint32) uint32) value {
	return b.op(x86.PERMD, b.table(from), x)
}

// narrow packs the low size bytes of each dword into the start of the vector.
func (b *builder) narrow(x value, size uint32) value {
	var order [16]byte
	for i := range 4 * size {
		order[i] = byte(i/size*4 + i%size)
	}
	return b.permute(b.op(x86.PSHUFB, x, b.byteTable(order)), func(i uint32) uint32 { return i/size*4 + i%size })
}
