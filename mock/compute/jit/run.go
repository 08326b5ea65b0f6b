package jit

import (
	"slices"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/compute/jit/x86"
	"github.com/hsasan/hsasan/mock/isa"
)

// maxRun is the most instructions in a run.
const maxRun = 64

// In a run's loop, these count the bytes of a vector register and of a lane mask that are done.
const (
	chunkOffset = x86.BX
	maskOffset  = x86.CX
)

// collectors gather the bits of the lane masks that a run produces.
var collectors = [...]x86.Reg{x86.DX, x86.SI, x86.R8, x86.R9, x86.R10, x86.R11}

// run is consecutive vector instructions, fused into one loop over chunks of the wave. Values pass between them in host
// registers, and only a register's last value is stored, if anything will read it. Scalar instructions among them
// are moved to before the loop or after it.
type run struct {
	*builder
	vectors    []vectorState // of the registers that it has touched
	masks      []laneMask
	operations [2]operation // of the current instruction
	refused    bool         // the current instruction needs something that is not translated

	guards                            []value // the lanes whose operands are not covered
	isHopeful, mustCheck, cannotCheck bool

	before, after []int // scalar instructions
	// The scalar registers that the loop uses, and that the instructions after it do.
	reads, writes, laterReads, laterWrites scalarSet

	live    liveSet // after the run
	partial bool    // on AVX2, the code being emitted is for when some lanes are inactive
}

type vectorState struct {
	reg            uint16
	holds          value // by now
	loaded, stored value // the nodes that do so
}

// laneMask is a mask that is bound for scalar registers.
type laneMask struct {
	reg uint16
	value
	isUnsure bool // see guard.go
}

// newRun returns the translator's one run, emptied. It should be released.
func (t *translator) newRun() *run {
	r := &t.currentRun
	*r = run{builder: t.newBuilder(), vectors: r.vectors[:0], masks: r.masks[:0], guards: r.guards[:0], before: r.before[:0], after: r.after[:0]}
	return r
}

// vectorRun translates as many instructions from first as it can, and returns how many.
func (t *translator) vectorRun(first int) int {
	r, end := t.gatherRun(first, true)
	needsGuards := end > first && r.needsGuards()
	if needsGuards && r.cannotCheck {
		r.release()
		r, end = t.gatherRun(first, false)
	}
	defer r.release()
	if end == first {
		return 0
	}
	t.name("vector arithmetic")
	leader := t.code[first].Inst
	if reg, ok := t.stagedRegister(leader); ok {
		t.name("vector arithmetic across lanes")
		t.stage(leader, reg)
	}
	if needsGuards && len(r.guards) > 0 {
		r.checkGuards(first)
	}
	for _, i := range r.before {
		t.scalar(i)()
	}
	for _, s := range r.vectors {
		r.nodes[s.stored].hasEffect = r.isKept(s)
	}
	r.loop()
	for i, m := range r.masks {
		t.Do(x86.Store, t.maskSize(), collectors[i], scalarAt(m.reg))
	}
	for _, i := range r.after {
		t.scalar(i)()
	}
	return end - first
}

// gatherRun returns a run that has emitted nothing yet, and where it ends.
func (t *translator) gatherRun(first int, isHopeful bool) (r *run, end int) {
	r = t.newRun()
	if r.isHopeful = isHopeful; !r.addVector(t.code[first].Inst) {
		return r, first
	}
	for end = first + 1; end-first < maxRun && t.follows(end) && r.canGrow() && r.absorb(end); {
		end++
	}
	r.live = t.liveAfter(end - 1)
	r.dropDeadMasks()
	return r, end
}

// canGrow reports whether there is room for an instruction's masks, and the active lanes are still the same.
func (r *run) canGrow() bool { return len(r.masks)+2 <= len(collectors) && r.pendingMask(isa.EXEC) < 0 }

// absorb adds an instruction, unless it has to see the whole wave's state first.
func (r *run) absorb(i int) bool {
	in := r.code[i].Inst
	switch _, isStaged := r.stagedRegister(in); {
	case in.HasNoEffect():
		return true
	case isStaged, in.Matrix != nil, alu.IsUniform(in):
		return false
	case in.Encoding.IsScalarALU():
		return r.addScalar(i)
	}
	return (in.Encoding.IsVectorALU() || isShuffle(in)) && r.addVector(in)
}

func (r *run) addVector(in *isa.Inst) bool {
	reads, writes := in.ScalarUses()
	if union(reads, writes).Overlaps(r.laterWrites) || writes.Overlaps(r.laterReads) || in.WritesExec() && len(r.after) > 0 || !r.lower(in) {
		return false
	}
	r.reads, r.writes = union(r.reads, reads), union(r.writes, writes)
	return true
}

