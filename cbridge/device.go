package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	choice "github.com/hsasan/hsasan/internal/device"
	"github.com/hsasan/hsasan/internal/nocode"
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

func chooseMock(settings options.Options) bool {
	useMock, notice := choice.ChooseMock(settings.Device, os.DirFS("/"))
	if notice != "" {
		sink.Notice("%s", notice)
	}
	return useMock
}

func adviseAddressSpace(mapped uint64, gpus int) {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil {
		return
	}
	if notice := choice.SpaceNotice(limit.Cur, choice.AddressSpace(mapped, runtime.NumCPU(), gpus)); notice != "" {
		sink.Notice("%s", notice)
	}
}

func startDevice(settings options.Options) {
	program := choice.LoadedCode()
	arch := choice.ChooseArch(settings.MockArch, program, getenv)
	for _, notice := range choice.Notices(arch, program, getenv) {
		sink.Notice("%s", notice)
	}
	watcher = nocode.New(arch, getenv)
	config := mock.Config{
		Arch: isa.Arch(arch), GPUs: settings.MockGPUs, LargeBAR: settings.MockLargeBAR, SVM: settings.MockSVM, Cache: settings.MockCache,
		MemoryBytes: uint64(settings.MockMemoryMB) << 20,
		Progress:    showProgress,
		Tuning:      chooseTuning(),
		Waiters:     newBells(),
		Trapped:     trapped,
		Fatal:       deviceFailed,
	}
	if settings.Checks && settings.MockChecks {
		config.Checker = checkerFor
	}
	var err error
	if device, err = mock.New(config); err != nil {
		giveUp(&report.Report{Kind: report.Unsupported, Detail: "cannot start the mock device: " + err.Error()})
	}
}

func describeSite(d *compute.Dispatch, site compute.Site) string {
	return sanitizer.DescribeSite(hsabind.Address(d.KernelObject), siteOf(site))
}

func deviceFailed(d *compute.Dispatch, err error) {
	var unsupported *compute.UnsupportedError
	var fault *compute.PageFaultError
	switch {
	case errors.As(err, &unsupported) && d != nil:
		kernel, stack := sanitizer.SiteStack(hsabind.Address(d.KernelObject), siteOf(unsupported.Site))
		giveUp(&report.Report{
			Kind: report.UnsupportedInstruction, Detail: "the mock GPU does not support the instruction " + unsupported.Instruction,
			Kernel: &report.Kernel{Name: kernel}, Stack: stack,
			Lane: &report.Lane{Workgroup: unsupported.Workgroup, WorkItem: unsupported.WorkItem},
		})
	case errors.As(err, &fault):
		sanitizer.ReportFault(hsabind.Address(fault.Address))
	default:
		giveUp(&report.Report{Kind: report.Unsupported, Detail: "the mock GPU cannot go on: " + err.Error()})
	}
}

func showProgress(d *compute.Dispatch, elapsed time.Duration, done bool) {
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
