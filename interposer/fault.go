package interposer

import (
	"slices"
	"time"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// eventHandler is a system event handler of the program's. We call those ourselves,
// so that they run after our report and before we end the process.
type eventHandler struct {
	function hsabind.Func
	data     uintptr
}

func (s *Sanitizer) addEventHandler(c *Call) hsabind.Status {
	if c.Args[0] == 0 {
		return s.forwardHSA(c)
	}
	s.HostASan.Keep(c.Args[1])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, eventHandler{hsabind.Func(c.Args[0]), c.Args[1]})
	return hsabind.Success
}

// systemEvent claims an event only if one of the program's handlers does.
// Otherwise the runtime prints its own message and aborts, as it would without us.
func (s *Sanitizer) systemEvent(c *Call) hsabind.Status {
	const notMemoryBugs = hsabind.FaultDRAMECC | hsabind.FaultSRAMECC | hsabind.FaultHang
	event := hsabind.At[hsabind.Event](c.address(0))
	var finding *report.Report
	s.mu.Lock()
	if event.Type == hsabind.EventMemoryFault && event.Reasons&notMemoryBugs == 0 {
		finding = s.describeFault(event)
	}
	handlers := slices.Clone(s.handlers)
	s.mu.Unlock()

	s.reporting.Lock()
	s.haltIfReported(event.Address)
	reported := finding != nil && s.record(finding)
	s.reporting.Unlock()
	status := hsabind.Error
	for _, handler := range handlers {
		if hsabind.Status(handler.function.Call(c.Args[0], handler.data)) == hsabind.Success {
			status = hsabind.Success
		}
	}
	switch {
	case !reported:
	case status != hsabind.Success:
		s.halt() // the GPU's queues are lost, so there is no going on
	case s.options.HaltOnError:
		const timeToActOnIt = time.Second
		time.AfterFunc(timeToActOnIt, s.halt)
	}
	return status
}

// ReportFault ends the process for a GPU page fault that the runtime will not hear of.
func (s *Sanitizer) ReportFault(address Address) {
	event := &hsabind.Event{Address: address &^ (pageSize - 1)}
	if rt := s.runtime.Load(); rt != nil && len(rt.gpus) == 1 {
		event.Agent = rt.gpus[0]
	}
	s.mu.Lock()
	finding := s.describeFault(event)
	s.mu.Unlock()
	s.Emit(finding)
	s.failRun()
	s.halt()
}

// describeFault needs mu. Hardware gives the page, but neither the instruction nor the kernel.
func (s *Sanitizer) describeFault(event *hsabind.Event) *report.Report {
	gpu := placeUnknown
	if rt := s.runtime.Load(); rt != nil {
		gpu = rt.placeOf(event.Agent)
	}
	r := &report.Report{GPU: s.gpuName(gpu), Detail: "GPU page fault", SuspectsTitle: "kernels in flight"}
	var pointers []Address
	started := slices.DeleteFunc(s.work.started(), func(d *dispatch) bool { return d.gpu != gpu })
	for _, d := range started {
		r.Suspects, pointers = append(r.Suspects, s.describeLaunch(d.launch)), append(pointers, d.pointers...)
	}
	for _, pending := range s.work.copies {
		page := spanOf(event.Address, 1).pages()
		if (pending.to.hull().overlaps(page) || pending.from.hull().overlaps(page)) && !pending.finished() {
			r.Suspects, r.SuspectsTitle = append(r.Suspects, s.describeCopy(pending)), "kernels and copies in flight"
		}
	}
	if recent := s.work.launchedSince(0); r.Suspects == nil && recent != nil {
		r.Suspects, r.SuspectsTitle = []report.Kernel{s.describeLaunch(recent[len(recent)-1])}, "the last kernel launched"
	}

	// A page that a buffer only partly fills stands for the buffer's first byte in it.
	address := event.Address
	if c := s.heap.at(address); c != nil && address < c.user.start {
		address = c.user.start
	}
	s.diagnose(r, address, pointers)
	r.Access = &report.Access{Direction: report.UnknownDirection, Address: report.Address(address)}
	if event.Reasons&hsabind.FaultReadOnly != 0 {
		r.Access.Direction = report.Write
	}
	r.Hints = append(r.Hints, "A GPU reports only the page of a fault, so the access was up to 4095 bytes further on.")
	for _, d := range started {
		s.hintStalePointers(r, d)
	}
	return r
}

// cpuFault explains a segmentation fault in memory that we track, and says whether the program
// can go on. Other faults are the program's own business.
func (s *Sanitizer) cpuFault(c *Call) (resume uint32) {
	address, write, programHandles := c.address(0), c.Args[1] != 0, c.Args[2] != 0
	s.mu.Lock()
	target := s.heap.nearest(address)
	if target == nil || !s.explainsFault(target, address, programHandles) {
		s.mu.Unlock()
		return 0
	}
	if c.Outer == nil && c.Frames > 0 {
		c.pcs()[0]++ // it is the instruction itself, not a return address
	}
	r := reportAt(c, "", address)
	r.Access = &report.Access{Direction: directionOf(write), Address: r.Address}
	r.Detail = "CPU page fault"
	s.diagnose(r, address, nil)
	held := target.state == stateQuarantined && target.block.has(address)
	s.mu.Unlock()

	reported := s.Emit(r)
	if held && openAddresses(spanOf(address, 1).pages()) {
		return 1
	}
	if reported {
		s.halt()
	}
	return 0
}

func (s *Sanitizer) explainsFault(c *chunk, a Address, programHandles bool) bool {
	switch {
	case !c.block.has(a):
		return c.block.distance(a) <= pageSize && !isMapped(a)
	case c.state >= stateFreeing:
		return c.state == stateQuarantined
	}
	if _, addressable := s.heap.extent(c, a, now); !addressable {
		return true
	}
	// A program may protect its own host pages, or probe whether it can see the device's.
	return c.place != placeHost && !programHandles
}
