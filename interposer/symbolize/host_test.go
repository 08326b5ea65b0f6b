package symbolize

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/internal/procmaps"
	"github.com/hsasan/hsasan/interposer/report"
)

// library is a private copy of testdata/calls.cpp as a shared library, free to be changed.
func library(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	built := harness.Default().BuildFixture(t, harness.Fixture{
		Sources: []string{"calls.cpp"}, Compiler: compiler, Shared: true,
		Flags:     append([]string{"-ffunction-sections"}, flags...),
		LinkFlags: []string{"-Wl,--gc-sections", "-Wl,--build-id"},
	})
	content, err := os.ReadFile(built.Path)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "lib calls.so")
	require.NoError(t, os.WriteFile(path, content, 0o755))
	return path
}

func load(t testing.TB, path string) uintptr {
	t.Helper()
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	require.NoError(t, err)
	return handle
}

func call(t testing.TB, handle uintptr, function string) []uintptr {
	t.Helper()
	address, err := purego.Dlsym(handle, function)
	require.NoError(t, err)
	pc, _, _ := purego.SyscallN(address)
	return []uintptr{pc}
}

func run(t testing.TB, tool string, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(harness.Tool(t, tool), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func describe(stack report.Stack) []string {
	var lines []string
	for _, f := range stack {
		lines = append(lines, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
	}
	return lines
}

func inlinedFrames(t *testing.T) []string {
	t.Helper()
	path := harness.Testdata(t, "calls.cpp")
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	at := func(function, marker string) string {
		before, _, _ := strings.Cut(string(source), "// @"+marker)
		return fmt.Sprintf("%s %s:%d", function, path, 1+strings.Count(before, "\n"))
	}
	return []string{
		at("geometry::Grid<int>::cell(int) const", "cell"), at("geometry::row(int)", "row"), at("geometry::hidden(int)", "hidden"),
	}
}

func TestInlinedFramesFromEachKindOfDebugInformation(t *testing.T) {
	for _, build := range []string{
		"g++ -gdwarf-5 -O2", "g++ -gdwarf-4 -O0", "g++ -gdwarf-3", "g++ -gz=zlib", "g++ -gz=zlib-gnu", "g++ -flto", "g++ -gdwarf64",
		"clang++-19 -gdwarf-5 -O2", "clang++-19 -gdwarf-4 -O0", "clang++-19 -gz=zstd -fuse-ld=lld",
	} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			path := library(t, words[0], words[1:]...)
			pcs := call(t, load(t, path), "where")
			stack := Host(pcs)
			require.Equal(t, inlinedFrames(t), describe(stack))
			assert.Equal(t, report.Address(pcs[0]-1), stack[2].PC)
			assert.Equal(t, path, stack[2].Module)
		})
	}
}

func TestStrippedLibraryGivesAnOffsetAndNoWrongName(t *testing.T) {
	original, stripped := library(t, "g++"), library(t, "g++")
	run(t, "strip", stripped)
	handle := load(t, stripped)

	stack := Host(call(t, handle, "where"))
	require.Equal(t, []string{" :0"}, describe(stack))
	assert.Equal(t, describe(llvmFrames(t, original, []uint64{stack[0].Offset})[0][:2]), inlinedFrames(t)[:2])
	assert.Equal(t, []string{"where_exported :0"}, describe(Host(call(t, handle, "where_exported"))))
}

func TestSymbolsNameAFunctionWithNoDebugInformation(t *testing.T) {
	path := library(t, "g++")
	run(t, "strip", "--strip-debug", path)
	assert.Equal(t, []string{"geometry::hidden(int) :0"}, describe(Host(call(t, load(t, path), "where"))))
}

func TestSeparateDebugFiles(t *testing.T) {
	split := func(t *testing.T) (path, debug string) {
		path = library(t, "g++")
		run(t, "objcopy", "--only-keep-debug", path, path+".debug")
		run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+path+".debug", path)
		return path, path + ".debug"
	}
	t.Run("by link", func(t *testing.T) {
		path, _ := split(t)
		assert.Equal(t, inlinedFrames(t), describe(Host(call(t, load(t, path), "where"))))
	})
	t.Run("from another build", func(t *testing.T) {
		path, debug := split(t)
		require.NoError(t, os.Rename(library(t, "g++", "-gdwarf-3"), debug))
		assert.Equal(t, []string{" :0"}, describe(Host(call(t, load(t, path), "where"))))
	})
	t.Run("by build id", func(t *testing.T) {
		path, debug := split(t)
		defer func(root string) { debugRoot = root }(debugRoot)
		debugRoot = t.TempDir()
		_, after, _ := strings.Cut(run(t, "readelf", "--notes", path), "Build ID: ")
		id := strings.Fields(after)[0]
		directory := filepath.Join(debugRoot, ".build-id", id[:2])
		require.NoError(t, os.MkdirAll(directory, 0o755))
		require.NoError(t, os.Rename(debug, filepath.Join(directory, id[2:]+".debug")))
		assert.Equal(t, inlinedFrames(t), describe(Host(call(t, load(t, path), "where"))))
	})
}

func TestReplacedFileIsNotMistakenForTheLoadedOne(t *testing.T) {
	path := library(t, "g++")
	pcs := call(t, load(t, path), "where")
	stillOpen, err := os.Open(path)
	require.NoError(t, err)
	defer stillOpen.Close()
	require.NoError(t, os.Rename(library(t, "g++", "-gdwarf-4", "-O0"), path))

	stack := Host(pcs)
	assert.Equal(t, inlinedFrames(t), describe(stack))
	assert.Equal(t, path, stack[0].Module)
}

func TestUnloadedLibraryIsForgotten(t *testing.T) {
	for range 3 {
		path := library(t, "g++")
		handle := load(t, path)
		pcs := call(t, handle, "where")
		assert.Equal(t, path, Host(pcs)[0].Module)
		require.NoError(t, purego.Dlclose(handle))
		assert.Equal(t, report.Stack{{PC: report.Address(pcs[0] - 1)}}, Host(pcs))
	}
}

func TestParseMappings(t *testing.T) {
	maps := "00400000-00401000 r--p 00000000 08:01 7   /a dir/app (deleted)\n" +
		"00401000-00402000 r-xp 00001000 08:01 7   /a dir/app (deleted)\n" +
		"7f0000000000-7f0000001000 r-xp 00000000 00:00 0 \n" +
		"7ffc00000000-7ffc00001000 r-xp 00000000 00:00 0   [vdso]\n"
	assert.Equal(t, []mapping{{start: 0x401000, end: 0x402000, offset: 0x1000, base: 0x400000, file: "08:01 7", path: "/a dir/app (deleted)"}},
		executableMappings(procmaps.Parse(maps)))
}

func BenchmarkKnownStack(b *testing.B) {
	pcs := slices.Repeat(call(b, load(b, library(b, "g++")), "where"), 10)
	for b.Loop() {
		Host(pcs)
	}
}
