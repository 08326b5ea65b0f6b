package isa

import (
	_ "embed" // for the opcode table
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:generate go run ./gen opcodes.tsv

//go:embed opcodes.tsv
var opcodeTable string

// Opcode is one row of the opcode table.
type Opcode struct {
	Name     string // the mnemonic, without _e32, _e64, _sdwa or _dpp
	Encoding Encoding
	Number   uint32
	HasOpSel bool // it can address register halves, and so keeps the half that it does not write
	Opaque   bool // its operands are not decoded: matrix, image and graphics instructions

	suffixed        bool // the mnemonic is printed with _e32 or _e64
	hasSDWA, hasDPP bool
	slots           []slot
}

// slot is one operand in an opcode's signature, in printed order.
type slot struct {
	role  Role
	typ   Type
	regs  uint8
	place string // where the operand is, if not where the layout says
}

// The values of slot.place.
const (
	inScalar    = "s"   // the field of Dst names a scalar register
	inAGPR      = "a"   // the field names an accumulation register
	inVCC       = "vcc" // implied
	inLiteral   = "lit" // the word after the instruction
	inImmediate = "imm" // not an operand: where Inst.Imm is printed
)

type opcodeKey struct {
	arch     Arch
	encoding Encoding
	number   uint32
}

var opcodes = sync.OnceValue(func() map[opcodeKey]*Opcode {
	table := make(map[opcodeKey]*Opcode, 8192)
	for line := range strings.Lines(opcodeTable) {
		if line[0] == '#' {
			continue
		}
		op, archs := parseOpcode(strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		for _, arch := range archs {
			table[opcodeKey{arch, op.Encoding, op.Number}] = op
		}
	}
	return table
})

// Opcodes lists an architecture's opcodes, by encoding and number.
func Opcodes(arch Arch) []*Opcode {
	var list []*Opcode
	for e := range NumEncodings {
		for number := range uint32(1) << layouts[e].Opcode.Bits {
			if op := opcodes()[opcodeKey{arch, e, number}]; op != nil {
				list = append(list, op)
			}
		}
	}
	return list
}

// parseOpcode reads the columns encoding, number, name, architectures and signature.
func parseOpcode(columns []string) (*Opcode, []Arch) {
	op := &Opcode{
		Encoding: Encoding(slices.IndexFunc(layouts[:], func(l Layout) bool { return l.Name == columns[0] })),
		Number:   uint32(tableNumber(columns[1])),
		Name:     columns[2],
	}
	for word := range strings.FieldsSeq(columns[4]) {
		switch word {
		case "+suffix":
			op.suffixed = true
		case "+sdwa":
			op.hasSDWA = true
		case "+dpp":
			op.hasDPP = true
		case "+opsel":
			op.HasOpSel = true
		case "+opaque":
			op.Opaque = true
		case "-":
		case inImmediate:
			op.slots = append(op.slots, slot{place: inImmediate})
		default:
			op.slots = append(op.slots, parseSlot(word))
		}
	}
	archs := Archs()
	if columns[3] != "all" {
		archs = slices.DeleteFunc(archs, func(a Arch) bool { return !strings.Contains(columns[3], string(a)) })
	}
	return op, archs
}

// parseSlot reads role:type, then *2 for a packed pair of registers, then @place.
func parseSlot(word string) slot {
	word, place, _ := strings.Cut(word, "@")
	word, pair := strings.CutSuffix(word, "*2")
	role, typ, _ := strings.Cut(word, ":")
	s := slot{
		role:  Role(slices.Index(roleNames[:], role)),
		typ:   Type{Class(typ[0]), uint16(tableNumber(typ[1:]))},
		place: place,
	}
	s.regs = uint8((s.typ.Bits + 31) / 32)
	if pair {
		s.regs = 2
	}
	return s
}

func tableNumber(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic("isa: opcodes.tsv: " + err.Error())
	}
	return n
}

// HasNoEffect reports whether the instruction only tunes timing, caches or profiling, or serves a debugger.
func (op *Opcode) HasNoEffect() bool {
	switch op.Name {
	case "s_nop", "v_nop", "ds_nop", "s_waitcnt", "s_setprio", "s_wakeup", "s_icache_inv",
		"s_incperflevel", "s_decperflevel", "s_ttracedata", "v_clrexcp":
		return true
	}
	return strings.HasPrefix(op.Name, "s_dcache_") || strings.HasPrefix(op.Name, "s_cbranch_cdbg")
}
