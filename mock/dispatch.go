package mock

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

const progressInterval = time.Second

// kernelEngine is what the device needs of compute.Engine.
type kernelEngine interface {
	Run(context.Context, *compute.Dispatch) error
	InvalidateCode()
}

// launch is a kernel under way.
type launch struct {
	compute.Dispatch
	start time.Time

	mu       sync.Mutex
	reported time.Duration // how long it had run at the last progress report
	ended    bool
}

// dispatch runs a kernel to its end. If that goes wrong, the queue has stopped on return.
func (q aql) dispatch(packet *kfd.KernelDispatchPacket, addr compute.Address) {
	config := &q.device.config
	l := &launch{start: time.Now(), Dispatch: compute.Dispatch{
		Arch: config.Arch, GPU: q.gpu.index,
		Packet: addr, Queue: q.descriptor(), ID: q.read.Load(),
		KernelObject: compute.Address(packet.KernelObject), Kernarg: compute.Address(packet.KernargAddress),
		Grid:      [3]uint32{packet.GridSizeX, packet.GridSizeY, packet.GridSizeZ},
		Workgroup: [3]uint32{uint32(packet.WorkgroupSizeX), uint32(packet.WorkgroupSizeY), uint32(packet.WorkgroupSizeZ)},
		LDSSize:   packet.GroupSegmentSize, ScratchSize: packet.PrivateSegmentSize,
		WaveSlots:   q.device.waveSlots(),
		Cooperative: q.cooperative.Load(), Pages: q.gpu.kernelPages(), Interrupt: q.interrupt,
	}}
	d := &l.Dispatch
	err := q.validate(d, int(packet.Setup&3))
	if err == nil {
		err = q.run(l)
	}
	if trap, ok := errors.AsType[*compute.TrapError](err); ok {
		if config.Trapped != nil {
			config.Trapped(d, trap)
		}
		err = kfd.ErrQueueTrap
	}
	if fault, ok := errors.AsType[*compute.PageFaultError](err); ok && fault.Address+addressLimit >= 2*addressLimit {
		err = kfd.ErrQueueAperture // in the hole between the two halves of the address space, so no page table is asked
	}
	if err != nil {
		q.fail(d, err)
	}
}

// validate makes the command processor's checks, and gives unused dimensions the size one.
func (q aql) validate(d *compute.Dispatch, dimensions int) error {
	items := uint64(1)
	for i := range d.Grid {
		if i >= dimensions {
			d.Grid[i], d.Workgroup[i] = max(1, d.Grid[i]), max(1, d.Workgroup[i])
		}
		items *= uint64(d.Workgroup[i])
	}
	switch {
	case dimensions == 0 || items == 0:
		return kfd.ErrQueueDimensions
	case items > maxWorkgroupSize:
		return kfd.ErrQueueWorkgroupSize
	case d.LDSSize > q.device.target.LDSBytes:
		return kfd.ErrQueueGroupMemory
	case d.KernelObject == 0:
		return kfd.ErrQueueCode
	}
	return nil
}

func (q aql) run(l *launch) error {
	config := &q.device.config
	if config.Checker != nil {
		l.Checker = config.Checker(&l.Dispatch)
	}
	q.refreshHost()
	q.gpu.cache.acquire()
	q.running.Store(l)
	err := q.device.engine.Run(q.ctx, &l.Dispatch)
	q.running.Store(nil)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; l.reported != 0 {
		config.Progress(&l.Dispatch, time.Since(l.start), true)
	}
	return err
}

// reportProgress tells of the queue's kernel, if that is due.
func (q *queue) reportProgress() {
	l, progress := q.running.Load(), q.device.config.Progress
	if l == nil || progress == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if elapsed := time.Since(l.start); !l.ended && elapsed-l.reported >= progressInterval {
		l.reported = elapsed
		progress(&l.Dispatch, elapsed, false)
	}
}
