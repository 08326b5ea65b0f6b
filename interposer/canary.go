package interposer

import (
	"sync"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

// Where accesses cannot be watched, a known pattern in the redzones shows that something wrote there.
// Device buffers get theirs at the first launch after their allocation, since copies are checked anyway.

// canaryPhase is where in the repeating pattern a chunk's canary starts, counted from 1. Neighbours
// differ, or a kernel that copies one redzone over another would go unnoticed.
type canaryPhase uint8

const canaryNone canaryPhase = 0

const (
	canaryPeriod = 13
	// Bytes from here on make small negative floats, which adding to or scaling changes.
	canaryFirstByte = 0xb1
)

type canaries struct {
	// eager arms every buffer when it is allocated, as some launches are not seen.
	eager atomic.Bool

	// mu is held while redzones are read or written, and a free waits for it. It comes before Sanitizer.mu.
	mu      sync.Mutex
	pattern []byte
	found   []byte
	phase   canaryPhase
	staging Address
	hidden  map[hsabind.Pool]bool // pools that the CPU cannot reach
}

func (k *canaries) forgetRuntime() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.staging, k.hidden = 0, nil
}

// canaryZones are the redzones that hold the canary.
func (c *chunk) canaryZones() [3]span {
	return [3]span{{c.asRequested().end, c.block.end}, {c.block.start, c.user.start}, c.trap}
}

// wantCanary puts a new chunk in line for a canary, and reports whether it
// needs that at once, because the CPU may overrun it. The caller holds mu.
func (s *Sanitizer) wantCanary(c *chunk) bool {
	onHost := c.place == placeHost
	if c.pool == 0 || c.list != listNone || s.ExactKernels && !onHost || c.requested == c.block.size() {
		return false
	}
	s.heap.enlist(c, listUnarmed)
	return onHost || s.canaries.eager.Load()
}

func (s *Sanitizer) unarmed() []chunkRef {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heap.listed(listUnarmed)
}

func (s *Sanitizer) expectedCanary(phase canaryPhase, size uint64) []byte {
	k := &s.canaries
	if k.pattern == nil {
		k.found = make([]byte, pageSize+s.options.Redzone)
		k.pattern = make([]byte, len(k.found)+canaryPeriod)
		for i := range k.pattern {
			k.pattern[i] = canaryFirstByte + byte(i%canaryPeriod)
		}
	}
	return k.pattern[phase:][:size]
}

// moveCanary copies between a redzone and data, by the CPU where it can and otherwise by the GPU.
func (s *Sanitizer) moveCanary(pool hsabind.Pool, zone span, data []byte, direction report.Direction) bool {
	move := func(memory Address) {
		if direction == report.Write {
			copy(hsabind.SliceAt[byte](memory, len(data)), data)
		} else {
			copy(data, hsabind.SliceAt[byte](memory, len(data)))
		}
	}
	k := &s.canaries
	if len(data) == 0 || !k.hidden[pool] && hsabind.Try(func() { move(zone.start) }) {
		return true
	}
	if k.hidden == nil {
		k.hidden = map[hsabind.Pool]bool{}
	}
	k.hidden[pool] = true

	s.mu.Lock()
	held := s.work.blitsMayBeHeld()
	s.mu.Unlock()
	rt := s.runtime.Load()
	if held || rt == nil {
		return false
	}
	if k.staging == 0 {
		if k.staging = rt.hostBuffer(uint64(len(k.found))); k.staging == 0 {
			return false
		}
	}
	s.Doorbell()
	if direction == report.Write {
		move(k.staging)
		return rt.Copy(zone.start, k.staging, zone.size()) == hsabind.Success
	}
	if rt.Copy(k.staging, zone.start, zone.size()) != hsabind.Success {
		return false
	}
	move(k.staging)
	return true
}

func (s *Sanitizer) armCanaries(refs ...chunkRef) {
	k := &s.canaries
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, ref := range refs {
		s.mu.Lock()
		c := s.heap.find(ref)
		if c == nil || c.list != listUnarmed || c.state > stateCached {
			s.mu.Unlock()
			continue
		}
		s.heap.enlist(c, listArmed) // from here on, its free waits for us
		zones, pool := c.canaryZones(), c.pool
		s.mu.Unlock()

		k.phase = k.phase%canaryPeriod + 1
		armed := true
		for _, zone := range zones {
			armed = armed && s.moveCanary(pool, zone, s.expectedCanary(k.phase, zone.size()), report.Write)
		}
		s.mu.Lock()
		if armed {
			c.canary, c.verified = k.phase, s.heap.clock
		} else {
			s.heap.enlist(c, listUnarmed)
		}
		s.mu.Unlock()
	}
}
