package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Clang19 is the Compiler that gives HIP sources code object version 5, and gfx942 if asked.
// In a root, hipcc does both, and takes its place.
const Clang19 = "clang++-19"

// Fixture says how to build a test program. Only Sources is required.
type Fixture struct {
	// Sources are .c, .cpp and .hip files, in testdata unless absolute.
	Sources []string
	// Compiler replaces cc, c++ and hipcc.
	Compiler string
	// Archs are the GPUs that HIP sources are compiled for; the default is gfx90a.
	Archs []string
	// Flags follow "-g -O1 -fPIC". They reach the link too, unless c++ links HIP objects.
	Flags []string
	// Linker replaces the default: c++ when there are HIP sources, and otherwise the compiler.
	Linker    string
	LinkFlags []string
	// Shared makes a shared library.
	Shared bool
	// Libraries are shared fixtures to link with, whether or not the program refers to them.
	Libraries []Program
}

// Build compiles one source with the default compiler and links it to the runtime.
func (rt Runtime) Build(t testing.TB, source string, flags ...string) Program {
	t.Helper()
	return rt.BuildFixture(t, Fixture{Sources: []string{source}, Flags: flags})
}

// BuildFixture compiles a fixture and links it to the runtime. Results are cached on disk.
func (rt Runtime) BuildFixture(t testing.TB, fixture Fixture) Program {
	t.Helper()
	rt.Require(t)
	var objects, sources []string
	for _, source := range fixture.Sources {
		compile := rt.compileStep(t, fixture, source)
		objects = append(objects, compile.result(t))
		sources = append(sources, compile.inputs...)
	}
	for _, library := range fixture.Libraries {
		sources = append(sources, library.sources...)
	}
	return Program{Path: rt.linkStep(t, fixture, objects).result(t), root: rt.root, sources: sources}
}

// Compile returns the compiler's output for the fixture's only source, without linking it.
func (rt Runtime) Compile(t testing.TB, fixture Fixture) string {
	t.Helper()
	require.Len(t, fixture.Sources, 1)
	return rt.compileStep(t, fixture, fixture.Sources[0]).result(t)
}

// Testdata is the absolute path of a file in the testdata directory of the package under test.
func Testdata(t testing.TB, name string) string {
	t.Helper()
	if filepath.IsAbs(name) {
		return name
	}
	path, err := filepath.Abs(filepath.Join("testdata", name))
	require.NoError(t, err)
	return path
}

func (rt Runtime) compileStep(t testing.TB, fixture Fixture, source string) step {
	t.Helper()
	source = Testdata(t, source)
	arguments := []string{"-g", "-O1", "-fPIC"}
	if isHIP(source) {
		// Nothing of rt's prefix goes in, so that one object serves every runtime outside the roots.
		arguments = append(arguments, fixture.hipFlags(t, rt.root)...)
	} else {
		arguments = append(append(arguments, "-D__HIP_PLATFORM_AMD__"), rt.includeFlags()...)
	}
	inputs, err := withLocalHeaders(source, fixture.Flags)
	require.NoError(t, err)
	return step{
		root:      rt.root,
		tool:      rt.root.tool(t, fixture.compiler(source)),
		arguments: slices.Concat(arguments, fixture.Flags, []string{"-c", source}),
		inputs:    inputs,
		output:    stem(source) + ".o",
	}
}

func (rt Runtime) linkStep(t testing.TB, fixture Fixture, objects []string) step {
	t.Helper()
	link := step{root: rt.root, arguments: slices.Clone(objects), output: stem(fixture.Sources[0])}
	if fixture.Linker == "" && slices.ContainsFunc(fixture.Sources, isHIP) {
		link.tool = rt.root.tool(t, "c++")
	} else {
		link.tool = rt.root.tool(t, cmp.Or(fixture.Linker, fixture.compiler(fixture.Sources[0])))
		link.arguments = append(link.arguments, fixture.Flags...)
		if slices.ContainsFunc(fixture.Sources, isHIP) { // -fgpu-rdc links the device code here
			link.arguments = append(link.arguments, fixture.archFlags()...)
		}
	}
	if fixture.Shared {
		link.output = "lib" + link.output + ".so"
		link.arguments = append(link.arguments, "-shared")
	}
	for _, library := range fixture.Libraries {
		link.arguments = append(link.arguments, "-Wl,--no-as-needed", library.Path)
	}
	link.arguments = slices.Concat(link.arguments, fixture.LinkFlags, rt.linkFlags())
	return link
}

func (f Fixture) compiler(source string) string {
	defaults := map[string]string{".c": "cc", ".hip": "hipcc"}
	return cmp.Or(f.Compiler, defaults[filepath.Ext(source)], "c++")
}

func (f Fixture) hipFlags(t testing.TB, root debianRoot) []string {
	t.Helper()
	flags := append([]string{"-std=c++17", "-Wno-unused-result"}, f.archFlags()...)
	if f.Compiler == Clang19 && root == "" {
		flags = append(flags, "-x", "hip", "--rocm-path="+cmp.Or(os.Getenv("ROCM_PATH"), "/usr"),
			"--rocm-device-lib-path="+DeviceLibraries(t), "-mcode-object-version=5")
	}
	return flags
}

func (f Fixture) archFlags() []string {
	if len(f.Archs) == 0 && !RealDevice() { // beside a real GPU, hipcc finds its architecture
		return []string{"--offload-arch=gfx90a"}
	}
	var flags []string
	for _, arch := range f.Archs {
		flags = append(flags, "--offload-arch="+arch)
	}
	return flags
}

func isHIP(source string) bool { return filepath.Ext(source) == ".hip" }

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
