package compute

import (
	"math/bits"
	"strings"

	"github.com/hsasan/hsasan/mock/compute/alu"
	"github.com/hsasan/hsasan/mock/isa"
)

// The instructions here reach LDS at an offset in M0, not one in a vector register.

func (w *wave) m0Offset(in *isa.Inst) uint32 { return w.S[isa.M0]&0xffff + uint32(in.Imm) }

// accessConsecutive gives each lane a dword of its own.
func (w *wave) accessConsecutive(o *op, t *transfer) {
	for lane := range alu.EachLane(w.Exec()) {
		w.accessLDS(o, t, lane, w.m0Offset(o.Inst)+4*uint32(lane))
	}
}

func unaddressedLDSHandler(in *isa.Inst) handler {
	switch {
	case in.GDS:
	case strings.Contains(in.Name, "_addtid_"):
		access, _ := in.Access()
		t := &transfer{Access: access, Part: access.Parts[0]}
		return func(w *wave, o *op) { w.accessConsecutive(o, t) }
	case in.Name == "ds_append":
		return counterHandler(in, 1)
	case in.Name == "ds_consume":
		return counterHandler(in, -1)
	}
	return nil
}

// counterHandler adds or subtracts the number of active lanes, and gives them all the old count.
func counterHandler(in *isa.Inst, sign int) handler {
	dst := in.Operands[isa.Dst]
	return func(w *wave, o *op) {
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

// loadToLDSHandler passes the data through a register that it borrows.
func loadToLDSHandler(load *transfer) handler {
	borrowed := isa.Operand{Kind: isa.Vector, Reg: isa.NumVectors - 1, Regs: 1}
	if load.Size > 4 {
		return nil
	}
	load.Result = borrowed
	store := &transfer{Access: isa.Access{Direction: isa.Store, Size: 4}, Part: isa.Part{Value: borrowed}}
	return func(w *wave, o *op) {
		saved := w.V[borrowed.Reg]
		w.accessVector(o, load)
		w.accessConsecutive(o, store)
		w.V[borrowed.Reg] = saved
	}
}
