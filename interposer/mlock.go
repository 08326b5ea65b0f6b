package interposer

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/hsabind"
)

// mlock keeps pages resident, but tells the GPU runtime nothing, which then pins or stages them on
// every copy. pin_mlocked registers such a range with the device when a copy first uses it.

type mlockedPins struct {
	lent    map[Address][]*pin // by the host address of the lock calls that we answered ourselves
	retired []*pin             // no longer to be used, but not yet safe to unpin
	refused span               // the last range that the runtime would not pin, such as a read-only one
}

// isMlocked asks the kernel about the first and last pages of r. Our list of mlock calls
// cannot know that libc has unmapped them, and that something else is there now.
func isMlocked(r span) bool {
	locked := func(a Address) bool {
		_, _, errno := unix.RawSyscall(unix.SYS_MSYNC, uintptr(a&^(pageSize-1)), pageSize, unix.MS_ASYNC|unix.MS_INVALIDATE)
		return errno == unix.EBUSY
	}
	return locked(r.start) && locked(r.end-1)
}

// mlockedAround joins the mlock calls that together cover r. It is empty if they do not.
func (s *Sanitizer) mlockedAround(r span) span {
	start, end, found := s.Mlocked(r.start)
	for found && end < r.end {
		_, end, found = s.Mlocked(end)
	}
	if !found || !isMlocked(span{start, end}) {
		return span{}
	}
	return span{start, end}
}

// mlockedFor returns our pin that covers r, or else the range to pin for it, which may be empty.
// The caller holds pinning.
func (s *Sanitizer) mlockedFor(r span) (*pin, span) {
	s.sweepRetired()
	s.mu.Lock()
	tracked, existing := s.heap.at(r.start) != nil, s.pins.overlapping(r)
	s.mu.Unlock()
	var whole span
	if !tracked && isMlocked(r) {
		if i := slices.IndexFunc(existing, func(p *pin) bool { return !p.kind.programs() && p.covers(r) }); i >= 0 {
			return existing[i], span{}
		}
		whole = s.mlockedAround(r)
	}
	if whole.size() == 0 {
		s.unpinMlocked(r) // a pin there is stale, or would make HIP refuse a copy that runs past it
		return nil, span{}
	}
	s.unpinMlocked(whole)
	s.mu.Lock()
	defer s.mu.Unlock()
	// A runtime would answer with the retired pin, which may be on pages that have gone.
	lingers := slices.ContainsFunc(s.pins.mlocked.retired, func(p *pin) bool { return p.overlaps(whole) })
	if lingers || whole == s.pins.mlocked.refused || s.pins.overlapping(whole) != nil {
		return nil, span{}
	}
	return nil, whole
}

// keepPin records the outcome of pinning an mlocked range.
func (s *Sanitizer) keepPin(p *pin, pinned bool) *pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !pinned {
		s.pins.mlocked.refused = p.span
		return nil
	}
	s.addPin(p)
	if p.kind == pinForHSA {
		s.noteStaged(p.alias, p.span)
	}
	return p
}

// registerMlocked goes through HIP, which trusts only its own list of pinned memory.
func (s *Sanitizer) registerMlocked(t transfer) {
	const portable = 1
	s.pinning.Lock()
	defer s.pinning.Unlock()
	for _, sides := range [][2]box{{t.to, t.from}, {t.from, t.to}} {
		if sides[0].empty() {
			continue
		}
		_, whole := s.mlockedFor(sides[0].hull())
		if whole.size() > 0 && (sides[1].empty() || s.isOnDevice(sides[1].start)) {
			pinned := s.callHIPUnseen("hipHostRegister", uintptr(whole.start), uintptr(whole.size()), portable)
			s.keepPin(&pin{span: whole, kind: pinForHIP}, pinned)
		}
	}
}

// callHIPUnseen keeps a call of ours from spoiling a stream capture or the program's last error.
func (s *Sanitizer) callHIPUnseen(name string, args ...uintptr) bool {
	const relaxed = 2
	hadError := hsabind.HIPError(s.hipFunction("hipPeekAtLastError").Call()) != hsabind.HIPSuccess
	if exchange := s.hipFunction("hipThreadExchangeStreamCaptureMode"); exchange != 0 {
		mode := uint32(relaxed)
		swap := func() { exchange.Call(uintptr(unsafe.Pointer(&mode))) }
		swap()
		defer swap()
	}
	succeeded := hsabind.HIPError(s.hipFunction(name).Apply(args)) == hsabind.HIPSuccess
	if !succeeded && !hadError {
		s.hipFunction("hipGetLastError").Call()
	}
	return succeeded
}

func (s *Sanitizer) isOnDevice(a Address) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.onDevice(a)
}

