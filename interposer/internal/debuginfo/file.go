// Package debuginfo reads from a code object's DWARF what its kernels' parameters and variables are, and where they lie.
package debuginfo

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"io"
	"slices"
	"strings"
	"sync"
)

// File is a code object. Each part is read when it is first needed, as a launch may wait for that.
// It is safe for concurrent use. Its methods answer with nothing for what is missing or malformed. Addresses are those of the ELF file.
type File struct {
	content []byte

	mu      sync.Mutex
	opened  bool
	elf     *elf.File
	data    *dwarf.Data
	symbols []symbol      // of functions, by address
	units   []*unit       // so far
	roots   *dwarf.Reader // at the last of those
	types   map[dwarf.Offset]*Type
	callees map[uint64][]uint64
}

// symbol is a function's.
type symbol struct {
	name       string
	start, end uint64
	isKernel   bool
}

// unit is a compilation unit.
type unit struct {
	root   *dwarf.Entry
	ranges [][2]uint64

	isRead    bool
	functions map[uint64]*dwarf.Entry // by where their code starts
	statics   []static
	hasCode   map[dwarf.Offset]bool // of functions: somewhere, if only inlined
	defined   []*dwarf.Entry        // the functions that have names
}

// static is a variable that is not automatic, in the order of the source.
type static struct {
	entry *dwarf.Entry
	owner *dwarf.Entry // the function that declares it, or nil
}

// Variable is a parameter or a variable.
type Variable struct {
	Name   string
	Type   *Type
	Offset uint64 // in its frame or segment
}

// End is the offset after it.
func (v Variable) End() uint64 { return v.Offset + v.Type.Size }

// New keeps content, which must not change.
func New(content []byte) *File {
	return &File{content: content, types: map[dwarf.Offset]*Type{}, callees: map[uint64][]uint64{}}
}

// locked runs a query, and gives up if it panics: debug/elf and debug/dwarf are not hardened against malformed files.
func (f *File) locked(query func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { _ = recover() }()
	if !f.opened {
		f.opened = true
		f.elf, _ = elf.NewFile(bytes.NewReader(f.content))
	}
	if f.elf != nil {
		query()
	}
}

// unitAt returns the one with the code at an address, or nil.
func (f *File) unitAt(address uint64) *unit {
	if f.roots == nil {
		var err error
		if f.data, err = f.readDWARF(); err != nil {
			return nil
		}
		f.roots = f.data.Reader()
	}
	if i := slices.IndexFunc(f.units, func(u *unit) bool { return contain(u.ranges, address) }); i >= 0 {
		return f.units[i]
	}
	for {
		f.roots.SkipChildren()
		root := next(f.roots)
		if root == nil || root.Tag == 0 {
			return nil
		}
		ranges, _ := f.data.Ranges(root)
		if f.units = append(f.units, &unit{root: root, ranges: ranges}); contain(ranges, address) {
			return f.units[len(f.units)-1]
		}
	}
}

// readDWARF leaves relocations alone. The linker has applied them, and debug/elf refuses an AMD GPU's.
func (f *File) readDWARF() (*dwarf.Data, error) {
	const mostBytes = 1 << 30 // that a compressed section may grow to
	section := func(name string) (content []byte) {
		switch s := f.elf.Section(".debug_" + name); {
		case s == nil:
		case s.Flags&elf.SHF_COMPRESSED == 0:
			content = f.content[s.Offset:][:s.FileSize]
		default:
			content, _ = io.ReadAll(io.LimitReader(s.Open(), mostBytes))
		}
		return content
	}
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), nil, nil, section("ranges"), section("str"))
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if err == nil {
			err = data.AddSection(".debug_"+name, section(name))
		}
	}
	return data, err
}

func (f *File) readSymbols() {
	all, _ := f.elf.Symbols()
	f.symbols = []symbol{}
	kernels := map[string]bool{}
	for _, s := range all {
		if name, ok := strings.CutSuffix(s.Name, ".kd"); ok {
			kernels[name] = true
		}
	}
	for _, s := range all {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 {
			f.symbols = append(f.symbols, symbol{s.Name, s.Value, s.Value + s.Size, kernels[s.Name]})
		}
	}
	slices.SortFunc(f.symbols, func(a, b symbol) int { return int(a.start - b.start) })
}

func (f *File) symbolAt(address uint64) (symbol, bool) {
	if f.symbols == nil {
		f.readSymbols()
	}
	i, found := slices.BinarySearchFunc(f.symbols, address, func(s symbol, a uint64) int { return int(s.start - a) })
	if !found {
		i--
	}
	if i < 0 || address >= f.symbols[i].end {
		return symbol{}, false
	}
	return f.symbols[i], true
}

// bytesAt returns the file's content from an address to the end of its segment.
func (f *File) bytesAt(address uint64) []byte {
	for _, segment := range f.elf.Progs {
		if segment.Type == elf.PT_LOAD && address-segment.Vaddr < segment.Filesz {
			return f.content[segment.Off:][address-segment.Vaddr : segment.Filesz]
		}
	}
	return nil
}

func (f *File) code(s symbol) []byte { return f.bytesAt(s.start)[:s.end-s.start] }

