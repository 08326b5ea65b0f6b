package main

// #include "hsasan.h"
import "C"

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/interposer"
	"github.com/hsasan/hsasan/mock/compute"
)

// watchKernels looks out for those that hang, and answers the signals that ask about them.
func watchKernels(exact bool) {
	running := runningKernels
	if !exact {
		running = nil
	}
	show := sanitizer.WatchKernels(running)
	C.hsasan_listen_for_stops()
	go func() {
		defer sanitizer.Contain("the answer to a signal")
		for {
			number := C.hsasan_await_stop()
			C.hsasan_answer_stop(number, C.bool(show("got "+unix.SignalName(syscall.Signal(number)))))
		}
	}()
}

func runningKernels() (kernels []interposer.RunningKernel) {
	for _, k := range device.Running() {
		if c, ok := k.Dispatch.Checker.(checker); ok {
			kernels = append(kernels, interposer.RunningKernel{
				Checker: c.KernelChecker, Started: k.Started, Finished: k.Dispatch.Finished.Load(), Survey: k.Survey,
			})
		}
	}
	return kernels
}

func trapped(d *compute.Dispatch, trap *compute.TrapError) {
	if c, ok := d.Checker.(checker); ok {
		c.Trapped(siteOf(trap.Site))
	} else {
		sink.Notice("a work-item trapped, as abort and a failed assert do, %s", describeSite(d, trap.Site))
	}
}
