package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Runtime is an installed release of ROCr and HIP. Those in a Debian root compile and run programs
// there, with the root's own compilers; the paths that a Runtime gives are as its programs see them.
type Runtime struct {
	Name   string // "5.2.3", "6.3.3", "6.4", "7.2", or "host" on a real GPU
	Prefix string // holds lib and include; empty for the distribution's own packages

	root debianRoot
}

// Debian is the distribution's ROCm, which is 5.2.3 on Debian 12.
func Debian() Runtime { return Runtime{Name: "5.2.3"} }

// ROCm6 is conda-forge's ROCm 6.3.3.
func ROCm6() Runtime {
	return Runtime{Name: "6.3.3", Prefix: cmp.Or(os.Getenv("HSASAN_TEST_ROCM6"), cachePath("rocm-6.3.3"))}
}

// ROCm64 is Debian testing's ROCm 6.4, in a root.
func ROCm64() Runtime { return Runtime{Name: "6.4", root: "6.4"} }

// ROCm72 is Debian experimental's ROCm 7.2, in a root.
func ROCm72() Runtime { return Runtime{Name: "7.2", root: "7.2"} }

// Runtimes lists the releases that the suite covers, whether or not they are installed.
func Runtimes() []Runtime {
	if !RealDevice() {
		return []Runtime{Debian(), ROCm6(), ROCm64(), ROCm72()}
	}
	host := Runtime{Name: "host"}
	if prefix := cmp.Or(os.Getenv("ROCM_PATH"), "/opt/rocm"); prefix != "/usr" && exists(prefix) {
		host.Prefix = prefix
	}
	return []Runtime{host}
}

// Default is the runtime for a test that does not depend on the release.
func Default() Runtime { return Runtimes()[0] }

// ForEachRuntime runs test as a parallel subtest for each release.
func ForEachRuntime(t *testing.T, test func(t *testing.T, rt Runtime)) {
	t.Helper()
	for _, rt := range Runtimes() {
		t.Run(rt.Name, func(t *testing.T) {
			t.Parallel()
			rt.Require(t)
			test(t, rt)
		})
	}
}

// Require calls Missing unless the runtime is installed. On a real GPU it skips all but the host's.
func (rt Runtime) Require(t testing.TB) {
	t.Helper()
	if RealDevice() && rt != Default() {
		t.Skipf("needs ROCm %s, not the host's", rt.Name)
	}
	if rt.root != "" && canEnterRoots() != nil {
		Missing(t, "ROCm "+rt.Name+" ("+canEnterRoots().Error()+")")
	}
	rt.File(t, rt.HSALibrary())
}

// File is where the test itself finds a file that the runtime's programs see at path. It calls Missing if there is none.
func (rt Runtime) File(t testing.TB, path string) string {
	t.Helper()
	path = rt.root.outside(path)
	if !exists(path) {
		Missing(t, path+", of ROCm "+rt.Name+",")
	}
	return path
}

// AtLeast reports whether HIP's release is the given one or later. It goes by the installed library, not by Name.
func (rt Runtime) AtLeast(major, minor int) bool {
	return rt.libraryAtLeast(rt.HIPLibrary(), major, minor)
}

// HasROCr6 reports whether ROCr is of ROCm 6 or later. Debian 13 has such a one beside HIP 5.
func (rt Runtime) HasROCr6() bool { return rt.libraryAtLeast(rt.HSALibrary(), 1, 12) }

// HasClang17 reports whether hipcc is Debian 13's, which comes with HIP 5.7.
func (rt Runtime) HasClang17() bool { return rt.AtLeast(5, 7) && !rt.AtLeast(6, 0) }

// SkipIfMiscompiled skips a test whose kernels would be wrong on a GPU too.
func (rt Runtime) SkipIfMiscompiled(t testing.TB, level string) {
	t.Helper()
	reason := map[string]string{
		"-O0": "reloads spilled registers before it restores EXEC",
		"-O1": "swaps the operands of the shift that gives a function's frame address",
	}[level]
	if reason != "" && rt.HasClang17() {
		t.Skipf("at %s, clang 17 %s", level, reason)
	}
}

func (rt Runtime) libraryAtLeast(path string, major, minor int) bool {
	library, _ := filepath.EvalSymlinks(rt.root.outside(path))
	_, release, _ := strings.Cut(filepath.Base(library), ".so.")
	found := make([]int, 2)
	_, _ = fmt.Sscanf(release, "%d.%d", &found[0], &found[1]) // a missing runtime is older than any
	return slices.Compare(found, []int{major, minor}) >= 0
}

// LibraryDirectory holds the runtime's shared libraries.
func (rt Runtime) LibraryDirectory() string {
	if rt.Prefix == "" {
		return "/usr/lib/x86_64-linux-gnu"
	}
	return filepath.Join(rt.Prefix, "lib")
}

// HSALibrary is the path of ROCr.
func (rt Runtime) HSALibrary() string {
	return filepath.Join(rt.LibraryDirectory(), "libhsa-runtime64.so.1")
}

// HIPLibrary is the path of HIP.
func (rt Runtime) HIPLibrary() string { return filepath.Join(rt.LibraryDirectory(), "libamdhip64.so") }

// DeviceLibraries is the directory of the device bitcode that clang-19 links with.
func DeviceLibraries(t testing.TB) string {
	t.Helper()
	prefix := cmp.Or(os.Getenv("HSASAN_TEST_DEVICE_LIBS"), cachePath("device-libs"))
	directory := filepath.Join(prefix, "lib", "amdgcn", "bitcode")
	if !exists(directory) {
		Missing(t, "rocm-device-libs 6.4.3 ("+directory+")")
	}
	return directory
}

func (rt Runtime) includeFlags() []string {
	if rt.Prefix == "" {
		return nil
	}
	return []string{"-isystem", filepath.Join(rt.Prefix, "include")}
}

// linkFlags link the runtimes that the program calls, and let it dlopen the others by name.
func (rt Runtime) linkFlags() []string {
	flags := []string{"-Wl,--as-needed", "-lamdhip64", "-lhsa-runtime64", "-pthread", "-ldl", "-lm"}
	if rt.Prefix != "" {
		flags = append(flags, "-L"+rt.LibraryDirectory(), "-Wl,-rpath,"+rt.LibraryDirectory())
	}
	return flags
}
