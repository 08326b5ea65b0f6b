package device

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/environment"
	"github.com/hsasan/hsasan/interposer/options"
)

// Notices lists what to tell the user as the mock starts.
func Notices(arch string, program []codeobject.Entry, getenv func(string) string) []string {
	var notices []string
	if notice := OverrideNotice(arch, getenv); notice != "" {
		notices = append(notices, notice+".")
	}
	anyMode := codeobject.Target{Arch: arch}
	if stranded := codeobject.Stranded(program, anyMode); len(stranded) > 0 {
		return append(notices, fmt.Sprintf("%s has no code for the mock's %s, only for %s. %s",
			stranded[0][0].Path, arch, Targets(stranded[0]), Advice(stranded[0], MockTarget(arch, WantsXNACK(getenv)))))
	}
	if codeobject.NeedsXNACK(codeobject.Runnable(program, anyMode)) && !WantsXNACK(getenv) {
		notices = append(notices, "the program's GPU code is built for xnack+, and loads only with HSA_XNACK=1.")
	}
	return notices
}

// OverrideNotice is empty unless the mock is not what HSA_OVERRIDE_GFX_VERSION asks for.
func OverrideNotice(arch string, getenv func(string) string) string {
	value := getenv(environment.ArchOverride)
	if value == "" || Override(getenv) == arch {
		return ""
	}
	return fmt.Sprintf("%s=%.40s is ignored on the mock GPU, which is a %s", environment.ArchOverride, value, arch)
}

// Targets lists what some code was built for.
func Targets(entries []codeobject.Entry) string {
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Target.String())
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
}

// WorkingArch is an architecture of the mock that every one of these bundles has code for, or else empty.
func WorkingArch(entries []codeobject.Entry) string {
	arch := codeobject.BestArch(entries, options.MockArchs())
	if len(entries) == 0 || len(codeobject.Stranded(entries, codeobject.Target{Arch: arch})) > 0 {
		return ""
	}
	return arch
}

// Advice says how to run a bundle that the mock cannot load.
func Advice(bundle []codeobject.Entry, mock codeobject.Target) string {
	rebuild := fmt.Sprintf("rebuild with --offload-arch=%[1]s (for GCC, -foffload-options=-march=%[1]s)", mock.Arch)
	switch working := WorkingArch(bundle); {
	case runsOn(bundle, mock):
		return "Unless memory ran out, the code is too new for this ROCm, or is for the other SRAM ECC mode: " + rebuild + " and this ROCm's compiler."
	case runsOn(bundle, codeobject.Target{Arch: mock.Arch}) && mock.XNACK == codeobject.On:
		return "Run with HSA_XNACK=0, or " + rebuild + "."
	case runsOn(bundle, codeobject.Target{Arch: mock.Arch}):
		return "Run with HSA_XNACK=1, or " + rebuild + "."
	case working != "":
		return fmt.Sprintf("Run with --mock-arch=%[1]s (mock_arch=%[1]s), or %s.", working, rebuild)
	}
	return fmt.Sprintf("The mock runs %s: %s.", strings.Join(options.MockArchs(), ", "), rebuild)
}
