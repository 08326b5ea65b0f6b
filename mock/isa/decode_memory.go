package isa

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

func (d *decoder) decodeMemory() {
	f := d.format
	if d.Imm = int32(d.field(f.offset)); f.signedOffset {
		d.Imm = d.signed(f.offset)
	}
	d.GLC, d.SLC, d.SCC, d.GDS = d.flag(f.glc), d.flag(f.slc), d.flag(f.scc), d.flag(f.gds)
	d.dlc, d.scope, d.hint = d.flag(f.dlc), uint8(d.field(f.scope)), uint8(d.field(f.hint))
	d.GLC = d.GLC || d.hint&1 != 0 && d.Has(Data) && d.Op != op.Store && d.Op != op.Load
	if d.flag(f.acc) && d.target.Has(target.UnifiedAGPRs) {
		d.useAGPRs()
	}
	switch d.Encoding {
	case SMEM:
		d.decodeSMEM()
	case MUBUF:
		d.decodeMUBUF()
	case Flat, Global, Scratch:
		d.decodeFlat()
	}
}

func (d *decoder) decodeSMEM() {
	if d.target.Generation >= target.GFX10 { // it has both offsets, of which the register may be null
		d.hasImm = d.Has(Base)
		return
	}
	if d.hasImm = d.Has(Base) && d.bit(17); !d.hasImm {
		d.Imm = 0
	}
	switch {
	case !d.Has(Base):
	case d.bit(14):
		d.Operands[Offset] = scalarOperand(d.bits(57, 7), 1)
	case !d.hasImm:
		d.Operands[Offset] = scalarOperand(d.bits(32, 7), 1)
	}
}

func scalarOperand(reg uint32, regs uint8) Operand {
	return Operand{Kind: Scalar, Reg: uint16(reg), Regs: regs, Type: Type{Untyped, 32 * uint16(regs)}}
}

func (d *decoder) decodeMUBUF() {
	f := d.format
	d.OffEn, d.IdxEn, d.ToLDS = d.flag(f.offen), d.flag(f.idxen), d.flag(f.lds)
	d.setAddrRegs(uint8(d.field(f.offen) + d.field(f.idxen)))
	if d.ToLDS {
		d.Operands[Data] = Operand{}
	}
}

func (d *decoder) decodeFlat() {
	const noScratchAddress = 0x7f // on gfx10, neither a scalar nor a vector part
	f := d.format
	base := d.field(f.saddr)
	if d.Encoding != Flat && base != f.noSaddr && base != noScratchAddress {
		regs := map[Encoding]uint8{Global: 2, Scratch: 1}[d.Encoding]
		d.Operands[Base] = scalarOperand(0, regs)
		d.resolve(&d.Operands[Base], base)
	}
	if d.memory.transposes != 0 && d.WaveSize == 64 {
		d.Operands[Dst].Regs /= 2
	}
	hasVector := base == f.noSaddr
	switch d.ToLDS = d.flag(f.lds); {
	case f.sve.Bits != 0:
		d.ToLDS, hasVector = false, d.flag(f.sve)
	case d.target.Has(target.ScratchVectorBit): // in the place of the bit for LDS
		d.ToLDS, hasVector = d.memory.toLDS, d.flag(f.lds)
	}
	switch {
	case d.Encoding == Scratch && !hasVector:
		d.setAddrRegs(0)
	case d.Encoding == Global && d.Has(Base) && d.Has(Addr):
		d.setAddrRegs(1)
	}
	if d.ToLDS || d.Has(Data) && !d.GLC {
		d.Operands[Dst] = Operand{}
	}
}

func (d *decoder) setAddrRegs(regs uint8) {
	o := &d.Operands[Addr]
	o.Regs, o.Type.Bits = regs, 32*uint16(regs)
	if regs == 0 {
		*o = Operand{}
	}
}

// useAGPRs moves a memory instruction's data to the accumulation registers.
func (d *decoder) useAGPRs() {
	addrIsData := d.Op == op.GWSInit || d.Op == op.GWSBarrier || d.Op == op.GWSSemaphore
	for _, r := range []Role{Dst, Addr, Data, Data1} {
		if d.Has(r) && (r != Addr || addrIsData) {
			d.Operands[r].Reg += FirstAGPR
		}
	}
}
