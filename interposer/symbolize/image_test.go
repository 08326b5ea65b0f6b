package symbolize

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/interposer/report"
)

func codeObject(t testing.TB, compiler string, flags ...string) (path string, content []byte) {
	t.Helper()
	path = harness.Default().Compile(t, harness.Fixture{
		Sources: []string{"kernel.hip"}, Compiler: compiler, Archs: []string{"gfx90a"},
		Flags: append([]string{"--cuda-device-only", "--no-gpu-bundle-output"}, flags...),
	})
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, content
}

// llvmFrames asks llvm-symbolizer about each address.
func llvmFrames(t *testing.T, file string, addresses []uint64) []report.Stack {
	t.Helper()
	arguments := []string{"--output-style=JSON", "--obj=" + file}
	for _, address := range addresses {
		arguments = append(arguments, fmt.Sprintf("%#x", address))
	}
	var answers []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int
		}
	}
	require.NoError(t, json.Unmarshal([]byte(run(t, "llvm-symbolizer-19", arguments...)), &answers))
	stacks := make([]report.Stack, len(answers))
	for i, answer := range answers {
		for _, s := range answer.Symbol {
			stacks[i] = append(stacks[i], report.Frame{Function: s.FunctionName, File: path.Clean(s.FileName), Line: s.Line})
		}
	}
	return stacks
}

func TestCodeObjectsAgreeWithLLVM(t *testing.T) {
	for name, build := range map[string][]string{
		"hipcc":                     {"hipcc", "-O3"},
		"clang-19 with relocations": {harness.Clang19, "-O3", "-Xoffload-linker", "--emit-relocs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, content := codeObject(t, build[0], build[1:]...)
			symbols, err := parseELF(content).Symbols()
			require.NoError(t, err)
			kernel := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) == elf.STT_FUNC })]
			var addresses []uint64
			for offset := uint64(0); offset < kernel.Size; offset += 4 {
				addresses = append(addresses, kernel.Value+offset)
			}

			image, deepest := NewImage("kernels", content), 0
			for i, want := range llvmFrames(t, file, addresses) {
				got := image.Frames(0x7000, addresses[i])
				if want[0].Line == 0 { // where we guess, and LLVM does not
					want[0].File, want[0].Line = got[0].File, got[0].Line
				}
				require.Equal(t, describe(want), describe(got), "at %#x", addresses[i])
				require.Equal(t, "void physics::step<float>(float*, float const*, int)", got[len(got)-1].Function)
				user, _ := got.UserFrame()
				require.Equal(t, "kernel.hip", path.Base(user.File), "%s", report.FormatStack(got))
				deepest = max(deepest, len(got))
			}
			assert.GreaterOrEqual(t, deepest, 3)
		})
	}
}

func TestCodeWithNoLineTakesTheLineBefore(t *testing.T) {
	table := lineTable{rows: []row{{start: 8, end: 12, line: 7}, {start: 12, end: 16, line: 90}, {start: 16, end: 20}}}
	inSameFunction := func(address uint64) bool { return address != 12 }
	assert.Equal(t, 7, table.find(16, inSameFunction).Line)
}

func TestDamagedImagesStillGiveAFrame(t *testing.T) {
	intact, err := os.ReadFile(library(t, "g++"))
	require.NoError(t, err)
	file := parseELF(intact)
	address, tables := file.Section(".text").Addr+0xc0, int(file.Section(".debug_info").Offset)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 500 {
		damaged := slices.Clone(intact)
		for range 1 + round%20 {
			damaged[tables+random.IntN(len(damaged)-tables)] = byte(random.Uint32())
		}
		if round%50 == 0 {
			damaged = damaged[:random.IntN(len(damaged))]
		}
		frames := NewImage("damaged", damaged).Frames(1, address)
		require.NotEmpty(t, frames)
		require.Equal(t, address, frames[0].Offset)
	}
}

func FuzzImage(f *testing.F) {
	_, content := codeObject(f, "hipcc", "-O3")
	f.Add(content, parseELF(content).Section(".text").Addr+64)
	f.Fuzz(func(t *testing.T, data []byte, address uint64) {
		require.NotEmpty(t, NewImage("fuzzed", data).Frames(1, address))
	})
}

func TestDemangle(t *testing.T) {
	for symbol, want := range map[string]string{
		"_Z5saxpyifPfS_":         "saxpy(int, float, float*, float*)",
		"_Z5saxpyifPfS_.kd":      "saxpy(int, float, float*, float*)",
		"_ZL4stepi.constprop.0":  "step(int)",
		"plain_kernel.kd":        "plain_kernel",
		"main._omp_fn.0":         "main._omp_fn.0",
		"_Znot a name":           "_Znot a name",
		"":                       "",
		"_ZZ4mainENKUliE_clEi":   "main::'lambda'(int)::operator()(int) const",
		"_ZN3gpu5tableILi4EE1xE": "gpu::table<4>::x",
	} {
		assert.Equal(t, want, Demangle(symbol))
	}
	nested := "_Z1f" + strings.Repeat("P", 1<<20) + "i"
	assert.Equal(t, nested, Demangle(nested))
}
