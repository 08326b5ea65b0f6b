package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/mock/isa"
)

var typeInName = regexp.MustCompile(`_([biufr](?:16|24|32|64))`)

var takesMask = regexp.MustCompile(`^v_(cndmask|addc|subb|.*_co_ci_)`)

// irregular gives the types of dst, src0, src1 and src2 where the mnemonic does not:
// as a rule its first type is the destination's and its last is the sources'.
var irregular = []struct {
	name  *regexp.Regexp
	types string
}{
	{regexp.MustCompile(`^v_ldexp_f16`), "f16 f16 i16"},
	{regexp.MustCompile(`^v_(ldexp|trig_preop)_`), ". . i32"},
	{regexp.MustCompile(`_class_`), ". . u32"},
	{regexp.MustCompile(`^v_m(ad|ul)_i32_i(16|24)|^v_mad_i64_i32`), ". . . dst"},
	{regexp.MustCompile(`^v_m(ad|ul)_u32_u(16|24)|^v_mad_u64_u32`), ". . . dst"},
	{regexp.MustCompile(`^v_dot4_f32`), "f32 b32 b32 f32"},
	{regexp.MustCompile(`^v_dot`), ". . . dst"},
	{regexp.MustCompile(`^v_cvt_f32_(ubyte|fp8|bf8)|^v_cvt_off_f32_i4`), "f32 b32"},
	{regexp.MustCompile(`^v_cvt_pk_f32_`), "f32 b32"},
	{regexp.MustCompile(`^v_cvt_pk(accum)?_u8_f32`), "b32 f32 u32 u32"},
	{regexp.MustCompile(`^v_cvt_scalef32_sr_`), "b32 . u32 f32"},
	{regexp.MustCompile(`^v_cvt_scalef32_(pk|2xpk16)_.*[468]_f32`), "b32 f32 f32 f32"},
	{regexp.MustCompile(`^v_cvt_scalef32_.*[468]_[fr]16`), "b32 . f32"},
	{regexp.MustCompile(`^v_cvt_scalef32_`), "b32 b32 f32"},
	{regexp.MustCompile(`^v_cvt_sr_[fr]16`), "b16 f32 u32"},
	{regexp.MustCompile(`^v_ashr_pk`), "b16 i32 i32 u32"},
	{regexp.MustCompile(`^v_cvt_sr_`), "b32 f32 u32"},
	{regexp.MustCompile(`^[sv]_cvt_pk|^v_pack_`), "b32"},
	{regexp.MustCompile(`^v_m?q?sad_|^v_sat_pk`), "u32 u32 u32 u32"},
	{regexp.MustCompile(`^v_(mad|fma)_mix(lo|hi)`), "f16 f32 f32 f32"},
	{regexp.MustCompile(`^s_(pack|sext)_`), "b32 b32 b32"},
	{regexp.MustCompile(`^s_(bcnt|ff[01]|flbit|ctz|clz|cls)`), "b32"},
}

// typeOf returns the type of an operand that spans regs registers.
func typeOf(encoding isa.Encoding, name string, role isa.Role, regs int) string {
	name = strings.NewReplacer("v_dual_", "v_", "_bf16", "_r16", "_mad_co_", "_mad_").Replace(name)
	untyped := fmt.Sprintf("b%d", 32*regs)
	types := typeInName.FindAllStringSubmatch(name, -1)
	if role == isa.Carry || role == isa.Src2 && takesMask.MatchString(name) {
		return "mask"
	}
	if encoding == isa.SMEM || encoding >= isa.DS && encoding != isa.VOPD {
		return untyped
	}
	typ := untyped
	if len(types) > 0 {
		typ = types[len(types)-1][1]
		if role == isa.Dst {
			typ = types[0][1]
		}
	}
	switch override := irregularType(name, role); override {
	case ".":
	case "dst":
		typ = types[0][1]
	default:
		typ = override
	}
	bits, _ := strconv.Atoi(typ[1:])
	switch {
	case (bits+31)/32 == regs:
		return typ
	case strings.HasPrefix(name, "v_pk_") && regs == 2:
		return typ + "*2"
	}
	return untyped
}

// halfType is the type of an operand that is half of a register.
func halfType(typ string) string {
	if strings.HasSuffix(typ, "16") {
		return typ
	}
	return "b16"
}

func irregularType(name string, role isa.Role) string {
	index := max(int(role)-1, 0)
	for _, rule := range irregular {
		if types := strings.Fields(rule.types); rule.name.MatchString(name) {
			if index < len(types) {
				return types[index]
			}
			break
		}
	}
	return "."
}
