package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"strings"
)

// Kind says how a value's bytes are read.
type Kind uint8

// The kinds.
const (
	Opaque Kind = iota
	Signed
	Unsigned
	Boolean
	Float
	Pointer
	Array
	Record
)

// Type is what reports need of one. debug/dwarf's own lacks references and base classes.
type Type struct {
	Name        string // without qualifiers
	Kind        Kind
	Size, Align uint64
	Constant    bool
	Element     *Type      // of an array, or what a pointer points to, of which only the name and size are read
	Lengths     []uint64   // of an array's dimensions
	Members     []Variable // a base class has no name
}

// maxNesting ends a cycle of types.
const maxNesting = 64

// typeOf returns the type that an entry has, which is never nil.
func (f *File) typeOf(holder *dwarf.Entry, depth int) *Type {
	entry := f.follow(holder, dwarf.AttrType)
	if entry == nil || depth > maxNesting {
		return &Type{Name: "void", Align: 1}
	}
	if f.types[entry.Offset] == nil {
		f.types[entry.Offset] = &Type{Align: 1} // for a type that holds itself
		t := f.readType(entry, depth+1)
		t.Align = max(t.Align, number(entry, dwarf.AttrAlignment), 1)
		f.types[entry.Offset] = &t
	}
	return f.types[entry.Offset]
}

func (f *File) readType(entry *dwarf.Entry, depth int) Type {
	size := number(entry, dwarf.AttrByteSize)
	t := Type{Name: text(entry, dwarf.AttrName), Size: size, Align: size}
	switch entry.Tag {
	case dwarf.TagBaseType:
		const boolean, float, signed, signedChar, unsigned, unsignedChar = 2, 4, 5, 6, 7, 8
		t.Kind = map[uint64]Kind{
			boolean: Boolean, float: Float, signed: Signed, signedChar: Signed, unsigned: Unsigned, unsignedChar: Unsigned,
		}[number(entry, dwarf.AttrEncoding)]
	case dwarf.TagEnumerationType:
		t.Kind = cmp.Or(f.typeOf(entry, depth).Kind, Signed)
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		element := f.pointee(entry)
		t = Type{Name: element.Name + " *", Kind: Pointer, Size: cmp.Or(size, 8), Align: cmp.Or(size, 8), Element: element}
	case dwarf.TagArrayType:
		t = f.readArray(entry, depth)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType:
		t.Kind, t.Align = Record, 1
		f.readMembers(&t, entry, depth)
	default: // a typedef or a qualifier
		name := t.Name
		t = *f.typeOf(entry, depth)
		t.Name, t.Constant = cmp.Or(name, t.Name), t.Constant || entry.Tag == dwarf.TagConstType
	}
	return t
}

// pointee does not read members, which could lead to every type of the program.
func (f *File) pointee(entry *dwarf.Entry) *Type {
	t := &Type{}
	for range maxNesting {
		holder := entry
		if entry = f.follow(entry, dwarf.AttrType); entry == nil {
			break
		}
		if entry.Tag == dwarf.TagArrayType || entry.Tag == dwarf.TagPointerType {
			whole := f.typeOf(holder, 0)
			return &Type{Name: cmp.Or(t.Name, whole.Name), Size: whole.Size}
		}
		if t.Name, t.Size = cmp.Or(t.Name, text(entry, dwarf.AttrName)), number(entry, dwarf.AttrByteSize); t.Size != 0 {
			break
		}
	}
	t.Name = cmp.Or(t.Name, "void")
	return t
}

func (f *File) readArray(entry *dwarf.Entry, depth int) Type {
	const attrGNUVector dwarf.Attr = 0x2107
	element := f.typeOf(entry, depth)
	t := Type{Kind: Array, Element: element, Size: element.Size, Align: element.Align, Constant: element.Constant}
	var bounds strings.Builder
	f.walk(entry, func(dimension *dwarf.Entry, _ []*dwarf.Entry) bool {
		length := number(dimension, dwarf.AttrCount)
		t.Lengths, t.Size = append(t.Lengths, length), t.Size*length
		fmt.Fprintf(&bounds, "[%d]", length)
		return false
	})
	t.Name, t.Size = element.Name+bounds.String(), cmp.Or(number(entry, dwarf.AttrByteSize), t.Size)
	if entry.Val(attrGNUVector) != nil {
		t.Align = t.Size
	}
	return t
}

func (f *File) readMembers(t *Type, entry *dwarf.Entry, depth int) {
	f.walk(entry, func(member *dwarf.Entry, _ []*dwarf.Entry) bool {
		if member.Tag != dwarf.TagMember && member.Tag != dwarf.TagInheritance || member.Val(dwarf.AttrDeclaration) != nil {
			return false
		}
		v := Variable{text(member, dwarf.AttrName), f.typeOf(member, depth), number(member, dwarf.AttrDataMemberLoc)}
		t.Align = max(t.Align, v.Type.Align, number(member, dwarf.AttrAlignment))
		if member.Val(dwarf.AttrBitSize) == nil {
			t.Members = append(t.Members, v)
		}
		return false
	})
}
