package report

import (
	"path"
	"slices"
	"strings"
)

// What marks a frame as ours, a runtime's or the system's.
var (
	runtimeLibraries = []string{
		"libhsasan", "libamdhip64", "libhsa-runtime64", "libhsakmt", "libamd_comgr", "libomptarget",
		"libomp", "libgomp", "libffi", "libc", "libdl", "libpthread", "libstdc++", "libc++", "libgcc_s",
		"ld", "libasan", "libclang_rt",
	}
	systemPrefixes = []string{"/usr/include/", "/usr/lib/", "/usr/lib64/", "/opt/rocm/", "/opt/rocm-"}
	systemFolders  = []string{
		"/include/hip/", "/include/c++/", "/lib/clang/", "/lib/gcc/", "/ockl/src/", "/ocml/src/",
		"/asanrtl/src/", "/DeviceRTL/", "/libgomp/", "/compiler-rt/lib/", "/libsanitizer/",
	}
	runtimeFunctions = []string{
		"__ockl_", "__ocml_", "__kmpc_", "__asan", "__sanitizer", "__interceptor_", "___interceptor_", "operator delete", "__libc_", "__amd_rocclr_",
		"hsasan_pool_",
		"hipError_t hip", // the header's templates, such as hipMalloc<T>, in a build without -g
	}
)

// IsRuntime reports whether the frame is ours, a runtime's or a system header's.
func (f Frame) IsRuntime() bool {
	return isRuntimeLibrary(f.Module) || isSystemFile(f.File) || isRuntimeFunction(f.Function)
}

func isRuntimeLibrary(module string) bool {
	// Python wheels put a hash after the name: libgomp-a34b3233.so.1.
	stem, _, shared := strings.Cut(path.Base(module), ".")
	return shared && slices.ContainsFunc(runtimeLibraries, func(name string) bool {
		return stem == name || strings.HasPrefix(stem, name+"-")
	})
}

func isSystemFile(file string) bool {
	return hasAnyPrefix(file, systemPrefixes) ||
		slices.ContainsFunc(systemFolders, func(folder string) bool { return strings.Contains(file, folder) })
}

func isRuntimeFunction(function string) bool {
	return function == "_start" || strings.Contains(function, "__device_stub__") || hasAnyPrefix(function, runtimeFunctions)
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func (f Frame) isUsers() bool {
	return (f.Function != "" || f.File != "" || f.Module != "") && !f.IsRuntime()
}

// UserFrame returns the first frame that is not ours or a runtime's. Failing that it returns the
// first that has a source line, or else the first. It reports false only for an empty stack.
func (s Stack) UserFrame() (Frame, bool) {
	if len(s) == 0 {
		return Frame{}, false
	}
	if i := slices.IndexFunc(s, Frame.isUsers); i >= 0 {
		return s[i], true
	}
	return s[max(0, slices.IndexFunc(s, func(f Frame) bool { return f.File != "" }))], true
}

// culprit returns the kernel at fault, or the only one that can be.
func (r *Report) culprit() *Kernel {
	if r.Kernel == nil && len(r.Suspects) == 1 {
		return &r.Suspects[0]
	}
	return r.Kernel
}

// stacks lists the report's stacks, the nearest to the bug first.
func (r *Report) stacks() []Stack {
	traces := []*Trace{{Stack: r.Stack}}
	if kernel := r.culprit(); kernel != nil {
		traces = append(traces, kernel.Launch)
	}
	traces = append(traces, r.Noticed)
	for _, region := range r.Regions {
		traces = append(traces, region.Freed, region.Allocated)
	}
	var stacks []Stack
	for _, trace := range traces {
		if trace != nil && len(trace.Stack) > 0 {
			stacks = append(stacks, trace.Stack)
		}
	}
	return stacks
}

// blamed returns the stack whose user frame the summary names.
func (r *Report) blamed() Stack {
	stacks := r.stacks()
	for _, stack := range stacks {
		if slices.ContainsFunc(stack, Frame.isUsers) {
			return stack
		}
	}
	if len(stacks) > 0 {
		return stacks[0]
	}
	return nil
}
