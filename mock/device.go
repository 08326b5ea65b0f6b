// Package mock is a virtual amdkfd kernel driver, with GPUs that run on the CPU.
// The unmodified ROCr runtime drives it through ioctls, sysfs and libdrm.
package mock

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/arena"
	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/event"
	"github.com/hsasan/hsasan/mock/internal/sysfs"
	"github.com/hsasan/hsasan/mock/isa"
	"github.com/hsasan/hsasan/mock/kfd"
	"github.com/hsasan/hsasan/mock/pagetable"
	"github.com/hsasan/hsasan/mock/ranges"
)

// Config says what the device presents, and whom it tells of what happens.
type Config struct {
	Arch        isa.Arch // gfx90a if empty
	GPUs        int      // 1 to MaxGPUs; one if zero
	LargeBAR    bool     // the CPU can reach device memory
	MemoryBytes uint64   // of each GPU; DefaultMemoryBytes if zero
	SVM         bool     // shared virtual memory serves pins too, also without XNACK, as with current drivers
	Cache       bool     // the CPU sees a kernel's writes to the end of a buffer only after a release at system scope
	// Tuning chooses how kernels are run; the fastest way if nil.
	Tuning *compute.Tuning
	// Waiters, if set, hear of what the device does to signals.
	Waiters Waiters

	// Checker returns the checker of a dispatch. If either is nil, the device acts as hardware does.
	Checker func(*compute.Dispatch) compute.Checker
	// Progress, if set, is called about once a second for a long kernel, and once more when it ends.
	Progress func(d *compute.Dispatch, elapsed time.Duration, done bool)
	// Trapped, if set, is told of a trap before the queue error is raised.
	Trapped func(d *compute.Dispatch, t *compute.TrapError)
	// Fatal is told of an unsupported instruction or packet, a recovered panic, or a page fault
	// that the runtime has no event for. It does not return. The dispatch may be nil.
	Fatal func(d *compute.Dispatch, err error)
}

// Limits and defaults of Config.
const (
	MaxGPUs            = 8
	MinMemoryBytes     = 16 << 20
	DefaultMemoryBytes = 64 << 30
)

// firstGPUID is arbitrary, but the same in every process, as IPC handles carry GPU ids.
const firstGPUID kfd.GPUID = 0x5a00

type gpu struct {
	index int
	id    kfd.GPUID
	pages *pagetable.Table
	used  uint64 // bytes of device memory, under Device.mu
	steps uint64 // the same, with each buffer rounded up to a countingStep
	cache *l2
}

// Device is the driver and its GPUs, as one process sees them. It is safe for concurrent use.
type Device struct {
	config    Config
	target    *target.Target
	units     uint64 // compute units of each GPU
	gpus      []*gpu
	clock     clock
	arena     arena.Arena
	events    event.Table
	scheduler scheduler
	engine    kernelEngine
	calls     atomic.Uint64
	svm       sharedMemory
	files     func() *sysfs.Node
	// offersDebugging and sendsExceptions are the two halves of the handshake in exception.go.
	offersDebugging, sendsExceptions atomic.Bool

	mu      sync.Mutex
	buffers slots[buffer]
	queues  slots[queue]
}

// New returns a device that has no buffers, queues or goroutines yet.
func New(config Config) (*Device, error) {
	config.Arch = cmp.Or(config.Arch, isa.GFX90A)
	config.GPUs = cmp.Or(config.GPUs, 1)
	config.MemoryBytes = cmp.Or(config.MemoryBytes, DefaultMemoryBytes) &^ (kfd.PageSize - 1)
	switch {
	case config.Arch.Target() == nil:
		return nil, fmt.Errorf("the mock cannot present a %s; it has %v", config.Arch, isa.Archs())
	case config.GPUs < 1 || config.GPUs > MaxGPUs:
		return nil, fmt.Errorf("the mock presents 1 to %d GPUs, not %d", MaxGPUs, config.GPUs)
	case config.MemoryBytes < MinMemoryBytes:
		return nil, fmt.Errorf("a mock GPU needs at least %d MiB of memory", MinMemoryBytes>>20)
	}
	d := &Device{
		config: config, target: config.Arch.Target(), units: computeUnits(config.GPUs, config.Arch.Target()),
		clock: newClock(), engine: compute.NewEngine(),
	}
	if config.Tuning != nil {
		d.engine = compute.NewTunedEngine(*config.Tuning)
	}
	d.files = sync.OnceValue(d.makeFiles)
	d.svm.states = ranges.New[svmState]()
	d.scheduler.init(d.recoverFatally)
	for i := range config.GPUs {
		d.gpus = append(d.gpus, &gpu{index: i, id: firstGPUID + kfd.GPUID(i), pages: pagetable.New()})
		if config.Cache {
			d.gpus[i].cache = newL2(d.gpus[i].pages)
		}
	}
	return d, nil
}

// Runtime describes the ROCr that opens the device.
type Runtime struct {
	// WantsXNACK says that it will turn XNACK on. It reads the topology before it does.
	WantsXNACK bool
	// KnowsArch says that it supports the architecture. If not, it would ignore the GPUs in silence.
	KnowsArch bool
	// Release is a ROCm release that it is no older than, as 604 for 6.4. Later ones count on more of the driver.
	Release int
	// Unmaps, if set, tells of the process's pages that have gone.
	Unmaps UnmapLog
}

// Arch returns the GPUs' architecture.
func (d *Device) Arch() isa.Arch { return d.config.Arch }

// Open is called when /dev/kfd is opened.
func (d *Device) Open(runtime Runtime) {
	if arch := d.config.Arch; !runtime.KnowsArch {
		d.fatal(nil, fmt.Errorf("this program's HSA runtime is too old for a %s; use a newer ROCm or another architecture", arch))
	}
	d.offersDebugging.Store(runtime.Release >= 604)
	d.offerSVM(runtime)
}

// Poke says that a doorbell may have been rung.
func (d *Device) Poke() { d.scheduler.expectPackets() }

// DriverCalls counts the calls that would have entered a real kernel driver.
func (d *Device) DriverCalls() uint64 { return d.calls.Load() }

// gpuByID returns nil for an id that is no GPU's.
func (d *Device) gpuByID(id kfd.GPUID) *gpu {
	if index := id - firstGPUID; int(index) < len(d.gpus) {
		return d.gpus[index]
	}
	return nil
}

func (d *Device) fatal(dispatch *compute.Dispatch, err error) {
	if d.config.Fatal == nil {
		panic(err)
	}
	d.config.Fatal(dispatch, err)
}

// recoverFatally is deferred by every goroutine and entry point.
func (d *Device) recoverFatally() {
	if cause := recover(); cause != nil {
		d.fatal(nil, panicError(cause))
	}
}

func panicError(cause any) error { return fmt.Errorf("panic in the mock device: %v", cause) }
