package mock

import (
	"context"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/event"
	"github.com/hsasan/hsasan/mock/kfd"
)

// fakeEngine runs a function in place of every kernel.
type fakeEngine func(context.Context, *compute.Dispatch) error

func (f fakeEngine) Run(ctx context.Context, d *compute.Dispatch) error { return f(ctx, d) }
func (fakeEngine) InvalidateCode()                                      {}

// rig plays ROCr's part.
type rig struct {
	*Device
	t       *testing.T
	fatals  chan error
	address uint64 // of the next buffer
}

func newRig(t *testing.T, config Config) *rig {
	t.Helper()
	r := &rig{t: t, fatals: make(chan error, 8), address: 1 << 20}
	config.Fatal = func(_ *compute.Dispatch, err error) { r.fatals <- err }
	var err error
	r.Device, err = New(config)
	require.NoError(t, err)
	return r
}

func try[Args any](r *rig, request kfd.Request, args *Args) unix.Errno {
	return r.Ioctl(request, unsafe.Pointer(args))
}

func must[Args any](r *rig, request kfd.Request, args *Args) *Args {
	r.t.Helper()
	require.Zero(r.t, try(r, request, args))
	return args
}

func (r *rig) eventually(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, time.Minute, time.Millisecond)
}

// outside returns memory that the Go runtime does not manage, as ROCr's is.
func outside[T any](r *rig) (*T, uintptr) {
	p, err := unix.MmapPtr(-1, 0, nil, kfd.PageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANONYMOUS|unix.MAP_PRIVATE)
	require.NoError(r.t, err)
	return (*T)(p), uintptr(p)
}

func (r *rig) mapArgs(handle kfd.Handle, gpu int) *kfd.MapMemoryArgs {
	id, addr := outside[kfd.GPUID](r)
	*id = r.gpus[gpu].id
	return &kfd.MapMemoryArgs{Handle: handle, DeviceIDsArrayPtr: addr, NDevices: 1}
}

// newBuffer maps a page on the first GPU, with an unmapped one after it.
func (r *rig) newBuffer(flags kfd.AllocFlags, userPages uintptr) (kfd.Handle, compute.Address) {
	r.address += 2 * kfd.PageSize
	args := must(r, kfd.AllocMemoryOfGPU, &kfd.AllocMemoryOfGPUArgs{
		VAAddr: r.address, Size: kfd.PageSize, GPUID: firstGPUID, Flags: flags, MmapOffset: uint64(userPages),
	})
	must(r, kfd.MapMemoryToGPU, r.mapArgs(args.Handle, 0))
	return args.Handle, compute.Address(r.address)
}

func newObject[T any](r *rig) (*T, compute.Address) {
	_, addr := r.newBuffer(kfd.AllocGTT|kfd.AllocWritable, 0)
	value, err := object[T](r.gpus[0], addr, true)
	require.NoError(r.t, err)
	return value, addr
}

func (r *rig) newSignal(value int64) (*kfd.Signal, kfd.SignalHandle) {
	signal, addr := newObject[kfd.Signal](r)
	signal.Value.Store(value)
	return signal, kfd.SignalHandle(addr)
}

// expectFault returns a function that waits for the next memory fault.
func (r *rig) expectFault() func() kfd.MemoryExceptionData {
	data, addr := outside[kfd.EventData](r)
	data.EventID = must(r, kfd.CreateEvent, &kfd.CreateEventArgs{EventType: kfd.EventMemory}).EventID
	args, wakeup := &kfd.WaitEventsArgs{EventsPtr: addr, NumEvents: 1}, new(event.Wakeup)
	require.Zero(r.t, r.BeginWait(args, wakeup))
	return func() kfd.MemoryExceptionData {
		r.eventually(wakeup.Rung)
		require.Zero(r.t, r.EndWait(args, wakeup))
		return data.MemoryExceptionData
	}
}

type testQueue struct {
	id       kfd.QueueID
	ring     *[kfd.PageSize / 4]uint32
	write    *atomic.Uint64
	inactive *kfd.Signal
}

func (r *rig) newQueue(kind kfd.QueueType) testQueue {
	ring, ringAddr := newObject[[kfd.PageSize / 4]uint32](r)
	descriptor, addr := newObject[kfd.Queue](r)
	q := testQueue{ring: ring, write: (*atomic.Uint64)(unsafe.Pointer(&descriptor.WriteDispatchID))}
	q.inactive, descriptor.QueueInactiveSignal = r.newSignal(0)
	q.id = must(r, kfd.CreateQueue, &kfd.CreateQueueArgs{
		GPUID: firstGPUID, QueueType: kind, RingBaseAddress: uint64(ringAddr), RingSize: kfd.PageSize,
		ReadPointerAddress:  uint64(addr) + uint64(unsafe.Offsetof(descriptor.ReadDispatchID)),
		WritePointerAddress: uint64(addr) + uint64(unsafe.Offsetof(descriptor.WriteDispatchID)),
	}).QueueID
	r.t.Cleanup(func() { try(r, kfd.DestroyQueue, &kfd.DestroyQueueArgs{QueueID: q.id}) })
	return q
}

// submit pokes nobody, so the packet has to be found by polling.
func submit[Packet any](q testQueue, packet Packet) {
	*(*Packet)(unsafe.Pointer(&q.ring[q.write.Load()*kfd.PacketSize/4%uint64(len(q.ring))])) = packet
	q.write.Add(1)
}

func (q testQueue) submitWords(words ...uint32) {
	copy(q.ring[q.write.Load()/4:], words)
	q.write.Add(4 * uint64(len(words)))
}

func kernelPacket(done kfd.SignalHandle) kfd.KernelDispatchPacket {
	return kfd.KernelDispatchPacket{
		Header: uint16(kfd.PacketKernelDispatch), Setup: 1, WorkgroupSizeX: 64, GridSizeX: 100,
		KernelObject: 0x4000, CompletionSignal: done,
	}
}
