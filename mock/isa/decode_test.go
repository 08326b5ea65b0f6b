package isa_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/mock/isa"
)

func TestDecodeRefuses(t *testing.T) {
	for _, c := range []struct {
		name, want string
		word       uint64
		length     int
	}{
		{"half a word", "truncated", 0xbf810000, 2},
		{"a missing literal", "truncated", 0xbe8000ff, 4},
		{"an unknown encoding", "0xffffffff (not a gfx90a opcode)", 0xffffffff, 8},
		{"another architecture's opcode", "not a gfx90a opcode", 0x7e007102, 4},
		{"a pair that ends past v255", "v_add_f64 (invalid operands)", 0x00020100_d28000ff, 8},
		{"a load that ends past the scalar registers", "s_load_dwordx16 (invalid operands)", 0xc0121f00, 8},
	} {
		_, err := isa.Decode(isa.GFX90A, binary.LittleEndian.AppendUint64(nil, c.word)[:c.length])
		require.ErrorContains(t, err, c.want, c.name)
	}
}

// FuzzDecode checks what the executor relies on: whatever decodes stays within the register files.
func FuzzDecode(f *testing.F) {
	for _, arch := range isa.Archs() {
		for _, e := range arch.Encodings() {
			f.Add(uint8(slices.Index(isa.Archs(), arch)), binary.LittleEndian.AppendUint64(make([]byte, 0, 12), uint64(arch.Layout(e).Match)|arch.Layout(e).Opcode.Put(20))[:12])
		}
	}
	f.Fuzz(func(t *testing.T, arch uint8, code []byte) {
		in, err := isa.Decode(isa.Archs()[int(arch)%len(isa.Archs())], code)
		if err != nil {
			return
		}
		require.LessOrEqual(t, int(in.Size), len(code))
		require.Contains(t, in.String(), in.Name)
		operands := in.Operands[:]
		access, _ := in.Access()
		for _, part := range access.Parts {
			operands = append(operands, part.Result, part.Value, part.Extra)
		}
		for _, o := range operands {
			switch o.Kind {
			case isa.Scalar:
				require.LessOrEqual(t, int(o.Reg)+int(o.Regs), isa.NumScalars)
			case isa.Vector:
				require.LessOrEqual(t, int(o.Reg)+int(o.Regs), isa.NumVectors)
			}
		}
	})
}
