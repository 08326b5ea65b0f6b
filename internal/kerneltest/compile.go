// Package kerneltest compiles and loads kernels, so that tests can run them on an Engine without a runtime.
package kerneltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/ci/harness"
	"github.com/hsasan/hsasan/internal/llvm"
	"github.com/hsasan/hsasan/mock/isa"
)

// The compilers: the one behind Debian's hipcc, and later ones.
const (
	Clang15 = "clang-15"
	Clang19 = "clang-19"
	Clang22 = "clang-22"
)

// Prelude stands in for HIP's headers, which take seconds to compile.
const Prelude = `
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
typedef float f32; typedef double f64;
#ifdef __HIP__
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define ITEM(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#define SIZE(axis) __builtin_amdgcn_workgroup_size_##axis()
#define ID(axis) (GROUP(axis) * SIZE(axis) + ITEM(axis))
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
                   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#else
#define DEVICE
#endif
`

// Build says how to compile kernels.
type Build struct {
	Compiler string
	Arch     isa.Arch
	Flags    string
}

// Machine returns what the build's code is for.
func (b Build) Machine() Machine {
	if strings.Contains(b.Flags, "-mwavefrontsize64") {
		return Machine{b.Arch, 64}
	}
	return Machine{Arch: b.Arch}
}

func (b Build) String() string {
	return strings.Join([]string{b.Compiler, string(b.Arch), b.Flags}, " ")
}

// Compile returns the path of the code object for HIP source, which follows the Prelude.
func (b Build) Compile(t testing.TB, source string) string {
	t.Helper()
	// Version 4 keeps the workgroup's size in the packet, and so needs no hidden arguments.
	flags := "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=4 -c"
	return Tool(t, Prelude+source, b.Compiler, strings.Fields(flags+" --offload-arch="+string(b.Arch)+" "+b.Flags)...)
}

// Tool runs a compiler on source, and returns the path of its output.
func Tool(t testing.TB, source, compiler string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	input, output := filepath.Join(dir, "source.cpp"), filepath.Join(dir, "output")
	require.NoError(t, os.WriteFile(input, []byte(source), 0o600))
	log, err := exec.Command(harness.Tool(t, compiler), append(flags, input, "-o", output)...).CombinedOutput()
	require.NoError(t, err, "%s", log)
	return output
}

// Assemble returns the code of each line. Lines cannot refer to each other.
func Assemble(t testing.TB, arch isa.Arch, lines ...string) [][]byte {
	t.Helper()
	harness.Tool(t, llvm.Assembler)
	codes, err := llvm.Assemble(Machine{Arch: arch}.LLVM(), lines)
	require.NoError(t, err)
	for i, code := range codes {
		require.NotEmpty(t, code, "%s refuses %s", arch, lines[i])
	}
	return codes
}

// Source returns a file from the testdata directory of the package under test.
func Source(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}
