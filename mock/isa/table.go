package isa

import (
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hsasan/hsasan/internal/matrix"
	"github.com/hsasan/hsasan/internal/op"
	"github.com/hsasan/hsasan/internal/target"
)

//go:generate go run ./gen

//go:embed opcodes
var opcodeFiles embed.FS

// table is what the decoder knows of an architecture.
type table struct {
	*target.Target
	family  *family
	opcodes [allEncodings][]*Opcode // by number
}

var tables sync.Map // of Arch to *table

// tableOf reads an architecture's rows on first use. It returns nil for an unknown one.
func tableOf(arch Arch) *table {
	if known, ok := tables.Load(arch); ok {
		return known.(*table)
	}
	t := &table{Target: arch.Target()}
	if t.Target == nil {
		return nil
	}
	t.family = familyOf(t.Generation)
	for _, e := range t.family.encodings {
		t.opcodes[e] = make([]*Opcode, 1<<t.family.formats[e].Opcode.Bits)
	}
	for line := range strings.Lines(string(must(opcodeFiles.ReadFile(fmt.Sprintf("opcodes/gfx%d.tsv", t.Generation))))) {
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if line[0] != '#' && (columns[3] == "all" || strings.Contains(columns[3], t.Opcodes)) {
			o := parseOpcode(columns)
			t.opcodes[o.Encoding][o.Number] = o
		}
	}
	known, _ := tables.LoadOrStore(arch, t)
	return known.(*table)
}

// Opcodes lists an architecture's opcodes, by encoding and number.
func Opcodes(arch Arch) []*Opcode {
	t := tableOf(arch)
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(t.opcodes[:]...), func(o *Opcode) bool { return o == nil })
}

// parseOpcode reads the columns encoding, number, name, architectures, signature and meaning.
func parseOpcode(columns []string) *Opcode {
	o := &Opcode{Encoding: Encoding(slices.Index(encodingNames[:], columns[0])), Number: uint32(tableNumber(columns[1])), Name: columns[2]}
	operation, traits, _ := strings.Cut(columns[5], " ")
	var known bool
	if o.Op, known = op.Named(operation); !known {
		panic("isa: the opcode table has the unknown operation " + operation)
	}
	for word := range strings.FieldsSeq(columns[4] + " " + traits) {
		switch {
		case word[0] == '+':
			name, value, _ := strings.Cut(word[1:], "=")
			o.setProperty(name, value)
		case word == inImmediate:
			o.slots = append(o.slots, slot{place: inImmediate})
		case word != "-":
			o.slots = append(o.slots, parseSlot(word))
		}
	}
	return o
}

func (o *Opcode) setProperty(name, value string) {
	switch name {
	case "suffix":
		o.suffixed = true
	case "sdwa":
		o.hasSDWA = true
	case "dpp":
		o.hasDPP = true
	case "opsel":
		o.HasOpSel = true
	case "opaque":
		o.Opaque = true
	case "matrix":
		o.Matrix = new(must(matrix.ParseShape(value)))
	case "converts":
		parts := strings.Split(value, ",")
		o.Conversion = &op.Conversion{
			To: op.Number(slices.Index(op.NumberNames, parts[0])), From: op.Number(slices.Index(op.NumberNames, parts[1])),
			Count: tableNumber(parts[2]), Stochastic: len(parts) > 3,
		}
	case "transposes":
		o.memory.transposes = tableNumber(value)
	case "holds":
		o.Outcomes = uint8(tableNumber(value))
	case "size":
		o.memory.size = uint32(tableNumber(value))
	case "signed":
		o.memory.signed = true
	case "half":
		o.memory.half = Word0 + Select(tableNumber(value))
	case "atomic":
		o.memory.atomic = value
	case "pair":
		o.memory.pairStride = int32(tableNumber(value))
	case "tolds":
		o.memory.toLDS = true
	case "expectedfirst":
		o.memory.expectedFirst = true
	default:
		o.Traits |= op.TraitNamed(name)
	}
}

// parseSlot reads role:type, then *N for values in N registers, then @place.
func parseSlot(word string) slot {
	word, place, _ := strings.Cut(word, "@")
	word, regs, several := strings.Cut(word, "*")
	role, typ, _ := strings.Cut(word, ":")
	s := slot{role: Role(slices.Index(roleNames[:], role)), place: place, isMask: typ == "mask"}
	if s.isMask {
		return s
	}
	s.typ = Type{Class(typ[0]), uint16(tableNumber(typ[1:]))}
	s.regs = uint8((s.typ.Bits + 31) / 32)
	if several {
		s.regs = uint8(tableNumber(regs))
	}
	return s
}

func tableNumber(text string) int { return must(strconv.Atoi(text)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic("isa: the opcode table: " + err.Error())
	}
	return value
}
