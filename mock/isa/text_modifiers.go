package isa

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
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
	case in.Matrix != nil:
		return in.matrixText()
	case in.IsDPP:
		return in.encodingText() + in.DPP.text(in.target.Generation)
	}
	return in.encodingText()
}

func (in *Inst) selectionText() string {
	n, isRDNA := in.Sources(), in.target.Generation >= target.GFX10
	switch in.Op {
	case op.BitOp3:
		table := fmt.Sprintf(map[bool]string{false: "bitop3:%#x", true: "bitop3:%d"}[in.Imm <= 10], in.Imm)
		return flag(in.Imm != 0, table) + bitList("op_sel", in.OpSel, 4, 0)
	case op.SwapRows, op.SwapHalves:
		return flag(in.OpSel&2 != 0, "bound_ctrl:1") + flag(in.OpSel&1 != 0, "fi:1")
	case op.CvtScaled:
		if in.Conversion.To == op.FP4 {
			n = 3 // the byte to write takes two bits
		}
	case op.CndMask:
		return ""
	case op.PermLane16, op.PermLaneX16:
		return bitList("op_sel", in.OpSel, 2, 0)
	case op.CvtFromFP8, op.CvtFromBF8:
		return numbered("byte_sel", int32(in.OpSel&1<<1|in.OpSel>>1&1))
	case op.CvtStochasticFP8, op.CvtStochasticBF8:
		if n++; isRDNA { // the byte to write takes two bits
			return numbered("byte_sel", int32(in.OpSel>>2))
		}
	}
	if in.Operands[Dst].Regs == 0 && (in.IsDPP || in.Is(op.WritesExec)) { // a comparison
		return bitList("op_sel", in.OpSel, n, 0)
	}
	if in.Is(op.ReadsDst) && in.Op == op.Fma {
		n++
	}
	return bitList("op_sel", in.OpSel&(1<<n-1)|in.OpSel>>3<<n, n+1, 0)
}

func (in *Inst) encodingText() string {
	switch in.Encoding {
	case VOP3:
		return in.selectionText() + in.outputText()
	case VOP3P:
		return in.packedText()
	case SMEM:
		hasBoth := in.hasImm && in.Operands[Offset].Kind == Scalar && (in.Imm != 0 || in.target.Generation == target.GFX9 || in.target.Generation == target.GFX12)
		return flag(hasBoth, fmt.Sprintf("offset:%#x", in.Imm)) + flag(in.GLC, "glc") + flag(in.dlc, "dlc") + in.policyText()
	case DS:
		return in.dsOffsetText() + flag(in.GDS, "gds")
	case MUBUF:
		if !in.Has(Base) && !in.target.Has(target.ScopeBits) {
			return ""
		}
		address := flag(in.IdxEn, "idxen") + flag(in.OffEn, "offen") + numbered("offset", in.Imm)
		if in.Name == "buffer_store_lds_dword" {
			return address + " lds" + in.cacheText()
		}
		return address + in.cacheText() + flag(in.ToLDS, "lds")
	case Flat, Global, Scratch:
		return numbered("offset", in.Imm) + in.cacheText() + flag(in.ToLDS && !in.target.Has(target.ScopeBits), "lds")
	}
	return ""
}

func (in *Inst) outputText() string {
	return flag(in.Clamp, "clamp") + [...]string{"", " mul:2", " mul:4", " div:2"}[in.OMod]
}

func (in *Inst) cacheText() string {
	if in.target.Generation == target.GFX12 {
		return in.policyText()
	}
	if in.target.Has(target.ScopeBits) {
		return flag(in.GLC, "sc0") + flag(in.SLC, "nt") + flag(in.SCC, "sc1")
	}
	return flag(in.GLC, "glc") + flag(in.SLC, "slc") + flag(in.dlc, "dlc") + flag(in.SCC, "scc")
}

// policyText prints gfx12's temporal hint and scope.
func (in *Inst) policyText() string {
	const lastUse = 3
	hints := "TH_LOAD_ NT HT LU NT_RT RT_NT NT_HT"
	switch {
	case strings.Contains(in.Name, "atomic"):
		hints = "TH_ATOMIC_ RETURN NT NT_RETURN 0x4 0x5 0x6 0x7"
		if Scope(in.scope) >= ScopeAgent {
			hints = "TH_ATOMIC_ RETURN NT NT_RETURN CASCADE_RT CASCADE_RT CASCADE_NT CASCADE_NT"
		}
	case strings.Contains(in.Name, "store"):
		hints = "TH_STORE_ NT HT WB NT_RT RT_NT NT_HT NT_WB"
	}
	names, hint := strings.Fields(hints), fmt.Sprintf("%#x", in.hint)
	if Scope(in.scope) == ScopeSystem && !strings.Contains(in.Name, "atomic") {
		names[lastUse] = "BYPASS"
	}
	if int(in.hint) < len(names) {
		hint = names[0] + names[in.hint]
	}
	return flag(in.hint != 0, "th:"+hint) + flag(in.scope != 0, "scope:SCOPE_"+[...]string{"CU", "SE", "DEV", "SYS"}[in.scope])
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

func (in *Inst) dsOffsetText() string {
	switch {
	case in.HasTwoOffsets():
		return numbered("offset0", in.Imm&0xff) + numbered("offset1", in.Imm>>8)
	case in.Name == "ds_swizzle_b32" && in.Imm != 0:
		return " offset:" + swizzleText(uint16(in.Imm))
	}
	return numbered("offset", in.Imm)
}
