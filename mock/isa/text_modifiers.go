package isa

import (
	"fmt"
	"strings"
)

// flag returns text after a space if set, and otherwise nothing.
func flag(set bool, text string) string {
	if set {
		return " " + text
	}
	return ""
}

func numbered(name string, value int32) string {
	return flag(value != 0, fmt.Sprintf("%s:%d", name, value))
}

func (in *Inst) modifierText() string {
	switch {
	case in.IsSDWA:
		return in.outputText() + in.sdwaText()
	case in.IsDPP:
		return fmt.Sprintf(" %s row_mask:%#x bank_mask:%#x", in.DPP.controlText(), in.DPP.RowMask, in.DPP.BankMask) +
			flag(in.DPP.BoundControl, "bound_ctrl:1")
	}
	switch in.Encoding {
	case VOP3:
		n := in.Sources()
		if strings.HasPrefix(in.Name, "v_cvt_sr_") {
			n++ // the byte to write takes two bits
		}
		return bitList("op_sel", in.OpSel&(1<<n-1)|in.OpSel>>3<<n, n+1, 0) + in.outputText()
	case VOP3P:
		return in.packedText()
	case SMEM:
		return flag(in.hasImm && in.Has(Offset), fmt.Sprintf("offset:%#x", in.Imm)) + flag(in.GLC, "glc")
	case DS:
		return in.dsOffsetText() + flag(in.GDS, "gds")
	case MUBUF:
		if !in.Has(Base) && in.arch != GFX942 {
			return ""
		}
		address := flag(in.IdxEn, "idxen") + flag(in.OffEn, "offen") + numbered("offset", in.Imm)
		if in.Name == "buffer_store_lds_dword" {
			return address + " lds" + in.cacheText()
		}
		return address + in.cacheText() + flag(in.ToLDS, "lds")
	case Flat, Global, Scratch:
		return numbered("offset", in.Imm) + in.cacheText() + flag(in.ToLDS && in.arch != GFX942, "lds")
	}
	return ""
}

func (in *Inst) outputText() string {
	return flag(in.Clamp, "clamp") + [...]string{"", " mul:2", " mul:4", " div:2"}[in.OMod]
}

func (in *Inst) cacheText() string {
	if in.arch == GFX942 {
		return flag(in.GLC, "sc0") + flag(in.SLC, "nt") + flag(in.SCC, "sc1")
	}
	return flag(in.GLC, "glc") + flag(in.SLC, "slc") + flag(in.SCC, "scc")
}

// bitList prints the low count bits of value, unless they are the usual ones.
func bitList(name string, value uint8, count int, usual uint8) string {
	digits := make([]string, count)
	for i := range digits {
		digits[i] = fmt.Sprint(value >> i & 1)
	}
	return flag((value^usual)&(1<<count-1) != 0, name+":["+strings.Join(digits, ",")+"]")
}

func (in *Inst) packedText() string {
	if strings.HasPrefix(in.Name, "v_accvgpr") {
		return ""
	}
	n := in.Sources()
	text := bitList("op_sel", in.OpSel, n, 0)
	if in.IsMix() {
		return text + bitList("op_sel_hi", in.OpSelHi, n, 0) + in.outputText()
	}
	return text + bitList("op_sel_hi", in.OpSelHi, n, 7) +
		bitList("neg_lo", in.NegLo, n, 0) + bitList("neg_hi", in.NegHi, n, 0) + in.outputText()
}

func (in *Inst) sdwaText() string {
	parts := [...]string{"DWORD", "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1"}
	// The conversions from fp8 and bf8 always write the whole destination.
	unused := [...]string{"PAD", "SEXT", "PRESERVE"}[in.Unused]
	return flag(in.Has(Dst) && !strings.HasSuffix(in.Name, "8"), "dst_sel:"+parts[in.Operands[Dst].Select]+" dst_unused:UNUSED_"+unused) +
		flag(in.Has(Src0), "src0_sel:"+parts[in.Operands[Src0].Select]) +
		flag(in.Has(Src1), "src1_sel:"+parts[in.Operands[Src1].Select])
}

// The values of DPP.Control above the quad permutations. Row controls add a count from 1 to 15.
const (
	RowShiftLeft    = 0x100
	RowShiftRight   = 0x110
	RowRotateRight  = 0x120
	WaveShiftLeft   = 0x130
	WaveRotateLeft  = 0x134
	WaveShiftRight  = 0x138
	WaveRotateRight = 0x13c
	RowMirror       = 0x140
	RowHalfMirror   = 0x141
	RowBroadcast15  = 0x142
	RowBroadcast31  = 0x143
	RowNewBroadcast = 0x150
)

// controlText returns "" for a control that means nothing.
func (d DPP) controlText() string {
	c, count := d.Control, d.Control&15
	switch {
	case c < RowShiftLeft:
		return fmt.Sprintf("quad_perm:[%d,%d,%d,%d]", c&3, c>>2&3, c>>4&3, c>>6)
	case c < WaveShiftLeft && count != 0:
		return fmt.Sprintf("row_%s:%d", [...]string{"shl", "shr", "ror"}[c>>4&3], count)
	case c >= WaveShiftLeft && c <= WaveRotateRight && c%4 == 0:
		return "wave_" + [...]string{"shl", "rol", "shr", "ror"}[count/4] + ":1"
	case c >= RowMirror && c <= RowBroadcast31:
		return "row_" + [...]string{"mirror", "half_mirror", "bcast:15", "bcast:31"}[count]
	case c-count == RowNewBroadcast:
		return fmt.Sprintf("row_newbcast:%d", count)
	}
	return ""
}

// HasTwoOffsets reports whether a DS instruction's Imm holds two 8-bit offsets.
func (op *Opcode) HasTwoOffsets() bool {
	verb, _, _ := strings.Cut(strings.TrimPrefix(op.Name, "ds_"), "_")
	return verb == "read2" || verb == "write2" || verb == "wrxchg2" || strings.HasSuffix(verb, "2st64")
}

func (in *Inst) dsOffsetText() string {
	switch {
	case in.HasTwoOffsets():
		return numbered("offset0", in.Imm&0xff) + numbered("offset1", in.Imm>>8)
	case in.Name == "ds_swizzle_b32" && in.Imm != 0:
		return " offset:" + swizzleText(uint16(in.Imm))
	}
	return numbered("offset", in.Imm)
}
