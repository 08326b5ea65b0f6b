package hsa

import (
	"fmt"
	"slices"
	"sync"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/check/trap"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/interposer/internal/work"
	"github.com/hsasan/hsasan/interposer/report"
)

// What a queue's error callback gets, and the runtime tells nobody else.
const (
	// A kernel used an address that is in none of the GPU's ranges, for which there is no page fault.
	statusApertureViolation hsabind.Status = 41
	// A kernel trapped.
	statusException hsabind.Status = 0x1016
)

// errorCallback is the program's, for a queue on a GPU. Its function may be null.
type errorCallback struct {
	handler
	gpu mem.Place
}

// errorCallbacks numbers the distinct ones, which are few. The runtime gives ours the number in place of the program's data.
type errorCallbacks struct {
	mu      sync.Mutex
	list    []errorCallback
	numbers map[errorCallback]uintptr
}

// watchErrors returns the callback to make a queue with, in place of the program's.
func (f *Frontend) watchErrors(theirs handler, gpu mem.Place) handler {
	f.core.HostASan.Keep(theirs.Data)
	e, added := &f.errorCallbacks, errorCallback{theirs, gpu}
	e.mu.Lock()
	defer e.mu.Unlock()
	number, known := e.numbers[added]
	if !known {
		if e.numbers == nil {
			e.numbers = map[errorCallback]uintptr{}
		}
		number = uintptr(len(e.list))
		e.list, e.numbers[added] = append(e.list, added), number
	}
	return handler{f.core.Table.Entry("queue_error"), number}
}

func (e *errorCallbacks) get(number uintptr) errorCallback {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.list[number]
}

type queueErrorArgs struct {
	Status call.Uint32
	Queue  mem.Address
	Number uintptr
}

// queueError reports before it calls the program's callback, in which HIP aborts.
func (f *Frontend) queueError(_ call.Call, a *queueErrorArgs) {
	status, theirs := hsabind.Status(a.Status.Get()), f.errorCallbacks.get(a.Number)
	switch status {
	case statusApertureViolation:
		f.core.Verdict.ReportLost(f.apertureViolation(theirs.gpu))
	case statusException:
		trap.InFlight(f.core, theirs.gpu)
	default:
	}
	if theirs.Function != 0 {
		theirs.Function.Call(uintptr(status), uintptr(a.Queue), theirs.Data)
	} else { // the runtime would have said so
		f.core.Verdict.Sink.Notice("the queue at %#x has stopped with the HSA error %#x.", a.Queue, uint32(status))
	}
}

func (f *Frontend) apertureViolation(gpu mem.Place) *diagnose.Finding {
	found := &diagnose.Finding{
		Kind: report.WildAccess, By: diagnose.Actor{OnGPU: true, GPU: gpu}, Detail: "GPU aperture fault",
		Hints: []string{"The address is outside all that a GPU can map, and the GPU does not say what it was. " +
			"Look for a pointer that is uninitialised or overwritten, or a huge index."},
	}
	started := slices.DeleteFunc(f.core.Work.Started(), func(d *work.Dispatch) bool { return d.GPU != gpu })
	found.SuspectInFlight(started)
	for _, d := range started {
		for _, pointer := range d.Pointers {
			if pointer >= mem.MaxSize {
				found.Hints = append(found.Hints, fmt.Sprintf("%s was launched with the argument %#x, which is such an address.", d.Kernel.DisplayName(), pointer))
			}
		}
	}
	return found
}
