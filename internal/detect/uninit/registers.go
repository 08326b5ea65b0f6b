package uninit

import (
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// registers holds the taints of one wave's registers.
type registers struct {
	vectors [isa.NumVectors]*[alu.WaveSize]taint // each is made when first needed, and counts only in its lanes
	lanes   [isa.NumVectors]uint64
	scalars [isa.NumScalars + 1]taint
	tainted int // how many registers have a taint
}

// sccRegister is where the scalar condition code is among the scalars.
const sccRegister = isa.NumScalars

func (r *registers) defineAll() {
	if r.tainted > 0 {
		clear(r.lanes[:])
		clear(r.scalars[:])
		r.tainted = 0
	}
}

func (r *registers) count(was, is bool) {
	switch {
	case is && !was:
		r.tainted++
	case was && !is:
		r.tainted--
	}
}

func (r *registers) setLanes(reg uint16, lanes uint64) {
	r.count(r.lanes[reg] != 0, lanes != 0)
	r.lanes[reg] = lanes
}

func (r *registers) vector(reg uint16, lane int) taint {
	if r.lanes[reg]>>lane&1 == 0 {
		return taint{}
	}
	return r.vectors[reg][lane].current()
}

func (r *registers) setVector(reg uint16, lane int, t taint) {
	if t.bits == 0 {
		r.setLanes(reg, r.lanes[reg]&^(1<<lane))
		return
	}
	r.taintsOf(reg)[lane] = t
	r.setLanes(reg, r.lanes[reg]|1<<lane)
}

func (r *registers) taintsOf(reg uint16) *[alu.WaveSize]taint {
	if r.vectors[reg] == nil {
		r.vectors[reg] = new([alu.WaveSize]taint)
	}
	return r.vectors[reg]
}

func (r *registers) setScalar(reg uint16, t taint) {
	r.count(r.scalars[reg].bits != 0, t.bits != 0)
	r.scalars[reg] = t
}

// get returns the taint of an operand's nth register in a lane.
func (r *registers) get(o *isa.Operand, n uint16, lane int) taint {
	switch {
	case o.Kind == isa.Vector:
		return r.vector(o.Reg+n, lane)
	case o.Kind == isa.Scalar:
		return r.scalars[o.Reg+n].current()
	case o.Kind == isa.Special && o.Reg == isa.SrcSCC && n == 0:
		return r.scalars[sccRegister].current()
	}
	return taint{}
}

func (r *registers) set(o *isa.Operand, n uint16, lane int, t taint) {
	switch o.Kind {
	case isa.Vector:
		r.setVector(o.Reg+n, lane, t)
	case isa.Scalar:
		r.setScalar(o.Reg+n, t)
	}
}

// first returns a taint of any of an operand's registers in a lane.
func (r *registers) first(o *isa.Operand, lane int) taint {
	for n := range uint16(o.Regs) {
		if t := r.get(o, n, lane); t.bits != 0 {
			return t
		}
	}
	return taint{}
}

// suspects returns the lanes in which an operand may have a taint.
func (r *registers) suspects(o *isa.Operand) (lanes uint64) {
	if o.Kind != isa.Vector {
		return when(r.first(o, 0).bits != 0, allLanes)
	}
	for _, tainted := range r.lanes[o.Reg:][:o.Regs] {
		lanes |= tainted
	}
	return lanes
}

const (
	allLanes = ^uint64(0)
	allBits  = ^uint32(0)
)

// define takes the taint from some bits of each of an operand's registers, in some lanes if it is a vector.
func (r *registers) define(o *isa.Operand, lanes uint64, bits uint32) {
	for reg := o.Reg; reg < o.Reg+uint16(o.Regs); reg++ {
		switch {
		case o.Kind == isa.Scalar:
			r.setScalar(reg, taint{})
		case o.Kind != isa.Vector:
		case bits == allBits:
			r.setLanes(reg, r.lanes[reg]&^lanes)
		default:
			for lane := range alu.EachLane(r.lanes[reg] & lanes) {
				old := r.vector(reg, lane)
				r.setVector(reg, lane, old.with(old.bits&^bits))
			}
		}
	}
}

// fieldBits returns the bits of a register that a selection has.
func fieldBits(s isa.Select) uint32 { return uint32(s.Field().Put(allBits)) }
