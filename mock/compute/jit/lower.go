package jit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// number is a source or a result. Narrow integers are extended to 32 bits and halves to
// singles. A 64-bit integer is its low and high dwords; doubles fill two vectors.
type number [2]value

// operation is one regular form being lowered.
type operation struct {
	*run
	form    *alu.Vector
	src     [3]number
	a, b, c value // the first vector of each source
	source  isa.Type
	enabled value // under DPP, the lanes that may be written
	unusual value // the lanes whose operands the lowering does not cover, unless that has been checked

	result number
	flags  value
}

// lowering sets an operation's result, its flags or both.
type lowering func(o *operation)

// lower adds an instruction to the run. If it cannot, it leaves the run as it was.
func (r *run) lower(in *isa.Inst) bool {
	if r.refused = false; isShuffle(in) {
		return r.shuffle(in)
	}
	if in.Op == op.Swap {
		return r.swap(in)
	}
	forms := alu.Forms(in)
	for i := range forms {
		lower := r.loweringFor(in, &forms[i])
		if lower == nil {
			return false
		}
		o := r.operation(i, in, &forms[i])
		o.guard(in)
		lower(o)
		o.finish()
	}
	if r.refused {
		return false
	}
	for i := range forms {
		r.operations[i].commit()
	}
	return true
}

func (r *run) swap(in *isa.Inst) bool {
	dst, src := in.Operands[isa.Dst], in.Operands[isa.Src0]
	if dst.Type.Bits != 32 || src.Kind != isa.Vector || in.IsDPP || in.IsSDWA {
		return false
	}
	first, second := r.vector(dst.Reg), r.vector(src.Reg)
	r.setVector(dst.Reg, second)
	r.setVector(src.Reg, first)
	return true
}

func (r *run) loweringFor(in *isa.Inst, form *alu.Vector) lowering {
	flags := form.Flags
	if len(form.Src) == 0 || form.Dst.Kind == isa.Scalar && !form.Uniform || form.Dst.Regs > 2 ||
		flags.Kind != isa.Absent && (flags.Reg%r.maskRegs() != 0 || flags.Reg > isa.VCC+1) ||
		in.IsDPP && (flags.Kind != isa.Absent || form.SetsExec || form.Src[0].Regs > 1 || form.Src[0].Kind != isa.Vector || guardFor(in) != nil) {
		return nil
	}
	table, isFloat := integerLowerings(), form.Src[0].Type.IsFloat()
	if isFloat {
		table = floatLowerings()
	}
	switch {
	case form.Op == op.CvtFromFP8, form.Op == op.CvtFromBF8:
		return widenEightBits(form.Op, in.Target().Has(target.OCPFloats))
	case form.Op == op.Compare && isFloat:
		return compareFloats(form.Holds)
	case form.Op == op.Compare:
		return compareIntegers(form.Holds)
	}
	return table[form.Op]
}

// operation starts on an instruction's nth form.
func (r *run) operation(n int, in *isa.Inst, form *alu.Vector) *operation {
	o := &r.operations[n]
	*o = operation{run: r, form: form, source: form.Src[0].Type}
	for i, s := range form.Src {
		if form.MaskSource && i == 2 {
			o.src[i][0] = r.mask(s)
			continue
		}
		raw := number{r.dword(s, 0)}
		if s.Regs == 2 {
			raw[1] = r.dword(s, 1)
		}
		if i == 0 && in.IsDPP {
			raw[0], o.enabled = r.permuted(in)
		}
		o.src[i] = r.interpret(s, raw)
	}
	o.a, o.b, o.c = o.src[0][0], o.src[1][0], o.src[2][0]
	return o
}

// interpret turns a source's raw bits into a number, applying its modifiers.
func (r *run) interpret(s isa.Operand, n number) number {
	if s.Type == (isa.Type{Class: isa.Float, Bits: 64}) && s.Select == isa.Whole {
		return r.interpretDoubles(s, n)
	}
	top, bits := &n[(s.Type.Bits-1)/32], uint8(min(s.Type.Bits, 32))
	if s.Select != isa.Whole {
		n[0] = r.field(n[0], s.Select.Field(), s.Sext)
	}
	if s.Abs {
		*top = r.low(*top, int(bits-1))
	}
	if s.Neg {
		*top = r.xor(*top, r.constant(1<<(bits-1)))
	}
	switch s.Type {
	case isa.Type{Class: isa.Float, Bits: 64}:
		return r.splitDoubles(n)
	case isa.Type{Class: isa.Float, Bits: 32}:
		return number{r.flushInMode(n[0])}
	case isa.Type{Class: isa.Float, Bits: 16}, isa.Type{Class: isa.Brain, Bits: 16}:
		return number{r.fromSixteenBits(n[0], s.Type)}
	}
	n[0] = r.field(n[0], isa.Field{Bits: bits}, s.Type.Class == isa.Signed)
	return n
}

