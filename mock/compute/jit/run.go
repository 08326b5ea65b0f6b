package jit

import (
	"slices"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// maxRun is the most instructions in a run.
const maxRun = 32

// In a run's loop, these count the bytes of a vector register and of a lane mask that are done.
const (
	chunkOffset = x86.BX
	maskOffset  = x86.CX
)

// collectors gather the bits of the lane masks that a run produces.
var collectors = [...]x86.Reg{x86.DX, x86.SI, x86.R8, x86.R9, x86.R10, x86.R11}

// run is consecutive vector instructions, fused into one loop over chunks of the wave.
// Values pass between them in host registers, and only a register's last value is stored.
type run struct {
	*builder
	vectors map[uint16]value // what each vector register holds by now
	stores  map[uint16]value // the node that stores it
	masks   []laneMask
	partial bool // the code being emitted is for when some lanes are inactive
	refused bool // the current instruction needs something that is not translated
}

// laneMask is a mask that is bound for a pair of scalar registers.
type laneMask struct {
	pair uint16
	value
}

func (t *translator) newRun() *run {
	return &run{builder: t.newBuilder(), vectors: map[uint16]value{}, stores: map[uint16]value{}}
}

// vectorRun translates as many instructions from first as it can, and returns how many.
func (t *translator) vectorRun(first int) int {
	r, leader := t.newRun(), t.code[first].Inst
	if !r.lower(leader) {
		return 0
	}
	if reg, ok := shuffledRegister(leader); ok {
		t.offer(reg)
	}
	t.guard(first)
	end := first + 1
	for end-first < maxRun && t.follows(end) && len(r.masks) < len(collectors) && r.absorb(t.code[end].Inst) {
		end++
	}
	r.masks = slices.DeleteFunc(r.masks, func(m laneMask) bool { return !t.mayRead(t.code[end-1].Next, m.pair) })
	r.loop()
	for i, m := range r.masks {
		t.Do(x86.Store, x86.Quad, collectors[i], scalarAt(m.pair))
	}
	return end - first
}

// absorb adds an instruction, unless it has to see the whole wave's state first.
func (r *run) absorb(in *isa.Inst) bool {
	_, shuffles := shuffledRegister(in)
	return in.HasNoEffect() || in.Encoding.IsVectorALU() && !shuffles && guardFor(in) == nil && r.lower(in)
}

// guard hands an instruction back if an active lane has operands that its translation does not cover.
func (t *translator) guard(i int) {
	isUnusual := guardFor(t.code[i].Inst)
	if isUnusual == nil {
		return
	}
	r := t.newRun()
	r.masks = []laneMask{{value: isUnusual(r.operation(t.code[i].Inst, &alu.Regularize(t.code[i].Inst)[0]))}}
	r.loop()
	t.Do(x86.Test, x86.Quad, collectors[0], collectors[0].Direct())
	t.JumpIf(x86.NotEqual, t.handBack(i))
}

// loop emits the run, leaving its masks in the collectors.
func (r *run) loop() {
	for i, m := range r.masks {
		r.effect(m.value, func(v x86.Vec) {
			r.MaskToBits(r.width, x86.AX, v)
			r.Do(x86.Or, x86.Quad, collectors[i], x86.AX.Direct())
			r.Shift(x86.RotateRight, x86.Quad, collectors[i], int(r.width/4))
		})
		r.Set(collectors[i], 0)
	}
	r.Set(chunkOffset, 0)
	r.Set(maskOffset, 0)
	if len(r.stores) > 0 {
		done := r.NewLabel()
		r.Immediate(x86.Compare, x86.Quad, scalarAt(isa.EXEC), -1)
		r.JumpIf(x86.NotEqual, r.outOfLine(func() { r.emitLoop(true); r.Jump(done) }))
		r.emitLoop(false)
		r.Bind(done)
	} else {
		r.emitLoop(false)
	}
	for i := range r.masks {
		r.Do(x86.And, x86.Quad, collectors[i], scalarAt(isa.EXEC))
	}
}

func (r *run) emitLoop(partial bool) {
	r.partial = partial
	top := r.Here()
	if partial {
		r.BitsToMask(r.width, activeLanes, scalarAt(isa.EXEC).Indexed(maskOffset, 1))
	}
	r.emit()
	r.Immediate(x86.Add, x86.Long, maskOffset.Direct(), int32(r.width/32))
	r.Immediate(x86.Add, x86.Long, chunkOffset.Direct(), int32(r.width))
	r.Immediate(x86.Compare, x86.Long, chunkOffset.Direct(), int32(lanesBytes))
	r.JumpIf(x86.NotEqual, top)
}

func (r *run) vector(reg uint16) value {
	if r.vectors[reg] == 0 {
		r.vectors[reg] = r.load(vectorAt(reg).Indexed(chunkOffset, 1))
	}
	return r.vectors[reg]
}

// setVector writes a register. Until it is stored, its inactive lanes hold rubbish that nothing can see.
func (r *run) setVector(reg uint16, v value) {
	r.nodes[r.stores[reg]].hasEffect = false
	r.vectors[reg] = v
	r.stores[reg] = r.effect(v, func(v x86.Vec) {
		place := vectorAt(reg).Indexed(chunkOffset, 1)
		if r.partial {
			r.LoadVector(r.width, temporary, place)
			r.Select(r.width, temporary, activeLanes, v, temporary)
			v = temporary
		}
		r.StoreVector(r.width, place, v)
	})
}

func (r *run) pendingMask(reg uint16) int {
	return slices.IndexFunc(r.masks, func(m laneMask) bool { return m.pair == reg&^1 })
}

func (r *run) mask(o isa.Operand) value {
	switch {
	case o.Kind == isa.Constant && o.Value+1 <= 1:
		return r.constant(uint32(o.Value))
	case o.Kind != isa.Scalar || o.Reg%2 != 0:
		return r.refuse()
	case r.pendingMask(o.Reg) >= 0:
		return r.masks[r.pendingMask(o.Reg)].value
	}
	return r.maskOf(scalarAt(o.Reg).Indexed(maskOffset, 1))
}

func (r *run) setMask(pair uint16, v value) {
	if i := r.pendingMask(pair); i >= 0 {
		r.masks[i].value = v
	} else {
		r.masks = append(r.masks, laneMask{pair, v})
	}
}

// dword returns one register's worth of an operand.
func (r *run) dword(o isa.Operand, n uint16) value {
	switch {
	case o.Kind == isa.Vector:
		return r.vector(o.Reg + n)
	case o.Kind == isa.Constant:
		return r.constant(uint32(o.Value >> (32 * n)))
	case o.Kind == isa.Scalar && r.pendingMask(o.Reg+n) < 0:
		return r.broadcast(scalarAt(o.Reg + n))
	}
	return r.refuse()
}

// perLane returns a constant that differs over the whole wave.
func (r *run) perLane(f func(lane int) uint32) value {
	return r.leaf(func(dst x86.Vec) {
		var table alu.Lanes
		for lane := range table {
			table[lane] = f(lane)
		}
		r.Do(x86.LoadAddress, x86.Quad, x86.AX, r.Constant(table[:]).At())
		r.LoadVector(r.width, dst, x86.AX.At(0).Indexed(chunkOffset, 1))
	})
}

// refuse gives up on the current instruction, and returns a value to carry on with.
func (r *run) refuse() value {
	r.refused = true
	return r.constant(0)
}
