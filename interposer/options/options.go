// Package options declares each setting once. The table gives the keys of HSASAN_OPTIONS,
// the flags of "hsasan run", its help and the manual's page.
package options

// The environment variables that hold options.
const (
	Variable     = "HSASAN_OPTIONS"
	ASanVariable = "ASAN_OPTIONS"
)

// Device says which GPU a program runs on.
type Device string

// The devices. DeviceAuto is the real one when there is a GPU, and otherwise the mock.
const (
	DeviceAuto Device = "auto"
	DeviceReal Device = "real"
	DeviceMock Device = "mock"
)

// Guard says where a buffer meets an unmapped page.
type Guard string

// The guard modes.
const (
	GuardNone Guard = "none"
	GuardEnd  Guard = "end"
)

// Precheck says which workgroups are checked on the CPU before a real GPU runs them.
type Precheck string

// The precheck modes.
const (
	PrecheckNone   Precheck = "none"
	PrecheckSample Precheck = "sample"
	PrecheckAll    Precheck = "all"
)

// Color says when reports are coloured.
type Color string

// The colour modes. ColorAuto colours a terminal, unless NO_COLOR is set.
const (
	ColorAuto   Color = "auto"
	ColorAlways Color = "always"
	ColorNever  Color = "never"
)

// Options holds every setting. Table says what each one means.
type Options struct {
	Device       Device
	MockArch     string // empty to take it from the program
	MockGPUs     int
	MockChecks   bool
	MockLargeBAR bool
	MockSVM      bool
	MockCache    bool
	MockMemoryMB int

	Checks               bool
	DetectLeaks          bool
	Redzone              int
	QuarantineSizeMB     int
	MallocContextSize    int
	Guard                Guard
	GuardAlign           int
	SpreadBuffers        bool
	CheckEveryKernel     bool
	AllocDeallocMismatch bool
	TransferStats        bool
	PinMlocked           bool
	DetectRaces          bool
	DetectUninitialized  bool
	DetectAPIErrors      bool
	CheckHostBuffers     bool
	Thorough             bool
	KernelTimeout        int // seconds; 0 for none
	Precheck             Precheck
	Kernels              string // patterns; empty for all

	HaltOnError  bool
	AbortOnError bool
	ExitCode     int

	LogPath             string
	JSON                string
	SARIF               string
	SourceRoot          string
	Suppressions        string
	PrintSuppressions   bool
	DefaultSuppressions bool
	Color               Color
	Verbosity           int

	chosen uint32 // the detectors that were set by name, by their place in detectors
}

// Default returns the settings of a run that sets nothing.
func Default() Options {
	return Options{
		Device:              DeviceAuto,
		MockGPUs:            1,
		MockChecks:          true,
		MockLargeBAR:        true,
		MockMemoryMB:        65536,
		Checks:              true,
		Precheck:            PrecheckNone,
		Redzone:             256,
		QuarantineSizeMB:    256,
		MallocContextSize:   30,
		Guard:               GuardNone,
		GuardAlign:          256,
		SpreadBuffers:       true,
		HaltOnError:         true,
		ExitCode:            1,
		Color:               ColorAuto,
		DefaultSuppressions: true,
	}
}
