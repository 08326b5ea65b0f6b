package compute

import (
	"math/bits"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// The instructions here reach LDS at an offset in M0, not one in a vector register.

func (w *wave) m0Offset(in *isa.Inst) uint32 {
	return w.S[isa.M0]&m0Bits(w.group.target) + uint32(in.Imm)
}

// m0Bits are those that can reach all of LDS.
func m0Bits(t *target.Target) uint32 { return 1<<bits.Len32(t.LDSBytes-1) - 1 }

// accessConsecutive gives each lane a dword of its own, or four if it needs more.
func (w *wave) accessConsecutive(o *instruction, t *transfer) {
	for lane := range alu.EachLane(w.Exec()) {
		w.accessLDS(o, t, lane, w.m0Offset(o.Inst)+consecutiveStride(t.Size)*uint32(lane))
	}
}

func consecutiveStride(size uint32) uint32 { return uint32(choose(size > 4, 16, 4)) }

func unaddressedLDSHandler(in *isa.Inst) handler {
	switch {
	case in.GDS:
	case in.Encoding == isa.DS && (in.Op == op.Load || in.Op == op.Store) && !in.Has(isa.Addr):
		access, _ := in.Access()
		t := &transfer{Access: access, Part: access.Parts[0]}
		return func(w *wave, o *instruction) { w.accessConsecutive(o, t) }
	case in.Op == op.Append:
		return counterHandler(in, 1)
	case in.Op == op.Consume:
		return counterHandler(in, -1)
	}
	return nil
}

// counterHandler adds or subtracts the number of active lanes, and gives them all the old count.
func counterHandler(in *isa.Inst, sign int) handler {
	dst := in.Operands[isa.Dst]
	return func(w *wave, o *instruction) {
		if w.Exec() == 0 {
			return
		}
		t := transfer{Access: isa.Access{Direction: isa.Update, Size: 4}, combine: combiners()["add"]}
		t.Result, t.Value = dst, isa.Operand{Kind: isa.Constant, Value: uint64(sign * bits.OnesCount64(w.Exec()))}
		w.accessLDS(o, &t, w.FirstLane(), w.m0Offset(in))
		for lane := range alu.EachLane(w.Exec()) {
			w.SetLane(&dst, lane, w.Lane(&dst, w.FirstLane()))
		}
	}
}

// loadToLDSHandler passes the data through registers that it borrows.
func loadToLDSHandler(load *transfer) handler {
	const most = 4
	store := &transfer{Access: isa.Access{Direction: isa.Store, Size: max(load.Size, 4)}}
	load.Result = isa.Operand{Kind: isa.Vector, Reg: isa.NumVectors - most, Regs: uint8(store.Size / 4)}
	store.Value = load.Result
	return func(w *wave, o *instruction) {
		borrowed := (*[most]alu.Lanes)(w.V[load.Result.Reg:])
		saved := *borrowed
		w.accessVector(o, load)
		w.accessConsecutive(o, store)
		*borrowed = saved
	}
}

// transpose follows a transposing load.
func (w *wave) transpose(t isa.Transposition, result isa.Operand) {
	var moved [4]alu.Lanes
	regs := w.V[result.Reg:][:result.Regs]
	for lane := range w.group.waveSize {
		for n := range t.PerLane {
			from := n * t.Bits
			toLane, to := t.Destination(lane, n)
			moved[to/32][toLane] |= regs[from/32][lane] >> (from % 32) & (1<<t.Bits - 1) << (to % 32)
		}
	}
	for lane := range alu.EachLane(w.Exec()) {
		for i := range regs {
			regs[i][lane] = moved[i][lane]
		}
	}
}
