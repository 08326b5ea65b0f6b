package mock

import (
	"errors"
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/event"
	"github.com/hsasan/hsasan/mock/kfd"
)

// Ioctl carries out a request to /dev/kfd, other than a wait for events. It returns zero for success.
func (d *Device) Ioctl(request kfd.Request, arg unsafe.Pointer) unix.Errno {
	defer d.recoverFatally()
	d.calls.Add(1)
	return errnoOf(d.ioctl(request, arg))
}

func (d *Device) ioctl(request kfd.Request, arg unsafe.Pointer) error {
	switch request {
	case kfd.GetVersion:
		*(*kfd.GetVersionArgs)(arg) = kfd.GetVersionArgs{MajorVersion: kfd.MajorVersion, MinorVersion: kfd.MinorVersion}
		return nil
	case kfd.AcquireVM, kfd.SetMemoryPolicy, kfd.SetScratchBackingVA, kfd.SetTrapHandler, kfd.SetCUMask:
		return nil // there are no caches or compute units to set up, and the executor owns scratch and traps
	case kfd.GetProcessAperturesNew:
		return call(d.apertures, arg)
	case kfd.GetClockCounters:
		return call(d.clockCounters, arg)
	case kfd.RuntimeEnable:
		return call(d.enableRuntime, arg)
	case kfd.GetTileConfig:
		return call(noTiling, arg)

	case kfd.AllocMemoryOfGPU:
		return call(d.allocate, arg)
	case kfd.FreeMemoryOfGPU:
		return d.free((*kfd.FreeMemoryOfGPUArgs)(arg).Handle)
	case kfd.MapMemoryToGPU:
		return call(d.mapToGPUs, arg)
	case kfd.UnmapMemoryFromGPU:
		return call(d.unmapFromGPUs, arg)
	case kfd.AvailableMemory:
		return call(d.availableMemory, arg)
	case kfd.SetXNACKMode:
		return call(d.setXNACK, arg)
	case kfd.SVM:
		return call(d.svmAttributes, arg)

	case kfd.IPCExportHandle:
		return call(d.exportHandle, arg)
	case kfd.IPCImportHandle:
		return call(d.importHandle, arg)
	case kfd.ExportDmabuf:
		return call(d.exportDmabuf, arg)
	case kfd.GetDmabufInfo:
		return call(d.dmabufInfo, arg)
	case kfd.ImportDmabuf:
		return call(d.importDmabuf, arg)

	case kfd.CreateEvent:
		return call(d.createEvent, arg)
	case kfd.DestroyEvent:
		return d.events.Destroy((*kfd.EventArgs)(arg).EventID)
	case kfd.ResetEvent:
		return d.events.Reset((*kfd.EventArgs)(arg).EventID)
	case kfd.SetEvent:
		d.scheduler.serveWaiting() // the signal that changed may be one that a barrier waits for
		return d.events.Set((*kfd.EventArgs)(arg).EventID)

	case kfd.CreateQueue:
		return call(d.createQueue, arg)
	case kfd.UpdateQueue:
		return call(d.updateQueue, arg)
	case kfd.DestroyQueue:
		return call(d.destroyQueue, arg)
	case kfd.AllocQueueGWS:
		return call(d.makeCooperative, arg)
	default:
		return unix.EINVAL
	}
}

func call[Args any](handler func(*Args) error, arg unsafe.Pointer) error {
	return handler((*Args)(arg))
}

func errnoOf(err error) unix.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return unix.EIO
}

func (d *Device) apertures(args *kfd.GetProcessAperturesNewArgs) error {
	list := sliceAt[kfd.ProcessDeviceApertures](args.KFDProcessDeviceAperturesPtr, uint64(args.NumOfNodes))
	for i, g := range d.gpus[:min(len(list), len(d.gpus))] {
		list[i] = kfd.ProcessDeviceApertures{
			LDSBase: uint64(compute.LDSAperture), LDSLimit: uint64(compute.LDSAperture) + math.MaxUint32,
			ScratchBase: uint64(compute.ScratchAperture), ScratchLimit: uint64(compute.ScratchAperture) + math.MaxUint32,
			GPUVMBase: 1 << 16, GPUVMLimit: addressLimit - 1, GPUID: g.id,
		}
	}
	if len(list) == 0 || len(list) > len(d.gpus) {
		args.NumOfNodes = uint32(len(d.gpus))
	}
	return nil
}

func (d *Device) clockCounters(args *kfd.GetClockCountersArgs) error {
	now := d.clock.now()
	args.GPUClockCounter, args.CPUClockCounter, args.SystemClockCounter = now, now, now
	args.SystemClockFreq = uint64(time.Second)
	return nil
}

func noTiling(args *kfd.GetTileConfigArgs) error {
	args.NumTileConfigs, args.NumMacroTileConfigs = 0, 0
	return nil
}

func (d *Device) createEvent(args *kfd.CreateEventArgs) error {
	id, err := d.events.Create(args.EventType, args.AutoReset != 0)
	// Nobody reads the mailboxes, so events share them, and are not limited to their number.
	args.EventID, args.EventTriggerData, args.EventSlotIndex = id, uint32(id), uint32(id)%kfd.SignalEventLimit
	args.EventPageOffset = uint64(bit(args.EventType == kfd.EventSignal)) // any but zero gets it a mailbox
	return err
}

// BeginWait is the first half of the ioctl that waits for events. Unless it fails, the caller
// sleeps until wakeup rings or the timeout passes, and then calls EndWait.
func (d *Device) BeginWait(args *kfd.WaitEventsArgs, wakeup *event.Wakeup) unix.Errno {
	defer d.recoverFatally()
	d.calls.Add(1)
	d.scheduler.serveWaiting()
	return errnoOf(d.events.Begin(sliceAt[kfd.EventData](args.EventsPtr, uint64(args.NumEvents)), args.WaitForAll != 0, wakeup))
}

// EndWait is the second half of a wait.
func (d *Device) EndWait(args *kfd.WaitEventsArgs, wakeup *event.Wakeup) unix.Errno {
	defer d.recoverFatally()
	if args.WaitResult = d.events.End(wakeup); args.WaitResult == kfd.WaitResultFail {
		return unix.EIO
	}
	return 0
}
