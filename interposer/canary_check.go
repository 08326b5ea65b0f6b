package interposer

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
)

// suspected is a chunk whose canary is to be verified.
type suspected struct {
	chunk    chunkRef
	launches []launch // the kernels known to have been given it
	alone    bool     // those are the only ones of their queue that ran since its last check
	freeing  bool
}

// noteTouched remembers the buffers that a finished kernel was given. The caller holds mu.
func (s *Sanitizer) noteTouched(d *dispatch) {
	if s.ExactKernels {
		return
	}
	for _, pointer := range d.pointers {
		if c := s.heap.live(pointer); c != nil && c.canary != canaryNone {
			if s.work.touched == nil {
				s.work.touched = map[chunkRef][]launch{}
			}
			s.work.touched[c.ref()] = addLaunch(s.work.touched[c.ref()], d.launch)
		}
	}
}

// synchronised verifies the buffers of the kernels that have finished.
func (s *Sanitizer) synchronised(c *Call) {
	if atomic.LoadUint32(&s.Shared.WatchWaits) == 0 {
		return
	}
	var few [8]suspected
	list := few[:0]
	s.mu.Lock()
	if s.idle() {
		atomic.StoreUint32(&s.Shared.WatchWaits, 0)
	}
	for ref := range s.work.touched {
		list = append(list, suspected{chunk: ref})
	}
	s.mu.Unlock()
	s.verifyCanaries(c, list...)
}

func (s *Sanitizer) verifyAllCanaries(c *Call) {
	s.mu.Lock()
	refs := s.heap.listed(listArmed)
	s.mu.Unlock()
	for _, ref := range refs {
		s.verifyCanaries(c, suspected{chunk: ref})
	}
}

// verifyAfter verifies what one kernel could have hit. While there are few
// buffers that is all of them, which covers pointers that it loaded from memory.
func (s *Sanitizer) verifyAfter(d *dispatch) {
	const few = 1024
	var refs []chunkRef
	s.mu.Lock()
	if s.heap.lists[listArmed].length <= few {
		refs = s.heap.listed(listArmed)
	} else {
		for _, pointer := range d.pointers {
			if c := s.heap.live(pointer); c != nil {
				refs = append(refs, c.ref())
			}
		}
	}
	s.mu.Unlock()
	for _, ref := range refs {
		s.verifyCanaries(nil, suspected{chunk: ref, launches: []launch{d.launch}, alone: true})
	}
}

// verifyCanaries reports damage, as noticed in a call if there is one.
func (s *Sanitizer) verifyCanaries(noticed *Call, list ...suspected) {
	for _, one := range list {
		s.canaries.mu.Lock()
		finding := s.verifyCanary(one)
		s.canaries.mu.Unlock()
		if finding != nil && noticed != nil && noticed.Frames > 0 {
			finding.Noticed = &report.Trace{Thread: noticed.Thread, Stack: symbolize.Host(noticed.pcs())}
		}
		s.Emit(finding)
	}
}

func (s *Sanitizer) verifyCanary(one suspected) *report.Report {
	s.mu.Lock()
	c := s.heap.find(one.chunk)
	if c == nil || c.canary == canaryNone || c.state > stateCached && !one.freeing {
		if c == nil || c.state != stateFreeing {
			delete(s.work.touched, one.chunk)
		}
		s.mu.Unlock()
		return nil
	}
	s.retireAll()
	if !one.alone {
		one.launches = s.work.touched[one.chunk]
	}
	delete(s.work.touched, one.chunk)
	zones, pool, phase, started := c.canaryZones(), c.pool, c.canary, s.oldestUnfinished()
	s.mu.Unlock()

	for _, zone := range zones {
		expected := s.expectedCanary(phase, zone.size())
		found := s.canaries.found[:len(expected)]
		if !s.moveCanary(pool, zone, found, report.Read) {
			return nil
		}
		if !bytes.Equal(found, expected) {
			return s.describeDamage(c, damaged(zone.start, found, expected), one)
		}
	}
	s.mu.Lock()
	c.verified = started
	s.mu.Unlock()
	return nil
}

// oldestUnfinished is a time before which every kernel that was launched has finished.
func (s *Sanitizer) oldestUnfinished() tick {
	oldest := s.heap.clock + 1
	for _, q := range s.work.queues {
		if len(q.pending) > 0 {
			oldest = min(oldest, q.pending[0].at)
		}
	}
	return oldest
}

// damaged runs from the first byte that differs to the last.
func damaged(start Address, found, expected []byte) span {
	first, last := 0, len(found)-1
	for found[first] == expected[first] {
		first++
	}
	for found[last] == expected[last] {
		last--
	}
	return span{start + Address(first), start + Address(last) + 1}
}

func (s *Sanitizer) describeDamage(c *chunk, damage span, one suspected) *report.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.canary == canaryNone {
		return nil // the access has been reported meanwhile
	}
	region := s.describeChunk(c, damage.start)
	r := &report.Report{
		Kind: report.HeapUseAfterFree, Address: region.Address, Detail: "freed memory overwritten",
		Access: &report.Access{Direction: report.Write, Address: region.Address, Size: damage.size()},
	}
	if !c.trap.has(damage.start) {
		r.Kind, r.Detail, region.Freed = overflowOf(region), "redzone overwritten", nil
	}
	r.Regions = []report.Region{region}
	launches := s.suspectsOf(c, damage, one)
	c.canary = canaryNone
	r.SuspectsTitle = "kernels that ran since the last good check"
	for _, l := range launches {
		r.Suspects = append(r.Suspects, s.describeLaunch(l))
	}
	if len(launches) > 1 && !s.options.CheckEveryKernel {
		r.Hints = append(r.Hints, "check_every_kernel=1 narrows this down to one kernel.")
	}
	if c.place == placeHost {
		r.Hints = append(r.Hints, "This is host memory, so the write may have been the CPU's. "+
			"Building with -fsanitize=address finds its line.")
	}
	return r
}

// suspectsOf lists the kernels that may have done some damage. The caller holds mu.
func (s *Sanitizer) suspectsOf(c *chunk, damage span, one suspected) []launch {
	launches, started := one.launches, s.work.started()
	if !one.alone { // more may have finished while the canary was being read
		s.retireAll()
		for _, l := range s.work.touched[c.ref()] {
			launches = addLaunch(launches, l)
		}
	}
	for _, d := range started {
		if slices.ContainsFunc(d.pointers, c.block.has) {
			launches = addLaunch(launches, d.launch)
		}
	}
	if c.trap.has(damage.start) {
		launches = slices.DeleteFunc(launches, func(l launch) bool { return l.at < c.freedAt })
	}
	if len(launches) == 0 && !s.ExactKernels {
		return s.work.launchedSince(c.verified)
	}
	return launches
}
