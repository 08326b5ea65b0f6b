package kerneltest

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/internal/llvm"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// Machine is an architecture, and a size of wave if that is not its usual one.
type Machine struct {
	isa.Arch
	WaveSize int
}

// Machines lists an architecture for each set of opcodes, with each size of wave that it has.
func Machines() (machines []Machine) {
	for _, t := range target.All() {
		for size := t.WaveSize; size <= 64 && t.Opcodes == t.Name; size *= 2 {
			machines = append(machines, Machine{isa.Arch(t.Name), size})
		}
	}
	return machines
}

func (m Machine) String() string { return fmt.Sprint(m.Arch, " wave", m.LLVM().WaveSize) }

// LLVM returns the machine as the assembler takes it.
func (m Machine) LLVM() llvm.Machine {
	return llvm.Machine{Arch: string(m.Arch), WaveSize: cmp.Or(m.WaveSize, m.Target().WaveSize)}
}

// Decode decodes one instruction.
func (m Machine) Decode(code []byte) (isa.Inst, error) {
	return isa.DecodeWave(m.Arch, m.WaveSize, code)
}

// Corpus is a set of distinct instructions.
type Corpus map[string]bool

// Add collects the instructions of a code object's functions. Our decoder finds where
// each ends, which is sound because RequireAgreement compares the lengths too.
func (c Corpus) Add(t testing.TB, m Machine, object []byte) {
	file, err := elf.NewFile(bytes.NewReader(object))
	require.NoError(t, err)
	symbols, err := file.Symbols()
	require.NoError(t, err)
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 {
			continue
		}
		section := file.Sections[s.Section]
		for code := object[section.Offset+s.Value-section.Addr:][:s.Size]; len(code) > 0; {
			in, err := m.Decode(code)
			if err != nil {
				t.Fatalf("%s: %v", s.Name, err)
			}
			c[string(code[:in.Size])], code = true, code[in.Size:]
		}
	}
}

// RequireAgreement checks that every instruction decodes to llvm-objdump's text and length.
// It returns the opcodes that it saw.
func (c Corpus) RequireAgreement(t testing.TB, m Machine) map[*isa.Opcode]bool {
	t.Helper()
	harness.Tool(t, llvm.Assembler)
	var codes [][]byte
	for _, code := range slices.Sorted(maps.Keys(c)) {
		codes = append(codes, []byte(code))
	}
	lines, err := llvm.Disassemble(m.LLVM(), codes)
	require.NoError(t, err)
	seen, failed := map[*isa.Opcode]bool{}, map[*isa.Opcode]bool{}
	for i, want := range lines {
		in, err := m.Decode(codes[i])
		if seen[in.Opcode] = true; in.Dual != nil {
			seen[in.Dual.Opcode] = true
		}
		switch {
		case len(failed) > 30:
			t.FailNow()
		case err != nil:
			t.Errorf("%s %x: %v, want %q", m, codes[i], err, want.Text)
			failed[new(isa.Opcode)] = true
		case !failed[in.Opcode] && (int(in.Size) != len(want.Code) || !in.Opaque && in.String() != want.Text):
			t.Errorf("%s %x: %q of %d bytes, want %q of %d", m, codes[i], &in, in.Size, want.Text, len(want.Code))
			failed[in.Opcode] = true
		}
	}
	return seen
}

// Encode returns an opcode with values in its operands' fields, and some more bits in its first eight bytes.
func Encode(arch isa.Arch, op *isa.Opcode, operands [isa.NumRoles]uint32, extra uint64) []byte {
	layout := arch.Layout(op.Encoding)
	word := extra&^uint64(layout.Mask)&^layout.Opcode.Put(math.MaxUint32) | uint64(layout.Match) | layout.Opcode.Put(op.Number)
	for role, field := range layout.Operands {
		word |= field.Put(operands[role])
	}
	return append(binary.LittleEndian.AppendUint64(nil, word), make([]byte, 8)...)
}
