package debuginfo

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// DWARF gives a __shared__ variable a name and a type, but no place. So the layout is worked out again,
// and believed only as far as it explains the size of the kernel's segment.

// Segment is a kernel's static LDS.
type Segment struct {
	Kernel  uint64 // the address of its code
	Size    uint32
	Dynamic bool // more follows it
}

// Shared lists a segment's variables by offset. Any whose place is in doubt is left out.
func (f *File) Shared(segment Segment) (variables []Variable) {
	f.search(segment, func(s *search) { variables = s.likeliest() })
	return variables
}

// AllShared is Shared if no other byte of the segment can belong to anything, and otherwise nil.
func (f *File) AllShared(segment Segment) (variables []Variable) {
	f.search(segment, func(s *search) {
		if placed, ok := s.fit(s.expected); ok && s.leavesNoDoubt(placed) {
			variables = placed
		}
	})
	return variables
}

// Declared lists the variables that a segment is expected to hold, without offsets.
func (f *File) Declared(segment Segment) (variables []Variable) {
	f.search(segment, func(s *search) {
		for _, expected := range s.expected {
			variables = append(variables, expected.Variable)
		}
	})
	return variables
}

// search looks for the variables that fill a segment.
type search struct {
	size, rounding uint64
	expected       []field // declared by the kernel or by what it calls, though one that is unused takes no room
	possible       []field // declared outside any function, or in one that has left no code
	opaque         bool    // it calls code whose variables are unknown, or may be placed in more than one way
	optimised      bool
}

func (f *File) search(segment Segment, run func(*search)) {
	if segment.Size == 0 {
		return
	}
	f.locked(func() {
		u, function := f.functionAt(segment.Kernel)
		if function == nil {
			return
		}
		s := &search{size: uint64(segment.Size), rounding: 1}
		s.optimised = function.Val(dwarf.AttrFrameBase) == nil || function.Val(dwarf.AttrCallAllCalls) != nil
		if segment.Dynamic {
			s.rounding = 16
		}
		f.findCandidates(s, u, segment.Kernel)
		run(s)
	})
}

// likeliest takes the layouts that fit with the fewest surprises: expected variables that are missing, and others that are there.
func (s *search) likeliest() []Variable {
	const mostSurprises, mostCandidates, likelyParts = 3, 16, 4
	candidates := slices.Concat(s.expected, s.possible)
	for surprises := 0; surprises <= mostSurprises && (surprises <= 1 || len(candidates) <= mostCandidates); surprises++ {
		var layouts [][]Variable
		combinations(len(candidates), surprises, nil, func(flipped []int) {
			var chosen []field
			for i, c := range candidates {
				if i < len(s.expected) != slices.Contains(flipped, i) {
					chosen = append(chosen, c)
				}
			}
			if placed, ok := s.fit(chosen); ok {
				layouts = append(layouts, placed)
			}
			layouts = append(layouts, s.fitSplit(chosen, likelyParts)...)
		})
		if len(layouts) > 0 {
			return common(layouts)
		}
	}
	return nil
}

func (s *search) fit(fields []field) ([]Variable, bool) {
	placed, least, most := layOut(fields)
	return placed, least <= s.size && s.size <= roundUp(most, s.rounding)
}

// fitSplit returns the layouts that fit if the optimiser has split one of the fields.
func (s *search) fitSplit(fields []field, mostParts uint64) (layouts [][]Variable) {
	for i := range fields {
		if placed, ok := s.fit(split(fields, i, mostParts)); ok && s.optimised {
			layouts = append(layouts, placed)
		}
	}
	return layouts
}

// leavesNoDoubt reports whether nothing else could lie in the padding of a layout without changing its size.
func (s *search) leavesNoDoubt(placed []Variable) bool {
	const mostParts = 16 // that LLVM makes
	widestGap := s.size - placed[len(placed)-1].End()
	for i := range placed[1:] {
		widestGap = max(widestGap, placed[i+1].Offset-placed[i].End())
	}
	if s.opaque || s.fitSplit(s.expected, mostParts) != nil || slices.ContainsFunc(s.possible, func(f field) bool { return f.Type.Size <= widestGap }) {
		return false
	}
	for i, expected := range s.expected {
		if _, fitsWithout := s.fit(slices.Delete(slices.Clone(s.expected), i, i+1)); fitsWithout && expected.Type.Size > widestGap {
			return false
		}
	}
	return true
}

// combinations calls visit with each way to add count numbers below n to those chosen, in descending order.
func combinations(n, count int, chosen []int, visit func([]int)) {
	if count == 0 {
		visit(chosen)
		return
	}
	for i := range n {
		combinations(i, count-1, append(chosen, i), visit)
	}
}

// common returns the variables on which all layouts agree.
func common(layouts [][]Variable) []Variable {
	return slices.DeleteFunc(slices.Clone(layouts[0]), func(v Variable) bool {
		return v.Name == "" || slices.ContainsFunc(layouts, func(other []Variable) bool { return !slices.Contains(other, v) })
	})
}