// interpretDoubles applies the modifiers last, so that a double that the run has just made need not be taken apart.
func (r *run) interpretDoubles(s isa.Operand, raw number) number {
	n, f := r.splitDoubles(raw), r.floats(64)
	for i := range n {
		if s.Abs {
			n[i] = f.abs(n[i])
		}
		if s.Neg {
			n[i] = f.xor(n[i], f.signBit())
		}
	}
	return n
}

// finish turns the result into raw bits, applying the output modifiers.
func (o *operation) finish() {
	t := o.form.Dst.Type
	if o.form.OMod != 0 && t.IsFloat() {
		o.refuse() // it would be rounded twice
	}
	switch {
	case o.form.Clamp && t.IsFloat():
		f := o.floats(t.Bits)
		for i := range f.vectors {
			o.result[i] = f.op(x86.MINPS, f.op(x86.MAXPS, o.result[i], f.constant(0)), f.constant(1))
		}
	case o.form.Clamp:
		o.saturate()
	}
	switch t {
	case isa.Type{Class: isa.Float, Bits: 64}:
		o.result = o.joinDoubles(o.result)
	case isa.Type{Class: isa.Float, Bits: 32}:
		o.result[0] = o.flushInMode(o.result[0])
	case isa.Type{Class: isa.Float, Bits: 16}:
		o.result[0] = o.toHalves(o.result[0], toNearest)
	case isa.Type{Class: isa.Brain, Bits: 16}:
		o.result[0] = o.toBrains(o.result[0])
	}
}

// saturate covers the additions and subtractions that compilers clamp.
func (o *operation) saturate() {
	t, result := o.form.Dst.Type, &o.result[0]
	switch operation := o.form.Op; {
	case operation != op.Add && operation != op.Sub:
		o.refuse()
	case t.Bits == 16 && t.Class == isa.Signed:
		*result = o.toSixteenBits(*result, true)
	case t.Bits == 16:
		*result = o.op(x86.PMINSD, o.op(x86.PMAXSD, *result, o.constant(0)), o.constant(0xffff))
	case t.Class == isa.Signed && operation == op.Add:
		*result = o.addSaturating(o.a, o.b)
	case t.Class == isa.Signed:
		*result = o.choose(o.signs(o.and(o.xor(o.a, o.b), o.xor(o.a, *result))), o.flipSign(o.signs(*result)), *result)
	case operation == op.Add:
		*result = o.or(*result, o.below(*result, o.a))
	default:
		*result = o.andNot(*result, o.below(o.a, o.b))
	}
}

func (o *operation) commit() {
	if o.unusual != 0 {
		o.guards = append(o.guards, o.unusual)
	}
	if o.form.Flags.Kind != isa.Absent {
		o.setMask(laneMask{o.form.Flags.Reg, o.flags, o.form.Op == op.DivScale})
	}
	if o.form.SetsExec {
		o.setMask(laneMask{reg: isa.EXEC, value: o.flags})
	}
	dst := o.form.Dst
	if dst.Kind == isa.Absent {
		return
	}
	o.result[0] = o.place(o.result[0])
	for i := range uint16(dst.Regs) {
		if o.enabled != 0 {
			o.result[i] = o.choose(o.enabled, o.result[i], o.vector(dst.Reg+i))
		}
		o.setVector(dst.Reg+i, o.result[i])
	}
}

// place puts a result in the part of the destination that it is for.
func (o *operation) place(v value) value {
	dst := o.form.Dst
	if dst.Select == isa.Whole {
		return o.low(v, int(min(dst.Type.Bits, 32)))
	}
	field := dst.Select.Field()
	v = o.shiftBy(x86.Left, o.field(v, isa.Field{Bits: field.Bits}, o.form.Unused == isa.UnusedSext), int(field.Shift))
	if o.form.Unused == isa.UnusedPreserve {
		v = o.or(v, o.and(o.vector(dst.Reg), o.constant(^uint32(field.Put(allOnes)))))
	}
	return v
}
