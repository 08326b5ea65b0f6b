// Package mock is a virtual amdkfd kernel driver, with GPUs that run on the CPU.
// The unmodified ROCr runtime drives it through ioctls, sysfs and libdrm.
package mock

import (
	"sync/atomic"
	"time"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
)

// Config says what the device presents, and whom it tells of what happens.
type Config struct {
	Arch        isa.Arch // gfx90a if empty
	GPUs        int      // 1 to MaxGPUs; one if zero
	LargeBAR    bool     // the CPU can reach device memory
	MemoryBytes uint64   // of each GPU; DefaultMemoryBytes if zero

	// Checker returns the checker of a dispatch. If either is nil, the device acts as hardware does.
	Checker func(*compute.Dispatch) compute.Checker
	// Progress, if set, is called about once a second for a long kernel, and once more when it ends.
	Progress func(d *compute.Dispatch, elapsed time.Duration, done bool)
	// Trapped, if set, is told of a trap before the queue error is raised.
	Trapped func(d *compute.Dispatch, t *compute.TrapError)
	// Fatal is told of an unsupported instruction or packet, or a recovered panic, and does
	// not return. The dispatch may be nil.
	Fatal func(d *compute.Dispatch, err error)
}

// Limits and defaults of Config.
const (
	MaxGPUs            = 8
	DefaultMemoryBytes = 64 << 30
)

// Device is the driver and its GPUs, as one process sees them.
type Device struct {
	config Config
	calls  atomic.Uint64
}

// New returns a device that has no buffers, queues or goroutines yet.
func New(config Config) (*Device, error) { return &Device{config: config}, nil }

// Poke says that a doorbell may have been rung.
func (d *Device) Poke() {}

// DriverCalls counts the calls that would have entered a real kernel driver.
func (d *Device) DriverCalls() uint64 { return d.calls.Load() }
