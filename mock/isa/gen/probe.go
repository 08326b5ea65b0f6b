package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/mock/internal/llvm"
	"github.com/hsasan/hsasan/mock/isa"
)

// Each role is given a register number of its own, by which the printed operand is recognised.
const roleStride = 8

const (
	probeLiteral = 0x1234
	probeSDWA    = 0xf9 | 0x0600<<32
	probeDPP     = 0xfa | 0xff015100<<32
	probeOldDPP  = 0xfa | 0xff000000<<32
)

// choices returns the groups of bits to try both set and clear, since an opcode
// may demand that a field which it does not use be zero, or that a flag be set.
func choices(arch isa.Arch, encoding isa.Encoding) (always uint64, optional []uint64) {
	for role, field := range encoding.Layout().Operands {
		reg := uint32(role+1) * roleStride
		switch {
		case field.Bits == 0:
			continue
		case field.Bits == 9:
			reg += 256
		case field.Naming == isa.ByScalarPair:
			reg /= 2
		case field.Naming == isa.ByScalarQuad:
			reg /= 4
		}
		optional = append(optional, field.Put(reg))
	}
	const glcOrGDS, noBase, vectorAddress, offsetEnable = 1 << 16, 0x7f << 48, 1 << 13, 1 << 12
	switch encoding {
	case isa.SOPP:
		optional = append(optional, 1)
	case isa.SOPK, isa.VOP2:
		always = probeLiteral << 32
	case isa.SMEM:
		optional = append(optional, 1<<17)
	case isa.VOP3:
		optional = append(optional, 1<<14) // op_sel of the destination
	case isa.DS, isa.Flat:
		optional = append(optional, glcOrGDS)
	case isa.Global, isa.Scratch:
		always, optional = noBase, append(optional, glcOrGDS)
		if arch == isa.GFX942 && encoding == isa.Scratch {
			always |= vectorAddress
		}
	case isa.MUBUF:
		optional = append(optional, offsetEnable, 1<<16)
	case isa.MIMG:
		optional = append(optional, 1<<8, 1<<9) // dmask
	}
	return always, optional
}

// candidates returns the words to try for one opcode.
func candidates(arch isa.Arch, encoding isa.Encoding, number uint32) []uint64 {
	base := uint64(encoding.Layout().Match) | encoding.Layout().Opcode.Put(number)
	if actual, _ := isa.EncodingOf(uint32(base)); actual != encoding {
		return nil
	}
	always, optional := choices(arch, encoding)
	words := []uint64{base | always}
	for _, bits := range optional {
		for _, word := range words {
			words = append(words, word|bits)
		}
	}
	if encoding == isa.VOP1 || encoding == isa.VOP2 || encoding == isa.VOPC {
		words = append(words, base|probeSDWA, base|probeDPP, base|probeOldDPP)
	}
	return words
}

func probe(arch isa.Arch, encoding isa.Encoding) ([]row, error) {
	var words []uint64
	for number := range uint32(1) << encoding.Layout().Opcode.Bits {
		words = append(words, candidates(arch, encoding, number)...)
	}
	lines, err := llvm.Disassemble(string(arch), words)
	if err != nil {
		return nil, err
	}
	texts := make([][]string, 1<<encoding.Layout().Opcode.Bits)
	for i, line := range lines {
		if number := encoding.Layout().Opcode.Get(words[i]); line.Text != "" {
			texts[number] = append(texts[number], line.Text)
		}
	}
	var rows []row
	for number, forms := range texts {
		if len(forms) > 0 {
			name, signature := describe(encoding, forms)
			rows = append(rows, row{encoding, uint32(number), name, signature})
		}
	}
	return rows, nil
}

var (
	opaqueName = regexp.MustCompile(`^(v_s?mfma|v_interp|image_|tbuffer_|s_atc_probe)`)
	comment    = regexp.MustCompile(`/\*.*?\*/`)
	register   = regexp.MustCompile(`^([sva])\[?(\d+)(?::(\d+))?`)
	suffix     = regexp.MustCompile(`_(e32|e64|sdwa|dpp)$`)
)

// describe finds an opcode's name and signature from the texts of its valid forms.
func describe(encoding isa.Encoding, forms []string) (name, signature string) {
	var best, features []string
	for _, form := range forms {
		mnemonic, operands, _ := strings.Cut(comment.ReplaceAllString(form, ""), " ")
		name = suffix.ReplaceAllString(mnemonic, "")
		switch ending := strings.TrimPrefix(mnemonic, name); ending {
		case "_sdwa", "_dpp":
			features = append(features, "+"+ending[1:])
			continue
		case "_e32", "_e64":
			features = append(features, "+suffix")
		}
		if encoding == isa.VOP3 && strings.Contains(operands, "op_sel") {
			features = append(features, "+opsel")
		}
		if slots := signatureOf(encoding, name, operands); len(slots) > len(best) {
			best = slots
		}
	}
	slices.Sort(features)
	switch words := slices.Concat(best, slices.Compact(features)); {
	case opaqueName.MatchString(name):
		return name, "+opaque"
	case len(words) == 0:
		return name, "-"
	default:
		return name, strings.Join(words, " ")
	}
}

// signatureOf returns a slot for each printed operand that it recognises.
func signatureOf(encoding isa.Encoding, name, operands string) []string {
	var slots []string
	for i, text := range strings.Split(operands, ", ") {
		text, _, _ = strings.Cut(text, " ")
		match := register.FindStringSubmatch(text)
		switch {
		case match != nil:
			if s, ok := registerSlot(encoding, name, match); ok {
				slots = append(slots, s)
			}
		case text == "vcc" && i < 2:
			slots = append(slots, "carry:b64@vcc")
		case text == "vcc":
			slots = append(slots, "src2:b64@vcc")
		case text == "0x1234" && encoding == isa.SOPK:
			slots = append(slots, "src0:b32@lit")
		case text == "0x1234":
			slots = append(slots, "src2:"+typeOf(encoding, name, isa.Src2, 1)+"@lit")
		case text != "" && (encoding == isa.SOPP || encoding == isa.SOPK), strings.HasPrefix(text, "gpr_idx"):
			slots = append(slots, "imm")
		}
	}
	return slices.Compact(slots) // one immediate may print with commas
}

func registerSlot(encoding isa.Encoding, name string, match []string) (string, bool) {
	first, _ := strconv.Atoi(match[2])
	last, _ := strconv.Atoi(match[3])
	if first == 0 {
		return "", false
	}
	role, regs, place := isa.Role(first/roleStride-1), max(last-first+1, 1), ""
	if role >= isa.NumRoles || encoding.Layout().Operands[role].Bits == 0 {
		return "", false
	}
	switch {
	case match[1] == "a":
		place = "@a"
	case match[1] == "s" && role == isa.Dst && encoding.IsVectorALU():
		place = "@s"
		if regs == 2 {
			role = isa.Carry
		}
	}
	return role.String() + ":" + typeOf(encoding, name, role, regs) + place, true
}
