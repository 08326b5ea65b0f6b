package interposer

import (
	"slices"
	"sort"
	"sync/atomic"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/interposer/report"
)

const pinnedMemory = "host memory, pinned for the GPU"

type pinKind uint8

const (
	pinHSA    pinKind = iota // the program's hsa_amd_memory_lock
	pinHIP                   // the program's hipHostRegister
	pinForHSA                // ours, for pin_mlocked
	pinForHIP
)

func (k pinKind) programs() bool { return k <= pinHIP }

// pin is a range of host memory that is registered with the device.
// The pins that a runtime takes and caches for itself are not listed.
type pin struct {
	span
	kind  pinKind
	alias Address // the device's address for its start, if known
	by    trace

	borrowers int // copies that were given our alias, and whose calls have not ended
}

// lock is one of the runtime's registrations, which repeated pins of a range share.
type lock struct {
	alias chunkRef
	count int
}

type pins struct {
	list    []*pin // by start, and then by age
	longest uint64
	locks   map[Address][]lock
	staged  map[Address]span // the pins that are not the program's, by alias; kept for transfer_stats
	mlocked mlockedPins
}

// overlapping lists the pins that share a byte with r.
func (all *pins) overlapping(r span) (found []*pin) {
	i := sort.Search(len(all.list), func(i int) bool { return all.list[i].start >= r.end })
	for i--; i >= 0 && spanOf(all.list[i].start, all.longest).end > r.start; i-- {
		if all.list[i].overlaps(r) {
			found = append(found, all.list[i])
		}
	}
	return found
}

// at returns the newest pin of a kind that starts at an address, or nil.
func (all *pins) at(start Address, kind pinKind) *pin {
	for _, p := range all.overlapping(spanOf(start, 1)) {
		if p.start == start && p.kind == kind {
			return p
		}
	}
	return nil
}

// hostOf returns the host address for what a program unlocks. The runtime takes the device address too.
func (all *pins) hostOf(a Address) Address {
	if all.at(a, pinHSA) == nil {
		if i := slices.IndexFunc(all.list, func(p *pin) bool { return p.kind == pinHSA && p.alias == a }); i >= 0 {
			return all.list[i].start
		}
	}
	return a
}

// reach returns where the pinned memory from an address on ends, across pins that adjoin.
func (all *pins) reach(a Address) Address {
	for found := all.overlapping(spanOf(a, 1)); found != nil; found = all.overlapping(spanOf(a, 1)) {
		a = found[0].end
	}
	return a
}

// addPin needs mu, as do the other functions that change the list.
func (s *Sanitizer) addPin(p *pin) {
	i := sort.Search(len(s.pins.list), func(i int) bool { return s.pins.list[i].start > p.start })
	s.pins.list = slices.Insert(s.pins.list, i, p)
	s.pins.longest = max(s.pins.longest, p.size())
	s.publishPins()
}

func (s *Sanitizer) dropPins(which func(*pin) bool) {
	s.pins.list = slices.DeleteFunc(s.pins.list, which)
	s.publishPins()
}

// dropPinAt drops the newest pin of a kind that starts at an address, and returns it.
func (s *Sanitizer) dropPinAt(start Address, kind pinKind) *pin {
	p := s.pins.at(start, kind)
	if p != nil {
		s.dropPins(func(other *pin) bool { return other == p })
	}
	return p
}

// publishPins tells free and munmap, which must not enter Go for nothing, which ranges matter.
func (s *Sanitizer) publishPins() {
	shared, count := s.Shared, 0
	atomic.AddUint32(&shared.WatchedVersion, 1)
	for _, p := range s.pins.list {
		if count > 0 && (p.start <= shared.Watched[count-1][1] || count == maxWatched) {
			shared.Watched[count-1][1] = max(shared.Watched[count-1][1], p.end)
			continue
		}
		shared.Watched[count] = [2]Address{p.start, p.end}
		count++
	}
	atomic.StoreUint32(&shared.WatchedCount, uint32(count))
	atomic.AddUint32(&shared.WatchedVersion, 1)
}

func (s *Sanitizer) describePin(p *pin, a Address) report.Region {
	return report.Region{
		Address: report.Address(a), Start: report.Address(p.start), Size: p.size(),
		Memory: pinnedMemory, Pinned: true, Allocated: s.describeTrace(p.by),
	}
}

// checkPinned describes a copy that starts in a pin, by its host address, and runs past the end.
// HIP refuses that, and the GPU faults on it. hsa_memory_copy pins what it needs. The caller holds mu.
func (s *Sanitizer) checkPinned(c *Call, r span, direction report.Direction) *report.Report {
	if len(s.pins.list) == 0 || r.size() == 0 {
		return nil
	}
	viaHIP := s.hooks[c.Hook].Library() == LibraryHIP
	if rt := s.runtime.Load(); !viaHIP && (rt == nil || rt.xnack || s.nameOf(c) == "hsa_memory_copy") {
		return nil
	}
	var longest *pin
	for _, p := range s.pins.overlapping(spanOf(r.start, 1)) {
		if p.covers(r) {
			return nil
		}
		if (viaHIP && p.kind == pinHIP || !viaHIP && p.kind == pinHSA && p.alias == p.start) && (longest == nil || p.end > longest.end) {
			longest = p
		}
	}
	if longest == nil || !viaHIP && s.pins.reach(r.start) >= r.end {
		return nil
	}
	finding := reportAt(c, report.HeapBufferOverflow, longest.end)
	finding.Access = &report.Access{Direction: direction, Address: report.Address(r.start), Size: r.size()}
	finding.Regions = []report.Region{s.describePin(longest, longest.end)}
	return finding
}

// hipHostRegister keeps only the first pin at an address, as HIP does: one call unregisters it.
func (s *Sanitizer) hipHostRegister(c *Call) hsabind.HIPError {
	r := spanOf(c.address(0), c.size(1))
	s.unpinMlocked(r)
	result := s.forwardHIP(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	if result == hsabind.HIPSuccess && r.size() > 0 && s.heap.live(r.start) == nil && s.pins.at(r.start, pinHIP) == nil {
		s.addPin(&pin{span: r, kind: pinHIP, alias: Address(c.Scratch[scratchAlias]), by: s.traceOf(c)})
	}
	return result
}

// hipHostUnregister, like hipFree, accepts any pointer into the range, by either of its addresses.
func (s *Sanitizer) hipHostUnregister(c *Call) hsabind.HIPError {
	result := s.forwardHIP(c)
	if result != hsabind.HIPSuccess {
		return result
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.pins.list) {
		if p.kind == pinHIP && (p.has(c.address(0)) || spanOf(p.alias, p.size()).has(c.address(0))) {
			s.dropPinAt(p.start, pinHIP)
			break
		}
	}
	return result
}
