package mock

import (
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// A queue's errors reach ROCr in one of two ways. If the topology offers debugging, ROCr enables it, and
// gets them as the driver's exceptions. Otherwise it gets the hardware's codes in the queue's inactive signal.
// Debugging is offered from ROCm 6.4 on: without it, ROCr does not close the driver, and cannot start a second time.

func (d *Device) enableRuntime(args *kfd.RuntimeEnableArgs) error {
	const (
		enable    = 1
		dumpsCore = 1 << 31 // or ROCr would try to write a GPU core file itself
	)
	d.sendsExceptions.Store(args.ModeMask&enable != 0)
	args.CapabilitiesMask = dumpsCore
	return nil
}

// exceptionMask gives the bit of the kfd_dbg_trap_exception_code that stands for an error.
func exceptionMask(code kfd.QueueError) uint64 {
	exception := map[kfd.QueueError]int{
		kfd.ErrQueueTrap:          2,
		kfd.ErrQueueAperture:      6,
		kfd.ErrQueueDimensions:    16,
		kfd.ErrQueueGroupMemory:   17,
		kfd.ErrQueueCode:          18,
		kfd.ErrQueueFormat:        20,
		kfd.ErrQueueWorkgroupSize: 21,
	}[code]
	return 1 << (exception - 1)
}

// raise hands an error to ROCr, which passes it to the queue's callback.
func (q *queue) raise(code kfd.QueueError) error {
	if q.device.sendsExceptions.Load() {
		return q.sendException(exceptionMask(code))
	}
	descriptor, err := object[kfd.Queue](q.gpu, q.descriptor(), false)
	if err != nil {
		return err
	}
	signal, err := q.gpu.signal(descriptor.QueueInactiveSignal)
	if err != nil {
		return err
	}
	q.device.updateSignal(signal, func() { signal.Value.Store(int64(code)) })
	return nil
}

func (q *queue) sendException(mask uint64) error {
	header, err := object[kfd.ContextSaveAreaHeader](q.gpu, q.saveArea, false)
	if err != nil {
		return err
	}
	payload, err := object[atomic.Uint64](q.gpu, compute.Address(header.ErrPayloadAddr), true)
	if err != nil {
		return err
	}
	event := header.ErrEventID // the queue may be destroyed as soon as the payload changes
	payload.Or(mask)
	_ = q.device.events.Set(event) // there is none without interrupts
	return nil
}
