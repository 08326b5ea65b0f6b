package mock

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// Waiters are threads that wait for signals without the driver's events.
type Waiters interface {
	// Wake follows a change to a signal, which may be gone by then.
	Wake(kfd.SignalHandle)
	// WakeAll follows a kernel's interrupt, which does not say what signal it is for.
	WakeAll()
}

// IsBusy reports whether any queue has packets left, and sees to it that those are under way.
func (d *Device) IsBusy() bool {
	d.scheduler.serveWaiting()
	return d.scheduler.working.Load() > 0 || slices.ContainsFunc(d.scheduler.queues(), (*queue).waiting)
}

func (d *Device) wake(signal kfd.SignalHandle) {
	if d.config.Waiters != nil {
		d.config.Waiters.Wake(signal)
	}
}

// wakeFor follows a write that may be to a signal's value.
func (d *Device) wakeFor(value compute.Address) {
	d.wake(kfd.SignalHandle(value) - kfd.SignalHandle(unsafe.Offsetof(kfd.Signal{}.Value)))
}

func (d *Device) interrupt(event uint32) {
	d.events.Interrupt(event)
	if d.config.Waiters != nil {
		d.config.Waiters.WakeAll()
	}
}
