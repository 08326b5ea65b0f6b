package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/internal/environment"
	"github.com/hsasan/hsasan/interposer/options"
)

// gpu is a node of the kernel driver's topology.
type gpu struct {
	target     codeobject.Target // with XNACK left open
	renderNode string
	sharedVM   bool // the kernel can fault host pages in for it
}

// Bits of a node's capability (linux/kfd_sysfs.h).
const (
	capabilitySRAMECC  = 0x04000000
	capabilitySharedVM = 0x08000000
)

func (e *examination) checkDevice() {
	gpus := e.machine.topology()
	usable, failure := e.machine.usable(gpus)
	if e.options.Device == options.DeviceMock {
		e.add(OK, "device: the mock GPU, as device=mock asks")
		return
	}
	e.gpus = usable
	for i, g := range usable {
		e.add(OK, "device: GPU %d is %s; /dev/kfd and %s are accessible", i, g.target, g.renderNode)
	}
	if len(usable) > 0 && device.Override(e.machine.Getenv) != "" {
		e.add(Note, "that architecture is the one that %s names", environment.ArchOverride)
	}
	if len(usable) > 0 {
		return
	}

	level, outcome := Warning, ", so only --device=mock is sure to work"
	if e.options.Device == options.DeviceReal {
		level, outcome = Error, ", and device=real needs one"
	}
	var pathError *fs.PathError
	switch {
	case len(gpus) == 0 && level == Warning:
		e.add(OK, "device: no AMD GPU (the driver behind /dev/kfd lists none), so programs run on the mock GPU")
	case len(gpus) == 0:
		e.add(level, "device: no AMD GPU (the driver behind /dev/kfd lists none)%s", outcome).
			advise("load the amdgpu kernel module, or use --device=mock")
	case errors.Is(failure, fs.ErrPermission) && errors.As(failure, &pathError):
		e.add(level, "device: no permission to use a GPU (%v)%s", failure, outcome).
			advise("run \"sudo usermod -aG %s $USER\", and log in again", e.machine.groupOf(pathError.Path))
	default:
		e.add(level, "device: the driver lists a GPU that is out of reach (%v)%s", failure, outcome).
			advise("in a container, pass --device=/dev/kfd --device=/dev/dri; under a scheduler, ask for a GPU")
	}
}

// usable leaves out GPUs that cannot be opened. Containers and schedulers hide those of other jobs.
func (m Machine) usable(gpus []gpu) (usable []gpu, failure error) {
	for _, g := range gpus {
		path, err := "/dev/kfd", m.Access("/dev/kfd")
		if err == nil {
			path, err = g.renderNode, m.Access(g.renderNode)
		}
		if err == nil {
			usable = append(usable, g)
		} else {
			failure = &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
	return usable, failure
}

func (m Machine) groupOf(path string) string {
	if info, err := fs.Stat(m.Files, strings.TrimPrefix(path, "/")); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Gid != 0 {
			if group, err := user.LookupGroupId(fmt.Sprint(stat.Gid)); err == nil {
				return group.Name
			}
		}
	}
	return "render"
}

func (m Machine) topology() []gpu {
	nodes, _ := fs.Glob(m.Files, "sys/class/kfd/kfd/topology/nodes/*/properties")  // the pattern is valid
	slices.SortStableFunc(nodes, func(a, b string) int { return len(a) - len(b) }) // node 10 follows node 9
	var gpus []gpu
	for _, node := range nodes {
		properties := map[string]uint64{}
		for line := range strings.Lines(m.read(node)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[name], _ = strconv.ParseUint(value, 10, 64) // what is not a number is not wanted
		}
		if properties["simd_count"] > 0 {
			gpus = append(gpus, m.describeGPU(properties))
		}
	}
	return gpus
}

func (m Machine) describeGPU(properties map[string]uint64) gpu {
	version := properties["gfx_target_version"]
	override := device.Override(m.Getenv)
	g := gpu{
		target:     codeobject.Target{Arch: cmp.Or(override, device.ArchName(version/10000, version/100%100, version%100))},
		renderNode: fmt.Sprint("/dev/dri/renderD", properties["drm_render_minor"]),
		sharedVM:   properties["capability"]&capabilitySharedVM != 0,
	}
	switch {
	case version == 0 && override == "": // older kernels do not say
		g.target.Arch = unknownArch
	case properties["capability"]&capabilitySRAMECC != 0:
		g.target.SRAMECC = codeobject.On
	}
	return g
}

const unknownArch = "of an unknown architecture"

// hasXNACK reports whether the GPU can retry page faults. The driver offers that only on gfx9.
func (g gpu) hasXNACK() bool { return strings.HasPrefix(g.target.Arch, "gfx9") && g.sharedVM }

func (e *examination) checkXNACK() {
	setting := "HSA_XNACK is unset, and \"hsasan run\" sets it for code that needs it"
	if value := e.machine.Getenv("HSA_XNACK"); value != "" {
		setting = "HSA_XNACK=" + value
	}
	switch i := slices.IndexFunc(e.gpus, func(g gpu) bool { return !g.hasXNACK() }); {
	case len(e.gpus) == 0:
		e.add(OK, "XNACK: the mock has it; %s", setting)
	case i < 0:
		e.add(OK, "XNACK: available; %s", setting)
	default:
		e.add(Note, "XNACK: GPU %d or its driver lacks it; only kernels built with -fsanitize=address need it", i)
	}
}

// read is a file's trimmed text, or "" if it cannot be read.
func (m Machine) read(path string) string {
	content, _ := fs.ReadFile(m.Files, path)
	return strings.TrimSpace(string(content))
}