func (r *run) addScalar(i int) bool {
	in := r.code[i].Inst
	if in.Encoding == isa.SOPP || in.WritesExec() || r.scalar(i) == nil {
		return false
	}
	reads, writes := scalarUses(in)
	if len(r.after) == 0 && !union(reads, writes).Overlaps(r.writes) && !writes.Overlaps(r.reads) {
		r.before = append(r.before, i)
		return true
	}
	r.after, r.laterReads, r.laterWrites = append(r.after, i), union(r.laterReads, reads), union(r.laterWrites, writes)
	return true
}

func (r *run) dropDeadMasks() {
	needed := union(union(without(r.live.scalars, r.laterWrites), r.laterReads), isa.ScalarsFrom(isa.EXEC, 1))
	r.masks = slices.DeleteFunc(r.masks, func(m laneMask) bool { return !needed.Overlaps(isa.ScalarsFrom(m.reg, r.maskRegs())) })
	if r.pendingMask(isa.EXEC) >= 0 { // the results are for the lanes that were active before
		(&uses{enables: true, disables: true}).before(&r.live)
	}
}

func (r *run) isKept(s vectorState) bool { return s.stored != 0 && r.live.active.has(s.reg) }

// merges reports whether some result must leave the inactive lanes as they are.
func (r *run) merges() bool {
	return slices.ContainsFunc(r.vectors, func(s vectorState) bool { return r.nodes[s.stored].hasEffect && r.live.inactive.has(s.reg) })
}

// loop emits the run, leaving its masks in the collectors, and the flags set by the last.
func (r *run) loop() {
	for i, m := range r.masks {
		r.collect(m.value, func() { r.Do(x86.Or, x86.Quad, collectors[i], x86.AX.Direct()) })
		r.Set(collectors[i], 0)
	}
	switch size, merges := r.plan(), r.merges(); {
	case size == 0:
	case merges && r.width != 64:
		partial, done := r.NewLabel(), r.NewLabel()
		r.compareMask(scalarAt(isa.EXEC), allLanes)
		r.JumpIf(x86.NotEqual, partial)
		r.emitChunks(size, false, false)
		r.Jump(done)
		r.Bind(partial)
		r.emitChunks(size, true, true)
		r.Bind(done)
	default:
		r.emitChunks(size, merges, true)
	}
	for i := range r.masks {
		r.withExec(x86.And, collectors[i])
	}
}

// emitChunks unrolls a short run, and has a long one skip the chunks that have no active lane.
// A small function can afford more, as the CPU keeps all of it decoded.
func (r *run) emitChunks(size int, partial, mayBeIdle bool) {
	const worthSkipping = 12
	unrolledNodes, chunks := 40, r.waveBytes()/int(r.width)
	if len(r.code) <= 2*SectionSize {
		unrolledNodes = 160
	}
	r.partial = partial
	if chunks > 2 { // a long run needs its registers more
		defer r.hoist(max(r.registers/2-size/16-1, 0))()
	}
	if size*chunks <= unrolledNodes {
		for r.chunk = range chunks {
			r.emitChunk(false)
		}
		return
	}
	r.Do(x86.Xor, x86.Long, chunkOffset, chunkOffset.Direct())
	r.Do(x86.Xor, x86.Long, maskOffset, maskOffset.Direct())
	top := r.Here()
	r.chunk = inLoop
	r.emitChunk(mayBeIdle && size >= worthSkipping)
	r.Immediate(x86.Add, x86.Long, maskOffset.Direct(), int32(r.width/32))
	r.Immediate(x86.Add, x86.Long, chunkOffset.Direct(), int32(r.width))
	r.Immediate(x86.Compare, x86.Long, maskOffset.Direct(), int32(r.maskSize()))
	r.JumpIf(x86.NotEqual, top)
}

func (r *run) emitChunk(skipsIdle bool) {
	exec, done := r.at(scalarAt(isa.EXEC), byBits), r.NewLabel()
	if skipsIdle {
		if r.width == 64 {
			r.Immediate(x86.Compare, x86.Word, exec, 0)
		} else {
			r.CompareByte(exec, 0)
		}
		r.JumpIf(x86.Equal, done)
	}
	switch {
	case r.partial && r.width == 64:
		r.LoadMask(activeMask, exec)
	case r.partial:
		r.BitsToMask(r.width, activeLanes, exec)
	}
	r.emit()
	r.Bind(done)
	for i := range r.masks {
		r.Shift(x86.RotateRight, r.maskSize(), collectors[i], int(r.width/4))
	}
}

