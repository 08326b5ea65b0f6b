package interposer

import (
	"slices"

	"github.com/hsasan/hsasan/hsabind"
)

// mlock keeps pages resident, but tells the GPU runtime nothing, which then pins or stages them on
// every copy. pin_mlocked registers such a range with the device when a copy first uses it.

// mlockedFor returns our pin that covers r, or else the range to pin for it, which may be empty.
func (s *Sanitizer) mlockedFor(r span) (*pin, span) {
	s.mu.Lock()
	tracked := s.heap.at(r.start) != nil
	existing := s.pins.overlapping(r)
	s.mu.Unlock()
	if i := slices.IndexFunc(existing, func(p *pin) bool { return !p.kind.programs() && p.covers(r) }); i >= 0 {
		return existing[i], span{}
	}
	s.unpinMlocked(r) // a copy cannot be partly pinned
	start, end, mlocked := s.Mlocked(r.start)
	whole := span{start, end}
	if !mlocked || tracked || !whole.covers(r) {
		return nil, span{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins.overlapping(whole) != nil {
		return nil, span{}
	}
	return nil, whole
}

// registerMlocked goes through HIP, which trusts only its own list of pinned memory.
func (s *Sanitizer) registerMlocked(t transfer) {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	for _, side := range []box{t.to, t.from} {
		if side.empty() {
			continue
		}
		const portable = 1
		if _, whole := s.mlockedFor(side.hull()); whole.size() > 0 &&
			s.hipFunction("hipHostRegister").Call(uintptr(whole.start), uintptr(whole.size()), portable) == 0 {
			s.mu.Lock()
			s.addPin(&pin{span: whole, kind: pinForHIP})
			s.mu.Unlock()
		}
	}
}

// mlockedAlias returns the device's address for mlocked memory, or 0.
func (s *Sanitizer) mlockedAlias(r span) Address {
	if !s.options.PinMlocked || r.size() == 0 {
		return 0
	}
	s.pinning.Lock()
	defer s.pinning.Unlock()
	p, whole := s.mlockedFor(r)
	if whole.size() > 0 {
		if alias, status := s.runtime.Load().Lock(whole.start, whole.size()); status == hsabind.Success {
			p = &pin{span: whole, kind: pinForHSA, alias: alias}
			s.mu.Lock()
			s.addPin(p)
			s.noteStaged(alias, whole)
			s.mu.Unlock()
		}
	}
	if p == nil || p.kind != pinForHSA {
		return 0
	}
	return p.alias + r.start - p.start
}

// usePinsForMlocked swaps the mlocked side of an HSA copy for its alias, if the other is a buffer.
func (s *Sanitizer) usePinsForMlocked(c *Call, to, from int, size uint64) {
	if !s.options.PinMlocked || c.Outer != nil {
		return
	}
	for _, pair := range [][2]int{{to, from}, {from, to}} {
		s.mu.Lock()
		other := s.heap.live(c.address(pair[1]))
		onDevice := other != nil && other.place >= 0
		s.mu.Unlock()
		if !onDevice {
			continue
		}
		if alias := s.mlockedAlias(spanOf(c.address(pair[0]), size)); alias != 0 {
			c.Args[pair[0]] = uintptr(alias)
		}
	}
}

// lendPin answers an offload runtime's pin for one copy with ours.
func (s *Sanitizer) lendPin(host span, result Address) bool {
	alias := s.mlockedAlias(host)
	if alias == 0 || result == 0 {
		return false
	}
	*hsabind.At[Address](result) = alias
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pins.lent == nil {
		s.pins.lent = map[Address]int{}
	}
	s.pins.lent[host.start]++
	return true
}

func (s *Sanitizer) returnPin(host Address) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.pins.lent[host]
	if count > 1 {
		s.pins.lent[host]--
	} else {
		delete(s.pins.lent, host)
	}
	return count > 0
}

// unpinMlocked releases our pins that overlap r.
func (s *Sanitizer) unpinMlocked(r span) {
	if !s.options.PinMlocked {
		return
	}
	s.mu.Lock()
	ours := slices.DeleteFunc(s.pins.overlapping(r), func(p *pin) bool { return p.kind.programs() })
	for _, p := range ours {
		s.dropPinAt(p.start, p.kind)
		s.forgetStaged(p.start)
	}
	s.mu.Unlock()
	for _, p := range ours {
		if p.kind == pinForHIP {
			s.hipFunction("hipHostUnregister").Call(uintptr(p.start))
		} else if rt := s.runtime.Load(); rt != nil {
			rt.Unlock(p.start)
		}
	}
}
