package report

import (
	"path"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
)

// What marks a frame as a framework's: code that a program builds on, and that allocates and launches on its behalf.
// A build with only line tables has no namespaces, and one without lines has no files, so there are several signs.
var (
	frameworkNamespaces = []string{
		"Kokkos::", "KokkosBlas::", "KokkosSparse::", "KokkosKernels::", "desul::", "RAJA::", "camp::", "umpire::", "chai::", "alpaka::",
		"amrex::", "thrust::", "rocprim::", "hipcub::", "sycl::", "hipsycl::", "cl::", "boost::compute::", "pyopencl::", "pybind11::",
		"nanobind::", "c10::", "at::", "torch::", "std::", "__gnu_cxx::",
	}
	frameworkFiles     = []string{"Kokkos_", "KokkosExp_", "AMReX_"}
	frameworkLibraries = []string{
		"libkokkos", "libRAJA", "libumpire", "libamrex", "libtorch", "libc10", "libOpenCL", "libhiprtc", "librocblas", "libhipblas",
		"librocfft", "libhipfft", "librocsolver", "libhipsolver", "librocsparse", "libhipsparse", "librocrand", "libhiprand",
		"libMIOpen", "librccl",
	}
	frameworkFolders = []string{
		"/include/RAJA/", "/include/umpire/", "/include/alpaka/", "/include/desul/", "/include/thrust/", "/include/rocprim/",
		"/include/hipcub/", "/experimental/__p0009_bits/", "/experimental/__p2642_bits/", "/include/CL/",
		"/site-packages/", "/dist-packages/", "/lib/python3",
	}
	// The files that Python names in angle brackets are generated code, but for these.
	typedPython = []string{"<string>", "<stdin>", "<python-input", "<ipython-input"}
)

func (f Frame) isFramework() bool {
	inFolder := func(folder string) bool {
		return strings.Contains(f.File, folder) || strings.Contains(f.Module, folder)
	}
	return slices.ContainsFunc(frameworkFolders, inFolder) ||
		hasAnyPrefix(path.Base(f.File), frameworkFiles) || hasAnyPrefix(path.Base(f.Module), frameworkLibraries) ||
		isFrameworkName(f.Function) || f.File == "hiprtc_runtime.h" ||
		f.Origin == Python && strings.HasPrefix(f.File, "<") && !hasAnyPrefix(f.File, typedPython)
}

// isFrameworkName looks past the result type, which a template's name starts with.
func isFrameworkName(function string) bool {
	if !strings.Contains(function, "::") {
		return false
	}
	name, depth, start := pattern.WithoutParameters(function), 0, 0
	for i := 0; i < len(name) && !strings.HasPrefix(name[i:], "::operator"); i++ {
		switch name[i] {
		case '<', '(':
			depth++
		case '>', ')':
			depth--
		case ' ':
			if depth == 0 && !strings.HasPrefix(name[i:], " const") {
				start = i + 1
			}
		}
	}
	return hasAnyPrefix(name[start:], frameworkNamespaces)
}

// isThroughFramework reports whether a stack has a framework's frames, or Python's.
func (s Stack) isThroughFramework() bool {
	return slices.ContainsFunc(s, func(f Frame) bool { return f.Origin == Python || f.isUsers() && !f.isOwn() })
}
