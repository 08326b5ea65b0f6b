package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// The runtime usually gives pinned memory a second address for the device. That range is a chunk,
// so copies and kernels that overrun it or outlive it are caught as for any buffer.

// scratchAlias is where hipHostRegister learns the device address from the lock inside it.
const scratchAlias = 0

func lockWithResultAt(out int) func(*Sanitizer, *Call) hsabind.Status {
	return func(s *Sanitizer, c *Call) hsabind.Status { return s.lock(c, out) }
}

func (s *Sanitizer) within(c *Call, hipFunction string) bool {
	return c.Outer != nil && s.nameOf(c.Outer) == hipFunction
}

func (s *Sanitizer) lock(c *Call, out int) hsabind.Status {
	host, who := spanOf(c.address(0), c.size(1)), s.ownerOf(c)
	switch {
	case who == ownerOffload && s.lendPin(host, c.address(out)):
		return hsabind.Success
	case who == ownerProgram:
		s.unpinMlocked(host)
	}
	status := s.forwardHSA(c)
	if status != hsabind.Success {
		return status
	}
	alias := spanOf(c.result(out), host.size())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heap.live(host.start) != nil {
		return status // a runtime's buffer, which is pinned already
	}
	switch {
	case who == ownerProgram:
		s.addPin(&pin{span: host, kind: pinHSA, alias: alias.start, by: s.traceOf(c)})
	case s.within(c, "hipHostRegister"):
		c.Outer.Scratch[scratchAlias] = uintptr(alias.start)
	default:
		if who != ownerHIP || countedSide(c).overlaps(host) {
			s.transfers.pinnings++
		}
		s.forgetAliases(alias)
		s.noteStaged(alias.start, host)
		return status
	}
	if alias != host {
		s.trackAlias(c, host.start, alias)
	}
	return status
}

// forgetAliases stops checking aliases in a range that the runtime has handed to someone else too.
func (s *Sanitizer) forgetAliases(r span) {
	for c := range s.heap.overlapping(r) {
		if c.family == familyAlias && c.state == stateLive {
			s.heap.remove(c)
		}
	}
}

func (s *Sanitizer) trackAlias(c *Call, host Address, alias span) {
	locks := s.pins.locks[host]
	if known := s.heap.live(alias.start); known != nil {
		i := slices.IndexFunc(locks, func(l lock) bool { return l.alias == known.ref() })
		if i >= 0 && known.user == alias {
			locks[i].count++
		} else {
			s.forgetAliases(alias)
		}
		return
	}
	added := s.heap.insert(chunk{
		block: alias.pages(), user: alias, family: familyAlias, place: placeHost, allocated: s.traceOf(c), allocator: c.Hook,
	})
	if s.pins.locks == nil {
		s.pins.locks = map[Address][]lock{}
	}
	s.pins.locks[host] = append(locks, lock{added.ref(), 1})
}

func (s *Sanitizer) unlock(c *Call) hsabind.Status {
	host, who := c.address(0), s.ownerOf(c)
	if who == ownerOffload && s.takeBackPin(host) {
		return hsabind.Success
	}
	var finding *report.Report
	s.mu.Lock()
	if who == ownerProgram {
		host = s.pins.hostOf(host)
		if p := s.dropPinAt(host, pinHSA); p != nil && p.alias == host && s.pins.overlapping(p.span) == nil {
			finding = s.freeInUse(c, p.span)
		}
	}
	s.forgetStaged(host)
	target := s.lastLock(host, who == ownerProgram || s.within(c, "hipHostUnregister"))
	if target == nil {
		s.mu.Unlock()
		s.Emit(finding)
		return s.forwardHSA(c)
	}
	if who == ownerProgram {
		finding = s.freeInUse(c, target.user)
	}
	s.beginRelease(c, target)
	ref := target.ref()
	s.mu.Unlock()
	s.Emit(finding)
	status := s.forwardHSA(c)
	s.finishRelease(c, ref, status == hsabind.Success)
	return status
}

// lastLock counts an unlock, and returns the alias that it ends, if any. The call names only the
// host address, so where that could mean several registrations we stop checking them.
func (s *Sanitizer) lastLock(host Address, byProgram bool) *chunk {
	locks := s.pins.locks[host]
	if len(locks) == 1 && byProgram {
		if locks[0].count--; locks[0].count > 0 {
			return nil
		}
		delete(s.pins.locks, host)
		return s.heap.find(locks[0].alias)
	}
	for _, l := range locks {
		if c := s.heap.find(l.alias); c != nil {
			s.heap.remove(c)
		}
	}
	delete(s.pins.locks, host)
	return nil
}
