package code

import (
	"sort"
	"strings"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/internal/mem"
	"github.com/hsasan/hsasan/shadow"
)

// Device globals have no redzones unless they were instrumented. What is certainly no variable's
// is the memory outside the segments, and the alignment padding between writable variables.

// Variable is a device global.
type Variable struct {
	mem.Span
	Symbol string
	Object string // the name of its code object
}

func (o *Object) address(a codeobject.Address) mem.Address { return mem.Address(a) + o.Delta }

// isVariable is false of the byte that clang adds to identify a translation unit, which nothing uses.
func isVariable(g *codeobject.Global) bool {
	return g.Size > 0 && !strings.HasPrefix(g.Name, "__hip_cuid_")
}

// globalsAround returns the last variable that starts at or below an address, and the first above.
func (o *Object) globalsAround(a mem.Address) (below, above *codeobject.Global) {
	next := sort.Search(len(o.Globals), func(i int) bool { return o.address(o.Globals[i].Address) > a })
	for i := next - 1; i >= 0 && below == nil; i-- {
		if g := &o.Globals[i]; isVariable(g) {
			below = g
		}
	}
	for i := next; i < len(o.Globals) && above == nil; i++ {
		if g := &o.Globals[i]; isVariable(g) {
			above = g
		}
	}
	return below, above
}

// Extent returns the bytes around an address that the object's layout allows, or false.
func (o *Object) Extent(a mem.Address) (mem.Span, bool) {
	const mostAlignment = 256
	var extent mem.Span
	for _, segment := range o.Segments {
		if r := mem.SpanOf(o.address(segment.Address), segment.Size); r.Has(a) {
			extent = r
		}
	}
	below, above := o.globalsAround(a)
	if !extent.Has(a) || below == nil || !below.Section.Writable || !extent.Has(o.address(below.Address)) {
		return extent, extent.Has(a)
	}
	variable := mem.SpanOf(o.address(below.Address), below.Size)
	if variable.Has(a) {
		return variable, true
	}
	// A larger gap may hold a variable that has no symbol.
	gap, alignment := mem.Between(variable.End, extent.End), mem.Address(2)
	if above != nil && extent.Has(o.address(above.Address)) {
		gap.End = o.address(above.Address)
		lowestBit := gap.End & -gap.End
		alignment = min(lowestBit, mostAlignment)
	}
	return gap, mem.Address(gap.Size()) >= alignment
}

// NearestVariable returns the global of an object that an address is in or closest to, or nil.
func (s *Set) NearestVariable(o *Object, a mem.Address) (nearest *Variable) {
	below, above := o.globalsAround(a)
	for _, g := range []*codeobject.Global{below, above} {
		if g == nil {
			continue
		}
		candidate := mem.SpanOf(o.address(g.Address), g.Size)
		if end, padded := s.Shadow.FirstPoisoned(shadow.Address(candidate.Start), shadow.Address(candidate.End)); padded {
			candidate.End = mem.Address(end)
		}
		if nearest == nil || candidate.Distance(a) < nearest.Distance(a) && nearest.Distance(a) > shadow.Granule {
			nearest = &Variable{candidate, g.Name, o.Name}
		}
	}
	return nearest
}
