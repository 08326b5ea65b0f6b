package hsa

import (
	"slices"
	"sync"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/internal/call"
	"github.com/hsasan/hsasan/interposer/internal/mem"
)

// handler is a system event handler of the program's. We call those ourselves,
// so that they run after our report and before we end the process.
type handler struct {
	Function hsabind.Func
	Data     uintptr
}

type handlers struct {
	mu   sync.Mutex
	list []handler
}

func (h *handlers) all() []handler {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.list)
}

func (h *handlers) clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = nil
}

func (f *Frontend) addEventHandler(c call.Call, a *handler) hsabind.Status {
	if a.Function == 0 {
		return c.ForwardHSA()
	}
	f.core.HostASan.Keep(a.Data)
	f.handlers.mu.Lock()
	defer f.handlers.mu.Unlock()
	f.handlers.list = append(f.handlers.list, *a)
	return hsabind.Success
}

type eventArgs struct {
	Event call.Pointer[hsabind.Event]
	_     call.Word
}

// systemEvent claims an event only if one of the program's handlers does.
// Otherwise the runtime prints its own message and aborts, as it would without us.
func (f *Frontend) systemEvent(_ call.Call, a *eventArgs) hsabind.Status {
	const notMemoryBugs = hsabind.FaultDRAMECC | hsabind.FaultSRAMECC | hsabind.FaultHang
	event, gpu := a.Event.Get(), mem.Unknown
	if rt := f.core.HSA.Load(); rt != nil {
		gpu = rt.PlaceOf(event.Agent)
	}
	reported := event.Type == hsabind.EventMemoryFault && event.Reasons&notMemoryBugs == 0 &&
		f.core.ReportPageFault(gpu, event.Address, event.Reasons&hsabind.FaultReadOnly != 0)
	status := hsabind.Error
	for _, h := range f.handlers.all() {
		if hsabind.Status(h.Function.Call(uintptr(a.Event), h.Data)) == hsabind.Success {
			status = hsabind.Success
		}
	}
	switch {
	case !reported:
	case status != hsabind.Success:
		f.core.Verdict.Halt() // the GPU's queues are lost, so there is no going on
	case f.core.Options.HaltOnError:
		const timeToActOnIt = time.Second
		time.AfterFunc(timeToActOnIt, f.core.Verdict.Halt)
	}
	return status
}
