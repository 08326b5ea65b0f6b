package jit

import (
	"slices"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// uniform translates float arithmetic in scalar registers. It works as on a vector, and keeps one lane.
func (t *translator) uniform(in *isa.Inst) bool {
	r, form := t.newRun(), &alu.Forms(in)[0]
	defer r.release()
	lower := r.loweringFor(in, form)
	if lower == nil || slices.ContainsFunc(form.Src, func(s isa.Operand) bool { return s.Kind == isa.Vector }) {
		return false
	}
	o := r.operation(0, in, form)
	lower(o)
	if o.finish(); r.refused {
		return false
	}
	result, place := o.low(o.flags, 1), frame.At(sccOffset)
	if form.Op != op.Compare {
		result, place = o.low(o.result[0], int(form.Dst.Type.Bits)), scalarAt(form.Dst.Reg)
	}
	if form.Op == op.Compare || form.Dst.Kind == isa.Scalar {
		r.effect(result, func(v x86.Vec) { r.StoreVector(4, place, v) })
	}
	r.emit()
	return true
}
