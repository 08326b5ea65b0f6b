package alu

import (
	"math"
	"strings"
	"unsafe"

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

// vectorOp is a regular form with the means to evaluate it.
type vectorOp struct {
	Vector
	evaluate evaluator
	dpp      *permutation
}

func compileVector(in *isa.Inst) Func {
	if f := compileLaneMove(in); f != nil {
		return f
	}
	var ops []vectorOp
	for _, v := range Regularize(in) {
		op := vectorOp{Vector: v, evaluate: evaluatorFor(in, &v)}
		if op.evaluate == nil {
			return nil
		}
		if in.IsDPP {
			op.dpp = newPermutation(in.DPP)
		}
		ops = append(ops, op)
	}
	first := &ops[0]
	if len(ops) == 1 {
		return func(r *Registers) {
			op := first
			if r.Mode&IndexedRegisters != 0 {
				op = op.indexed(r.S[isa.M0])
			}
			op.compute(r)
			op.store(r, &r.work.out)
		}
	}
	return func(r *Registers) {
		first.compute(r)
		low := r.work.out
		ops[1].compute(r)
		first.store(r, &low)
		ops[1].store(r, &r.work.out)
	}
}

// indexed returns the instruction with M0's index added to its vector registers.
func (op vectorOp) indexed(m0 uint32) *vectorOp {
	index, roles := uint16(indexField.Get(uint64(m0))), indexedRolesField.Get(uint64(m0))
	move := func(o *isa.Operand, role int) {
		if o.Kind == isa.Vector && roles>>role&1 != 0 && o.Reg+index+uint16(o.Regs) <= isa.FirstAGPR {
			o.Reg += index
		}
	}
	op.Src = append([]isa.Operand(nil), op.Src...)
	for i := range op.Src {
		move(&op.Src[i], i)
	}
	move(&op.Dst, 3)
	return &op
}

func (op *vectorOp) compute(r *Registers) {
	w := &r.work
	w.active, w.flags, w.vcc = r.Exec(), 0, r.Pair(isa.VCC)
	w.source, w.result = op.Src[0].Type, op.Dst.Type
	w.format = formatOf(w.source.Bits)
	w.rounding = r.Mode.rounding(w.format)
	for i := range op.Src {
		o, into := &op.Src[i], &w.src[i]
		if op.MaskSource && i == 2 {
			mask := r.Scalar(o)
			for lane := range into {
				into[lane] = mask >> lane & 1
			}
			continue
		}
		r.read(o, into)
		if i == 0 && op.dpp != nil {
			w.active = op.dpp.apply(into, w.active)
		}
		interpret(o, into, r.Mode)
	}
	op.evaluate(w)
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
	case o.Type.Class == isa.Float:
		decodeAll(v, formatOf(o.Type.Bits), mode)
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
	case Half:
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

func (op *vectorOp) store(r *Registers, out *values) {
	active := r.work.active
	if op.Dst.Kind != isa.Absent {
		op.finish(out, active, r.Mode)
		op.write(r, out, active)
	}
	r.SetLane(&op.Flags, 0, r.work.flags)
	if op.SetsExec {
		r.SetPair(isa.EXEC, r.work.flags)
	}
}

// finish turns results into raw bits, applying the output modifiers.
func (op *vectorOp) finish(out *values, active uint64, mode Mode) {
	t := op.Dst.Type
	if t.Class != isa.Float {
		if op.Clamp && t.Class != isa.Untyped && t.Bits < 64 {
			for i := range out {
				out[i] = uint64(saturate(int64(out[i]), t))
			}
		}
		return
	}
	f, floats := formatOf(t.Bits), as[float64](out)
	rounding := mode.rounding(f)
	_, flush := mode.flushes(f)
	for i := range EachLane(active) {
		x := floats[i]
		if op.OMod != 0 {
			x *= [...]float64{1, 2, 4, 0.5}[op.OMod]
		}
		if op.Clamp {
			x = min(maxNumber(x, 0), 1)
		}
		raw := f.Encode(x, rounding)
		if flush && raw&f.infinity() == 0 {
			raw &= f.signBit()
		}
		out[i] = raw
	}
}

func (op *vectorOp) write(r *Registers, out *values, active uint64) {
	dst := &r.V[op.Dst.Reg]
	if op.Dst.Regs == 2 {
		high := &r.V[op.Dst.Reg+1]
		for i := range EachLane(active) {
			dst[i], high[i] = uint32(out[i]), uint32(out[i]>>32)
		}
		return
	}
	field := op.Dst.Select.Field()
	if op.Dst.Select == isa.Whole && op.Dst.Type.Bits == 16 {
		field.Bits = 16 // and the high half is cleared
	}
	mask, keep := uint32(field.Put(^uint32(0))), uint32(0)
	switch {
	case op.Unused == isa.UnusedPreserve && op.Dst.Select != isa.Whole:
		keep = ^mask
	case op.Unused == isa.UnusedSext && op.Dst.Select != isa.Whole:
		for i := range out {
			out[i] = uint64(extend(out[i], signed(uint16(field.Bits))))
		}
		mask = ^uint32(0)
	}
	for i := range EachLane(active) {
		dst[i] = dst[i]&keep | uint32(out[i])<<(field.Shift&31)&mask
	}
}

func evaluatorFor(in *isa.Inst, v *Vector) evaluator {
	if len(v.Src) == 0 || v.Dst.Regs > 2 {
		return nil
	}
	source := v.Src[0].Type
	if holds, ok := RelationOf(v.Stem); ok {
		switch source.Class {
		case isa.Float:
			return comparison[float64](holds)
		case isa.Signed:
			return comparison[int64](holds)
		}
		return comparison[uint64](holds)
	}
	if strings.HasPrefix(in.Name, "v_dot2") && v.Dst.Type.Class == isa.Float {
		return halfDotProduct(in)
	}
	if e := conversions()[in.Name]; e != nil {
		return e
	}
	if e := conversions()[v.Stem]; e != nil {
		return e
	}
	if source.Class == isa.Float {
		return floatOps()[v.Stem]
	}
	if e := integerOps()[in.Name]; e != nil {
		return e
	}
	return integerOps()[v.Stem]
}

func comparison[T number](holds Relation) evaluator {
	return test(func(_ *work, a, b T) bool { return holds&relate(a, b) != 0 })
}
