package uninit

import "github.com/hsasan/hsasan/mock/isa"

// value is a source or a result, extended to 64 bits as its type says.
type value struct {
	bits      uint64 // those that are undefined mean nothing
	undefined uint64
	computed  bool // arithmetic has just made the undefined bits
}

// unknown is the result of arithmetic that any undefined bit spoils whole.
var unknown = value{undefined: ^uint64(0), computed: true}

func constant(bits uint64) value { return value{bits: bits} }

// least and greatest bound the value as an unsigned number.
func (v value) least() uint64    { return v.bits &^ v.undefined }
func (v value) greatest() uint64 { return v.bits | v.undefined }

// isZeroUndefined reports whether undefined bits decide if the value is zero.
func (v value) isZeroUndefined() bool { return v.undefined != 0 && v.least() == 0 }

func (v value) isZero() bool { return v.greatest() == 0 }

// apply moves the bits and their definedness alike.
func (v value) apply(move func(uint64) uint64) value {
	return value{move(v.bits), move(v.undefined), v.computed}
}

func (v value) asComputed() value {
	v.computed = v.undefined != 0
	return v
}

// field extracts bits, and extends them.
func (v value) field(offset, width uint64, signed bool) value {
	if width == 0 {
		return value{}
	}
	spare := 64 - min(width, 64)
	v.bits, v.undefined = v.bits>>offset<<spare, v.undefined>>offset<<spare
	if signed {
		v.bits, v.undefined = uint64(int64(v.bits)>>spare), uint64(int64(v.undefined)>>spare)
	} else {
		v.bits, v.undefined = v.bits>>spare, v.undefined>>spare
	}
	return v
}

func (v value) low(width uint64) value { return v.field(0, width, false) }

func (v value) shifted(left uint64) value {
	return value{v.bits << left, v.undefined << left, v.computed}
}

func not(a value) value { return value{^a.bits, a.undefined, a.computed} }

func and(a, b value) value {
	return value{a.bits & b.bits, (a.undefined | b.undefined) & a.greatest() & b.greatest(), a.computed || b.computed}
}

func or(a, b value) value { return not(and(not(a), not(b))) }

func xor(a, b value) value {
	return value{bits: a.bits ^ b.bits, undefined: a.undefined | b.undefined}.asComputed()
}

// add is exact: an undefined bit spoils those above it as far as a carry can run.
func add(a, b value) value {
	carries := (a.least() + b.least()) ^ (a.greatest() + b.greatest())
	return value{bits: a.bits + b.bits, undefined: a.undefined | b.undefined | carries}.asComputed()
}

// addOrJoin is for an instruction that shifts and adds, with which compilers also join fields that do not overlap.
func addOrJoin(a, b value) value {
	if a.greatest()&b.greatest() == 0 && uint32(a.undefined) != allBits && uint32(b.undefined) != allBits {
		return or(a, b)
	}
	return add(a, b)
}

func subtract(a, b value) value {
	borrows := (a.least() - b.greatest()) ^ (a.greatest() - b.least())
	return value{bits: a.bits - b.bits, undefined: a.undefined | b.undefined | borrows}.asComputed()
}

// multiply keeps the low bits, which compilers rely on when they leave anything at all above a narrow factor.
func multiply(a, b value) value {
	lowBit := func(x uint64) uint64 { return x & -x }
	first := lowBit(lowBit(a.undefined)*lowBit(b.greatest()) | lowBit(b.undefined)*lowBit(a.greatest()))
	return value{bits: a.bits * b.bits, undefined: -first}.asComputed()
}

// choose gives ifSet or ifClear, by the lowest bit of a condition.
func choose(condition, ifSet, ifClear value) value {
	switch {
	case condition.undefined&1 != 0:
		return value{bits: ifSet.bits, undefined: ifSet.undefined | ifClear.undefined | (ifSet.bits ^ ifClear.bits)}.asComputed()
	case condition.bits&1 != 0:
		return ifSet
	}
	return ifClear
}

// spoiled is the result of an operation that needs all of its sources. It has no bits if they are defined.
func spoiled(a, b, c value) value {
	if a.undefined|b.undefined|c.undefined != 0 {
		return unknown
	}
	return value{}
}

// read returns an operand as an instruction takes it, and the reason for any undefined bits.
func (w *wave) read(o *isa.Operand, lane int) (value, taint) {
	t := w.get(o, 0, lane)
	v := value{bits: w.state.Lane(o, lane), undefined: uint64(t.bits)}
	if o.Regs > 1 {
		high := w.get(o, 1, lane)
		v.undefined |= uint64(high.bits) << 32
		t = high.join(t)
	}
	if o.Select != isa.Whole {
		v = v.field(uint64(o.Select.Field().Shift), uint64(o.Select.Field().Bits), o.Sext)
	}
	if o.Abs || o.Neg {
		sign := constant(1 << (o.Type.Bits - 1))
		if o.Abs {
			v = and(v, not(sign))
		}
		v.bits ^= when(o.Neg, sign.bits)
	}
	return v.field(0, uint64(o.Type.Bits), o.Type.Class == isa.Signed), t
}

// sources is what one lane gives to a rule.
type sources struct {
	values [3]value
	taints [3]taint
}

// evaluate returns a rule's result with the reason for its undefined bits. Those bits are left for the caller to set.
func (s *sources) evaluate(f rule, resultBits uint64) (value, taint) {
	result := f(s.values[0], s.values[1], s.values[2])
	if result.undefined == 0 {
		return result, taint{}
	}
	var reason taint
	ambiguous := false
	for i := range s.values {
		switch t := s.taints[i]; {
		case s.values[i].undefined == 0:
		case reason.load == nil:
			reason = t
		case t.load != reason.load || t.lane != reason.lane || t.computed != reason.computed && !result.computed:
			ambiguous = ambiguous || result != unknown // every source has a part in that
		}
	}
	if ambiguous {
		reason = s.contributor(f, resultBits, reason)
	}
	reason.computed = reason.computed || result.computed
	return result, reason
}

// contributor finds a source whose undefined bits reach the result by themselves, and a computed one if it can.
func (s *sources) contributor(f rule, resultBits uint64, otherwise taint) taint {
	var found taint
	for i, v := range s.values {
		if v.undefined == 0 || found.load != nil && (found.computed || !s.taints[i].computed) {
			continue
		}
		alone := [3]value{constant(s.values[0].bits), constant(s.values[1].bits), constant(s.values[2].bits)}
		if alone[i] = v; f(alone[0], alone[1], alone[2]).undefined&resultBits != 0 {
			found = s.taints[i]
		}
	}
	if found.load == nil {
		return otherwise
	}
	return found
}
