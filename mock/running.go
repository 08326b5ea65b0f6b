package mock

import (
	"time"

	"github.com/hsasan/hsasan/internal/survey"
	"github.com/hsasan/hsasan/mock/compute"
)

// Running is a kernel that has started, and had not ended when the device was asked.
type Running struct {
	Dispatch *compute.Dispatch
	Started  time.Time
	// Survey says where its waves are, and returns none if it has ended. Only one goroutine may call it at a time.
	Survey func() []survey.Wave
}

// Running lists the kernels that are running.
func (d *Device) Running() (kernels []Running) {
	for _, q := range d.scheduler.queues() {
		if l := q.running.Load(); l != nil {
			over := func() bool { return q.running.Load() != l }
			kernels = append(kernels, Running{&l.Dispatch, l.start, func() []survey.Wave { return l.Survey(over) }})
		}
	}
	return kernels
}