// Code returns the machine code of the function that holds an address, and where that starts.
func (f *File) Code(address uint64) (start uint64, code []byte) {
	f.locked(func() {
		if s, ok := f.symbolAt(address); ok {
			start, code = s.start, f.code(s)
		}
	})
	return start, code
}

// Bytes returns what the file has from an address on.
func (f *File) Bytes(address uint64) (content []byte) {
	f.locked(func() { content = f.bytesAt(address) })
	return content
}

// functionAt returns the entry of the function that holds an address, or nil.
func (f *File) functionAt(address uint64) (*unit, *dwarf.Entry) {
	s, ok := f.symbolAt(address)
	u := f.unitAt(address)
	if !ok || u == nil {
		return nil, nil
	}
	if !u.isRead {
		u.isRead, u.functions, u.hasCode = true, map[uint64]*dwarf.Entry{}, map[dwarf.Offset]bool{}
		f.index(u)
	}
	return u, u.functions[s.start]
}

func contain(ranges [][2]uint64, address uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

func (f *File) index(u *unit) {
	f.walk(u.root, func(entry *dwarf.Entry, around []*dwarf.Entry) bool {
		if start, ok := entry.Val(dwarf.AttrLowpc).(uint64); ok && entry.Tag == dwarf.TagSubprogram {
			u.functions[start], u.hasCode[entry.Offset] = entry, true
		}
		if origin, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
			u.hasCode[origin] = true
		}
		if entry.Tag == dwarf.TagSubprogram && entry.Val(dwarf.AttrDeclLine) != nil && entry.Val(dwarf.AttrDeclaration) == nil {
			u.defined = append(u.defined, entry)
		}
		if entry.Tag == dwarf.TagVariable && isStatic(entry) {
			found := static{entry: entry}
			for _, outer := range around {
				if outer.Tag == dwarf.TagSubprogram {
					found.owner = outer
				}
			}
			u.statics = append(u.statics, found)
		}
		return true
	})
	for i, s := range u.statics {
		if s.owner != nil && len(s.owner.Field) == 0 {
			u.statics[i].owner = u.onlyFunctionAbove(s.entry)
		}
	}
}

// onlyFunctionAbove returns the function that starts last before a variable's line, or nil if several do, as a template's
// instances. Older compilers put the statics of a function that is always inlined into an entry that says nothing.
func (u *unit) onlyFunctionAbove(variable *dwarf.Entry) (found *dwarf.Entry) {
	var last uint64
	for _, function := range u.defined {
		switch line := number(function, dwarf.AttrDeclLine); {
		case number(function, dwarf.AttrDeclFile) != number(variable, dwarf.AttrDeclFile) || line > number(variable, dwarf.AttrDeclLine):
		case line > last:
			found, last = function, line
		case line == last:
			found = nil
		}
	}
	return found
}

// isStatic goes by the order of the attributes. A __shared__ variable has no location, and so differs
// from one that was optimised away only in that LLVM writes its type before its line.
func isStatic(variable *dwarf.Entry) bool {
	position := func(a dwarf.Attr) int {
		return slices.IndexFunc(variable.Field, func(f dwarf.Field) bool { return f.Attr == a })
	}
	typeAt := position(dwarf.AttrType)
	return position(dwarf.AttrName) >= 0 && position(dwarf.AttrDeclaration) < 0 && typeAt >= 0 && typeAt < position(dwarf.AttrDeclLine)
}

// walk visits what is inside an entry, with the entries around each. Visit says whether to go inside that too.
func (f *File) walk(root *dwarf.Entry, visit func(entry *dwarf.Entry, around []*dwarf.Entry) bool) {
	if !root.Children {
		return
	}
	reader := f.data.Reader()
	reader.Seek(root.Offset)
	next(reader)
	for around := []*dwarf.Entry{root}; len(around) > 0; {
		switch entry := next(reader); {
		case entry == nil:
			return
		case entry.Tag == 0:
			around = around[:len(around)-1]
		case !visit(entry, around):
			reader.SkipChildren()
		case entry.Children:
			around = append(around, entry)
		}
	}
}

// next returns nil at the end, and at a fault: what was read before it is still good.
func next(reader *dwarf.Reader) *dwarf.Entry {
	entry, _ := reader.Next()
	return entry
}

// follow returns the entry that an attribute refers to, or nil.
func (f *File) follow(entry *dwarf.Entry, attribute dwarf.Attr) *dwarf.Entry {
	offset, ok := entry.Val(attribute).(dwarf.Offset)
	if !ok {
		return nil
	}
	reader := f.data.Reader()
	reader.Seek(offset)
	return next(reader)
}

// declared returns the entry that has the name of one that may be only an instance.
func (f *File) declared(entry *dwarf.Entry) *dwarf.Entry {
	for _, attribute := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if origin := f.follow(entry, attribute); origin != nil {
			entry = origin
		}
	}
	return entry
}

func (f *File) variable(entry *dwarf.Entry) Variable {
	entry = f.declared(entry)
	return Variable{Name: text(entry, dwarf.AttrName), Type: f.typeOf(entry, 0)}
}

func text(entry *dwarf.Entry, attribute dwarf.Attr) string {
	value, _ := entry.Val(attribute).(string)
	return value
}

func number(entry *dwarf.Entry, attribute dwarf.Attr) uint64 {
	value, _ := entry.Val(attribute).(int64)
	return uint64(value)
}
