package codeobject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
)

func run(t testing.TB, tool string, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(harness.Tool(t, tool), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// compileKernels returns the path of a code object made from kernels.c.
func compileKernels(t testing.TB, compiler, target string, flags ...string) string {
	t.Helper()
	object := harness.Debian().Compile(t, harness.Fixture{
		Sources: []string{"kernels.c"}, Compiler: compiler,
		Flags: append([]string{"--target=amdgcn-amd-amdhsa", "-mcpu=" + target, "-nogpulib"}, flags...),
	})
	path := filepath.Join(t.TempDir(), "kernels.co")
	run(t, "ld.lld-19", "-shared", object, "-o", path)
	return path
}

func TestParseEachVersion(t *testing.T) {
	for _, c := range []struct {
		version          int
		compiler, target string
	}{
		{3, "clang-15", "gfx900"},
		{4, "clang-19", "gfx90a:sramecc-:xnack+"},
		{5, "clang-19", "gfx942:sramecc+:xnack-"},
		{6, "clang-19", "gfx9-generic"},
	} {
		t.Run(c.target, func(t *testing.T) {
			t.Parallel()
			data := readFile(t, compileKernels(t, c.compiler, c.target,
				fmt.Sprint("-mcode-object-version=", c.version), "-mllvm", forceVersion6(c.version)))
			addresses := symbolAddresses(t, data)
			object, err := Parse(data)
			require.NoError(t, err)
			clear(data) // the object must not depend on it

			assert.Equal(t, c.version, object.Version)
			assert.Equal(t, c.target, object.Target.String())
			assert.True(t, object.HasDebugInfo)
			assert.False(t, object.Instrumented)
			require.Len(t, object.Kernels, 2)
			assert.Nil(t, object.KernelAt(addresses["scale.kd"]+1))

			kernel := object.KernelAt(addresses["scale.kd"])
			require.NotNil(t, kernel)
			assert.Equal(t, "scale", kernel.Name)
			assert.GreaterOrEqual(t, kernel.KernargSize, uint32(12))
			arguments, err := kernel.Arguments()
			require.NoError(t, err)
			assert.Equal(t, []Argument{{0, 8, GlobalBuffer}, {8, 4, ByValue}}, arguments[:2])

			checkGlobal(t, object, "table", addresses["table"], 40, true)
			checkGlobal(t, object, "constants", addresses["constants"], 12, false)
		})
	}
}

// forceVersion6 is the LLVM option without which clang 19 refuses version 6, or else a harmless one.
func forceVersion6(version int) string {
	if version == 6 {
		return "--amdgpu-force-generic-version=1"
	}
	return "--verify-machineinstrs=0"
}

func symbolAddresses(t *testing.T, data []byte) map[string]Address {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	symbols, err := file.Symbols()
	require.NoError(t, err)
	addresses := map[string]Address{}
	for _, s := range symbols {
		addresses[s.Name] = Address(s.Value)
	}
	return addresses
}

func checkGlobal(t *testing.T, object *Object, name string, address Address, size uint64, writable bool) {
	t.Helper()
	var global Global
	for _, g := range object.Globals {
		if g.Name == name {
			global = g
		}
	}
	assert.Equal(t, address, global.Address)
	assert.Equal(t, size, global.Size)
	assert.Equal(t, writable, global.Section.Writable)
	assert.True(t, global.Section.Start <= address && address+Address(size) <= global.Section.End)

	var holders []bool
	for _, segment := range object.Segments {
		if segment.Address <= address && address < segment.Address+Address(segment.Size) {
			holders = append(holders, segment.Writable)
		}
	}
	assert.Equal(t, []bool{writable}, holders)
}

func TestParseStripped(t *testing.T) {
	path := compileKernels(t, "clang-19", "gfx90a")
	run(t, "llvm-strip-19", path)
	object, err := Parse(readFile(t, path))
	require.NoError(t, err)
	assert.False(t, object.HasDebugInfo)
	assert.Len(t, object.Kernels, 2)
}

func TestAnObjectWithNoCompilersMarkIsAssembled(t *testing.T) {
	for flag, want := range map[string]bool{"-fident": false, "-fno-ident": true} {
		object, err := Parse(readFile(t, compileKernels(t, "clang-19", "gfx90a", flag)))
		require.NoError(t, err)
		assert.Equal(t, want, object.Assembled, flag)
	}
}

func TestFunctionsEndWithTheirLastInstruction(t *testing.T) {
	functions, err := Functions(readFile(t, compileKernels(t, "clang-19", "gfx90a")))
	require.NoError(t, err)
	require.Len(t, functions, 2)
	const endProgram = 0xbf810000
	for _, function := range functions {
		assert.Equal(t, uint32(endProgram), le.Uint32(function.Code[len(function.Code)-4:]), function.Name)
	}
}

func TestArchitectureNamesAgreeWithLLVM(t *testing.T) {
	data := readFile(t, compileKernels(t, "clang-19", "gfx90a"))
	const flagsOffset = 48
	var paths, want []string
	for machine, name := range machines {
		if name != "" {
			data[flagsOffset] = byte(machine)
			paths, want = append(paths, writeFile(t, data)), append(want, name)
		}
	}
	headers := strings.Split(run(t, "llvm-readelf-19", append([]string{"-h"}, paths...)...), "Flags:")[1:]
	require.Len(t, headers, len(want))
	for i, header := range headers {
		if strings.Contains(header, "gfx") { // otherwise it is newer than LLVM 19
			assert.Contains(t, header, " "+want[i]+",")
		}
	}
}

func TestDeeplyNestedMetadataIsAnError(t *testing.T) {
	const oneField, emptyText, oneElement = 0x81, 0xa0, 0x91
	note := append([]byte{oneField, emptyText}, bytes.Repeat([]byte{oneElement}, 1<<20)...)
	_, err := (&Kernel{metadata: &metadata{notes: [][]byte{note}}}).Arguments()
	assert.ErrorContains(t, err, "metadata")
}

func TestRunsOn(t *testing.T) {
	for _, c := range []struct {
		code, gpu string
		want      bool
	}{
		{"gfx90a", "gfx90a:sramecc+:xnack-", true},
		{"gfx90a:xnack+", "gfx90a:xnack-", false},
		{"gfx90a:xnack+", "gfx90a", true},
		{"gfx90a:sramecc-", "gfx90a:sramecc+", false},
		{"gfx90a", "gfx908", false},
		{"gfx9-generic", "gfx906", true},
		{"gfx9-generic", "gfx90a", false},
	} {
		assert.Equal(t, c.want, ParseTarget(c.code).RunsOn(ParseTarget(c.gpu)), "%s on %s", c.code, c.gpu)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readFile(f, compileKernels(f, "clang-19", "gfx90a", "-g0")))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Functions(data)
		object, err := Parse(data)
		if err != nil {
			return
		}
		for _, kernel := range object.Kernels {
			_, _ = kernel.Arguments()
			require.NotNil(t, object.KernelAt(kernel.Descriptor))
		}
	})
}

func BenchmarkLargestOfRocSPARSE(b *testing.B) {
	var largest Entry
	for _, entry := range rocSPARSE(b) {
		if entry.Size > largest.Size {
			largest = entry
		}
	}
	data, err := largest.Bytes()
	require.NoError(b, err)
	for _, arguments := range []bool{false, true} {
		b.Run(fmt.Sprint("arguments=", arguments), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				object, err := Parse(data)
				if err == nil && arguments {
					_, err = object.Kernels[0].Arguments()
				}
				require.NoError(b, err)
				b.ReportMetric(float64(len(object.Kernels)), "kernels")
			}
		})
	}
}
