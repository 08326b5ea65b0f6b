package report

import (
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/runtimelib"
)

// What marks a frame as ours, a runtime's or the system's.
var (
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

func isRuntimeLibrary(module string) bool { return runtimelib.RoleOf(module) != runtimelib.Program }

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

// isOwn reports whether the frame is the user's own code, and not a framework's either.
func (f Frame) isOwn() bool { return f.isUsers() && !f.isFramework() }

// UserFrame returns the first frame of the user's own code. Failing that it returns the first that is not ours
// or a runtime's, the first that has a source line, or else the first. It reports false only for an empty stack.
func (s Stack) UserFrame() (Frame, bool) {
	if len(s) == 0 {
		return Frame{}, false
	}
	for _, wanted := range []func(Frame) bool{Frame.isOwn, Frame.isUsers} {
		if i := slices.IndexFunc(s, wanted); i >= 0 {
			return s[i], true
		}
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

// accesses gives a report for each access, with only what is known of that one. The report's own is first.
func (r *Report) accesses() []*Report {
	own := *r
	own.Previous = nil
	all := []*Report{&own}
	for _, p := range r.Previous {
		other := &Report{Kind: r.Kind, Label: p.Label, Stack: p.Stack, Thread: p.Thread, GPU: p.GPU, Kernel: p.Kernel, Lane: p.Lane, Stream: p.Stream}
		if p.Access != (Access{}) || p.Label == "" {
			other.Access = &p.Access
		}
		all = append(all, other)
	}
	return all
}

// isOnHost reports whether the report has a stack, and that is a host thread's.
func (r *Report) isOnHost() bool {
	return len(r.Stack) > 0 && r.Lane == nil && (r.Stream == "" || r.Kernel == nil)
}

// stacks lists the report's stacks, the nearest to the bug first.
func (r *Report) stacks() []Stack {
	traces := []*Trace{{Stack: r.Stack}}
	if kernel := r.culprit(); kernel != nil {
		traces = append(traces, kernel.Launch)
	}
	for _, previous := range r.Previous {
		traces = append(traces, &Trace{Stack: previous.Stack})
		if previous.Kernel != nil {
			traces = append(traces, previous.Kernel.Launch)
		}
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
func (r *Report) blamed() Stack { return firstWith(r.stacks(), Frame.isOwn, Frame.isUsers) }

// firstWith returns the first stack that has a frame of the most wanted sort that any has, or else the first.
func firstWith(stacks []Stack, sorts ...func(Frame) bool) Stack {
	for _, wanted := range sorts {
		if i := slices.IndexFunc(stacks, func(s Stack) bool { return slices.ContainsFunc(s, wanted) }); i >= 0 {
			return stacks[i]
		}
	}
	if len(stacks) > 0 {
		return stacks[0]
	}
	return nil
}
