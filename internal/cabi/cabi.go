// Package cabi declares the constants that cbridge's C and the Go packages share.
// cbridge/gen writes each as an enumerator, ReleaseFree as HSASAN_RELEASE_FREE: run go generate ./cbridge after a change.
// It imports nothing.
package cabi

// The exit statuses that are not about a bug in the program.
const (
	ExitUsage       = 2
	ExitUnsupported = 3
	ExitInternal    = 4
)

// MaxFrames is the deepest stack that is captured.
const MaxFrames = 256

// Address space, in MiB, for ulimit -v.
const (
	GoSpaceMB    = 1536 // without this much, Go ends the process
	StartSpaceMB = 4096 // for Go, the mock and the runtimes, which need about 3.4 GiB on two cores
	CPUSpaceMB   = 144  // and for the stacks and malloc arenas of two more threads
)

// Release is a way in which host memory is given up.
type Release uintptr

// The ways.
const (
	ReleaseFree Release = iota
	ReleaseRealloc
	ReleaseMunmap
	ReleaseMremap
	ReleaseMlocked // ends only the pins of pin_mlocked
)

// String names the function that releases memory so.
func (r Release) String() string {
	return [...]string{"free", "realloc", "munmap", "mremap", "munlock"}[r]
}

// The flags of a report by the program's own AddressSanitizer.
const (
	AccessIsWrite  = 1
	AlreadyPrinted = 2
)

// The bits of Shared.WatchWaits, which say why Go wants to hear of finished waits.
const (
	WatchCanaries = 1
	WatchOrder    = 2 // and of the other calls that order streams
	WatchRaces    = 4 // and of all that the check for stream races needs
)

// The bits of Shared.GuardStates.
const (
	GuardLive    = 1
	GuardClaimed = 2 // some of its pages may be protected
	GuardForced  = 4 // C has opened them all
	GuardPrivate = 8 // a forked child must get a copy
)

// Passing is what a system call does with a range of memory.
type Passing uintptr

// The ways.
const (
	PassingOut     Passing = iota // it reads the bytes
	PassingIn                     // it writes some of them, from the first on
	PassingUnknown                // it may do either
)

// Problem is what was wrong with a call that registers GPU code, or launches it afterwards.
type Problem uint32

// The problems.
const (
	NoProblem Problem = iota
	NullHandle
	UnknownHandle
	ForeignHandle
	StaleHandle
	BadWrapper
	BadBundle
	UnloadedKernel
	UnregisteredKernel
	Untracked // a handle that cannot be judged; never reported
	StillRegistered
)

// What a compiler puts in the wrapper of a HIP bundle, and the most entries that a bundle is believed to have.
const (
	WrapperMagic     = 0x48495046
	WrapperVersion   = 1
	MaxBundleEntries = 1 << 16
)

// NoBinaryForGPU is the value of hipErrorNoBinaryForGpu.
const NoBinaryForGPU = 209

// CodeUse is what a call does with GPU code.
type CodeUse uint32

// The uses.
const (
	UseNone           CodeUse = iota
	UseLaunchKernel           // launches a registered kernel, or puts it in a graph
	UseLaunchFunction         // launches a function of a module
	UseLoadFile               // loads a module from a path
	UseLoadImage              // or from memory
	UseLoadExecutable         // loads a code object with HSA
	UseFindFunction           // asks a module for a function
	UseFindKernel             // asks for the function of a registered kernel
	UseRegister               // registers a bundle
	UseOffload                // starts an OpenMP target region
)
