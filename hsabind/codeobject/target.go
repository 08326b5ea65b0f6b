package codeobject

import (
	"fmt"
	"slices"
	"strings"
)

// Setting is what code asks of a switchable GPU feature, or how a GPU has it set.
type Setting uint8

// The settings. Any also stands for a feature that the architecture lacks.
const (
	Any Setting = iota
	Off
	On
)

// Target is the GPU that code was compiled for.
type Target struct {
	Arch    string // as LLVM spells it, such as "gfx90a"
	SRAMECC Setting
	XNACK   Setting
}

// ParseTarget reads a target ID such as "gfx90a:xnack+". It ignores features that it does not know.
func ParseTarget(id string) Target {
	parts := strings.Split(id, ":")
	target := Target{Arch: parts[0]}
	for _, feature := range parts[1:] {
		switch feature {
		case "sramecc+":
			target.SRAMECC = On
		case "sramecc-":
			target.SRAMECC = Off
		case "xnack+":
			target.XNACK = On
		case "xnack-":
			target.XNACK = Off
		}
	}
	return target
}

// String is the target ID, as --offload-arch takes it.
func (t Target) String() string {
	return t.Arch + t.SRAMECC.suffix("sramecc") + t.XNACK.suffix("xnack")
}

// RunsOn reports whether a GPU can load the code. A GPU's feature set to Any rules out nothing.
func (t Target) RunsOn(gpu Target) bool {
	return (t.Arch == gpu.Arch || slices.Contains(genericMembers(t.Arch), gpu.Arch)) &&
		t.SRAMECC.agrees(gpu.SRAMECC) && t.XNACK.agrees(gpu.XNACK)
}

func (s Setting) agrees(other Setting) bool { return s == Any || other == Any || s == other }

func (s Setting) suffix(feature string) string {
	switch s {
	case On:
		return ":" + feature + "+"
	case Off:
		return ":" + feature + "-"
	default:
		return ""
	}
}

// genericMembers lists the GPUs that run a generic architecture of code object version 6.
func genericMembers(arch string) []string {
	switch arch {
	case "gfx9-generic":
		return []string{"gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"}
	case "gfx9-4-generic":
		return []string{"gfx940", "gfx941", "gfx942", "gfx950"}
	case "gfx10-1-generic":
		return []string{"gfx1010", "gfx1011", "gfx1012", "gfx1013"}
	case "gfx10-3-generic":
		return []string{"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}
	case "gfx11-generic":
		return []string{"gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"}
	case "gfx12-generic":
		return []string{"gfx1200", "gfx1201"}
	default:
		return nil
	}
}

// machines is indexed by EF_AMDGPU_MACH, the low byte of e_flags (llvm/BinaryFormat/ELF.h).
var machines = [256]string{
	0x20: "gfx600", 0x21: "gfx601", 0x3a: "gfx602",
	0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703", 0x26: "gfx704", 0x3b: "gfx705",
	0x28: "gfx801", 0x29: "gfx802", 0x2a: "gfx803", 0x3c: "gfx805", 0x2b: "gfx810",
	0x2c: "gfx900", 0x2d: "gfx902", 0x2e: "gfx904", 0x2f: "gfx906", 0x30: "gfx908", 0x31: "gfx909",
	0x3f: "gfx90a", 0x32: "gfx90c", 0x40: "gfx940", 0x4b: "gfx941", 0x4c: "gfx942", 0x4f: "gfx950",
	0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x42: "gfx1013",
	0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033", 0x3e: "gfx1034", 0x3d: "gfx1035", 0x45: "gfx1036",
	0x41: "gfx1100", 0x46: "gfx1101", 0x47: "gfx1102", 0x44: "gfx1103",
	0x43: "gfx1150", 0x4a: "gfx1151", 0x55: "gfx1152", 0x58: "gfx1153", 0x48: "gfx1200", 0x4e: "gfx1201",
	0x51: "gfx9-generic", 0x5f: "gfx9-4-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
	0x54: "gfx11-generic", 0x59: "gfx12-generic",
}

// targetFromFlags decodes the e_flags of a code object of the given version.
func targetFromFlags(flags uint32, version int) Target {
	target := Target{Arch: machines[flags&0xff]}
	if target.Arch == "" {
		target.Arch = fmt.Sprintf("unknown-%#x", flags&0xff)
	}
	// Version 3 has one bit for each feature, which compilers also set to mean "either".
	if version >= 4 {
		settings := [4]Setting{Any, Any, Off, On}
		target.XNACK, target.SRAMECC = settings[flags>>8&3], settings[flags>>10&3]
	}
	return target
}
