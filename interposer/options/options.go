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
	MockMemoryMB int

	Checks               bool
	DetectLeaks          bool
	Redzone              int
	QuarantineSizeMB     int
	MallocContextSize    int
	Guard                Guard
	GuardAlign           int
	CheckEveryKernel     bool
	AllocDeallocMismatch bool
	TransferStats        bool
	PinMlocked           bool

	HaltOnError  bool
	AbortOnError bool
	ExitCode     int

	LogPath           string
	JSON              string
	SARIF             string
	SourceRoot        string
	Suppressions      string
	PrintSuppressions bool
	Color             Color
	Verbosity         int
}

// Default returns the settings of a run that sets nothing.
func Default() Options {
	return Options{
		Device:            DeviceAuto,
		MockGPUs:          1,
		MockChecks:        true,
		MockLargeBAR:      true,
		MockMemoryMB:      65536,
		Checks:            true,
		Redzone:           256,
		QuarantineSizeMB:  256,
		MallocContextSize: 30,
		Guard:             GuardNone,
		GuardAlign:        256,
		HaltOnError:       true,
		ExitCode:          1,
		Color:             ColorAuto,
	}
}