func (f *File) findCandidates(s *search, u *unit, kernel uint64) {
	bodies := map[dwarf.Offset]uint64{} // and the function that each is part of
	for _, start := range f.reachable(kernel) {
		if function := u.functions[start]; function != nil {
			for body := range f.bodiesOf(function) {
				bodies[body] = start
			}
		} else if called, _ := f.symbolAt(start); !strings.HasPrefix(called.name, "__oc") {
			s.opaque = true // and not one of the device libraries, OCKL and OCML
		}
	}
	old, makesCalls := u.isBeforeClang16(), len(f.calleesOf(kernel)) > 0
	for i, variable := range u.statics {
		candidate, ok := f.asShared(variable)
		if old {
			candidate.order = fmt.Sprintf("%09d", i)
		}
		owner := cmp.Or(variable.owner, u.root).Offset
		switch user, used := bodies[owner]; {
		case !ok:
		case used:
			candidate.early = user != kernel && (old || f.kernelsThatReach(user) > 1)
			s.expected, s.opaque = append(s.expected, candidate), s.opaque || candidate.early && !old
		case old && makesCalls && f.isCallable(variable.owner):
			candidate.early = true
			s.expected = append(s.expected, candidate)
		case !u.hasCode[owner]:
			s.possible = append(s.possible, candidate)
		}
	}
}

// isCallable reports whether a function, which may be nil, has code of its own and is no kernel.
func (f *File) isCallable(function *dwarf.Entry) bool {
	if function == nil {
		return false
	}
	start, _ := function.Val(dwarf.AttrLowpc).(uint64)
	s, ok := f.symbolAt(start)
	return ok && !s.isKernel
}

// isBeforeClang16 is true of the compilers that placed equals in the order of the source,
// and gave each kernel that makes calls the variables of every function.
func (u *unit) isBeforeClang16() bool {
	_, version, _ := strings.Cut(text(u.root, dwarf.AttrProducer), "clang version ")
	major, _, _ := strings.Cut(version, ".")
	n, err := strconv.Atoi(major)
	return err == nil && n < 16
}

// asShared reports whether a variable may be in LDS. Some compilers give such a one a location, of which only the address space is right.
func (f *File) asShared(s static) (field, bool) {
	const localSpace = 2
	location, _ := s.entry.Val(dwarf.AttrLocation).([]byte)
	isLocal := bytes.HasSuffix(location, []byte{opLiteral0 + localSpace, opSwap, opXderef})
	if !isLocal && (s.entry.Val(dwarf.AttrLocation) != nil || s.entry.Val(dwarf.AttrConstValue) != nil) {
		return field{}, false
	}
	v := f.variable(s.entry)
	align := raisedAlign(v.Type.Size, max(v.Type.Align, number(s.entry, dwarf.AttrAlignment)))
	return field{Variable: v, align: align, order: f.symbolOf(s)}, v.Type.Size > 0 && !v.Type.Constant
}

// symbolOf mangles the name of a function's static, for which DWARF has no linkage name.
func (f *File) symbolOf(s static) string {
	name := text(s.entry, dwarf.AttrName)
	if s.owner == nil {
		return cmp.Or(text(s.entry, dwarf.AttrLinkageName), name)
	}
	owner := f.declared(s.owner)
	function, mangled := strings.CutPrefix(text(owner, dwarf.AttrLinkageName), "_Z")
	if !mangled {
		function = text(owner, dwarf.AttrName)
		if f.isOpenCL(s) {
			return function + "." + name
		}
		function = fmt.Sprint(len(function), function)
	}
	return fmt.Sprintf("_ZZ%sE%d%s", function, len(name), name)
}

func (f *File) isOpenCL(s static) bool {
	const c99, openCL = 0x0c, 0x15
	for _, u := range slices.Backward(f.units) {
		if language := number(u.root, dwarf.AttrLanguage); u.root.Offset < s.entry.Offset {
			return language == c99 || language == openCL
		}
	}
	return false
}

// reachable lists the functions that one may call, and itself last.
func (f *File) reachable(start uint64) []uint64 {
	seen := map[uint64]bool{start: true}
	for pending := []uint64{start}; len(pending) > 0; pending = pending[1:] {
		for _, callee := range f.calleesOf(pending[0]) {
			if !seen[callee] {
				seen[callee], pending = true, append(pending, callee)
			}
		}
	}
	delete(seen, start)
	return append(slices.Sorted(maps.Keys(seen)), start)
}

func (f *File) kernelsThatReach(function uint64) (count int) {
	for _, s := range f.symbols {
		if s.isKernel && slices.Contains(f.reachable(s.start), function) {
			count++
		}
	}
	return count
}

// calleesOf finds the literals that are the distance to a function from the s_getpc_b64 just before them.
func (f *File) calleesOf(start uint64) []uint64 {
	if _, known := f.callees[start]; !known {
		caller, _ := f.symbolAt(start)
		code := f.code(caller)
		f.callees[start] = nil
		word := func(at int) uint32 { return binary.LittleEndian.Uint32(code[at:]) }
		for next := 4; next < len(code)&^3; next += 4 {
			// Whatever its opcode, s_getpc_b64 has the encoding SOP1 and no source.
			const sop1, sop1Mask, reach = 0xbe800000, 0xff8000ff, 24
			for at := next + 4; word(next-4)&sop1Mask == sop1 && at < min(next+reach, len(code)&^3); at += 4 {
				target := start + uint64(next) + uint64(int32(word(at)))
				if callee, ok := f.symbolAt(target); ok && callee.start == target && !callee.isKernel {
					f.callees[start] = append(f.callees[start], target)
				}
			}
		}
	}
	return f.callees[start]
}
