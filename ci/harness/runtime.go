package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Runtime is an installed release of ROCr and HIP.
type Runtime struct {
	Name   string // "5.2.3", "6.3.3", or "host" on a real GPU
	Prefix string // holds lib and include; empty for the distribution's own packages
}

// Debian is the distribution's ROCm, which is 5.2.3 on Debian 12.
func Debian() Runtime { return Runtime{Name: "5.2.3"} }

// ROCm6 is conda-forge's ROCm 6.3.3.
func ROCm6() Runtime {
	return Runtime{Name: "6.3.3", Prefix: cmp.Or(os.Getenv("HSASAN_TEST_ROCM6"), cachePath("rocm-6.3.3"))}
}

// Runtimes lists the releases that the suite covers, whether or not they are installed.
func Runtimes() []Runtime {
	if !RealDevice() {
		return []Runtime{Debian(), ROCm6()}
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
	if !exists(rt.HSALibrary()) {
		Missing(t, "ROCm "+rt.Name+" ("+rt.HSALibrary()+")")
	}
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
