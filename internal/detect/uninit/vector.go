package uninit

import (
	"slices"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// vectorForm is a vector instruction, or one half of a packed one.
type vectorForm struct {
	alu.Vector
	operation
	f        rule
	needsAll bool
}

// laneResults is what a form has computed for the lanes in which anything is undefined.
type laneResults struct {
	lanes     uint64
	undefined [alu.WaveSize]uint64
	reasons   [alu.WaveSize]taint
	flags     uint64 // the undefined bits of the lane mask that it makes
}

func vectorPlan(in *isa.Inst) plan {
	var forms []vectorForm
	for _, v := range alu.Forms(in) {
		if len(v.Src) == 0 || len(v.Src) > 3 || v.Dst.Regs > 2 {
			return nil
		}
		form := vectorForm{Vector: v, operation: operation{
			code: v.Op, source: v.Src[0].Type, width: uint64(v.Dst.Type.Bits), relation: v.Holds,
		}}
		switch {
		case v.Dst.Kind == isa.Absent:
			form.width = 1
		case v.Dst.Regs == 2:
			form.Dst.Select = isa.Whole
		}
		if _, isRelative := relativeRoles[v.Op]; isRelative {
			form.code = op.Mov
		}
		if form.f = form.rule(); form.f == nil {
			return nil
		}
		form.needsAll = form.isOpaque() && !v.MaskSource
		forms = append(forms, form)
	}
	exec, roles := maskOperand(isa.EXEC, in.MaskRegs()), relativeRoles[in.Op]
	return func(w *wave) {
		active, from := w.state.Exec(), (*laneMap)(nil)
		if in.IsDPP {
			active, from = dppLanes(in.DPP, active)
		}
		forms := forms
		switch m0 := w.state.S[isa.M0]; {
		case forms[0].Uniform:
			active = 1
		case roles != 0:
			w.require(&m0Operand, decidesAddress)
			forms = []vectorForm{forms[0].indexed(m0, roles)}
		case w.state.Mode&alu.IndexedRegisters != 0 && len(forms) == 1:
			forms = []vectorForm{forms[0].indexed(m0&0xff, m0>>12)}
		}
		for i := range forms {
			forms[i].compute(w, active, from, &w.results[i])
		}
		for i := range forms {
			forms[i].write(w, active, &w.results[i], &exec)
		}
	}
}

// dstRole follows the sources in a set of roles.
const dstRole = 3

// relativeRoles has the operands to which each of RDNA's indexed moves adds M0.
var relativeRoles = map[op.Code]uint32{op.MovRelS: 1, op.MovRelD: 1 << dstRole, op.MovRelSD: 1 | 1<<dstRole}

// indexed adds an index to the vector registers in some roles.
func (form vectorForm) indexed(index, roles uint32) vectorForm {
	move := func(o *isa.Operand, role int) {
		if o.Kind == isa.Vector && roles>>role&1 != 0 && uint64(index)+uint64(o.Reg)+uint64(o.Regs) <= isa.FirstAGPR {
			o.Reg += uint16(index)
		}
	}
	form.Src = slices.Clone(form.Src)
	for i := range form.Src {
		move(&form.Src[i], i)
	}
	move(&form.Dst, dstRole)
	return form
}

func (form *vectorForm) compute(w *wave, active uint64, from *laneMap, out *laneResults) {
	var suspects uint64
	for i := range form.Src {
		suspects |= w.suspects(&form.Src[i])
	}
	if from != nil && suspects != 0 {
		suspects = allLanes
	}
	out.lanes, out.flags = 0, 0
	resultBits := uint64(1)<<form.width - 1
	if form.needsAll && from == nil {
		form.spoil(w, suspects&active, resultBits, out)
		return
	}
	var s sources
	for lane := range alu.EachLane(suspects & active) {
		form.gather(w, &s, lane, from)
		result, reason := s.evaluate(form.f, resultBits)
		if form.Clamp && result.undefined != 0 {
			result, reason.computed = unknown, true
		}
		if result.undefined != 0 {
			out.undefined[lane], out.reasons[lane] = result.undefined&resultBits, reason
			out.lanes |= 1 << lane
			out.flags |= when(form.isFlagUndefined(result), uint64(1)<<lane)
		}
	}
}

// spoil is compute for the common case in which the sources' values do not matter.
func (form *vectorForm) spoil(w *wave, lanes, resultBits uint64, out *laneResults) {
	for i := range form.Src {
		o := &form.Src[i]
		field := o.Select.Field()
		used := uint32(uint64(1)<<min(o.Type.Bits, uint16(field.Bits))-1) << field.Shift
		for lane := range alu.EachLane(lanes &^ out.lanes & w.suspects(o)) {
			if t := w.first(o, lane); t.bits&used != 0 {
				t.computed = true
				out.undefined[lane], out.reasons[lane] = resultBits, t
				out.lanes |= 1 << lane
			}
		}
	}
	out.flags = out.lanes
}

func (form *vectorForm) gather(w *wave, s *sources, lane int, from *laneMap) {
	for i := range form.Src {
		switch o := &form.Src[i]; {
		case i == 2 && form.MaskSource:
			t := w.get(o, uint16(lane/32), 0)
			if t.lane == sameLane {
				t.lane = uint8(lane)
			}
			s.values[i], s.taints[i] = value{bits: w.state.Scalar(o) >> lane & 1, undefined: uint64(t.bits >> (lane % 32) & 1)}, t
		case i > 0 || from == nil:
			s.values[i], s.taints[i] = w.read(o, lane)
		case from[lane] == alu.NoLane:
			s.values[i] = value{}
		default:
			s.values[i], s.taints[i] = w.read(o, int(from[lane]))
		}
	}
}

func (form *vectorForm) write(w *wave, active uint64, results *laneResults, exec *isa.Operand) {
	if form.Uniform {
		w.writeScalar(&form.Dst, when(results.lanes != 0, results.undefined[0]), results.reasons[0])
		if form.Op == op.Compare {
			w.setScalar(sccRegister, results.reasons[0].with(uint32(results.flags)))
		}
		return
	}
	if dst := &form.Dst; dst.Kind == isa.Vector {
		written := allBits
		if form.Unused == isa.UnusedPreserve {
			written = fieldBits(dst.Select)
		}
		w.define(dst, active, written)
		for lane := range alu.EachLane(results.lanes) {
			undefined, reason := form.place(results.undefined[lane]), results.reasons[lane]
			w.setVector(dst.Reg, lane, w.vector(dst.Reg, lane).join(reason.with(uint32(undefined))))
			if dst.Regs == 2 {
				w.setVector(dst.Reg+1, lane, reason.with(uint32(undefined>>32)))
			}
		}
	}
	var reason taint
	if results.flags != 0 {
		lane := lowest(results.flags)
		if reason = results.reasons[lane]; int(reason.lane) == lane {
			reason.lane = sameLane
		}
		reason.computed = true
	}
	w.writeScalar(&form.Flags, results.flags, reason)
	if form.SetsExec {
		w.writeScalar(exec, results.flags, reason)
	}
}

// place moves a result's undefined bits to the part of the destination that the instruction selects.
func (form *vectorForm) place(undefined uint64) uint64 {
	if form.Dst.Select == isa.Whole {
		return undefined
	}
	field := form.Dst.Select.Field()
	return value{undefined: undefined}.field(0, uint64(field.Bits), form.Unused == isa.UnusedSext).undefined << field.Shift
}
