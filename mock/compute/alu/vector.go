package alu

import (
	"math"
	"unsafe"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// values holds one value a lane: an integer extended to 64 bits, or a float as a float64.
// Computing at that width lets one definition serve every type of an operation.
type values [WaveSize]uint64

// work is one vector instruction under way.
type work struct {
	src      [3]values
	out      values
	active   uint64
	flags    uint64   // the lane mask that it produces
	source   isa.Type // of its first source
	result   isa.Type
	format   Format // of its arithmetic
	rounding Rounding
	vcc      uint64
}

// evaluator computes work.out, work.flags or both, for the active lanes. The functions that make
// them are not inlined, because Go inlines nothing, EachLane included, into an inlined closure.
type evaluator func(w *work)

type number interface{ int64 | uint64 | float64 }

func as[T number](v *values) *[WaveSize]T { return (*[WaveSize]T)(unsafe.Pointer(v)) }

// each makes an evaluator of a function of one lane.
//
//go:noinline
func each[A, B, C, D number](f func(w *work, a A, b B, c C) D) evaluator {
	return func(w *work) {
		a, b, c, out := as[A](&w.src[0]), as[B](&w.src[1]), as[C](&w.src[2]), as[D](&w.out)
		for i := range EachLane(w.active) {
			out[i] = f(w, a[i], b[i], c[i])
		}
	}
}

// ints makes an evaluator of a function of integers.
//
//go:noinline
func ints(f func(a, b, c int64) int64) evaluator {
	return func(w *work) {
		a, b, c, out := as[int64](&w.src[0]), as[int64](&w.src[1]), as[int64](&w.src[2]), as[int64](&w.out)
		for i := range EachLane(w.active) {
			out[i] = f(a[i], b[i], c[i])
		}
	}
}

// unary makes an evaluator of a function of one value.
//
//go:noinline
func unary[A, D number](f func(a A) D) evaluator {
	return func(w *work) {
		a, out := as[A](&w.src[0]), as[D](&w.out)
		for i := range EachLane(w.active) {
			out[i] = f(a[i])
		}
	}
}

// test makes an evaluator that sets the flags of the lanes where f holds.
//
//go:noinline
func test[T number](f func(w *work, a, b T) bool) evaluator {
	return func(w *work) {
		a, b := as[T](&w.src[0]), as[T](&w.src[1])
		for i := range EachLane(w.active) {
			w.flags |= bit[uint64](f(w, a[i], b[i])) << i
		}
	}
}

// vectorForm is a regular form with the means to evaluate it.
type vectorForm struct {
	Vector
	evaluate evaluator
	dpp      *permutation
}

func compileVector(in *isa.Inst) Func {
	if f := compileLaneMove(in); f != nil {
		return f
	}
	var forms []vectorForm
	for _, v := range Forms(in) {
		form := vectorForm{Vector: v, evaluate: evaluatorFor(in, &v)}
		if form.evaluate == nil {
			return nil
		}
		if in.IsDPP {
			form.dpp = newPermutation(in.DPP)
		}
		forms = append(forms, form)
	}
	first := &forms[0]
	if roles := relativeRoles[in.Op]; roles != nil {
		return func(r *Registers) { first.moveRelative(r, roles) }
	}
	if len(forms) == 1 {
		return func(r *Registers) {
			form := first
			if r.Mode&IndexedRegisters != 0 {
				form = form.indexed(r.S[isa.M0])
			}
			form.compute(r)
			form.store(r, &r.work.out)
		}
	}
	return func(r *Registers) {
		first.compute(r)
		low := r.work.out
		forms[1].compute(r)
		first.store(r, &low)
		forms[1].store(r, &r.work.out)
	}
}

func (form *vectorForm) compute(r *Registers) {
	w := &r.work
	w.active, w.flags, w.vcc = r.Exec(), 0, r.VCC()
	if form.Uniform {
		w.active = 1
	}
	w.source, w.result = form.Src[0].Type, form.Dst.Type
	w.format = formatOf(w.source.Bits)
	w.rounding = r.Mode.rounding(w.format)
	for i := range form.Src {
		o, into := &form.Src[i], &w.src[i]
		if form.MaskSource && i == 2 {
			mask := r.Scalar(o)
			for lane := range into {
				into[lane] = mask >> lane & 1
			}
			continue
		}
		r.read(o, into)
		if i == 0 && form.dpp != nil {
			w.active = form.dpp.apply(into, w.active)
		}
		interpret(o, into, r.Mode)
	}
	form.evaluate(w)
}

func (r *Registers) read(o *isa.Operand, into *values) {
	switch {
	case o.Kind != isa.Vector:
		value := r.Scalar(o)
		for i := range into {
			into[i] = value
		}
	case o.Regs == 1:
		for i, value := range &r.V[o.Reg] {
			into[i] = uint64(value)
		}
	default:
		high := &r.V[o.Reg+1]
		for i, low := range &r.V[o.Reg] {
			into[i] = uint64(low) | uint64(high[i])<<32
		}
	}
}

// interpret turns a source's raw bits into values, applying its modifiers.
func interpret(o *isa.Operand, v *values, mode Mode) {
	if o.Select != isa.Whole {
		field, part := o.Select.Field(), unsigned(uint16(o.Select.Field().Bits))
		if o.Sext {
			part.Class = isa.Signed
		}
		for i := range v {
			v[i] = uint64(extend(v[i]>>(field.Shift&63), part))
		}
	}
	if o.Abs || o.Neg {
		sign := uint64(1) << (o.Type.Bits - 1)
		drop, flip := sign*bit[uint64](o.Abs), sign*bit[uint64](o.Neg)
		for i := range v {
			v[i] = v[i]&^drop ^ flip
		}
	}
	switch {
	case o.Type.IsFloat():
		decodeAll(v, formatFor(o.Type), mode)
	case o.Type != unsigned(32) || o.Kind != isa.Vector || o.Sext:
		for i := range v {
			v[i] = uint64(extend(v[i], o.Type))
		}
	}
}

func decodeAll(v *values, f Format, mode Mode) {
	floats := as[float64](v)
	switch f {
	case Single:
		for i := range v {
			floats[i] = float64(math.Float32frombits(uint32(v[i])))
		}
	case Half, Brain:
		for i := range v {
			floats[i] = f.decodeSmall(v[i])
		}
	}
	if flush, _ := mode.flushes(f); flush {
		for i := range floats {
			floats[i] = f.flush(floats[i])
		}
	}
}

func (form *vectorForm) store(r *Registers, out *values) {
	active := r.work.active
	if form.Dst.Kind != isa.Absent {
		form.finish(out, active, r.Mode)
		form.write(r, out, active)
	}
	if r.SetLane(&form.Flags, 0, r.work.flags); form.Uniform && form.Op == op.Compare {
		r.SCC = uint32(r.work.flags)
	}
	if form.SetsExec {
		r.SetExec(r.work.flags)
	}
}

// finish turns results into raw bits, applying the output modifiers.
func (form *vectorForm) finish(out *values, active uint64, mode Mode) {
	t := form.Dst.Type
	if !t.IsFloat() {
		if form.Clamp && t.Class != isa.Untyped && t.Bits < 64 {
			for i := range out {
				out[i] = uint64(saturate(int64(out[i]), t))
			}
		}
		return
	}
	f, floats := formatFor(t), as[float64](out)
	rounding := mode.rounding(f)
	_, flush := mode.flushes(f)
	for i := range EachLane(active) {
		x := floats[i]
		if form.OMod != 0 {
			x *= [...]float64{1, 2, 4, 0.5}[form.OMod]
		}
		if form.Clamp {
			x = min(maxNumber(x, 0), 1)
		}
		raw := f.Encode(x, rounding)
		if flush && raw&f.infinity() == 0 {
			raw &= f.signBit()
		}
		out[i] = raw
	}
}

func (form *vectorForm) write(r *Registers, out *values, active uint64) {
	if form.Uniform {
		r.SetLane(&form.Dst, 0, out[0])
		return
	}
	dst := &r.V[form.Dst.Reg]
	if form.Dst.Regs == 2 {
		high := &r.V[form.Dst.Reg+1]
		for i := range EachLane(active) {
			dst[i], high[i] = uint32(out[i]), uint32(out[i]>>32)
		}
		return
	}
	field := form.Dst.Select.Field()
	if form.Dst.Select == isa.Whole && form.Dst.Type.Bits == 16 {
		field.Bits = 16 // and the high half is cleared
	}
	mask, keep := uint32(field.Put(^uint32(0))), uint32(0)
	switch {
	case form.Unused == isa.UnusedPreserve && form.Dst.Select != isa.Whole:
		keep = ^mask
	case form.Unused == isa.UnusedSext && form.Dst.Select != isa.Whole:
		for i := range out {
			out[i] = uint64(extend(out[i], signed(uint16(field.Bits))))
		}
		mask = ^uint32(0)
	}
	for i := range EachLane(active) {
		dst[i] = dst[i]&keep | uint32(out[i])<<(field.Shift&31)&mask
	}
}

// evaluatorFor returns nil unless the operation is defined for its class of source.
func evaluatorFor(in *isa.Inst, v *Vector) evaluator {
	if len(v.Src) == 0 || v.Dst.Regs > 2 {
		return nil
	}
	if e := eightBitEvaluator(v.Op, in.Target().Has(target.OCPFloats)); e != nil {
		return e
	}
	switch class := v.Src[0].Type.Class; {
	case v.Op == op.Compare && class == isa.Float:
		return comparison[float64](v.Holds)
	case v.Op == op.Compare && class == isa.Signed:
		return comparison[int64](v.Holds)
	case v.Op == op.Compare:
		return comparison[uint64](v.Holds)
	case v.Op == op.Dot2Half:
		return halfDotProduct(v.Terms)
	case v.Op == op.BitOp3:
		return ints(func(a, b, c int64) int64 { return applyTable(v.Table, a, b, c) })
	case v.Terms != nil:
		return integerDotProduct(v.Terms)
	case conversions()[v.Op] != nil:
		return conversions()[v.Op]
	case class == isa.Float:
		return floatOps()[v.Op]
	case class == isa.Brain:
		return nil
	}
	return integerOps()[v.Op]
}

func comparison[T number](holds Relation) evaluator {
	return test(func(_ *work, a, b T) bool { return holds&relate(a, b) != 0 })
}
