package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hsasan/hsasan/internal/llvm"
	"github.com/hsasan/hsasan/mock/isa"
)

func probe(arch isa.Arch, encoding isa.Encoding) ([]row, error) {
	opcode := arch.Layout(encoding).Opcode
	var codes [][]byte
	for number := range uint32(1) << opcode.Bits {
		for _, c := range candidates(arch, encoding, number) {
			codes = append(codes, c[:])
		}
	}
	lines, err := llvm.Disassemble(llvm.Machine{Arch: string(arch), WaveSize: arch.Target().WaveSize}, codes)
	if err != nil {
		return nil, err
	}
	texts := make([][]string, 1<<opcode.Bits)
	for i, line := range lines {
		if _, second, isDual := strings.Cut(line.Text, " :: "); isDual {
			line.Text = second
		}
		if number := opcode.In(codes[i]); line.Text != "" {
			texts[number] = append(texts[number], line.Text)
		}
	}
	var rows []row
	for number, forms := range texts {
		if len(forms) > 0 {
			name, signature := describe(arch, encoding, forms)
			rows = append(rows, row{encoding, uint32(number), name, signature})
		}
	}
	return rows, nil
}

var (
	opaqueName = regexp.MustCompile(`^(v_interp|image_|tbuffer_|s_atc_probe|s_(buffer_)?prefetch|ds_bvh|v_mfma_ld_scale)`)
	comment    = regexp.MustCompile(`/\*.*?\*/`)
	register   = regexp.MustCompile(`^([sva])\[?(\d+)(?::(\d+))?(\.[lh])?`)
	suffix     = regexp.MustCompile(`_(e32|e64|e64_dpp|sdwa|dpp)$`)
)

// describe finds an opcode's name and signature from the texts of its valid forms.
func describe(arch isa.Arch, encoding isa.Encoding, forms []string) (name, signature string) {
	var best, features []string
	for _, form := range forms {
		mnemonic, operands, _ := strings.Cut(comment.ReplaceAllString(form, ""), " ")
		name = suffix.ReplaceAllString(mnemonic, "")
		switch ending := strings.TrimPrefix(mnemonic, name); {
		case ending == "_sdwa":
			features = append(features, "+sdwa")
			continue
		case strings.Contains(operands, "row_mask"):
			features = append(features, "+dpp")
			continue
		case ending != "":
			features = append(features, "+suffix")
		}
		if result := register.FindStringSubmatch(operands); result != nil {
			if signature, ok := matrixSignature(arch.Target(), name, registerCount(result)); ok {
				return name, signature
			}
		}
		if encoding == isa.VOP3 && strings.Contains(operands, "_sel:") || strings.Contains(operands, ".l") {
			features = append(features, "+opsel")
		}
		if slots := signatureOf(arch, encoding, name, operands); len(slots) > len(best) {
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
func signatureOf(arch isa.Arch, encoding isa.Encoding, name, operands string) []string {
	var slots []string
	for i, text := range strings.Split(operands, ", ") {
		text, _, _ = strings.Cut(text, " ")
		text = strings.TrimSuffix(text, "_lo") // of VCC, in a narrow wave
		match := register.FindStringSubmatch(text)
		switch {
		case match != nil:
			if s, ok := registerSlot(arch, encoding, name, match); ok {
				slots = append(slots, s)
			}
		case text == "vcc" && i < 2:
			slots = append(slots, "carry:mask@vcc")
		case text == "vcc":
			slots = append(slots, "src2:mask@vcc")
		case text == "0x1234" && encoding == isa.SOPK:
			slots = append(slots, "src0:b32@lit")
		case text == "0x1234":
			slots = append(slots, "src2:"+typeOf(encoding, name, isa.Src2, 1)+"@lit")
		case text != "" && (encoding == isa.SOPP || encoding == isa.SOPK), strings.HasPrefix(text, "gpr_idx"), strings.HasPrefix(text, "sendmsg"):
			slots = append(slots, "imm")
		}
	}
	if name == "v_dual_cndmask_b32" {
		slots = append(slots, "src2:mask@vcc")
	}
	return slices.Compact(slots) // one immediate may print with commas
}

func registerCount(match []string) int {
	first, _ := strconv.Atoi(match[2])
	last, _ := strconv.Atoi(match[3])
	return max(last-first+1, 1)
}

func registerSlot(arch isa.Arch, encoding isa.Encoding, name string, match []string) (string, bool) {
	first, _ := strconv.Atoi(match[2])
	if first == 0 || first%roleStride != 0 {
		return "", false
	}
	role, regs, place := isa.Role(first/roleStride-1), registerCount(match), ""
	if role >= isa.NumRoles || arch.Layout(encoding).Operands[role].Bits == 0 {
		return "", false
	}
	switch {
	case match[4] != "":
		return role.String() + ":" + halfType(typeOf(encoding, name, role, regs)) + "@half", true
	case match[1] == "a":
		place = "@a"
	case match[1] == "s" && role == isa.Dst && encoding.IsVectorALU():
		place = "@s"
		if strings.HasPrefix(name, "v_cmp") {
			role = isa.Carry
		}
	}
	return role.String() + ":" + typeOf(encoding, name, role, regs) + place, true
}
