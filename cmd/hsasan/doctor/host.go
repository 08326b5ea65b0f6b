package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/internal/target"
)

// runtimeVersion is the version in ROCr's file name: 1.5 in ROCm 5.2, 1.12 in 6.0 and 1.18 in 7.0.
type runtimeVersion struct{ major, minor int }

// rocm is the major release of ROCm, or 0 if that is not known.
func (v runtimeVersion) rocm() int {
	switch {
	case v.major != 1:
		return 0
	case v.minor < 12:
		return 5
	case v.minor < 18:
		return 6
	}
	return 7
}

func (e *examination) checkRuntimeKnows(arch string) {
	if t, rocm := target.Named(arch), e.runtime.rocm(); t != nil && rocm != 0 && rocm < t.FirstROCm {
		e.add(Warning, "this HSA runtime is older than ROCm %d.0, and does not know %s", t.FirstROCm, arch).
			advise("use ROCm %d or later, or add --offload-arch=%s and use the mock", t.FirstROCm, target.Names()[0])
	}
}

func (e *examination) checkRuntimes() {
	if rocr := e.findRuntime("libhsa-runtime64", ".so.1"); rocr != "" {
		version := fileVersion(rocr)
		_, _ = fmt.Sscanf(version, "%d.%d", &e.runtime.major, &e.runtime.minor) // a renamed copy has none
		e.add(OK, "HSA runtime: ROCr %s, %s", version, rocr)
	} else {
		e.add(Error, "HSA runtime: libhsa-runtime64.so.1 was not found, and the mock GPU needs it too").
			advise("run \"apt install libhsa-runtime64-1\", or add ROCm's lib directory to LD_LIBRARY_PATH")
	}
	if hip := e.findRuntime("libamdhip64", ".so", ".so.7", ".so.6", ".so.5"); hip != "" {
		e.add(OK, "HIP runtime: HIP %s, %s", fileVersion(hip), hip)
	} else {
		e.add(Note, "HIP runtime: libamdhip64 was not found; only HIP programs need it")
	}
}

// findRuntime prefers the copy that the program is linked with.
func (e *examination) findRuntime(stem string, suffixes ...string) string {
	for _, f := range e.program.files {
		if strings.HasPrefix(filepath.Base(f.path), stem) {
			return f.path
		}
	}
	// AMD's packages put it where only its other libraries' RUNPATH looks.
	vendor := cmp.Or(e.machine.Getenv("ROCM_PATH"), "/opt/rocm") + "/lib/"
	for _, directory := range []string{"", vendor} {
		for _, suffix := range suffixes {
			if path := e.machine.FindLibrary(directory + stem + suffix); path != "" {
				return path
			}
		}
	}
	return ""
}

func fileVersion(library string) string {
	resolved, _ := filepath.EvalSymlinks(library) // "" on failure, which has no version
	_, version, _ := strings.Cut(filepath.Base(resolved), ".so.")
	if !strings.Contains(version, ".") {
		return "of an unknown version"
	}
	return version
}

// The address space that is reserved, and mostly never used.
const (
	shadowSize = 16 << 40
	leastSpace = cabi.GoSpaceMB << 20 // without this much, the library steps aside
)

func (e *examination) checkAddressSpace() {
	const consequence = "shadow memory cannot be reserved, and code built with -fsanitize=address cannot run"
	before, need := len(e.Findings), device.AddressSpace(e.program.size(), runtime.NumCPU(), e.options.MockGPUs)
	for _, limit := range []struct {
		resource int
		command  string
	}{{unix.RLIMIT_AS, "ulimit -v"}, {unix.RLIMIT_DATA, "ulimit -d"}} {
		switch bytes := e.machine.Limit(limit.resource); {
		case limit.resource == unix.RLIMIT_AS && bytes <= leastSpace:
			e.add(Error, "address space: ulimit -v is %d MiB, too little for the sanitizer to start", bytes>>20).
				advise("run \"ulimit -v unlimited\", or at least \"ulimit -v %d\"", need>>10)
		case limit.resource == unix.RLIMIT_AS && bytes < need:
			e.add(Warning, "address space: ulimit -v is %d MiB, at which the HSA runtime may abort", bytes>>20).
				advise("run \"ulimit -v unlimited\", or at least \"ulimit -v %d\"", need>>10)
		case bytes < 2*shadowSize:
			e.add(Warning, "address space: %s is %d MiB, so %s", limit.command, bytes>>20, consequence).
				advise("run \"%s unlimited\"; the 16 TiB that is reserved costs no memory", limit.command)
		}
	}
	if e.machine.read("proc/sys/vm/overcommit_memory") == "2" {
		e.add(Warning, "address space: vm.overcommit_memory is 2, so %s", consequence).
			advise("run \"sudo sysctl vm.overcommit_memory=0\"")
	}
	if len(e.Findings) == before {
		e.add(OK, "address space: no limit is in the way of shadow memory")
	}

	const usualMapCount = 65530
	var mappings int
	if _, err := fmt.Sscan(e.machine.read("proc/sys/vm/max_map_count"), &mappings); err != nil {
		return
	}
	if mappings >= usualMapCount {
		e.add(OK, "mappings: vm.max_map_count is %d; near that limit, fewer buffers are checked", mappings)
	} else {
		e.add(Warning, "mappings: vm.max_map_count is only %d, and each checked buffer takes two", mappings).
			advise("run \"sudo sysctl vm.max_map_count=1048576\"")
	}
}

func (e *examination) checkSanitizer() {
	if err := e.machine.LibraryError; err != nil {
		e.add(Error, "sanitizer: %v", err).advise("run scripts/build.sh, or install hsasan again")
	} else {
		e.add(OK, "sanitizer: %s", e.machine.Library)
	}
	if e.machine.FindLibrary("libunwind.so.8") == "" {
		e.add(Note, "libunwind.so.8 was not found, so recording stacks is slower").advise("run \"apt install libunwind8\"")
	}
}
