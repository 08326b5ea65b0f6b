package kerneltest

import (
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/compute/jit"
)

const (
	pageSize = 4096
	// deviceOffset makes GPU addresses differ from this process's, so that a missed translation shows.
	deviceOffset = 1 << 44
)

// Device is an engine with memory. It is its own page table and checker.
type Device struct {
	*compute.Engine
	t testing.TB

	mu         sync.Mutex
	buffers    []*Buffer
	violations []compute.Violation
	misaligned []compute.Violation
	epoch      atomic.Uint64
}

// Buffer is an allocation, with the rest of its last page mapped but out of bounds.
type Buffer struct {
	Address compute.Address
	Bytes   []byte
	Mapping compute.Mapping
	Freed   bool
}

// NewDevice returns a device whose memory lasts until the test ends.
func NewDevice(t testing.TB) *Device { return &Device{Engine: compute.NewEngine(), t: t} }

// Tunings returns each way of running code that this CPU has, the portable interpreter first.
func Tunings() []compute.Tuning {
	var tunings []compute.Tuning
	for _, vectors := range []jit.Vectors{jit.NoVectors, jit.AVX2, jit.AVX512} {
		if vectors <= jit.Widest() {
			tunings = append(tunings, compute.Tuning{Vectors: vectors, Eager: true})
		}
	}
	return tunings
}

// NewTunedDevice is NewDevice with a choice of how code is run.
func NewTunedDevice(t testing.TB, tuning compute.Tuning) *Device {
	return &Device{Engine: compute.NewTunedEngine(tuning), t: t}
}

// ForEachEngine runs test as a subtest for each of the Tunings, and as the product does it: changing tier in mid-kernel.
func ForEachEngine(t *testing.T, test func(t *testing.T, d *Device)) {
	for _, tuning := range Tunings() {
		t.Run(tuning.Vectors.String(), func(t *testing.T) { test(t, NewTunedDevice(t, tuning)) })
	}
	t.Run("tiered", func(t *testing.T) { test(t, NewDevice(t)) })
}

// Allocate returns zeroed memory between two unmapped pages.
func (d *Device) Allocate(size int) *Buffer {
	mapped := (size + pageSize - 1) / pageSize * pageSize
	memory, err := unix.Mmap(-1, 0, mapped+2*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, unix.Munmap(memory)) })
	require.NoError(d.t, unix.Mprotect(memory[:pageSize], unix.PROT_NONE))
	require.NoError(d.t, unix.Mprotect(memory[pageSize+mapped:], unix.PROT_NONE))
	host := uintptr(unsafe.Pointer(&memory[pageSize]))
	start := compute.Address(host - deviceOffset)
	b := &Buffer{Address: start, Bytes: memory[pageSize:][:size]}
	b.Mapping = compute.Mapping{Start: start, End: start + compute.Address(mapped), Host: host, Writable: true}
	d.Change(func() { d.buffers = append(d.buffers, b) })
	return b
}

// Change lets f alter buffers, and has the engine notice.
func (d *Device) Change(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
	d.epoch.Add(1)
}

// View returns a buffer's memory as elements of T.
func View[T any](b *Buffer) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(&b.Bytes[0])), len(b.Bytes)/int(unsafe.Sizeof(element)))
}

func (d *Device) bufferAt(addr compute.Address) (Buffer, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.buffers {
		if addr >= b.Mapping.Start && addr < b.Mapping.End {
			return *b, true
		}
	}
	return Buffer{}, false
}

// Lookup implements compute.PageTable.
func (d *Device) Lookup(addr compute.Address) (compute.Mapping, bool) {
	b, ok := d.bufferAt(addr)
	return b.Mapping, ok
}

// Extent implements compute.Checker.
func (d *Device) Extent(addr compute.Address) (start, end compute.Address, ok bool) {
	b, ok := d.bufferAt(addr)
	end = b.Address + compute.Address(len(b.Bytes))
	return b.Address, end, ok && addr >= b.Address && addr < end && !b.Freed
}

// Epoch implements compute.PageTable and compute.Checker.
func (d *Device) Epoch() uint64 { return d.epoch.Load() }

// Violated implements compute.Checker.
func (d *Device) Violated(v compute.Violation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.violations = append(d.violations, v)
}

// Misaligned implements compute.AlignmentChecker.
func (d *Device) Misaligned(v compute.Violation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.misaligned = append(d.misaligned, v)
}

// Misalignments returns the misaligned updates since the last call.
func (d *Device) Misalignments() []compute.Violation {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.misaligned
	d.misaligned = nil
	return found
}

// Violations returns what has been reported since the last call.
func (d *Device) Violations() []compute.Violation {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.violations
	d.violations = nil
	return found
}

// Bytes returns the memory from a GPU address to the end of its buffer.
func (d *Device) Bytes(addr compute.Address) []byte {
	b, ok := d.bufferAt(addr)
	require.True(d.t, ok, "%#x is not mapped", addr)
	return b.Bytes[addr-b.Address:]
}
