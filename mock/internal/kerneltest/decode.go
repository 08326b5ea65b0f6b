package kerneltest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/mock/internal/llvm"
	"github.com/hsasan/hsasan/mock/isa"
)

// Corpus is a set of distinct instructions.
type Corpus map[uint64]bool

// Add collects the instructions of a code object's functions. Our decoder finds where
// each ends, which is sound because RequireAgreement compares the lengths too.
func (c Corpus) Add(t testing.TB, arch isa.Arch, object []byte) {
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
			in, err := isa.Decode(arch, code)
			if err != nil {
				t.Fatalf("%s: %v", s.Name, err)
			}
			var word [isa.MaxSize]byte
			copy(word[:], code[:in.Size])
			c[binary.LittleEndian.Uint64(word[:])], code = true, code[in.Size:]
		}
	}
}

// RequireAgreement checks that every instruction decodes to llvm-objdump's text and length.
// It returns the opcodes that it saw.
func (c Corpus) RequireAgreement(t testing.TB, arch isa.Arch) map[*isa.Opcode]bool {
	t.Helper()
	harness.Tool(t, llvm.Assembler)
	words := slices.Sorted(maps.Keys(c))
	lines, err := llvm.Disassemble(string(arch), words)
	require.NoError(t, err)
	seen, failed := map[*isa.Opcode]bool{}, map[*isa.Opcode]bool{}
	for i, want := range lines {
		in, err := isa.Decode(arch, binary.LittleEndian.AppendUint64(nil, words[i]))
		seen[in.Opcode] = true
		switch {
		case len(failed) > 30:
			t.FailNow()
		case err != nil:
			t.Errorf("%s %#016x: %v, want %q", arch, words[i], err, want.Text)
			failed[new(isa.Opcode)] = true
		case !failed[in.Opcode] && (int(in.Size) != len(want.Code) || !in.Opaque && in.String() != want.Text):
			t.Errorf("%s %#016x: %q of %d bytes, want %q of %d", arch, words[i], &in, in.Size, want.Text, len(want.Code))
			failed[in.Opcode] = true
		}
	}
	return seen
}
