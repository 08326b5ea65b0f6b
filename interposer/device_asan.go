package interposer

import (
	"cmp"
	"math/bits"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/shadow"
)

// noteMissingXNACK explains why code built for xnack+, as all instrumented code is, will not load.
func (s *Sanitizer) noteMissingXNACK(rt *loadedRuntime) {
	if !rt.xnack && len(rt.gpus) > 0 && s.Getenv("HSA_XNACK") == "1" {
		s.noticeOnce("HSA_XNACK=1, but this GPU (%s) or its kernel driver cannot turn XNACK on, so code built for xnack+ "+
			"will not load. Build without xnack+ and -fsanitize=address, or use device=mock.", rt.archs[0])
	}
}

func (s *Sanitizer) receiveDeviceReport(lanes uint64, payload *hsabind.HostcallPayload) {
	if r := s.describeDeviceReport(lanes, payload); s.Emit(r) {
		s.hostcalls.reportedPage.Store(uintptr(r.Address) &^ (pageSize - 1))
	}
}

// haltIfReported ends the run for a page fault of an access that its kernel has reported and then made.
func (s *Sanitizer) haltIfReported(page Address) {
	if page != 0 && page == Address(s.hostcalls.reportedPage.Load()) {
		s.sink.Notice("the GPU has faulted on the access reported above, so the program cannot go on.")
		s.halt()
	}
}

// describeDeviceReport reads what __ockl_sanitizer_report sent for the first of a wave's lanes.
func (s *Sanitizer) describeDeviceReport(lanes uint64, payload *hsabind.HostcallPayload) *report.Report {
	words := payload[bits.TrailingZeros64(lanes)%64]
	v := Violation{
		Site:    Site{PC: callBefore(Address(words[1])), Workgroup: [3]uint32{uint32(words[2]), uint32(words[3]), uint32(words[4])}},
		Address: Address(words[0]), Write: words[6]&1 != 0, Size: uint32(words[7]),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.dispatchRunning(v.PC)
	d.reportedItself.Store(true)
	x, y, item := max(uint32(d.workgroup[0]), 1), max(uint32(d.workgroup[1]), 1), uint32(words[5])
	for i, size := range d.workgroup {
		// Clang does not keep the id of a dimension that the kernel never asks about.
		if d.grid[i] != 0 && d.grid[i] <= uint32(size) {
			v.Workgroup[i] = 0
		}
	}
	v.WorkItem = [3]uint32{item % x, item / x % y, item / x / y}

	r := s.describeViolation(d, v)
	r.Lane.Others = bits.OnesCount64(lanes) - 1
	if r.Kind == report.WildAccess { // the kernel's own allocator poisoned it, or the program did
		bad, _ := s.Shadow.FirstPoisoned(shadow.Address(v.Address), shadow.Address(v.Address)+shadow.Address(v.Size))
		r.Kind, r.Regions, r.Hints = kindOfPoison(s.Shadow.PoisonAt(bad)), nil, nil
	}
	return r
}

// dispatchRunning returns the kernel that an instruction is most likely running for.
func (s *Sanitizer) dispatchRunning(pc Address) *dispatch {
	var likely *dispatch
	for _, d := range append(s.work.started(), s.hostcalls.unlisted.Load()) {
		if d == nil || d.kernel == nil || !d.kernel.object.pages.has(pc) {
			continue
		}
		frames := s.deviceFrames(pc)
		if frames[len(frames)-1].Function == d.kernel.displayName() {
			return d
		}
		likely = cmp.Or(likely, d)
	}
	if likely == nil {
		return &dispatch{asOf: now, workgroup: [3]uint16{1 << 15}}
	}
	return likely
}
