package main

import (
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// Each role is given a register number of its own, by which the printed operand is recognised.
const roleStride = 8

const probeLiteral = 0x1234

// code is the bytes of a candidate instruction.
type code [12]byte

// with returns the code with a value added to a field.
func (c code) with(f isa.Field, value uint32) code {
	f.Set(c[:], f.In(c[:])|value)
	return c
}

func (c code) or(other code) code {
	for i := range c {
		c[i] |= other[i]
	}
	return c
}

func bitsAt(shift uint8, value uint32) code {
	return code{}.with(isa.Field{Shift: shift, Bits: min(32, 96-shift)}, value)
}
func bitAt(shift uint8) code { return bitsAt(shift, 1) }

// operandChoices returns each operand's field, naming its role's register.
func operandChoices(layout *isa.Layout) (choices []code) {
	for role, field := range layout.Operands {
		reg := uint32(role+1) * roleStride
		switch {
		case field.Bits == 0:
			continue
		case field.Bits == 9:
			reg += 256
		case field.Naming == isa.ByScalarPair, field.Naming == isa.ByVectorPair:
			reg /= 2
		case field.Naming == isa.ByScalarQuad:
			reg /= 4
		}
		choices = append(choices, code{}.with(field.Field, reg))
	}
	return choices
}

// otherChoices returns bits to set always, and groups of bits to try both set and clear, since
// an opcode may demand that a field which it does not use be zero, or that a flag be set.
func otherChoices(t *target.Target, encoding isa.Encoding) (always code, optional []code) {
	by := func(choices ...code) code { return choices[t.Generation-target.GFX9] }
	returns := by(bitAt(16), bitAt(16), bitAt(14), bitAt(52))
	noBase := by(bitsAt(48, 0x7f), bitsAt(48, 0x7d), bitsAt(48, 0x7c), bitsAt(0, 0x7c))
	switch encoding {
	case isa.SOPP:
		return always, []code{bitAt(0)}
	case isa.SOPK, isa.VOP2, isa.SOP2:
		return bitsAt(32, probeLiteral), nil
	case isa.SMEM:
		return always, []code{by(bitAt(17), code{}, code{}, code{})}
	case isa.VOP3:
		return always, []code{bitAt(14), bitAt(11), bitsAt(0, isa.EXEC)} // op_sel, and v_cmpx's result
	case isa.VOP3P:
		return always, []code{bitAt(14).or(bitsAt(59, 3))} // op_sel_hi
	case isa.VOPD:
		const firstIsMove = 8
		return bitsAt(22, firstIsMove).or(bitsAt(0, 256)).or(bitAt(56)).or(bitsAt(64, probeLiteral)), nil
	case isa.DS:
		return always, []code{by(bitAt(16), bitAt(17), bitAt(17), code{})}
	case isa.Flat:
		return by(code{}, noBase, noBase, noBase), []code{returns}
	case isa.Scratch:
		if t.Has(target.ScratchVectorBit) {
			noBase = noBase.or(by(bitAt(13), code{}, bitAt(55), bitAt(49)))
		}
		return noBase, []code{returns}
	case isa.Global:
		return noBase, []code{returns}
	case isa.MUBUF:
		return always, []code{by(bitAt(12), bitAt(12), bitAt(54), bitAt(62)), by(bitAt(16), bitAt(16), bitAt(14), bitAt(52))}
	case isa.MIMG, isa.MTBUF:
		return always, []code{by(bitAt(8), bitAt(8), bitAt(8), bitAt(22)), by(bitAt(9), bitAt(9), bitAt(9), bitAt(23))} // dmask
	}
	return always, nil
}

// candidates returns the codes to try for one opcode.
func candidates(arch isa.Arch, encoding isa.Encoding, number uint32) []code {
	layout := arch.Layout(encoding)
	base := bitsAt(0, layout.Match).with(layout.Opcode, number)
	if actual, _ := arch.EncodingOf(isa.Field{Bits: 32}.In(base[:])); actual != encoding {
		return nil
	}
	always, optional := otherChoices(arch.Target(), encoding)
	codes := []code{base.or(always)}
	for _, choice := range append(operandChoices(layout), optional...) {
		for i, count := 0, len(codes); i < count && choice != (code{}); i++ {
			codes = append(codes, codes[i].or(choice))
		}
	}
	const sdwa, dpp, wholeSource, rowShare, allRows = 0xf9, 0xfa, 0x0600, 0x015100, 0xff000000
	switch encoding {
	case isa.VOP1, isa.VOP2, isa.VOPC:
		codes = append(codes, base.or(bitsAt(0, sdwa)).or(bitsAt(32, wholeSource)),
			base.or(bitsAt(0, dpp)).or(bitsAt(32, allRows|rowShare)), base.or(bitsAt(0, dpp)).or(bitsAt(32, allRows)))
	case isa.VOP3, isa.VOP3P:
		if arch.Target().Generation >= target.GFX11 {
			plain := base.or(bitsAt(32, dpp)).or(bitsAt(64, allRows))
			codes = append(codes, plain, plain.or(bitAt(49)), plain.or(bitAt(49)).or(bitsAt(0, isa.EXEC)), plain.or(bitAt(49)).or(optional[0]))
		}
	}
	return codes
}
