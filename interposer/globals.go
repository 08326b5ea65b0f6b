package interposer

import (
	"sort"
	"strings"

	"github.com/hsasan/hsasan/hsabind"
	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/report"
	"github.com/hsasan/hsasan/interposer/symbolize"
	"github.com/hsasan/hsasan/shadow"
)

// Device globals have no redzones unless they were instrumented. What is certainly no variable's
// is the memory outside the segments, and the alignment padding between writable variables.

func (o *codeObject) spanAt(address codeobject.Address, size uint64) span {
	return spanOf(Address(address)+o.delta, size)
}

// isMarker is true of the byte that clang adds to identify a translation unit, which nothing uses.
func isMarker(g *codeobject.Global) bool { return strings.HasPrefix(g.Name, "__hip_cuid_") }

// globalsAround returns the last variable that starts at or below an address, and the first above.
func (o *codeObject) globalsAround(a Address) (below, above *codeobject.Global) {
	next := sort.Search(len(o.Globals), func(i int) bool { return Address(o.Globals[i].Address)+o.delta > a })
	for i := next - 1; i >= 0 && below == nil; i-- {
		if g := &o.Globals[i]; !isMarker(g) && g.Size > 0 {
			below = g
		}
	}
	for i := next; i < len(o.Globals) && above == nil; i++ {
		if g := &o.Globals[i]; !isMarker(g) && g.Size > 0 {
			above = g
		}
	}
	return below, above
}

func (o *codeObject) extent(memory shadow.Memory, a Address) (span, bool) {
	extent, ok := o.layoutExtent(a)
	if !ok || !o.Instrumented {
		return extent, ok
	}
	clean, ok := shadowExtent(memory, a)
	return extent.within(clean), ok
}

func (o *codeObject) layoutExtent(a Address) (span, bool) {
	var extent span
	for _, segment := range o.Segments {
		if r := o.spanAt(segment.Address, segment.Size); r.has(a) {
			extent = r
		}
	}
	below, above := o.globalsAround(a)
	if !extent.has(a) || below == nil || !below.Section.Writable || !extent.has(o.spanAt(below.Address, 0).start) {
		return extent, extent.has(a)
	}
	variable := o.spanAt(below.Address, below.Size)
	if variable.has(a) {
		return variable, true
	}
	// A larger gap may hold a variable that has no symbol.
	gap, alignment := span{variable.end, extent.end}, Address(2)
	if above != nil && extent.has(o.spanAt(above.Address, 0).start) {
		gap.end = o.spanAt(above.Address, 0).start
		alignment = min(gap.end&-gap.end, 256)
	}
	return gap, Address(gap.size()) >= alignment
}

// diagnoseGlobal explains an address in or just past a code object by its nearest variable.
func (s *Sanitizer) diagnoseGlobal(r *report.Report, a Address) bool {
	object, _ := s.code.around(a)
	if object == nil && a >= pageSize && !isMapped(a) {
		if c := s.heap.nearest(a); c == nil || c.block.distance(a) > pageSize {
			object, _ = s.code.around(a - pageSize)
		}
	}
	if object == nil {
		return false
	}
	var nearest *codeobject.Global
	var variable span
	below, above := object.globalsAround(a)
	for _, g := range []*codeobject.Global{below, above} {
		if g == nil {
			continue
		}
		candidate := object.spanAt(g.Address, g.Size)
		if end, padded := s.Shadow.FirstPoisoned(shadow.Address(candidate.start), shadow.Address(candidate.end)); padded {
			candidate.end = Address(end)
		}
		if nearest == nil || candidate.distance(a) < variable.distance(a) && variable.distance(a) > shadow.Granule {
			nearest, variable = g, candidate
		}
	}
	if nearest == nil {
		return false
	}
	r.Kind = report.GlobalBufferOverflow
	r.Regions = []report.Region{{
		Address: report.Address(a), Start: report.Address(variable.start), Size: variable.size(),
		Global: symbolize.Demangle(nearest.Name), Memory: "device memory, in " + object.name,
	}}
	return true
}

// nameManagedVariable notes that a buffer of HIP's is a __managed__ variable.
func (s *Sanitizer) nameManagedVariable(c *Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := s.heap.live(c.address(0))
	if target == nil || target.user.start != c.address(0) {
		return // with XNACK, HIP maps it itself
	}
	if s.managedVariables == nil {
		s.managedVariables = map[chunkRef]string{}
	}
	s.managedVariables[target.ref()] = string(hsabind.SliceAt[byte](c.address(1), int(c.Args[2])))
}
