package isa

import (
	"fmt"
	"math/bits"
	"strings"
)

// immediateText prints the immediate of a scalar instruction, whose meaning depends on the opcode.
func (in *Inst) immediateText() string {
	imm := uint16(in.Imm)
	switch name := in.Name; {
	case name == "s_waitcnt":
		return waitText(imm)
	case strings.HasPrefix(name, "s_sendmsg"):
		return messageText(imm)
	case strings.Contains(name, "etreg"):
		return hardwareRegisterText(in.arch, imm)
	case strings.HasPrefix(name, "s_set_gpr_idx"):
		return indexModeText(imm)
	case name == "s_endpgm" && imm == 0:
		return ""
	case name == "s_endpgm", name == "s_call_b64", strings.Contains(name, "branch"), in.Encoding != SOPK && imm <= 64:
		return fmt.Sprint(imm)
	}
	return fmt.Sprintf("%#x", imm)
}

func waitText(imm uint16) string {
	vm, exp, lgkm := imm&15|imm>>14<<4, imm>>4&7, imm>>8&15
	none := vm == 63 && exp == 7 && lgkm == 15
	return (flag(vm != 63 || none, fmt.Sprintf("vmcnt(%d)", vm)) +
		flag(exp != 7 || none, fmt.Sprintf("expcnt(%d)", exp)) +
		flag(lgkm != 15 || none, fmt.Sprintf("lgkmcnt(%d)", lgkm)))[1:]
}

// messageText names the messages that take no operation; the others belong to graphics.
func messageText(imm uint16) string {
	names := [...]string{1: "INTERRUPT", 4: "SAVEWAVE", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES",
		7: "ORDERED_PS_DONE", 8: "EARLY_PRIM_DEALLOC", 9: "GS_ALLOC_REQ", 10: "GET_DOORBELL"}
	switch {
	case int(imm) < len(names) && names[imm] != "":
		return "sendmsg(MSG_" + names[imm] + ")"
	case imm&^0x37f == 0:
		return fmt.Sprintf("sendmsg(%d, %d, %d)", imm&15, imm>>4&7, imm>>8)
	}
	return fmt.Sprint(imm)
}

// HardwareRegister returns the register and the bits of it that s_getreg or s_setreg names.
func HardwareRegister(imm uint16) (id uint8, field Field) {
	return uint8(imm & 63), Field{uint8(imm >> 6 & 31), uint8(imm>>11) + 1}
}

func hardwareRegisterText(arch Arch, imm uint16) string {
	const firstOfGFX942 = 20
	names := [...]string{1: "MODE", "STATUS", "TRAPSTS", "HW_ID", "GPR_ALLOC", "LDS_ALLOC", "IB_STS",
		15: "SH_MEM_BASES", "TBA_LO", "TBA_HI", "TMA_LO", "TMA_HI", "XCC_ID", "SQ_PERF_SNAPSHOT_DATA",
		"SQ_PERF_SNAPSHOT_DATA1", "SQ_PERF_SNAPSHOT_PC_LO", "SQ_PERF_SNAPSHOT_PC_HI"}
	id, field := HardwareRegister(imm)
	text := fmt.Sprint(id)
	if int(id) < len(names) && names[id] != "" && (id < firstOfGFX942 || arch == GFX942) {
		text = "HW_REG_" + names[id]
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
