package uninit

import (
	"slices"

	"github.com/hsasan/hsasan/internal/gpuevent"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// wave is what is known of one wave. It is traced while it has a taint in a register, or on the way to one.
type wave struct {
	*observer
	scratch scratchSpace
	cargoes []*cargo

	// These are set once the wave has been traced.
	*registers
	gpuevent.Wave // valid during an event
	state         *alu.Registers
	isTraced      bool

	// A load's registers change at the next step, as they may also hold what the instruction stores.
	loading      *isa.Access
	loadingLanes uint64
	arriving     []arrival
	whole        wholeArrival
}

// arrival is a taint that a load is bringing to a register.
type arrival struct {
	taint
	to   *isa.Operand
	n    uint16
	lane int
	// In the bits of checked, the register must get expected. Otherwise the memory was written at the last moment.
	checked, expected uint32
}

func (w *wave) trace(v gpuevent.Wave, on bool) {
	if on == w.isTraced {
		return
	}
	v.Trace(w.observer, on)
	if w.isTraced = on; !on {
		w.traced--
		return
	}
	if w.traced++; w.registers == nil {
		w.registers = &registers{}
	}
}

func (w *wave) end() {
	if w.registers != nil {
		w.defineAll()
	}
	w.cargoes = w.cargoes[:0]
	w.Wave, w.state, w.isTraced, w.loading, w.arriving, w.whole = nil, nil, false, nil, w.arriving[:0], wholeArrival{}
}

func (w *wave) finishLoad() {
	if a := w.loading; a != nil {
		bits := fieldBits(a.Half) | when(a.ClearsOtherHalf, allBits)
		for i := range a.Parts {
			w.define(&a.Parts[i].Result, w.loadingLanes, bits)
		}
	}
	if w.whole.load != nil {
		w.finishWhole()
	}
	for _, a := range w.arriving {
		if (w.valueOf(a.to, a.n, a.lane)^a.expected)&a.checked == 0 {
			w.set(a.to, a.n, a.lane, w.get(a.to, a.n, a.lane).join(a.taint))
		}
	}
	w.loading, w.arriving = nil, w.arriving[:0]
}

// valueOf returns what an operand's nth register holds in a lane.
func (w *wave) valueOf(o *isa.Operand, n uint16, lane int) uint32 {
	if o.Kind == isa.Vector {
		return w.state.V[o.Reg+n][lane]
	}
	return w.state.S[o.Reg+n]
}

// plan does to the taints what an instruction is about to do to the registers.
type plan func(w *wave)

var (
	sccOperand = isa.Operand{Kind: isa.Special, Reg: isa.SrcSCC, Regs: 1, Type: isa.Type{Class: isa.Unsigned, Bits: 32}}
	m0Operand  = isa.Operand{Kind: isa.Scalar, Reg: isa.M0, Regs: 1}
)

func maskOperand(reg, count uint16) isa.Operand {
	return isa.Operand{Kind: isa.Scalar, Reg: reg, Regs: uint8(count), Type: isa.Type{Class: isa.Unsigned, Bits: 32 * count}}
}

func planFor(in *isa.Inst) plan {
	var p plan
	switch access, isAccess := in.Access(); {
	case isAccess:
		p = accessPlan(in, &access)
	case in.Opaque:
	case in.Matrix != nil:
		p = matrixPlan(in)
	case in.Is(op.Jumps):
		p = jumpPlan(in)
	case alu.IsUniform(in):
		p = vectorPlan(in)
	case in.Encoding.IsScalarALU():
		p = scalarPlan(in)
	default:
		if p = lanePlan(in); p == nil && in.Encoding.IsVectorALU() {
			p = vectorPlan(in)
		}
	}
	if p == nil {
		return definingPlan(in)
	}
	return p
}

// definingPlan is for an instruction that has no rule. All that it may write counts as defined.
func definingPlan(in *isa.Inst) plan {
	if in.Opaque || in.Op == op.SwapRel || in.Op == op.MovRelSD2 || in.Is(op.ReadsAny) && !in.Is(op.Jumps) {
		return func(w *wave) { w.defineAll() }
	}
	_, writes := in.ScalarUses()
	var scalars []uint16
	for reg := range uint16(isa.NumScalars) {
		if writes.Contains(isa.ScalarsFrom(reg, 1)) {
			scalars = append(scalars, reg)
		}
	}
	if in.Is(op.WritesSCC) {
		scalars = append(scalars, sccRegister)
	}
	vectors := []isa.Operand{in.Operands[isa.Dst]}
	if in.Op == op.Swap {
		vectors = append(vectors, in.Operands[isa.Src0])
	}
	if in.Encoding.IsVectorALU() {
		for _, form := range alu.Forms(in) {
			vectors = append(vectors, form.Dst)
		}
	}
	vectors = slices.DeleteFunc(vectors, func(o isa.Operand) bool { return o.Kind != isa.Vector })
	return func(w *wave) {
		for _, reg := range scalars {
			w.setScalar(reg, taint{})
		}
		for i := range vectors {
			w.define(&vectors[i], allLanes, allBits)
		}
	}
}

func jumpPlan(in *isa.Inst) plan {
	var condition isa.Operand
	switch link := definingPlan(in); {
	case in.Is(op.ReadsSCC):
		condition = sccOperand
	case in.Is(op.ReadsVCC):
		condition = maskOperand(isa.VCC, in.MaskRegs())
	default:
		return func(w *wave) {
			w.require(&in.Operands[isa.Src0], decidesBranch)
			link(w)
		}
	}
	return func(w *wave) {
		if v, t := w.read(&condition, 0); v.isZeroUndefined() {
			w.reportBranch(t, when(condition.Kind == isa.Scalar, v.undefined))
		}
	}
}

// reportBranch takes the lanes that the taint is about, if it is a lane mask's.
func (w *wave) reportBranch(t taint, lanes uint64) {
	if exec := w.state.Exec(); lanes == 0 && exec != 0 {
		lanes = exec & -exec
	}
	if lanes != 0 {
		w.report(decidesBranch, t, lanes)
	}
}

// require reports an operand that has a taint in an active lane.
func (w *wave) require(o *isa.Operand, how use) {
	var lanes uint64
	for lane := range alu.EachLane(w.suspects(o) & w.state.Exec()) {
		lanes |= when(w.first(o, lane).bits != 0, uint64(1)<<lane)
	}
	if lanes != 0 {
		w.report(how, w.first(o, lowest(lanes)), lanes)
	}
}

// accessPlan leaves the data to the Access events that follow.
func accessPlan(in *isa.Inst, access *isa.Access) plan {
	return func(w *wave) {
		for _, role := range [...]isa.Role{isa.Addr, isa.Base, isa.Offset} {
			w.require(&in.Operands[role], decidesAddress)
		}
		if !in.ToLDS {
			w.loading, w.loadingLanes = access, w.state.Exec()
		}
	}
}