func (r *run) state(reg uint16) *vectorState {
	for i := range r.vectors {
		if r.vectors[i].reg == reg {
			return &r.vectors[i]
		}
	}
	r.vectors = append(r.vectors, vectorState{reg: reg})
	return &r.vectors[len(r.vectors)-1]
}

func (r *run) vector(reg uint16) value {
	s := r.state(reg)
	if s.holds == 0 {
		s.loaded = r.append(node{form: loading, op: x86.MOVUPS, from: vectorAt(reg), stride: byLanes, stableUntil: forever})
		s.holds = s.loaded
	}
	return s.holds
}

// setVector writes a register, by a node that has no effect until the run is whole.
// Until it is stored, its inactive lanes hold rubbish that nothing can see.
func (r *run) setVector(reg uint16, v value) {
	s := r.state(reg)
	s.holds, s.stored = v, r.append(node{args: arguments{v}, emit: func(_ x86.Vec, args registers) { r.storeVector(reg, args[0]) }})
	if s.loaded != 0 {
		r.nodes[s.loaded].stableUntil = s.stored
	}
}

func (r *run) storeVector(reg uint16, v x86.Vec) {
	place := r.at(vectorAt(reg), byLanes)
	switch {
	case !r.partial || !r.live.inactive.has(reg):
		r.StoreVector(r.width, place, v)
	case r.width == 64:
		r.Merging(x86.MOVUPSTo, activeMask, v, 0, place)
	default:
		r.LoadVector(r.width, temporary, place)
		r.Select(r.width, temporary, activeLanes, v, temporary)
		r.StoreVector(r.width, place, temporary)
	}
}

func (r *run) pendingMask(reg uint16) int {
	return slices.IndexFunc(r.masks, func(m laneMask) bool { return m.reg == reg&^(r.maskRegs()-1) })
}

func (r *run) mask(o isa.Operand) value {
	switch {
	case o.Kind == isa.Constant && o.Value+1 <= 1:
		return r.constant(uint32(o.Value))
	case o.Kind != isa.Scalar || o.Reg%r.maskRegs() != 0:
		return r.refuse()
	case r.pendingMask(o.Reg) >= 0:
		r.mustCheck = r.mustCheck || r.masks[r.pendingMask(o.Reg)].isUnsure
		return r.masks[r.pendingMask(o.Reg)].value
	}
	return r.scalarMask(o.Reg)
}

// scalarMask returns a mask as it is when the loop starts.
func (r *run) scalarMask(reg uint16) value {
	e := expression{op: x86.BROADCASTB, immediate: int(reg)}
	if r.known[e] == 0 {
		r.known[e] = r.maskOf(scalarAt(reg), byBits)
	}
	return r.known[e]
}

func (r *run) setMask(m laneMask) {
	if i := r.pendingMask(m.reg); i >= 0 {
		r.masks[i] = m
	} else {
		r.masks = append(r.masks, m)
	}
}

// dword returns one register's worth of an operand.
func (r *run) dword(o isa.Operand, n uint16) value {
	switch o = withoutApertures(o); {
	case o.Kind == isa.Vector:
		return r.vector(o.Reg + n)
	case o.Kind == isa.Constant:
		return r.constant(uint32(o.Value >> (32 * n)))
	case o.Kind == isa.Scalar && r.pendingMask(o.Reg+n) < 0:
		return r.intern(expression{op: x86.BROADCASTD, immediate: int(o.Reg + n)},
			node{form: loading, op: x86.BROADCASTD, from: scalarAt(o.Reg + n), stableUntil: forever})
	}
	return r.refuse()
}

// perLane returns a constant that may differ over the whole wave.
func (r *run) perLane(f func(lane int) uint32) value {
	var table alu.Lanes
	lanes, repeats, ones := int(r.width/4), true, uint32(0)
	for lane := range r.WaveSize {
		table[lane] = f(lane)
		repeats, ones = repeats && table[lane] == table[lane%lanes], ones|table[lane]
	}
	if repeats {
		return r.table(func(i uint32) uint32 { return table[i] })
	}
	label := r.Constant(table[:r.WaveSize])
	return r.clearing(r.once(expression{op: x86.MOVUPS, immediate: int(label)}, false, func(dst x86.Vec, _ registers) {
		from := label.At()
		if r.chunk == inLoop {
			r.Do(x86.LoadAddress, x86.Quad, x86.AX, from)
			from = x86.AX.At(0)
		}
		r.LoadVector(r.width, dst, r.at(from, byLanes))
	}), ^ones)
}

// refuse gives up on the current instruction, and returns a value to carry on with.
func (r *run) refuse() value {
	r.refused = true
	return r.constant(0)
}
