package mock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// stopTimeout bounds the wait for a queue's kernel to stop, which it cannot while it is reporting a bug.
const stopTimeout = 2 * time.Second

// processor understands one kind of packet.
type processor interface {
	// ready reports whether the next packet is complete and waits for nothing.
	ready() (bool, error)
	// execute carries out that packet, and advances the read pointer.
	execute() error
}

// queue is a ring of packets in the program's memory.
type queue struct {
	device    *Device
	gpu       *gpu
	processor processor

	ringAddress, readAddress, writeAddress compute.Address
	saveArea                               compute.Address
	ring                                   []byte
	read, write                            *atomic.Uint64

	// claim is held to touch the ring, which may be freed once the queue has stopped.
	claim       sync.Mutex
	ctx         context.Context
	cancel      context.CancelFunc
	stopped     atomic.Bool
	suspended   atomic.Bool
	cooperative atomic.Bool
	running     atomic.Pointer[launch]
}

func (d *Device) createQueue(args *kfd.CreateQueueArgs) error {
	q := &queue{
		device: d, gpu: d.gpuByID(args.GPUID), ringAddress: compute.Address(args.RingBaseAddress),
		readAddress: compute.Address(args.ReadPointerAddress), writeAddress: compute.Address(args.WritePointerAddress),
		saveArea: compute.Address(args.CtxSaveRestoreAddress),
	}
	switch args.QueueType {
	case kfd.QueueTypeComputeAQL:
		q.processor = newAQL(q)
	case kfd.QueueTypeSDMA, kfd.QueueTypeSDMAXGMI, kfd.QueueTypeSDMAByEngID:
		q.processor = sdma{q}
	default:
		return unix.ENOTSUP
	}
	size := args.RingSize
	if q.gpu == nil || size < kfd.PacketSize || size&(size-1) != 0 {
		return unix.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.locate(uint64(size)) != nil {
		return unix.EFAULT
	}
	if d.queues.count() == kfd.MaxQueues {
		return unix.ENOMEM
	}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	args.QueueID = kfd.QueueID(d.queues.add(q))
	args.DoorbellOffset = uint64(args.QueueID-1) * kfd.DoorbellSize
	d.scheduler.add(q)
	return nil
}

func (q *queue) locate(ringSize uint64) error {
	var errs [3]error
	q.ring, errs[0] = q.gpu.bytes(q.ringAddress, ringSize, true)
	q.read, errs[1] = object[atomic.Uint64](q.gpu, q.readAddress, true)
	q.write, errs[2] = object[atomic.Uint64](q.gpu, q.writeAddress, false)
	return errors.Join(errs[:]...)
}

func (d *Device) withQueue(id kfd.QueueID, do func(*queue)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	q := d.queues.get(uint64(id))
	if q == nil {
		return unix.EINVAL
	}
	do(q)
	return nil
}

func (d *Device) updateQueue(args *kfd.UpdateQueueArgs) error {
	return d.withQueue(args.QueueID, func(q *queue) { q.suspended.Store(args.QueuePercentage == 0) })
}

// makeCooperative gives a queue the global wave sync, which ROCr asks for only for cooperative launches.
func (d *Device) makeCooperative(args *kfd.AllocQueueGWSArgs) error {
	args.FirstGWS = 0
	return d.withQueue(args.QueueID, func(q *queue) { q.cooperative.Store(args.NumGWS != 0) })
}

func (d *Device) destroyQueue(args *kfd.DestroyQueueArgs) error {
	return d.withQueue(args.QueueID, func(q *queue) {
		q.stop()
		d.queues.remove(uint64(args.QueueID))
	})
}

// evictQueuesIn stops the queues that live in m. ROCr frees the memory of leaked queues when it shuts down.
func (d *Device) evictQueuesIn(m mapping) {
	holds := func(addr compute.Address) bool { return m.start <= addr && addr < m.end }
	for _, q := range d.scheduler.queues() {
		if q.gpu == m.gpu && (holds(q.ringAddress) || holds(q.readAddress) || holds(q.writeAddress)) {
			q.stop()
		}
	}
}

// stop ends the queue's kernel, and returns once nobody is touching the ring.
func (q *queue) stop() {
	q.stopped.Store(true)
	q.cancel()
	q.device.scheduler.remove(q)
	for start := time.Now(); time.Since(start) < stopTimeout; time.Sleep(50 * time.Microsecond) {
		if q.claim.TryLock() {
			q.claim.Unlock()
			return
		}
	}
}

// tryClaim claims the queue if it has packets and nobody is on it.
func (q *queue) tryClaim() bool {
	if !q.claim.TryLock() {
		return false
	}
	if q.stopped.Load() || q.suspended.Load() || q.read.Load() >= q.write.Load() {
		q.claim.Unlock()
		return false
	}
	return true
}

// waiting reports whether the queue has packets and nobody is on it.
func (q *queue) waiting() bool {
	if !q.tryClaim() {
		return false
	}
	q.claim.Unlock()
	return true
}

// ready reports whether a turn would get anywhere.
func (q *queue) ready() bool {
	if !q.tryClaim() {
		return false
	}
	defer q.release()
	ready, err := q.processor.ready()
	return ready || err != nil
}

// turn carries out the next packet if it is ready, after calling starting.
func (q *queue) turn(starting func()) bool {
	if !q.tryClaim() {
		return false
	}
	defer q.release()
	ready, err := q.processor.ready()
	if ready {
		starting()
		err = q.processor.execute()
	}
	if err != nil {
		q.fail(nil, err)
	}
	return ready
}

// release is deferred by whoever has claimed the queue. It turns a bad host address into a GPU fault.
func (q *queue) release() {
	defer q.claim.Unlock()
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		q.fail(nil, &compute.PageFaultError{Address: compute.Address(cause.Addr())})
	default:
		q.fail(nil, panicError(cause))
	}
}

// fail stops the queue for good, and tells of err as hardware would, if it would.
func (q *queue) fail(dispatch *compute.Dispatch, err error) {
	if q.stopped.Swap(true) {
		return
	}
	if code, ok := errors.AsType[kfd.QueueError](err); ok {
		if err = q.raise(code); err == nil {
			return
		}
	}
	if fault, ok := errors.AsType[*compute.PageFaultError](err); ok {
		if q.device.events.Fault(kfd.MemoryExceptionData{
			Failure: kfd.MemoryExceptionFailure{NotPresent: bit(!fault.ReadOnly), ReadOnly: bit(fault.ReadOnly)},
			VA:      uint64(fault.Address) &^ (kfd.PageSize - 1),
			GPUID:   q.gpu.id,
		}) {
			return
		}
		err = fmt.Errorf("GPU %d: %w, of which the HSA runtime cannot be told without interrupts", q.gpu.index, fault)
	}
	q.device.fatal(dispatch, err)
}

// descriptor returns the address of the amd_queue_t, which holds an AQL queue's read pointer.
func (q *queue) descriptor() compute.Address {
	return q.readAddress - compute.Address(unsafe.Offsetof(kfd.Queue{}.ReadDispatchID))
}

// updateSignal calls change and then wakes the signal's waiters, who may destroy it as soon as it changes.
func (d *Device) updateSignal(signal *kfd.Signal, change func()) {
	id, interrupts := signal.EventID, signal.EventMailboxPtr != 0
	change()
	if interrupts {
		_ = d.events.Set(id) // the event may have gone with the signal
	}
}
