//go:build !race

package isa_test

import (
	"encoding/binary"
	"maps"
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
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/internal/llvm"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/isa"
)

// exhaustive turns on the comparisons that take minutes.
func exhaustive() bool { return os.Getenv("HSASAN_TEST_EXHAUSTIVE") != "" }

// randomForm gives an opcode number random operands and a few random modifiers. The first few are plainer.
func randomForm(random *rand.Rand, arch isa.Arch, e isa.Encoding, number uint32, try int) []byte {
	layout, code := arch.Layout(e), make([]byte, 16)
	for i := 0; i < len(code) && try >= plainForms; i++ {
		code[i] = byte(random.Uint32() & random.Uint32())
		for range try % 4 {
			code[i] &= byte(random.Uint32())
		}
	}
	for role, f := range layout.Operands {
		value := [...]uint32{0, random.Uint32(), random.Uint32() &^ 3, 256 + random.Uint32()&0xfe, 240 + random.Uint32N(16), 124 + random.Uint32N(2)}[random.IntN(6)]
		if try < plainForms { // vector sources, from none to all
			value = 0
			if isa.Role(role) >= isa.Src0 && role-int(isa.Src0) < try%4 {
				value = 256 + 16*uint32(role)
			}
		}
		if value%512 == literal && layout.Size == 8 && arch.Target().Generation == target.GFX9 {
			value = 0 // it has no literals, and LLVM crashes on one
		}
		f.Set(code, value)
	}
	requireFlags(random, arch, e, code, try)
	layout.Opcode.Set(code, number)
	first := isa.Field{Bits: 32}
	first.Set(code, first.In(code)&^layout.Mask|layout.Match)
	return code
}

const (
	plainForms = 8
	sdwa       = 249
	literal    = 255
)

// requireFlags sets, in some forms, what an opcode cannot do without or what chance would seldom give.
func requireFlags(random *rand.Rand, arch isa.Arch, e isa.Encoding, code []byte, try int) {
	generation, often := int(arch.Target().Generation-target.GFX9), try/4%2 == 1
	set := func(shift, bits uint8, value uint32) { isa.Field{Shift: shift, Bits: bits}.Set(code, value) }
	isShort := e >= isa.VOP1 && e <= isa.VOP2
	switch {
	case isShort && try >= plainForms && often:
		set(0, 9, [...]uint32{249, 250, 233, 234}[random.IntN(4)]) // SDWA and DPP
	case (e == isa.VOP3 || e == isa.VOP3P) && try >= plainForms && try%4 == 3:
		set(32, 9, [...]uint32{250, 233}[random.IntN(2)])
	case e == isa.SOPK && often:
		set(16, 7, 124)
	case e == isa.VOP3 && often && try < plainForms:
		set(0, 8, isa.EXEC)
	case e == isa.VOP3P && often:
		set(14, 1, 1)
		set(59, 2, 3)
	case e == isa.Flat || (e == isa.Global || e == isa.Scratch) && try%2 == 0: // no scalar base
		if set([...]uint8{48, 48, 48, 0}[generation], 7, [...]uint32{0x7f, 0x7d, 0x7c, 0x7c}[generation]); e == isa.Flat && generation == 0 {
			set(48, 7, 0)
		}
	}
	if often && try < plainForms && e >= isa.DS && e != isa.VOPD { // GDS, and the return of a value
		set(map[bool][]uint8{true: {16, 17, 17, 0}, false: {16, 16, 14, 52}}[e == isa.DS][generation], 1, 1)
		set(14, 1, isa.Field{Shift: 14, Bits: 1}.In(code)|map[bool]uint32{true: 1}[e == isa.MUBUF && generation == 1])
	}
	if e == isa.VOPD && try < plainForms {
		set(0, 17, 1<<9|257)
		set(22, 4, 8)
	}
	if isShort && (isa.Field{Bits: 9}).In(code) == 249 { // LLVM crashes on SDWA selectors that mean nothing
		set(40, 5, random.Uint32N(3)<<3|random.Uint32N(7))
		set(48, 3, random.Uint32N(7))
		set(56, 3, random.Uint32N(7)*random.Uint32N(2))
	}
}

// notDecoded matches operands that belong to graphics, and senseless ones: a constant as a result, DPP on a no-op,
// a register of the wrong file, and the flags of later architectures.
var notDecoded = regexp.MustCompile(`lds_direct|MSG_GS(,|_DONE)|MSG_SYSMSG| tfe|v_nop .|_e64(_dpp)? src_|(lane_b32) src_|ma.* src_|^tbuffer|^image|` +
	`Invalid|scale_offset| nv$`)

// withoutSDWA keeps LLVM from crashing: what follows a word that it refuses is taken for the next instruction.
func withoutSDWA(m kt.Machine, size uint8, code []byte) []byte {
	for _, at := range []uint8{4, 8} {
		if code[at] == sdwa && (at >= size || m.Target().Generation == target.GFX9) {
			code[at]--
		}
	}
	return code[:size+4]
}

// assemblerCorpus returns what llvm-mc makes of the texts of random words, for every opcode number.
func assemblerCorpus(t *testing.T, m kt.Machine, tries int) kt.Corpus {
	random := rand.New(rand.NewPCG(1, 2))
	var codes [][]byte
	for _, e := range m.Encodings() {
		for number := range uint32(1) << m.Layout(e).Opcode.Bits {
			for try := 0; try < plainForms+tries && e != isa.MTBUF && e != isa.MIMG; try++ {
				code := randomForm(random, m.Arch, e, number, try)
				if actual, _ := m.EncodingOf(binary.LittleEndian.Uint32(code)); actual == e {
					codes = append(codes, withoutSDWA(m, m.Layout(e).Size, code))
				}
			}
		}
	}
	lines, err := llvm.Disassemble(m.LLVM(), codes)
	require.NoError(t, err)
	texts := map[string]bool{}
	for _, line := range lines {
		if line.Text != "" && !notDecoded.MatchString(line.Text) {
			texts[line.Text] = true
		}
	}
	codes, err = llvm.Assemble(m.LLVM(), slices.Sorted(maps.Keys(texts)))
	require.NoError(t, err)
	corpus := kt.Corpus{}
	for _, code := range codes {
		if code != nil {
			corpus[string(code)] = true
		}
	}
	return corpus
}

func TestEveryOpcodeAgreesWithLLVM(t *testing.T) {
	harness.Tool(t, llvm.Assembler)
	machines, tries := kt.Machines(), 8
	switch {
	case exhaustive():
		tries = 200
	case testing.Short():
		machines, tries = machines[:1], 2
	}
	for _, m := range machines {
		t.Run(m.String(), func(t *testing.T) {
			t.Parallel()
			seen := assemblerCorpus(t, m, tries).RequireAgreement(t, m)
			var missed []string
			for _, op := range isa.Opcodes(m.Arch) {
				cannotBeWritten := op.Encoding == isa.VOP3 && op.HasNoEffect() || op.Encoding == isa.VOPD && m.WaveSize == 64
				if !seen[op] && !op.Opaque && !cannotBeWritten {
					missed = append(missed, op.Name)
				}
			}
			assert.Empty(t, missed, "these were not compared")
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
			require.NoError(t, entry.View(func(object []byte) error { corpora[arch].Add(t, kt.Machine{Arch: arch}, object); return nil }))
		}
	}
	require.NotEmpty(t, corpora)
	for arch, corpus := range corpora {
		t.Logf("%s: %d distinct instructions, %d opcodes", arch, len(corpus), len(corpus.RequireAgreement(t, kt.Machine{Arch: arch})))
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
