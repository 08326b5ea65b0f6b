//go:build !race

package isa_test

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	kt "github.com/hsasan/hsasan/mock/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/internal/llvm"
	"github.com/hsasan/hsasan/mock/isa"
)

// exhaustive turns on the comparisons that take minutes.
func exhaustive() bool { return os.Getenv("HSASAN_TEST_EXHAUSTIVE") != "" }

// plainForms returns an opcode number with no operands, and with each flag that some opcode cannot do without.
func plainForms(e isa.Encoding, opcode uint64) []uint64 {
	const vector0, vector1, vector2, highHalves, gds = 0x100 << 32, 0x100 << 41, 0x100 << 50, 3<<59 | 1<<14, 1 << 16
	switch e {
	case isa.VOP1, isa.VOP2:
		return []uint64{opcode, opcode | 0x100}
	case isa.VOP3:
		return []uint64{opcode, opcode | vector0, opcode | vector0 | vector1, opcode | 16 | vector0 | vector1 | vector2}
	case isa.VOP3P:
		return []uint64{opcode, opcode | vector0 | highHalves}
	case isa.DS, isa.MUBUF:
		return []uint64{opcode, opcode | gds}
	}
	return []uint64{opcode}
}

// randomForm gives an opcode number random operands and a few random modifiers.
func randomForm(random *rand.Rand, e isa.Encoding, opcode uint64) uint64 {
	layout := e.Layout()
	word := random.Uint64() & random.Uint64()
	for range random.IntN(4) {
		word &= random.Uint64()
	}
	set := func(f isa.Field, value uint32) { word = word&^f.Put(1<<32-1) | f.Put(value) }
	for _, f := range layout.Operands {
		set(f.Field, [...]uint32{0, random.Uint32(), random.Uint32() &^ 3, 256 + random.Uint32()&0xfe, 240 + random.Uint32N(16)}[random.IntN(5)])
	}
	switch kind := random.IntN(4); {
	case e >= isa.VOP1 && e <= isa.VOP2 && kind < 2:
		set(isa.Field{Bits: 9}, 249+uint32(kind)) // SDWA or DPP
	case (e == isa.Global || e == isa.Scratch) && kind < 2:
		set(isa.Field{Shift: 48, Bits: 7}, 0x7f) // no scalar base
	case e == isa.Flat:
		set(isa.Field{Shift: 48, Bits: 7}, 0)
	}
	if e >= isa.VOP1 && e <= isa.VOP2 && word&0x1ff == 249 { // LLVM crashes on SDWA selectors that mean nothing
		set(isa.Field{Shift: 40, Bits: 5}, random.Uint32N(3)<<3|random.Uint32N(7))
		set(isa.Field{Shift: 48, Bits: 3}, random.Uint32N(7))
		set(isa.Field{Shift: 56, Bits: 3}, random.Uint32N(7)*random.Uint32N(2))
	}
	set(layout.Opcode, 0)
	return word&^uint64(layout.Mask) | opcode
}

// notDecoded matches operands that belong to graphics, and senseless ones: a constant as a result, DPP on a no-op.
var notDecoded = regexp.MustCompile(`lds_direct|MSG_GS|MSG_SYSMSG| tfe|v_nop .|_e64 src_|(lane_b32) src_`)

// assemblerCorpus returns what llvm-mc makes of the texts of random words, for every opcode number.
func assemblerCorpus(t *testing.T, arch isa.Arch, tries int) kt.Corpus {
	random := rand.New(rand.NewPCG(1, 2))
	var words []uint64
	for e := range isa.MTBUF {
		for number := range uint32(1) << e.Layout().Opcode.Bits {
			opcode := uint64(e.Layout().Match) | e.Layout().Opcode.Put(number)
			if actual, _ := isa.EncodingOf(uint32(opcode)); actual != e {
				continue
			}
			words = append(words, plainForms(e, opcode)...)
			for range tries {
				words = append(words, randomForm(random, e, opcode))
			}
		}
	}
	lines, err := llvm.Disassemble(string(arch), words)
	require.NoError(t, err)
	var texts []string
	for _, line := range lines {
		if line.Text != "" && !notDecoded.MatchString(line.Text) {
			texts = append(texts, line.Text)
		}
	}
	codes, err := llvm.Assemble(string(arch), texts)
	require.NoError(t, err)
	corpus := kt.Corpus{}
	for _, code := range codes {
		if code != nil {
			corpus[binary.LittleEndian.Uint64(append(code, 0, 0, 0, 0))] = true
		}
	}
	return corpus
}

func TestEveryOpcodeAgreesWithLLVM(t *testing.T) {
	harness.Tool(t, llvm.Assembler)
	archs, tries := isa.Archs(), 8
	switch {
	case exhaustive():
		tries = 200
	case testing.Short():
		archs, tries = archs[:1], 2
	}
	for _, arch := range archs {
		t.Run(string(arch), func(t *testing.T) {
			t.Parallel()
			seen := assemblerCorpus(t, arch, tries).RequireAgreement(t, arch)
			for _, op := range isa.Opcodes(arch) {
				assert.True(t, seen[op] || op.Opaque || op.Encoding == isa.VOP3 && op.HasNoEffect(), "%s %s was not compared", op.Encoding, op.Name)
			}
		})
	}
}

// requireFilesAgree compares the code objects that the files hold for supported architectures, or a sample.
func requireFilesAgree(t *testing.T, paths []string, sampled func(n int, e codeobject.Entry) bool) {
	corpora := map[isa.Arch]kt.Corpus{}
	for _, path := range paths {
		entries, err := codeobject.InFile(path)
		require.NoError(t, err)
		for n, entry := range entries {
			arch := isa.Arch(entry.Target.Arch)
			if !slices.Contains(isa.Archs(), arch) || !sampled(n, entry) {
				continue
			}
			if corpora[arch] == nil {
				corpora[arch] = kt.Corpus{}
			}
			require.NoError(t, entry.View(func(object []byte) error { corpora[arch].Add(t, arch, object); return nil }))
		}
	}
	require.NotEmpty(t, corpora)
	for arch, corpus := range corpora {
		t.Logf("%s: %d distinct instructions, %d opcodes", arch, len(corpus), len(corpus.RequireAgreement(t, arch)))
	}
}

func TestRocSPARSEAgreesWithLLVM(t *testing.T) {
	const library = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0"
	if _, err := os.Stat(library); err != nil {
		harness.Missing(t, library)
	}
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	requireFilesAgree(t, []string{library}, func(n int, e codeobject.Entry) bool { return exhaustive() || n%9 == 0 && e.Size < 1<<20 })
}

func TestEndToEndProgramsAgreeWithLLVM(t *testing.T) {
	if !exhaustive() {
		t.Skip("set HSASAN_TEST_EXHAUSTIVE=1")
	}
	var objects []string
	flags := []string{"-I" + filepath.Join(harness.Root(t), "cbridge/include")}
	for _, pattern := range []string{"*.hip", "mock/*.hip"} {
		sources, err := filepath.Glob(filepath.Join(harness.Root(t), "ci/e2e/testdata", pattern))
		require.NoError(t, err)
		for _, source := range sources {
			objects = append(objects, harness.Default().Compile(t, harness.Fixture{Sources: []string{source}, Flags: flags}))
		}
	}
	requireFilesAgree(t, objects, func(int, codeobject.Entry) bool { return true })
}
