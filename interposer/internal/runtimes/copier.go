package runtimes

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/internal/gpucode"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// CopyUnit is what the addresses and sizes of a Copier's copies are multiples of.
const CopyUnit = 16

// Copier has a GPU copy memory to the host, with a queue and a kernel of our own. The runtime's copies share
// their queues with the program's, which may be waiting for us. It makes one copy at a time.
type Copier struct {
	Staging mem.Address // where copies arrive

	rt         *Loaded
	executable hsabind.Executable
	kernel     mem.Address
	queue      mem.Address
	arguments  mem.Address
	done       hsabind.Signal
	written    uint64
}

// NewCopier returns nil on failure. It may wait for the runtime's own queues.
func (rt *Loaded) NewCopier(gpu mem.Place, stagingSize uint64) *Copier {
	const packets, single = 64, 1
	c := &Copier{rt: rt}
	agent := rt.GPUs[gpu]
	for _, name := range []string{"hsa_queue_store_write_index_screlease", "hsa_signal_store_screlease", "hsa_signal_wait_scacquire"} {
		rt.Real(name) // a later look-up might wait for the dynamic linker's lock
	}
	ready := c.load(agent, gpucode.Copy(rt.Archs[gpu])) &&
		rt.try("hsa_queue_create", uintptr(agent), packets, single, 0, 0, math.MaxUint32, math.MaxUint32, uintptr(unsafe.Pointer(&c.queue)))
	if ready {
		c.Staging, c.arguments = rt.HostBuffer(stagingSize), rt.HostBuffer(mem.PageSize)
		c.done = rt.NewSignal(0, hsabind.SignalWakesHost)
	}
	if c.Staging == 0 || c.arguments == 0 || c.done == 0 {
		c.Close()
		return nil
	}
	return c
}

//go:uintptrescapes
func (rt *Loaded) try(function string, args ...uintptr) bool {
	f := rt.Real(function)
	return f != 0 && hsabind.Status(f.Apply(args)) == hsabind.Success
}

func (c *Copier) load(agent hsabind.Agent, object []byte) bool {
	const fullProfile, defaultRounding, infoKernelObject = 1, 0, 22
	rt, name := c.rt, []byte("hsasan_copy.kd\x00")
	var reader, symbol uintptr
	// The runtime keeps the file's address, for debuggers, for as long as the code is loaded.
	file, status := rt.Allocate(rt.hostPool, uint64(len(object)))
	if status != hsabind.Success {
		return false
	}
	copy(hsabind.SliceAt[byte](file, len(object)), object)
	if !rt.try("hsa_code_object_reader_create_from_memory", uintptr(file), uintptr(len(object)), uintptr(unsafe.Pointer(&reader))) {
		return false
	}
	defer rt.try("hsa_code_object_reader_destroy", reader)
	return rt.try("hsa_executable_create_alt", fullProfile, defaultRounding, 0, uintptr(unsafe.Pointer(&c.executable))) &&
		rt.try("hsa_executable_load_agent_code_object", uintptr(c.executable), uintptr(agent), reader, 0, 0) &&
		rt.try("hsa_executable_freeze", uintptr(c.executable), 0) &&
		rt.try("hsa_executable_get_symbol_by_name", uintptr(c.executable), uintptr(unsafe.Pointer(&name[0])),
			uintptr(unsafe.Pointer(&agent)), uintptr(unsafe.Pointer(&symbol))) &&
		rt.try("hsa_executable_symbol_get_info", symbol, infoKernelObject, uintptr(unsafe.Pointer(&c.kernel)))
}

// Busy reports whether the last copy is still under way.
func (c *Copier) Busy() bool { return c.done.Load() != 0 }

// Await sleeps until the copy is over, and may return sooner.
func (c *Copier) Await() { c.rt.AwaitChange(c.done, 1) }

// Start must not be called while the copier is busy.
func (c *Copier) Start(from mem.Span) {
	const workgroup, systemAcquire, oneDimension = 256, 2 << 9, 1
	*hsabind.At[[2]mem.Address](c.arguments) = [2]mem.Address{c.Staging, from.Start}
	c.rt.try("hsa_signal_store_screlease", uintptr(c.done), 1)

	ring := hsabind.At[hsabind.Queue](c.queue)
	packet := &hsabind.SliceAt[hsabind.Packet](ring.Base, int(ring.Size))[c.written%uint64(ring.Size)]
	*packet = hsabind.Packet{
		Header: hsabind.PacketInvalid, Workgroup: [3]uint16{workgroup, 1, 1}, Grid: [3]uint32{uint32(from.Size() / CopyUnit), 1, 1},
		KernelObject: c.kernel, Kernarg: c.arguments, Completion: c.done,
	}
	header := (hsabind.PacketKernelDispatch | hsabind.PacketBarrierBit | systemAcquire).WithSystemRelease()
	atomic.StoreUint32((*uint32)(unsafe.Pointer(packet)), uint32(header)|oneDimension<<16)
	c.rt.try("hsa_queue_store_write_index_screlease", uintptr(c.queue), uintptr(c.written+1))
	c.rt.try("hsa_signal_store_screlease", uintptr(ring.Doorbell), uintptr(c.written))
	c.written++
}

// Close gives back what the runtime would complain of at its shut-down, which frees the buffers.
func (c *Copier) Close() {
	if c.queue != 0 {
		c.rt.DestroyQueue(c.queue)
	}
	if c.executable != 0 {
		c.rt.try("hsa_executable_destroy", uintptr(c.executable))
	}
	if c.done != 0 {
		c.rt.DestroySignal(c.done)
	}
}
