package options

import (
	"cmp"
	"slices"

	"github.com/hsasan/hsasan/internal/target"
)

// Option is one row of the table.
type Option struct {
	Key   string
	Help  string
	Value Value // bound to a field of the Options that made the table

	// FromASan says that the key is read from ASAN_OPTIONS too. Only exit and presentation
	// options are: the others were tuned for a different heap.
	FromASan bool
}

// Group is the options under one heading of the help.
type Group struct {
	Title   string
	Options []Option
}

// Table lists every option, bound to the fields of o.
func (o *Options) Table() []Group {
	return []Group{
		{"Device", o.deviceOptions()},
		{"Checks", o.checkOptions()},
		{"After a report", o.exitOptions()},
		{"Output", o.outputOptions()},
	}
}

// MockArchs lists the architectures that the mock can present.
func MockArchs() []string {
	// By version, so that gfx1030 follows gfx942.
	return slices.SortedFunc(slices.Values(target.Names()), func(a, b string) int {
		return cmp.Compare(target.Named(a).Version, target.Named(b).Version)
	})
}

func (o *Options) deviceOptions() []Option {
	return []Option{
		{Key: "device", Value: oneOf(&o.Device, DeviceAuto, DeviceReal, DeviceMock),
			Help: "The GPU to run on. auto is the real one when there is one, and otherwise the mock."},
		{Key: "mock_arch", Value: optional{oneOf(&o.MockArch, MockArchs()...)},
			Help: "The mock's architecture. By default one that the program has code for, or else gfx90a."},
		{Key: "mock_gpus", Value: number{field: &o.MockGPUs, least: 1, most: 8},
			Help: "How many GPUs the mock presents."},
		{Key: "mock_checks", Value: toggle{field: &o.MockChecks},
			Help: "Check every access of a kernel on the mock. With 0 it only faults on unmapped pages, as hardware does."},
		{Key: "mock_large_bar", Value: toggle{field: &o.MockLargeBAR},
			Help: "Let the CPU read and write the mock's device memory."},
		{Key: "mock_svm", Value: toggle{field: &o.MockSVM},
			Help: "Offer shared virtual memory without XNACK too, as current drivers do."},
		{Key: "mock_cache", Value: toggle{field: &o.MockCache},
			Help: "Hide a kernel's writes to the end of a device buffer from the CPU until a release at system scope, as a GPU's cache does."},
		{Key: "mock_memory_mb", Value: number{field: &o.MockMemoryMB, least: 64, most: 1 << 20},
			Help: "Device memory of each mock GPU, in MiB. Only what the program touches takes host memory."},
	}
}

// detectors lists the options that thorough turns on.
func (o *Options) detectors() []*bool {
	return []*bool{&o.DetectRaces, &o.DetectUninitialized, &o.DetectAPIErrors, &o.CheckHostBuffers}
}

func (o *Options) detector(field *bool) toggle {
	return toggle{field: field, then: func() { o.chosen |= 1 << slices.Index(o.detectors(), field) }}
}

func (o *Options) followThorough() {
	for i, field := range o.detectors() {
		if o.chosen&(1<<i) == 0 {
			*field = o.Thorough
		}
	}
}

