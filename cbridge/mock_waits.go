package main

/*
#include <stdbool.h>
#include "mock_waits.h"
*/
import "C"

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/kfd"
)

var waits = &C.mock_waits

// bells is the mock.Waiters of this process: the threads that sleep in mock_waits.c.
type bells struct{}

// newBells lets a waiter spin for about as long as a kernel keeps to one core, if there is another core.
func newBells() bells {
	const spinTime = 60 * time.Microsecond
	if runtime.NumCPU() > 1 {
		waits.spin_nanoseconds = C.uint64_t(spinTime)
	}
	return bells{}
}

func (bells) Wake(signal kfd.SignalHandle) { ring(&waits.bells[signal%C.MOCK_BELLS]) }

func (bells) WakeAll() {
	for i := range waits.bells {
		ring(&waits.bells[i])
	}
}

func ring(bell *C.struct_mock_bell) {
	const futexWakePrivate = 129
	if atomic.LoadUint32((*uint32)(&bell.sleepers)) > 0 {
		atomic.AddUint32((*uint32)(&bell.rings), 1)
		_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&bell.rings)), futexWakePrivate, math.MaxInt32)
	}
}

//export goMockIsBusy
func goMockIsBusy() C.bool { return C.bool(device.IsBusy()) }
