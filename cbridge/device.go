package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/mock"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// device is the mock, if it was chosen.
var device *mock.Device

func ringDoorbell() {
	if device != nil {
		device.Poke()
	}
}

// hasGPU reports whether the kernel driver is there and knows a GPU.
func hasGPU() bool {
	if _, err := os.Stat("/dev/kfd"); err != nil {
		return false
	}
	nodes, _ := filepath.Glob("/sys/devices/virtual/kfd/kfd/topology/nodes/*/gpu_id")
	return slices.ContainsFunc(nodes, func(path string) bool {
		id, err := os.ReadFile(path) //nolint:gosec // a fixed part of sysfs
		return err == nil && strings.TrimSpace(string(id)) != "0"
	})
}

func chooseMock(settings options.Options, sink *report.Sink) bool {
	if settings.Device == options.DeviceMock || hasGPU() {
		return settings.Device == options.DeviceMock
	}
	if settings.Device == options.DeviceReal {
		sink.Notice("device=real, but this machine has no AMD GPU that the kernel driver knows. device=mock runs without one.")
		return false
	}
	sink.Notice("no AMD GPU found; running on the mock device")
	return true
}

func startDevice(settings options.Options, sink *report.Sink) {
	config := mock.Config{
		Arch: chooseArch(settings, sink), GPUs: settings.MockGPUs, LargeBAR: settings.MockLargeBAR,
		MemoryBytes: uint64(settings.MockMemoryMB) << 20,
		Progress:    func(d *compute.Dispatch, elapsed time.Duration, done bool) { showProgress(sink, d, elapsed, done) },
		Trapped: func(d *compute.Dispatch, trap *compute.TrapError) {
			sink.Notice("a work-item trapped, as abort and a failed assert do, %s", describeSite(d, trap.Site))
		},
		Fatal: deviceFailed,
	}
	if settings.Checks && settings.MockChecks {
		config.Checker = checkerFor
	}
	var err error
	if device, err = mock.New(config); err != nil {
		sanitizer.Fail(interposer.ExitUnsupported, "cannot start the mock device: %v", err)
	}
	// Kernels keep a processor each busy. The program's calls into Go must not queue behind them.
	const spareProcessors = 4
	runtime.GOMAXPROCS(runtime.NumCPU() + spareProcessors)
}

// chooseArch also says so when the program has no code for the architecture.
func chooseArch(settings options.Options, sink *report.Sink) isa.Arch {
	entries := loadedCodeObjects()
	arch := settings.MockArch
	if arch == "" {
		arch = codeobject.BestArch(entries, options.MockArchs())
	}
	if stranded := codeobject.Stranded(entries, codeobject.Target{Arch: arch}); len(stranded) > 0 {
		bundle := stranded[0]
		var has []string
		for _, entry := range bundle {
			has = append(has, entry.Target.String())
		}
		sink.Notice("%s has no code for the mock's %s, only for %s. The mock runs %s: "+
			"rebuild with --offload-arch (for GCC, -foffload-options=-march), or set mock_arch.",
			bundle[0].Path, arch, strings.Join(has, ", "), strings.Join(options.MockArchs(), ", "))
		return isa.Arch(arch)
	}
	runnable := codeobject.Runnable(entries, codeobject.Target{Arch: arch})
	if codeobject.NeedsXNACK(runnable) && getenv("HSA_XNACK") != "1" {
		sink.Notice("the program's GPU code is built for xnack+, and loads only with HSA_XNACK=1.")
	}
	return isa.Arch(arch)
}

// loadedCodeObjects lists the GPU code in the files that are mapped for execution, the program's first.
func loadedCodeObjects() []codeobject.Entry {
	program, _ := os.Readlink("/proc/thread-self/exe")
	paths := []string{program}
	maps, _ := os.ReadFile("/proc/thread-self/maps")
	for line := range strings.Lines(string(maps)) {
		_, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if named && strings.Contains(line, " r-xp ") && !slices.Contains(paths, "/"+path) {
			paths = append(paths, "/"+path)
		}
	}
	var entries []codeobject.Entry
	for _, path := range paths {
		found, _ := codeobject.InFile(path)
		entries = append(entries, found...)
	}
	return entries
}

func describeSite(d *compute.Dispatch, site compute.Site) string {
	return sanitizer.DescribeSite(hsabind.Address(d.KernelObject), siteOf(site))
}

func deviceFailed(d *compute.Dispatch, err error) {
	var unsupported *compute.UnsupportedError
	var fault *compute.PageFaultError
	switch {
	case errors.As(err, &unsupported) && d != nil:
		sanitizer.Fail(interposer.ExitUnsupported, "the mock GPU does not support the instruction %s, %s",
			unsupported.Instruction, describeSite(d, unsupported.Site))
	case errors.As(err, &fault):
		sanitizer.ReportFault(hsabind.Address(fault.Address))
	default:
		sanitizer.Fail(interposer.ExitUnsupported, "the mock GPU cannot go on: %v", err)
	}
}

func showProgress(sink *report.Sink, d *compute.Dispatch, elapsed time.Duration, done bool) {
	if done {
		sink.Progress("")
		return
	}
	total := uint64(1)
	for i, size := range d.Workgroup {
		total *= (uint64(d.Grid[i]) + uint64(size) - 1) / uint64(max(size, 1))
	}
	sink.Progress(fmt.Sprintf("%d of %d workgroups after %s: %s", d.Finished.Load(), total,
		elapsed.Round(time.Second), sanitizer.KernelName(hsabind.Address(d.KernelObject))))
}