func (o *Options) checkOptions() []Option {
	return []Option{
		{Key: "checks", Value: toggle{field: &o.Checks},
			Help: "With 0, run the program on the device with the sanitizer off, and its allocators' caches left on."},
		{Key: "detect_leaks", Value: toggle{field: &o.DetectLeaks},
			Help: "At exit, list the allocations and pins that the program still holds."},
		{Key: "detect_races", Value: o.detector(&o.DetectRaces),
			Help: "Report missing waits between streams, copies and the host. On the mock or with precheck, also data races and divergent barriers in kernels."},
		{Key: "detect_uninitialized", Value: o.detector(&o.DetectUninitialized),
			Help: "Report uses of values that come from unwritten device, pinned, managed, shared or private memory. " +
				"Where kernels are not followed, new memory is only filled with NaNs."},
		{Key: "detect_api_errors", Value: o.detector(&o.DetectAPIErrors),
			Help: "Report a launch, copy or fill that the runtime refused, and a kernel's failed assert or trap."},
		{Key: "check_host_buffers", Value: o.detector(&o.CheckHostBuffers),
			Help: "Hold copies to the bounds of the host's malloc and new blocks."},
		{Key: "thorough", Value: toggle{field: &o.Thorough, then: o.followThorough},
			Help: "Turn on every optional detector but detect_leaks. An explicit setting of one wins."},
		{Key: "precheck", Value: oneOf(&o.Precheck, PrecheckNone, PrecheckSample, PrecheckAll),
			Help: "On a real GPU, first run some or all of a launch's workgroups on the CPU, for reports as exact as the mock's."},
		{Key: "kernels", Value: patterns{&o.Kernels},
			Help: "Precheck, and look for races and uninitialised values, only in these kernels. By default in all."},
		{Key: "kernel_timeout", Value: number{field: &o.KernelTimeout, most: 1 << 20},
			Help: "Seconds after which a running kernel is reported, and ends the run. 0 is no limit."},
		{Key: "redzone", Value: number{field: &o.Redzone, least: 16, most: 1 << 20, powerOfTwo: true},
			Help: "The least number of poisoned bytes after a buffer."},
		{Key: "quarantine_size_mb", Value: number{field: &o.QuarantineSizeMB, most: 1 << 20},
			Help: "Freed memory held back from reuse, in MiB, so that a use after free is caught."},
		{Key: "malloc_context_size", Value: number{field: &o.MallocContextSize, most: 256},
			Help: "Frames kept of each allocation and free stack."},
		{Key: "guard", Value: oneOf(&o.Guard, GuardNone, GuardEnd),
			Help: "end puts each buffer against an unmapped page, so that hardware faults on a read past it."},
		{Key: "guard_align", Value: number{field: &o.GuardAlign, least: 1, most: 4096, powerOfTwo: true},
			Help: "The alignment of buffers under guard=end. An overrun within this rounding does not fault."},
		{Key: "spread_buffers", Value: toggle{field: &o.SpreadBuffers},
			Help: "Place buffers far apart, so that an index that is far out of range reaches no other."},
		{Key: "check_every_kernel", Value: toggle{field: &o.CheckEveryKernel},
			Help: "Verify redzones after each kernel, so that a report from hardware names exactly one."},
		{Key: "alloc_dealloc_mismatch", Value: toggle{field: &o.AllocDeallocMismatch},
			Help: "Also report mismatches that the runtime accepts, such as hipFree of hipHostMalloc memory."},
		{Key: "transfer_stats", Value: toggle{field: &o.TransferStats},
			Help: "At exit, print by call site the bytes copied from pinned, mlocked and pageable memory."},
		{Key: "pin_mlocked", Value: toggle{field: &o.PinMlocked},
			Help: "Register mlocked ranges with the device, so that copies from them are not staged."},
	}
}

func (o *Options) exitOptions() []Option {
	return []Option{
		{Key: "halt_on_error", Value: toggle{field: &o.HaltOnError}, FromASan: true,
			Help: "Stop at the first report. With 0, go on, count duplicates and end with a summary."},
		{Key: "abort_on_error", Value: toggle{field: &o.AbortOnError}, FromASan: true,
			Help: "Stop by abort(), for a debugger or a core file."},
		{Key: "exitcode", Value: number{field: &o.ExitCode, least: 1, most: 255}, FromASan: true,
			Help: "The exit status of a run that reported."},
	}
}

func (o *Options) outputOptions() []Option {
	return []Option{
		{Key: "log_path", Value: Path{Field: &o.LogPath, Pattern: true, Streams: true}, FromASan: true,
			Help: "Write text to PATH.PID, to a PATH with %p, %h or %r in it, or to stdout, in place of stderr."},
		{Key: "json", Value: Path{Field: &o.JSON, Pattern: true},
			Help: "Also write reports to this file as JSON Lines."},
		{Key: "sarif", Value: Path{Field: &o.SARIF, Pattern: true},
			Help: "Also write reports to this file as SARIF 2.1.0."},
		{Key: "source_root", Value: Path{Field: &o.SourceRoot},
			Help: "The directory that json and sarif paths are relative to. By default the enclosing git checkout, or else the working directory."},
		{Key: "suppressions", Value: Path{Field: &o.Suppressions},
			Help: "A file of type:pattern lines that name reports to leave out."},
		{Key: "default_suppressions", Value: toggle{field: &o.DefaultSuppressions},
			Help: "Leave out the known, harmless bugs of GPU libraries. With 0 they are reported."},
		{Key: "print_suppressions", Value: toggle{field: &o.PrintSuppressions},
			Help: "Print with each report the line that would suppress it."},
		{Key: "color", Value: colorValue{oneOf(&o.Color, ColorAuto, ColorAlways, ColorNever)}, FromASan: true,
			Help: "When to colour text. auto colours a terminal, unless NO_COLOR is set."},
		{Key: "verbosity", Value: number{field: &o.Verbosity, most: 3}, FromASan: true,
			Help: "With 1 or more, say what the sanitizer is doing, and which suppressions were used."},
	}
}
