package isa

import (
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

// opSelBit is the bit of OpSel that picks an operand's half.
func (r Role) opSelBit() uint8 {
	if r == Dst {
		return 3
	}
	return uint8(r - Src0)
}

// findExtension notes whether the first source's field announces a word of SDWA or DPP.
func (d *decoder) findExtension() {
	code := d.field(d.format.Operands[Src0].Field)
	if d.target.Generation >= target.GFX10 && d.hasDPP {
		d.DPP.Eights, d.DPP.FetchInactive = code == srcDPP8 || code == srcDPP8Inactive, code == srcDPP8Inactive
	}
	d.IsSDWA, d.IsDPP = d.hasSDWA && code == srcSDWA, d.hasDPP && code == srcDPP || d.DPP.Eights
	if d.IsSDWA || d.IsDPP {
		d.Size += 4
	}
}

func (d *decoder) decodeVOP3P() {
	d.Clamp = d.bit(15)
	d.OpSel, d.OpSelHi = uint8(d.bits(11, 3)), uint8(d.bits(59, 2)|d.bits(14, 1)<<2)
	d.NegLo, d.NegHi = uint8(d.bits(61, 3)), uint8(d.bits(8, 3))
}

func (d *decoder) decodeVOP3() {
	d.Clamp, d.OMod = d.bit(15), uint8(d.bits(59, 2))
	if d.HasOpSel {
		d.OpSel = uint8(d.bits(11, 4))
	}
	if d.Op == op.BitOp3 { // its truth table takes the place of the modifiers
		d.Imm, d.OMod = int32(d.bits(59, 2)<<6|d.bits(8, 3)<<3|d.bits(61, 3)), 0
		return
	}
	carryHoldsAbs := d.Operands[Carry].Regs > 0 && d.Has(Dst)
	for i := range uint8(d.Sources()) {
		d.setSign(Src0+Role(i), d.bit(61+i), d.bit(8+i) && !carryHoldsAbs)
	}
}

// setSign applies the neg and abs bits. On an integer, neg means sign extension.
func (d *decoder) setSign(r Role, neg, abs bool) {
	o := &d.Operands[r]
	if o.Type.IsFloat() || d.Op == op.CndMask || d.Op == op.Class && d.IsDPP && d.Encoding == VOP3 {
		o.Neg, o.Abs = neg, abs
	} else {
		o.Sext = neg
	}
}

func (d *decoder) decodeSDWA() {
	if d.Encoding != VOPC {
		d.Operands[Dst].Select = d.selectAt(40)
		d.Unused, d.Clamp, d.OMod = Unused(d.bits(43, 2)), d.bit(45), uint8(d.bits(46, 2))
		d.invalid = d.invalid || d.Unused > UnusedPreserve
	}
	for i := range uint8(min(d.Sources(), 2)) {
		o := &d.Operands[Src0+Role(i)]
		o.Select, o.Sext, o.Neg, o.Abs = d.selectAt(48+8*i), d.bit(51+8*i), d.bit(52+8*i), d.bit(53+8*i)
	}
}

func (d *decoder) selectAt(shift uint8) Select {
	code := d.bits(shift, 3)
	d.invalid = d.invalid || code == 7
	return Select((code + 1) % 7)
}

func (d *decoder) decodeDPP() {
	at, dpp := d.extension(), &d.DPP
	if dpp.Eights {
		dpp.Selectors, dpp.RowMask, dpp.BankMask, dpp.BoundControl = d.bits(at+8, 24), 15, 15, true
		return
	}
	dpp.Control, dpp.RowMask, dpp.BankMask = uint16(d.bits(at+8, 9)), uint8(d.bits(at+28, 4)), uint8(d.bits(at+24, 4))
	dpp.BoundControl, dpp.FetchInactive = d.bit(at+19), d.bit(at+18) && d.target.Generation >= target.GFX10
	d.invalid = d.invalid || dpp.controlText(d.target.Generation) == ""
	for i := uint8(0); int(i) < min(d.Sources(), 2) && d.format.Size == 4; i++ {
		d.setSign(Src0+Role(i), d.bit(52+2*i), d.bit(53+2*i))
	}
}
