package main

// #include "gpu_code.h"
import "C"

import (
	"slices"
	"unsafe"

	"github.com/hsasan/hsasan/internal/cabi"
	"github.com/hsasan/hsasan/internal/nocode"
	"github.com/hsasan/hsasan/interposer/report"
)

// watcher is set if the mock was chosen.
var watcher *nocode.Watcher

// goCodeEvent returns whether Go wants to hear of more than it must.
//
//export goCodeEvent
func goCodeEvent(e *C.struct_hsasan_code_event, aborting C.bool, pcs *C.uintptr_t, frames, thread C.uint32_t) C.bool {
	defer sanitizer.Contain(C.GoString(e.site.function))
	event := nocode.Event{
		Use: cabi.CodeUse(e.use), Status: uint32(e.status), Handle: uintptr(e.handle),
		Kernel: C.GoString(e.kernel), Path: C.GoString(e.path), Image: uintptr(e.image),
		PCs: stackAt(pcs, frames), Thread: report.ThreadID(thread),
	}
	if aborting {
		giveUp(watcher.Aborting(event))
	} else {
		giveUp(watcher.Observe(event))
	}
	return C.bool(watcher.Suspicious())
}

//export goNothingRan
func goNothingRan() C.bool {
	defer sanitizer.Contain("exit")
	reason := watcher.Exiting()
	return C.bool(reason != nil && sink.Unsupported(reason))
}

// giveUp ends a run that cannot be checked, unless the reason is nil or suppressed.
func giveUp(reason *report.Report) {
	if reason != nil && sink.Unsupported(reason) {
		sink.Close()
		C.hsasan_die(cabi.ExitUnsupported)
	}
}

// stackAt copies the calling thread's return addresses, and adds its Python frames.
func stackAt(pcs *C.uintptr_t, frames C.uint32_t) []uintptr {
	return sanitizer.WithPython(slices.Clone(unsafe.Slice((*uintptr)(unsafe.Pointer(pcs)), frames)))
}
