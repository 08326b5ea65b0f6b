package doctor

import (
	"debug/elf"
	"maps"
	"slices"
	"strings"
)

func (e *examination) checkRuntimeCopies() {
	// A runtime is known by a function that it defines: wheels rename it, and it can be linked statically.
	for _, runtime := range []struct{ name, function string }{
		{"HSA", "hsa_init"}, {"HIP", "hipGetDeviceCount"}, {"CUDA", "cudaGetDeviceCount"},
	} {
		if copies := e.program.definers(runtime.function); len(copies) > 1 {
			e.add(Warning, "%d copies of the %s runtime are loaded, each with its own devices, memory and kernels", len(copies), runtime.name).
				details(paths(copies)...).
				advise("link everything with one shared copy; \"readelf -d\" shows which one a file asks for")
		}
	}
}

// isRegistrationSymbol knows the functions that register GPU code, and the bundles and handles
// that compilers generate for them.
func isRegistrationSymbol(name string) bool {
	return slices.ContainsFunc([]string{
		"__hipRegister", "__hipUnregister", "__hip_fatbin", "__hip_gpubin_handle", "__hip_module_", "__hip_register_",
		"__cudaRegister", "__cudaUnregister", "__cuda_fatbin", "__cuda_gpubin_handle", "__cuda_module_", "__cuda_register_",
		"__cudaFatCubinHandle", "__fatbinwrap_", "__fatDeviceText",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (e *examination) checkRegistrationSymbols() {
	// Symbols that the same files define are one mistake, and get one warning.
	bySet := map[string][]string{}
	for _, name := range e.program.registrationSymbols() {
		definers := e.program.definers(name)
		// A protected definition binds within its own file, so an earlier one cannot displace it.
		displaced := slices.ContainsFunc(definers[1:], func(f *file) bool {
			return elf.ST_VISIBILITY(f.exports[name].Other) == elf.STV_DEFAULT
		})
		if displaced {
			set := strings.Join(paths(definers), "\x00")
			bySet[set] = append(bySet[set], name)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(bySet)) {
		files := strings.Split(set, "\x00")
		e.add(Warning, "registration symbols are defined in several objects: %s", few(bySet[set])).
			details(files[0] + " (all of them use this one's, which can crash before main)").details(files[1:]...).
			advise("link the GPU runtime as one shared library, put each GPU object file in only one library, " +
				"or hide the symbols with -Wl,--exclude-libs,ALL or a version script")
	}
}

func (p program) registrationSymbols() []string {
	var names []string
	for _, f := range p.files {
		for name := range f.exports {
			if isRegistrationSymbol(name) {
				names = append(names, name)
			}
		}
	}
	return distinct(names)
}

func (p program) definers(name string) []*file {
	return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool {
		_, defined := f.exports[name]
		return !defined
	})
}

func paths(files []*file) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.path
	}
	return paths
}
