package isa

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/target"
)

// immediateText prints the immediate of a scalar instruction, whose meaning depends on the opcode.
func (in *Inst) immediateText() string {
	imm := uint16(in.Imm)
	switch name := in.Name; {
	case name == "s_waitcnt":
		return waitText(in.target.Generation, imm)
	case name == "s_waitcnt_depctr", name == "s_wait_alu":
		return dependencyText(imm)
	case name == "s_delay_alu":
		return delayText(imm)
	case strings.HasPrefix(name, "s_sendmsg"):
		return messageText(in.target.Generation, imm)
	case strings.Contains(name, "etreg"):
		return hardwareRegisterText(in.target, imm)
	case strings.HasPrefix(name, "s_set_gpr_idx"):
		return indexModeText(imm)
	case name == "s_version":
		return versionText(imm)
	case strings.HasPrefix(name, "s_wait_"), strings.Contains(name, "prefetch"), name == "s_clause", name == "s_round_mode", name == "s_ttracedata_imm":
		return fmt.Sprintf("%#x", imm)
	case strings.HasPrefix(name, "s_subvector"):
		return fmt.Sprint(imm)
	case name == "s_endpgm" && imm == 0:
		return ""
	case name == "s_endpgm", name == "s_call_b64", strings.Contains(name, "branch"), in.Encoding != SOPK && imm <= 64:
		return fmt.Sprint(imm)
	}
	return fmt.Sprintf("%#x", imm)
}

// counter is a named field of an immediate. With all its bits set, nothing waits for it.
type counter struct {
	name         string
	value, limit uint32
}

func counterAt(name string, imm uint16, f Field) counter {
	return counter{name, f.Get(uint64(imm)), 1<<f.Bits - 1}
}

// countersText prints those that are waited for, or all if none is.
func countersText(counters ...counter) (text string) {
	waits := slices.ContainsFunc(counters, func(c counter) bool { return c.value != c.limit })
	for _, c := range counters {
		text += flag(c.value != c.limit || !waits, fmt.Sprintf("%s(%d)", c.name, c.value))
	}
	return text[1:]
}

func waitText(g target.Generation, imm uint16) string {
	if g >= target.GFX11 {
		return countersText(counterAt("vmcnt", imm, Field{10, 6}), counterAt("expcnt", imm, Field{0, 3}), counterAt("lgkmcnt", imm, Field{4, 6}))
	}
	scalar := Field{8, 4}
	if g == target.GFX10 {
		scalar.Bits = 6
	}
	return countersText(counter{"vmcnt", uint32(imm&15 | imm>>14<<4), 63}, counterAt("expcnt", imm, Field{4, 3}), counterAt("lgkmcnt", imm, scalar))
}

func dependencyText(imm uint16) string {
	const unused = 0x60
	if imm&unused != 0 {
		return fmt.Sprintf("%#x", imm)
	}
	at := func(name string, shift, bits uint8) counter {
		return counterAt("depctr_"+name, imm, Field{shift, bits})
	}
	return countersText(at("hold_cnt", 7, 1), at("sa_sdst", 0, 1), at("va_vdst", 12, 4), at("va_sdst", 9, 3),
		at("va_ssrc", 8, 1), at("va_vcc", 1, 1), at("vm_vsrc", 2, 3))
}

func versionText(imm uint16) string {
	const unused = 0x1f00
	if imm&unused != 0 {
		return fmt.Sprintf("%#x", imm)
	}
	text := fmt.Sprint(imm & 0xff)
	if name := nth("GFX7 GFX8 GFX9 - GFX10 - GFX11 - - GFX12", int(imm&0xff)); name != "" {
		text = "UC_VERSION_" + name
	}
	for i, name := range []string{"W64", "W32", "MDP"} {
		if imm>>(13+i)&1 != 0 {
			if strings.Contains(text, "|") {
				text = "(" + text + ")"
			}
			text += "|UC_VERSION_" + name + "_BIT"
		}
	}
	return text
}

func delayText(imm uint16) string {
	const causes = "VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 FMA_ACCUM_CYCLE_1 " +
		"SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3"
	var parts []string
	add := func(name string, value uint16, names string) {
		if value != 0 {
			parts = append(parts, name+"("+cmp.Or(nth("- "+names, int(value)), "invalid")+")")
		}
	}
	add("instid0", imm&15, causes)
	add("instskip", imm>>4&7, "NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4")
	add("instid1", imm>>7&15, causes)
	return cmp.Or(strings.Join(parts, " | "), "0")
}

// nth returns a word of a list, or nothing if it is a dash or the list is too short.
func nth(list string, n int) string {
	if words := strings.Fields(list); n >= 0 && n < len(words) && words[n] != "-" {
		return words[n]
	}
	return ""
}

