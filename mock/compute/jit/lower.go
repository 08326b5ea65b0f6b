package jit

import (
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

	result number
	flags  value
}

// lowering sets an operation's result, its flags or both.
type lowering func(o *operation)

// lower adds an instruction to the run. If it cannot, it leaves the run as it was.
func (r *run) lower(in *isa.Inst) bool {
	if isShuffle(in) {
		r.shuffle(in)
		return true
	}
	r.refused = false
	var operations []*operation
	for _, form := range alu.Regularize(in) {
		lower := loweringFor(in, &form)
		if lower == nil {
			return false
		}
		o := r.operation(in, &form)
		lower(o)
		o.finish()
		operations = append(operations, o)
	}
	if r.refused {
		return false
	}
	for _, o := range operations {
		o.commit()
	}
	return true
}

func loweringFor(in *isa.Inst, form *alu.Vector) lowering {
	flags := form.Flags
	if len(form.Src) == 0 || form.SetsExec || form.OMod != 0 || form.Dst.Kind == isa.Scalar || form.Dst.Regs > 2 ||
		flags.Kind != isa.Absent && (flags.Reg%2 != 0 || flags.Reg > isa.VCC) ||
		in.IsDPP && (flags.Kind != isa.Absent || form.Src[0].Regs > 1 || guardFor(in) != nil) {
		return nil
	}
	table, isFloat := integerLowerings(), form.Src[0].Type.Class == isa.Float
	if isFloat {
		table = floatLowerings()
	}
	switch holds, isComparison := alu.RelationOf(form.Stem); {
	case isComparison && isFloat:
		return compareFloats(holds)
	case isComparison:
		return compareIntegers(holds)
	case table[in.Name] != nil:
		return table[in.Name]
	}
	return table[form.Stem]
}

func (r *run) operation(in *isa.Inst, form *alu.Vector) *operation {
	o := &operation{run: r, form: form, source: form.Src[0].Type}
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
			raw[0], o.enabled = r.permuted(in.DPP)
		}
		o.src[i] = r.interpret(s, raw)
	}
	o.a, o.b, o.c = o.src[0][0], o.src[1][0], o.src[2][0]
	return o
}

// interpret turns a source's raw bits into a number, applying its modifiers.
func (r *run) interpret(s isa.Operand, n number) number {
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
	case isa.Type{Class: isa.Float, Bits: 16}:
		return number{r.fromHalves(n[0])}
	}
	n[0] = r.field(n[0], isa.Field{Bits: bits}, s.Type.Class == isa.Signed)
	return n
}

// finish turns the result into raw bits, applying the output modifiers.
func (o *operation) finish() {
	t := o.form.Dst.Type
	switch {
	case o.form.Clamp && t.Class == isa.Float:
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
		o.result[0] = o.toHalves(o.result[0])
	}
}

// saturate covers the additions and subtractions that compilers clamp.
func (o *operation) saturate() {
	t, result := o.form.Dst.Type, &o.result[0]
	switch stem := o.form.Stem; {
	case stem != "add" && stem != "sub":
		o.refuse()
	case t.Bits == 16 && t.Class == isa.Signed:
		*result = o.op(x86.PMINSD, o.op(x86.PMAXSD, *result, o.constant(0xffff8000)), o.constant(0x7fff))
	case t.Bits == 16:
		*result = o.op(x86.PMINSD, o.op(x86.PMAXSD, *result, o.constant(0)), o.constant(0xffff))
	case t.Class == isa.Signed:
		o.refuse()
	case stem == "add":
		*result = o.or(*result, o.below(*result, o.a))
	default:
		*result = o.andNot(*result, o.below(o.a, o.b))
	}
}

func (o *operation) commit() {
	if o.form.Flags.Kind != isa.Absent {
		o.setMask(o.form.Flags.Reg, o.flags)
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
