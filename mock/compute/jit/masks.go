package jit

import "github.com/hsasan/hsasan/mock/compute/jit/x86"

// A mask is a value with all ones or zero in each lane. On AVX-512 whatever chooses by one, or collects
// its bits, goes back to the comparison or the memory that it came from, and uses an opmask register.

const (
	passingMask x86.Mask = 1
	activeMask  x86.Mask = 2 // a chunk's active lanes
)

// The predicates of PCMPD. For it and CMPPS alike, one bit makes the opposite of a predicate.
const (
	isEqual     = 0
	isLess      = 1
	oppositeBit = 4
)

func (b *builder) compare(op x86.VectorOp, x, y value, predicate int) value {
	return b.instruction(comparing, op, arguments{x, y}, predicate)
}

func (b *builder) equal(x, y value) value {
	switch {
	case b.nodes[x].form == constant && b.nodes[y].form == constant:
		return b.constantMask(x == y)
	case b.width == 64:
		return b.compare(x86.PCMPD, x, y, isEqual)
	}
	return b.compare(x86.PCMPEQD, x, y, x86.NoImmediate)
}

func (b *builder) less(x, y value) value {
	if b.width == 64 {
		return b.compare(x86.PCMPD, x, y, isLess)
	}
	return b.compare(x86.PCMPGTD, y, x, x86.NoImmediate)
}

func (b *builder) below(x, y value) value {
	switch {
	case x == y:
		return b.constant(0)
	case b.width == 64:
		return b.compare(x86.PCMPUD, x, y, isLess)
	case (b.ones(x)|b.ones(y))>>31 == 0:
		return b.less(x, y)
	}
	return b.less(b.flipSign(x), b.flipSign(y))
}

func (b *builder) isZero(x value) value { return b.equal(x, b.constant(0)) }

func (b *builder) constantMask(holds bool) value {
	if holds {
		return b.constant(allOnes)
	}
	return b.constant(0)
}

// isTest reports whether a mask comes straight from a comparison into an opmask register.
func (b *builder) isTest(mask value) bool { return b.width == 64 && b.nodes[mask].form == comparing }

func (b *builder) opposite(test value) value {
	n := &b.nodes[test]
	return b.compare(n.op, n.args[0], n.args[1], n.immediate^oppositeBit)
}

// maskOf spreads bits in memory, which nothing in the builder may write.
func (b *builder) maskOf(bits x86.Operand, s stride) value {
	v := b.leaf(func(dst x86.Vec) { b.BitsToMask(b.width, dst, b.at(bits, s)) })
	b.nodes[v].from, b.nodes[v].stride = bits, s
	return v
}

// maskAt returns a lane mask for the chunk that starts offset bytes into a register.
func (b *builder) maskAt(mask x86.Operand, offset int) value {
	return b.maskOf(mask.Plus(offset/32), fixed)
}

// choose takes yes in the lanes where mask is all ones, and no where it is zero.
func (b *builder) choose(mask, yes, no value) value {
	switch {
	case b.is(mask, allOnes), yes == no:
		return yes
	case b.is(mask, 0):
		return no
	}
	e, m := expression{args: arguments{no, mask, yes}}, b.nodes[mask]
	n := node{args: e.args, zeros: ^(b.ones(yes) | b.ones(no))}
	switch {
	case b.isTest(mask) && !m.op.IsWide():
		n.form, n.op, n.immediate, n.args = selecting, m.op, m.immediate, arguments{m.args[0], m.args[1], yes, no}
	case b.width == 64 && m.form == custom && m.from != x86.Operand{}:
		bits, s := m.from, m.stride
		n.args, n.emit = arguments{no, yes}, func(dst x86.Vec, args registers) {
			b.LoadMask(passingMask, b.at(bits, s))
			b.Merging(x86.PBLENDMD, passingMask, dst, args[0], args[1].Direct())
		}
	default:
		n.overwrites, n.emit = b.width == 64, func(dst x86.Vec, args registers) { b.Select(b.width, dst, args[1], args[2], args[0]) }
	}
	return b.intern(e, n)
}

// collect puts a mask's bits in AX, and then emits something that uses them.
func (b *builder) collect(mask value, then func()) {
	if m := &b.nodes[mask]; b.isTest(mask) && !m.op.IsWide() {
		b.append(node{form: collecting, op: m.op, immediate: m.immediate, args: m.args, hasEffect: true, emit: func(x86.Vec, registers) { then() }})
		return
	}
	b.effect(mask, func(v x86.Vec) {
		b.MaskToBits(b.width, x86.AX, v)
		then()
	})
}