// messageText names the messages that take no operation; the others belong to graphics.
func messageText(g target.Generation, imm uint16) string {
	const gfx9 = "- INTERRUPT - - SAVEWAVE STALL_WAVE_GEN HALT_WAVES ORDERED_PS_DONE EARLY_PRIM_DEALLOC GS_ALLOC_REQ GET_DOORBELL"
	const returning = "RTN_GET_DOORBELL RTN_GET_DDID RTN_GET_TMA RTN_GET_REALTIME RTN_SAVE_WAVE RTN_GET_TBA RTN_GET_TBA_TO_PC"
	names := [...][2]string{
		{gfx9}, {gfx9 + " GET_DDID"},
		{"- INTERRUPT HS_TESSFACTOR DEALLOC_VGPRS - STALL_WAVE_GEN HALT_WAVES - - GS_ALLOC_REQ", returning},
		{"- INTERRUPT HS_TESSFACTOR DEALLOC_VGPRS - - - - - GS_ALLOC_REQ", returning + " RTN_GET_SE_AID_ID"},
	}[g-target.GFX9]
	switch name := nth(names[0], int(imm)) + nth(names[1], int(imm)-128); {
	case name != "":
		return "sendmsg(MSG_" + name + ")"
	case g >= target.GFX11 && imm < 256:
		return fmt.Sprintf("sendmsg(%d, 0, 0)", imm)
	case g < target.GFX11 && imm&^0x37f == 0:
		return fmt.Sprintf("sendmsg(%d, %d, %d)", imm&15, imm>>4&7, imm>>8)
	}
	return fmt.Sprint(imm)
}

// HardwareRegister returns the register and the bits of it that s_getreg or s_setreg names.
func HardwareRegister(imm uint16) (id uint8, field Field) {
	return uint8(imm & 63), Field{uint8(imm >> 6 & 31), uint8(imm>>11) + 1}
}

func hardwareRegisterText(t *target.Target, imm uint16) string {
	const old = "- MODE STATUS TRAPSTS %s GPR_ALLOC LDS_ALLOC IB_STS - - - - - - - SH_MEM_BASES "
	names := [...]string{
		fmt.Sprintf(old, "HW_ID") + "TBA_LO TBA_HI TMA_LO TMA_HI",
		fmt.Sprintf(old, "-") + "TBA_LO TBA_HI TMA_LO TMA_HI FLAT_SCR_LO FLAT_SCR_HI - HW_ID1 HW_ID2 POPS_PACKER - - - SHADER_CYCLES",
		fmt.Sprintf(old, "-") + "- - PERF_SNAPSHOT_PC_LO PERF_SNAPSHOT_PC_HI FLAT_SCR_LO FLAT_SCR_HI - HW_ID1 HW_ID2 - - PERF_SNAPSHOT_DATA - SHADER_CYCLES",
		"- WAVE_MODE WAVE_STATUS - WAVE_STATE_PRIV WAVE_GPR_ALLOC WAVE_LDS_ALLOC IB_STS - - PERF_SNAPSHOT_DATA PERF_SNAPSHOT_PC_LO " +
			"PERF_SNAPSHOT_PC_HI - - PERF_SNAPSHOT_DATA1 PERF_SNAPSHOT_DATA2 WAVE_EXCP_FLAG_PRIV WAVE_EXCP_FLAG_USER WAVE_TRAP_CTRL " +
			"WAVE_SCRATCH_BASE_LO WAVE_SCRATCH_BASE_HI - WAVE_HW_ID1 WAVE_HW_ID2 - WAVE_SCHED_MODE - - SHADER_CYCLES_LO SHADER_CYCLES_HI " +
			"WAVE_DVGPR_ALLOC_LO WAVE_DVGPR_ALLOC_HI",
	}[t.Generation-target.GFX9]
	if t.Has(target.ScopeBits) {
		names += " XCC_ID SQ_PERF_SNAPSHOT_DATA SQ_PERF_SNAPSHOT_DATA1 SQ_PERF_SNAPSHOT_PC_LO SQ_PERF_SNAPSHOT_PC_HI"
	}
	id, field := HardwareRegister(imm)
	text := fmt.Sprint(id)
	if name := nth(names, int(id)); name != "" {
		text = "HW_REG_" + name
	}
	if field != (Field{0, 32}) {
		text += fmt.Sprintf(", %d, %d", field.Shift, field.Bits)
	}
	return "hwreg(" + text + ")"
}

func indexModeText(imm uint16) string {
	if imm > 15 {
		return fmt.Sprintf("%#x", imm)
	}
	var names []string
	for i, name := range []string{"SRC0", "SRC1", "SRC2", "DST"} {
		if imm>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return "gpr_idx(" + strings.Join(names, ",") + ")"
}

func swizzleText(imm uint16) string {
	and, or, xor := imm&31, imm>>5&31, imm>>10&31
	switch group := 32 - and; {
	case imm>>8 == 0x80:
		return fmt.Sprintf("swizzle(QUAD_PERM,%d,%d,%d,%d)", imm&3, imm>>2&3, imm>>4&3, imm>>6&3)
	case imm >= 0xe000:
		return fmt.Sprintf("swizzle(FFT,%d)", and)
	case imm >= 0xc000:
		return fmt.Sprintf("swizzle(ROTATE,%d,%d)", imm>>10&1, or)
	case imm>>15 != 0:
		return fmt.Sprint(imm)
	case and == 31 && or == 0 && bits.OnesCount16(xor) == 1:
		return fmt.Sprintf("swizzle(SWAP,%d)", xor)
	case and == 31 && or == 0 && xor != 0 && bits.OnesCount16(xor+1) == 1:
		return fmt.Sprintf("swizzle(REVERSE,%d)", xor+1)
	case group > 1 && bits.OnesCount16(group) == 1 && or < group && xor == 0:
		return fmt.Sprintf("swizzle(BROADCAST,%d,%d)", group, or)
	}
	var mask []byte
	for bit := 4; bit >= 0; bit-- {
		fromZero, fromOne := (or^xor)>>bit&1, ((and|or)^xor)>>bit&1
		mask = append(mask, "0pi1"[fromZero<<1|fromOne])
	}
	return `swizzle(BITMASK_PERM,"` + string(mask) + `")`
}
