package interposer

import (
	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// transfer is what a copy writes and reads. A fill reads nothing.
type transfer struct{ to, from box }

func linearTransfer(to, from Address, size uint64) transfer {
	if to == 0 || from == 0 {
		return transfer{} // which the runtime refuses
	}
	return transfer{line(to, size), line(from, size)}
}

// checkBox describes the first bad row of a box. The caller holds mu.
func (s *Sanitizer) checkBox(c *Call, b box, direction report.Direction) *report.Report {
	if _, bad := s.firstBad(b.hull()); !bad {
		return s.checkPinned(c, b.hull(), direction)
	}
	for row := range b.allRows() {
		if finding := s.checkRange(c, row, direction); finding != nil {
			return finding
		}
	}
	return nil
}

// checkTransfer describes a transfer's first bug. The caller holds mu.
func (s *Sanitizer) checkTransfer(c *Call, t transfer) *report.Report {
	if finding := s.checkBox(c, t.from, report.Read); finding != nil {
		return finding
	}
	if finding := s.checkBox(c, t.to, report.Write); finding != nil {
		return finding
	}
	to, from, found := overlap(t.to, t.from)
	if !found || t.to == t.from {
		return nil
	}
	finding := reportAt(c, report.ParamOverlap(s.nameOf(c)), max(to.start, from.start))
	for _, r := range []span{to, from} {
		finding.Overlap = append(finding.Overlap, report.Range{Start: report.Address(r.start), End: report.Address(r.end)})
	}
	if holder := s.heap.live(to.start); holder != nil {
		finding.Regions = s.describeAround(holder, max(to.start, from.start))
	}
	return finding
}

// admits checks a transfer that reaches HSA, and says whether to carry it out. After a report
// it is left out, since it could fault the GPU and so end a run that was asked to go on.
func (s *Sanitizer) admits(c *Call, t transfer) bool {
	if c.Outer != nil {
		s.countTransfer(c, t)
		return true // it was checked as the HIP call that the program made
	}
	s.mu.Lock()
	finding := s.checkTransfer(c, t)
	s.mu.Unlock()
	if s.Emit(finding) && finding.Overlap == nil {
		return false
	}
	s.countTransfer(c, t)
	return true
}

func (s *Sanitizer) copyNow(c *Call) hsabind.Status {
	defer s.giveBackPin(s.usePinForMlocked(c, 0, 1, c.size(2)))
	if !s.admits(c, linearTransfer(c.address(0), c.address(1), c.size(2))) {
		return hsabind.Success
	}
	s.Doorbell()
	return s.forwardHSA(c)
}

func (s *Sanitizer) fill(c *Call) hsabind.Status {
	const wordSize = 4
	if c.Args[0]%wordSize == 0 && !s.admits(c, transfer{to: line(c.address(0), multiply(c.size(2), wordSize))}) {
		return hsabind.ErrorInvalidAllocation // as the runtime says of a fill that overruns
	}
	s.Doorbell()
	return s.forwardHSA(c)
}

func (s *Sanitizer) copyAsync(c *Call) hsabind.Status {
	defer s.giveBackPin(s.usePinForMlocked(c, 0, 2, c.size(4)))
	return s.submitCopy(c, linearTransfer(c.address(0), c.address(2), c.size(4)), uint32(c.Args[5]), hsabind.Signal(c.Args[7]))
}

func (s *Sanitizer) copyRect(c *Call) hsabind.Status {
	for _, pointer := range c.Args[:5] {
		if pointer == 0 {
			return s.forwardHSA(c)
		}
	}
	dimensions := func(i int) [3]uint64 {
		d := hsabind.At[hsabind.Dim3](c.address(i))
		return [3]uint64{uint64(d.X), uint64(d.Y), uint64(d.Z)}
	}
	side := func(i int) box {
		memory := hsabind.At[hsabind.PitchedPointer](c.address(i))
		return boxAt(memory.Base, memory.Pitch, memory.Slice, dimensions(i+1), dimensions(4))
	}
	return s.submitCopy(c, transfer{side(0), side(2)}, uint32(c.Args[7]), hsabind.Signal(c.Args[9]))
}

func (s *Sanitizer) submitCopy(c *Call, t transfer, dependencies uint32, done hsabind.Signal) hsabind.Status {
	if done == 0 {
		return s.forwardHSA(c)
	}
	if !s.admits(c, t) {
		s.runtime.Load().AddToSignal(done, -1)
		return hsabind.Success
	}
	progress := s.watchSignal(done)
	status := s.forwardHSA(c)
	s.Doorbell()
	if status == hsabind.Success && !t.to.empty() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.addCopy(pendingCopy{transfer: t, completion: progress, waits: dependencies > 0, hook: c.Hook, by: s.launchTrace(c)})
	}
	return status
}