// borrowPin returns our HSA pin for mlocked memory, or nil. It lasts until giveBackPin.
func (s *Sanitizer) borrowPin(r span) *pin {
	if !s.options.PinMlocked || r.size() == 0 {
		return nil
	}
	s.pinning.Lock()
	defer s.pinning.Unlock()
	p, whole := s.mlockedFor(r)
	if whole.size() > 0 {
		alias, status := s.runtime.Load().Lock(whole.start, whole.size())
		p = s.keepPin(&pin{span: whole, kind: pinForHSA, alias: alias}, status == hsabind.Success)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p == nil || s.pins.at(p.start, pinForHSA) != p {
		return nil
	}
	p.borrowers++
	return p
}

func (s *Sanitizer) giveBackPin(p *pin) {
	if p == nil {
		return
	}
	s.mu.Lock()
	p.borrowers--
	s.mu.Unlock()
	s.sweepRetired()
}

// usePinForMlocked swaps the mlocked side of an HSA copy for its alias, if the other is on
// a device. The caller gives the pin back once it has forwarded the call.
func (s *Sanitizer) usePinForMlocked(c *Call, to, from int, size uint64) *pin {
	if !s.options.PinMlocked || c.Outer != nil {
		return nil
	}
	host := to
	if s.isOnDevice(c.address(to)) {
		host = from
	} else if !s.isOnDevice(c.address(from)) {
		return nil
	}
	p := s.borrowPin(spanOf(c.address(host), size))
	if p != nil {
		c.Args[host] += uintptr(p.alias - p.start)
	}
	return p
}

// lendPin answers an offload runtime's pin for one copy with ours.
func (s *Sanitizer) lendPin(host span, result Address) bool {
	if result == 0 {
		return false
	}
	p := s.borrowPin(host)
	if p == nil {
		return false
	}
	*hsabind.At[Address](result) = p.alias + host.start - p.start
	s.mu.Lock()
	defer s.mu.Unlock()
	ours := &s.pins.mlocked
	if ours.lent == nil {
		ours.lent = map[Address][]*pin{}
	}
	ours.lent[host.start] = append(ours.lent[host.start], p)
	return true
}

// takeBackPin answers the unlock that matches a lendPin.
func (s *Sanitizer) takeBackPin(host Address) bool {
	s.mu.Lock()
	lent := s.pins.mlocked.lent[host]
	if len(lent) > 1 {
		s.pins.mlocked.lent[host] = lent[1:]
	} else {
		delete(s.pins.mlocked.lent, host)
	}
	s.mu.Unlock()
	if len(lent) > 0 {
		s.giveBackPin(lent[0])
	}
	return len(lent) > 0
}

// releaseMlocked is unpinMlocked for a call of libc. Unregistering waits for every
// stream, so inside a stream's callback it is left to the next copy.
func (s *Sanitizer) releaseMlocked(c *Call, r span) {
	if !s.retireMlocked(r) {
		return
	}
	if !slices.ContainsFunc(c.pcs(), func(pc uintptr) bool { return ownerOfModule(s.ModuleAt(pc)) == ownerHIP }) {
		s.sweepRetired()
	}
}

// unpinMlocked releases our pins that overlap r.
func (s *Sanitizer) unpinMlocked(r span) {
	if s.options.PinMlocked {
		s.retireMlocked(r)
		s.sweepRetired()
	}
}

func (s *Sanitizer) retireMlocked(r span) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ours := slices.DeleteFunc(s.pins.overlapping(r), func(p *pin) bool { return p.kind.programs() })
	if len(ours) > 0 {
		s.dropPins(func(p *pin) bool { return slices.Contains(ours, p) })
		s.pins.mlocked.retired = append(s.pins.mlocked.retired, ours...)
	}
	return len(ours) > 0
}

// sweepRetired unpins the retired pins that no copy uses. A program may munlock during one.
func (s *Sanitizer) sweepRetired() {
	var idle []*pin
	s.mu.Lock()
	s.pins.mlocked.retired = slices.DeleteFunc(s.pins.mlocked.retired, func(p *pin) bool {
		alias := spanOf(p.alias, p.size())
		inUse := p.borrowers > 0 || p.kind == pinForHSA && slices.ContainsFunc(s.work.copies, func(c pendingCopy) bool {
			return (c.to.hull().overlaps(alias) || c.from.hull().overlaps(alias)) && !c.finished()
		})
		if !inUse {
			idle = append(idle, p)
			s.forgetStaged(p.start)
		}
		return !inUse
	})
	s.mu.Unlock()
	for _, p := range idle {
		if p.kind == pinForHIP {
			s.callHIPUnseen("hipHostUnregister", uintptr(p.start))
		} else if rt := s.runtime.Load(); rt != nil {
			rt.Unlock(p.start)
		}
	}
}
