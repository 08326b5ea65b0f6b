package uninit

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// scalarForm is a scalar instruction with its implicit operands spelled out.
type scalarForm struct {
	operation
	f        rule
	sources  [3]isa.Operand
	dst      isa.Operand
	exec     isa.Operand // absent unless it gets the result
	savesOld bool        // dst gets what EXEC was
	setsSCC  bool
}

func scalarPlan(in *isa.Inst) plan {
	dst, a, b := alu.ScalarOperands(in)
	form := &scalarForm{
		operation: operation{code: in.Op, source: a.Type, width: uint64(max(dst.Type.Bits, a.Type.Bits)), relation: alu.Relation(in.Outcomes), scalar: true},
		sources:   [3]isa.Operand{a, b}, dst: dst, savesOld: in.Is(op.SavesExec), setsSCC: in.Is(op.WritesSCC),
	}
	if in.Is(op.ReadsSCC) {
		form.sources[2] = sccOperand
	}
	switch in.Op {
	case op.MovK:
		form.code, form.sources[0] = op.Mov, b
	case op.CSelect:
		form.code, form.sources[0], form.sources[1] = op.CndMask, b, a
	case op.CMov:
		form.code, form.sources[0], form.sources[1] = op.CndMask, dst, a
	case op.CMovK:
		form.code, form.sources[0] = op.CndMask, dst
	case op.BitSet0, op.BitSet1:
		form.sources[1] = dst
	case op.IndexingOn, op.SetIndex:
		return func(w *wave) {
			if v, t := w.read(&a, 0); uint8(v.undefined) != 0 && w.state.Exec() != 0 {
				w.report(decidesAddress, t, 1<<w.state.FirstLane())
			}
			w.define(&m0Operand, allLanes, allBits)
		}
	}
	if in.Is(op.WritesExec) {
		form.exec = maskOperand(isa.EXEC, a.Type.Bits/32)
		form.sources[1] = form.exec
	}
	if form.f = form.rule(); form.f == nil {
		return nil
	}
	return form.step
}

func (form *scalarForm) step(w *wave) {
	var result value
	var reason taint
	if w.suspects(&form.sources[0])|w.suspects(&form.sources[1])|w.suspects(&form.sources[2]) != 0 {
		var s sources
		for i := range s.values {
			s.values[i], s.taints[i] = w.read(&form.sources[i], 0)
		}
		result, reason = s.evaluate(form.f, 1<<form.width-1)
	}
	if form.setsSCC {
		flag := reason.with(when(form.isFlagUndefined(result), uint32(1)))
		flag.computed = flag.bits != 0
		w.setScalar(sccRegister, flag)
	}
	w.writeScalar(&form.dst, when(!form.savesOld, result.undefined), reason)
	w.writeScalar(&form.exec, result.undefined, reason)
}

func (o operation) isFlagUndefined(result value) bool {
	if o.carries() {
		return result.undefined>>32 != 0
	}
	return result.low(o.width).isZeroUndefined()
}

// writeScalar reports what would make EXEC undefined, as that is how lanes branch.
func (w *wave) writeScalar(o *isa.Operand, undefined uint64, reason taint) {
	if o.Kind != isa.Scalar {
		return
	}
	if undefined &= 1<<(32*uint64(o.Regs)) - 1; undefined != 0 && o.Reg&^1 == isa.EXEC {
		w.reportBranch(reason, undefined<<(32*(o.Reg&1)))
		undefined = 0
	}
	for n := range uint16(o.Regs) {
		w.setScalar(o.Reg+n, reason.with(uint32(undefined>>(32*n))))
	}
}
