package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
)

// Parameters lists those of the function at an address, without offsets.
func (f *File) Parameters(address uint64) (parameters []Variable) {
	f.locked(func() {
		u, function := f.functionAt(address)
		if function == nil {
			return
		}
		// An OpenMP region takes each scalar as an integer, and passes it to a twin that has the true types.
		if i := slices.IndexFunc(u.defined, func(twin *dwarf.Entry) bool {
			return text(twin, dwarf.AttrName) == text(function, dwarf.AttrName)+"_debug__"
		}); i >= 0 {
			function = u.defined[i]
		}
		if origin := f.follow(function, dwarf.AttrAbstractOrigin); origin != nil {
			function = origin
		}
		f.walk(function, func(entry *dwarf.Entry, _ []*dwarf.Entry) bool {
			if entry.Tag == dwarf.TagFormalParameter {
				parameters = append(parameters, f.variable(entry))
			}
			return false
		})
	})
	return parameters
}

// Private lists the variables in the frame of the function at an address. Those in scope there
// come first, as variables whose lives do not overlap may share an offset.
func (f *File) Private(address uint64) (inScope, others []Variable) {
	f.locked(func() {
		_, function := f.functionAt(address)
		if function == nil {
			return
		}
		f.walk(function, func(entry *dwarf.Entry, around []*dwarf.Entry) bool {
			offset, inFrame := frameOffset(entry)
			if !inFrame {
				return entry.Tag == dwarf.TagLexDwarfBlock || entry.Tag == dwarf.TagInlinedSubroutine
			}
			v := f.variable(entry)
			v.Offset = offset
			if ranges, _ := f.data.Ranges(around[len(around)-1]); contain(ranges, address) {
				inScope = append(inScope, v)
			} else {
				others = append(others, v)
			}
			return false
		})
	})
	return inScope, others
}

// The DWARF operations in a variable's location. LLVM ends one with the address space: a literal, a swap and an xderef.
const (
	opSwap, opXderef = 0x16, 0x18
	opLiteral0       = 0x30
	opFrameBase      = 0x91
)

func frameOffset(entry *dwarf.Entry) (uint64, bool) {
	location, _ := entry.Val(dwarf.AttrLocation).([]byte)
	if len(location) < 2 || location[0] != opFrameBase {
		return 0, false
	}
	offset, n := binary.Uvarint(location[1:]) // frames grow upwards, so the signed number is never negative
	rest := location[1+max(n, 0):]
	return offset, n > 0 && (len(rest) == 0 || len(rest) == 3 && rest[2] == opXderef)
}

// Global returns the type of a device variable in the unit of the function at an address, or nil.
func (f *File) Global(address uint64, symbol string) (t *Type) {
	f.locked(func() {
		if u, _ := f.functionAt(address); u != nil {
			for _, s := range u.statics {
				if f.symbolOf(s) == symbol {
					t = f.typeOf(s.entry, 0)
				}
			}
		}
	})
	return t
}

// Named returns the type of the only array with a name that the function at an address can see, or nil.
func (f *File) Named(address uint64, name string) (t *Type) {
	f.locked(func() {
		u, function := f.functionAt(address)
		if function == nil {
			return
		}
		found := map[string]*Type{}
		consider := func(entry *dwarf.Entry) {
			if text(f.declared(entry), dwarf.AttrName) == name {
				v := f.variable(entry)
				found[v.Type.Name] = v.Type
			}
		}
		owners := f.bodiesOf(function)
		for _, s := range u.statics {
			if s.owner == nil || owners[s.owner.Offset] {
				consider(s.entry)
			}
		}
		f.walk(function, func(entry *dwarf.Entry, _ []*dwarf.Entry) bool {
			if entry.Tag == dwarf.TagVariable {
				consider(entry)
			}
			return true
		})
		for _, only := range found {
			if len(found) == 1 && only.Kind == Array {
				t = only
			}
		}
	})
	return t
}

// bodiesOf returns the entries that may declare a function's statics: its own, and those of what is inlined into it.
func (f *File) bodiesOf(function *dwarf.Entry) map[dwarf.Offset]bool {
	bodies := map[dwarf.Offset]bool{function.Offset: true}
	addOrigin := func(entry *dwarf.Entry, _ []*dwarf.Entry) bool {
		if origin, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok && entry.Tag != dwarf.TagVariable {
			bodies[origin] = true
		}
		return true
	}
	addOrigin(function, nil)
	f.walk(function, addOrigin)
	return bodies
}
