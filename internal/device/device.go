// Package device chooses the GPU that a program runs on, and the mock's architecture.
// The library and "hsasan doctor" both ask here, so that they agree.
package device

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/environment"
	"github.com/hsasan/hsasan/internal/procmaps"
	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/interposer/options"
)

// ChooseMock reports whether a run uses the mock. The notice may be empty. Root is the root directory.
func ChooseMock(setting options.Device, root fs.FS) (mock bool, notice string) {
	switch {
	case setting == options.DeviceMock:
		return true, ""
	case hasGPU(root):
		return false, ""
	case isWSL(root) && setting == options.DeviceReal:
		return false, ""
	case isWSL(root):
		return true, "running on the mock device. Under WSL an AMD GPU cannot be told from another; if there is one, device=real uses it."
	case setting == options.DeviceReal:
		return false, "device=real, but this machine has no AMD GPU that the kernel driver knows. device=mock runs without one."
	}
	return true, "no AMD GPU found; running on the mock device"
}

// hasGPU reports whether the kernel driver is there and knows a GPU.
func hasGPU(root fs.FS) bool {
	if _, err := fs.Stat(root, "dev/kfd"); err != nil {
		return false
	}
	nodes, _ := fs.Glob(root, "sys/devices/virtual/kfd/kfd/topology/nodes/*/gpu_id") // the pattern is valid
	return slices.ContainsFunc(nodes, func(path string) bool {
		id, err := fs.ReadFile(root, path)
		return err == nil && strings.TrimSpace(string(id)) != "0"
	})
}

// isWSL reports whether Windows offers its GPUs, of whatever make.
func isWSL(root fs.FS) bool {
	_, err := fs.Stat(root, "dev/dxg")
	return err == nil
}

// ArchName spells a version of the graphics IP as LLVM does.
func ArchName(major, minor, stepping uint64) string {
	return fmt.Sprintf("gfx%d%x%x", major, minor, stepping)
}

// Override is the architecture that HSA_OVERRIDE_GFX_VERSION names, or else empty.
func Override(getenv func(string) string) string {
	var major, minor, stepping uint64
	if _, err := fmt.Sscanf(getenv(environment.ArchOverride), "%d.%d.%d", &major, &minor, &stepping); err != nil {
		return ""
	}
	return ArchName(major, minor, stepping)
}

// ChooseArch picks the mock's architecture: mock_arch, or else the one that suits most of the
// program's code. HSA_OVERRIDE_GFX_VERSION decides among those that suit it equally.
func ChooseArch(setting string, program []codeobject.Entry, getenv func(string) string) string {
	if setting != "" {
		return setting
	}
	best, override := codeobject.BestArch(program, options.MockArchs()), Override(getenv)
	if slices.Contains(options.MockArchs(), override) && !slices.ContainsFunc(codeobject.Bundles(program), func(bundle []codeobject.Entry) bool {
		return runsOn(bundle, codeobject.Target{Arch: best}) && !runsOn(bundle, codeobject.Target{Arch: override})
	}) {
		return override
	}
	return best
}

func runsOn(bundle []codeobject.Entry, gpu codeobject.Target) bool {
	return len(codeobject.Runnable(bundle, gpu)) > 0
}

// MockTarget is what the mock presents, with XNACK asked for or not.
func MockTarget(arch string, xnack bool) codeobject.Target {
	switch t := target.Named(arch); {
	case t != nil && !t.Has(target.XNACK):
		return codeobject.Target{Arch: arch}
	case xnack:
		return codeobject.Target{Arch: arch, XNACK: codeobject.On}
	}
	return codeobject.Target{Arch: arch, XNACK: codeobject.Off}
}

// WantsXNACK reads the environment as the HSA runtime does.
func WantsXNACK(getenv func(string) string) bool { return getenv("HSA_XNACK") == "1" }

// LoadedCode lists the GPU code in the files that this process has mapped for execution, the program's first.
func LoadedCode() []codeobject.Entry {
	program, _ := os.Readlink("/proc/thread-self/exe")
	paths := []string{program}
	for _, m := range procmaps.Read() {
		if m.Executable && m.IsFile() && !slices.Contains(paths, m.Path) {
			paths = append(paths, m.Path)
		}
	}
	var entries []codeobject.Entry
	for _, path := range paths {
		found, _ := codeobject.InFile(path) // one that cannot be read only means fewer entries
		entries = append(entries, found...)
	}
	return entries
}
