package jit

import (
	"slices"

	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// Bitwise operations and shifts. They keep track of the bits that are sure to be clear, so that
// taking apart what was just packed costs nothing. AVX-512 does any two or more in one instruction.

const allOnes = 1<<32 - 1

// ones returns the bits that a value may have.
func (b *builder) ones(v value) uint32 { return ^b.nodes[v].zeros }

// within returns a value that agrees with v in some bits, and is perhaps cheaper.
func (b *builder) within(v value, wanted uint32) value {
	for {
		e := &b.nodes[v].origin
		x, y := e.args[0], e.args[1]
		switch {
		case b.ones(v)&wanted == 0:
			return b.constant(0)
		case e.op == x86.POR && b.ones(x)&wanted == 0:
			v = y
		case e.op == x86.POR && b.ones(y)&wanted == 0,
			e.op == x86.PAND && b.nodes[y].form == constant && b.nodes[y].zeros&wanted == 0:
			v = x
		default:
			return v
		}
	}
}

func (b *builder) and(x, y value) value {
	if b.nodes[x].form == constant {
		x, y = y, x
	}
	if kept, ok := b.asConstant(y); ok {
		if b.ones(x)&^kept == 0 {
			return x
		}
		x = b.within(x, kept)
		if c, ok := b.asConstant(x); ok {
			return b.constant(c & kept)
		}
		if b.ones(x)&^kept == 0 {
			return x
		}
	}
	if x == y {
		return x
	}
	return b.clearing(b.bitwise(x86.PAND, x, y), ^(b.ones(x) & b.ones(y)))
}

func (b *builder) or(x, y value) value {
	switch {
	case b.is(x, 0), x == y:
		return y
	case b.is(y, 0):
		return x
	case b.nodes[x].form == constant && b.nodes[y].form == constant:
		return b.constant(b.ones(x) | b.ones(y))
	}
	return b.clearing(b.bitwise(x86.POR, x, y), ^(b.ones(x) | b.ones(y)))
}

func (b *builder) xor(x, y value) value {
	switch {
	case x == y:
		return b.constant(0)
	case b.is(x, 0):
		return y
	case b.is(y, 0):
		return x
	case b.nodes[x].form == constant && b.nodes[y].form == constant:
		return b.constant(b.ones(x) ^ b.ones(y))
	case b.is(y, allOnes) && b.isTest(x):
		return b.opposite(x)
	}
	return b.clearing(b.bitwise(x86.PXOR, x, y), ^(b.ones(x) | b.ones(y)))
}

func (b *builder) andNot(x, y value) value {
	if c, ok := b.asConstant(y); ok {
		return b.and(x, b.constant(^c))
	}
	if b.is(x, 0) {
		return x
	}
	return b.clearing(b.bitwise(x86.PANDN, y, x), ^b.ones(x))
}

func (b *builder) not(x value) value           { return b.xor(x, b.constant(allOnes)) }
func (b *builder) low(x value, bits int) value { return b.and(x, b.constant(1<<bits-1)) }
func (b *builder) signs(x value) value         { return b.shiftBy(x86.RightSigned, x, 31) }
func (b *builder) flipSign(x value) value      { return b.xor(x, b.constant(1<<31)) }

// applyBitwise does to truth tables what a node does to its arguments.
func applyBitwise(op x86.VectorOp, table int, x, y, z uint8) (result uint8) {
	switch op {
	case x86.PAND:
		return x & y
	case x86.PANDN:
		return ^x & y
	case x86.POR:
		return x | y
	case x86.PXOR:
		return x ^ y
	}
	for bit := range 8 {
		result |= uint8(table) >> (x>>bit&1<<2 | y>>bit&1<<1 | z>>bit&1) & 1 << bit
	}
	return result
}

func (n *node) isBitwise() bool {
	return n.op == x86.PAND || n.op == x86.PANDN || n.op == x86.POR || n.op == x86.PXOR || n.op == x86.PTERNLOGD
}

// bitwise takes in the bitwise operations that x and y come from, as far as three sources allow.
func (b *builder) bitwise(op x86.VectorOp, x, y value) value {
	e := expression{op, arguments{x, y}, x86.NoImmediate}
	for _, opens := range [...][2]bool{{true, true}, {true, false}, {false, true}} {
		if b.width != 64 || opens[0] && !b.nodes[x].isBitwise() || opens[1] && !b.nodes[y].isBitwise() {
			continue
		}
		sources := b.addSources(b.addSources(make([]value, 0, 6), x, opens[0]), y, opens[1])
		if len(sources) > 3 {
			continue
		}
		// Only the last can stay in memory.
		if i := slices.IndexFunc(sources, func(v value) bool { return b.nodes[v].stableUntil != 0 }); i >= 0 {
			sources[i], sources[len(sources)-1] = sources[len(sources)-1], sources[i]
		}
		args := arguments{sources[0], sources[(len(sources)-1)/2], sources[len(sources)-1]}
		table := applyBitwise(op, 0, b.truthTable(x, opens[0], args), b.truthTable(y, opens[1], args), 0)
		return b.intern(e, node{form: accumulating, op: x86.PTERNLOGD, args: args, immediate: int(table), overwrites: true})
	}
	return b.op(op, x, y)
}

func (b *builder) addSources(sources []value, v value, opened bool) []value {
	args := arguments{v}
	if opened {
		args = b.nodes[v].args
	}
	for _, arg := range args {
		if arg != 0 && !slices.Contains(sources, arg) {
			sources = append(sources, arg)
		}
	}
	return sources
}

func (b *builder) truthTable(v value, opened bool, sources arguments) uint8 {
	column := func(v value) uint8 { return [...]uint8{0xf0, 0xcc, 0xaa, 0}[slices.Index(sources[:], v)] }
	if n := &b.nodes[v]; opened {
		return applyBitwise(n.op, n.immediate, column(n.args[0]), column(n.args[1]), column(n.args[2]))
	}
	return column(v)
}

// shift shifts by counts that are not reduced: from 32 up, every bit is shifted out.
func (b *builder) shift(kind x86.Shift, x, count value) value {
	if n, ok := b.asConstant(count); ok {
		return b.shiftBy(kind, x, int(min(n, 32)))
	}
	return b.op([...]x86.VectorOp{x86.Left: x86.PSLLVD, x86.Right: x86.PSRLVD, x86.RightSigned: x86.PSRAVD}[kind], x, count)
}

func shiftExpression(kind x86.Shift, x value, count int) expression {
	return expression{args: arguments{x}, immediate: int(kind)<<8 | count}
}

func shifted(kind x86.Shift, x uint32, count int) uint32 {
	switch kind {
	case x86.Left:
		return x << count
	case x86.Right:
		return x >> count
	}
	return uint32(int32(x) >> count)
}

func (b *builder) shiftBy(kind x86.Shift, x value, count int) value {
	if count == 0 {
		return x
	}
	ones := shifted(kind, b.ones(x), count)
	if kind == x86.Left {
		x = b.within(x, allOnes>>count)
	} else {
		x = b.within(x, ^uint32(0)<<min(count, 31))
	}
	switch n := &b.nodes[x]; {
	case ones == 0:
		return b.constant(0)
	case n.form == constant:
		return b.constant(shifted(kind, n.bits, count))
	case kind == x86.Right && n.origin == shiftExpression(x86.Left, n.args[0], count):
		return b.low(n.args[0], 32-count)
	}
	return b.clearing(b.once(shiftExpression(kind, x, count), false, func(dst x86.Vec, args registers) {
		b.VectorShift(kind, b.width, dst, args[0], count)
	}), ^ones)
}

// field extracts some bits, and extends them.
func (b *builder) field(x value, f isa.Field, signed bool) value {
	if signed && b.ones(x)>>(f.Shift+f.Bits-1)&1 != 0 {
		return b.shiftBy(x86.RightSigned, b.shiftBy(x86.Left, x, int(32-f.Shift-f.Bits)), int(32-f.Bits))
	}
	return b.low(b.shiftBy(x86.Right, b.within(x, uint32(f.Put(allOnes))), int(f.Shift)), int(f.Bits))
}
