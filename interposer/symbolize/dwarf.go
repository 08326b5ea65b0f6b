package symbolize

import (
	"debug/dwarf"
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
)

// maxReferences ends a cycle of abstract origins and specifications.
const maxReferences = 8

// debugInfo knows which addresses each compilation unit has, and reads a unit when first asked.
type debugInfo struct {
	data  *dwarf.Data
	units []*unit
}

type unit struct {
	entry  *dwarf.Entry
	ranges ranges

	isRead bool
	lines  lineTable
	scopes []scope
}

// scope is the code of a function, or of one inlined call.
type scope struct {
	entry  *dwarf.Entry
	ranges ranges
	caller int // index of the scope that this one is inlined into, or -1
}

type ranges [][2]uint64

func (r ranges) contain(address uint64) bool {
	return slices.ContainsFunc(r, func(span [2]uint64) bool { return span[0] <= address && address < span[1] })
}

// isDiscarded recognises code that the linker dropped, whose debug information it moves to 0 or 1.
func isDiscarded(start uint64) bool { return start <= 1 }

func (f *elfFile) debugInfo() *debugInfo {
	section := func(name string) []byte { return f.content(f.debugSection(name)) }
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), section("line"), nil, section("ranges"), section("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if data.AddSection(".debug_"+name, section(name)) != nil {
			return nil
		}
	}
	info := &debugInfo{data: data}
	reader := data.Reader()
	for entry := next(reader); entry != nil && entry.Tag != 0; entry = next(reader) {
		if entry.Tag == dwarf.TagCompileUnit || entry.Tag == dwarf.TagSkeletonUnit {
			info.units = append(info.units, &unit{entry: entry, ranges: info.ranges(entry)})
		}
		reader.SkipChildren()
	}
	return info
}

// next returns nil at the end, and at a fault: what was read before it is still good.
func next(reader *dwarf.Reader) *dwarf.Entry {
	entry, _ := reader.Next()
	return entry
}

func (d *debugInfo) ranges(entry *dwarf.Entry) ranges {
	all, _ := d.data.Ranges(entry)
	return slices.DeleteFunc(all, func(span [2]uint64) bool { return isDiscarded(span[0]) })
}

// frames returns the functions at an address, innermost first, with their names still mangled.
func (d *debugInfo) frames(address uint64) report.Stack {
	i := slices.IndexFunc(d.units, func(u *unit) bool { return u.ranges.contain(address) })
	if i < 0 {
		return nil
	}
	u := d.units[i]
	if !u.isRead {
		u.isRead = true
		u.lines = readLines(d.data, u.entry)
		u.scopes = d.readScopes(u.entry)
	}
	innermost := u.innermost(address)
	// Optimisers give merged code no line. The nearest before it in the same function is the best guess.
	position := u.lines.find(address, func(earlier uint64) bool { return u.innermost(earlier) == innermost })
	if innermost < 0 {
		return report.Stack{position}
	}
	var frames report.Stack
	for i := innermost; i >= 0; i = u.scopes[i].caller {
		entry := u.scopes[i].entry
		position.Function = d.name(entry)
		frames = append(frames, position)
		position = report.Frame{
			File: u.lines.file(number(entry, dwarf.AttrCallFile)),
			Line: number(entry, dwarf.AttrCallLine), Column: number(entry, dwarf.AttrCallColumn),
		}
	}
	return frames
}

// innermost relies on a scope coming after the one that holds it.
func (u *unit) innermost(address uint64) int {
	for i := len(u.scopes) - 1; i >= 0; i-- {
		if u.scopes[i].ranges.contain(address) {
			return i
		}
	}
	return -1
}

func (d *debugInfo) readScopes(root *dwarf.Entry) []scope {
	if !root.Children {
		return nil
	}
	reader := d.data.Reader()
	reader.Seek(root.Offset)
	next(reader)
	var scopes []scope
	enclosing := []int{-1} // for each open entry, the nearest scope around it
	for len(enclosing) > 0 {
		entry, inside := next(reader), enclosing[len(enclosing)-1]
		if entry == nil {
			break
		}
		switch entry.Tag {
		case 0:
			enclosing = enclosing[:len(enclosing)-1]
		case dwarf.TagSubprogram:
			inside = -1 // a nested function is not called from the one around it
			fallthrough
		case dwarf.TagInlinedSubroutine:
			if code := d.ranges(entry); len(code) > 0 && (inside >= 0 || entry.Tag == dwarf.TagSubprogram) {
				scopes = append(scopes, scope{entry, code, inside})
				inside = len(scopes) - 1
			}
		}
		if entry.Children {
			enclosing = append(enclosing, inside)
		}
	}
	return scopes
}

// attrMIPSLinkageName is what held the linkage name before DWARF 4.
const attrMIPSLinkageName dwarf.Attr = 0x2007

// name prefers the linkage name, which may be on the entry that this one is an instance of.
func (d *debugInfo) name(entry *dwarf.Entry) string {
	var plain string
	for i := 0; entry != nil && i < maxReferences; i, entry = i+1, d.origin(entry) {
		for _, attribute := range []dwarf.Attr{dwarf.AttrLinkageName, attrMIPSLinkageName} {
			if name, ok := entry.Val(attribute).(string); ok {
				return name
			}
		}
		if plain == "" {
			plain, _ = entry.Val(dwarf.AttrName).(string)
		}
	}
	return plain
}

func (d *debugInfo) origin(entry *dwarf.Entry) *dwarf.Entry {
	for _, attribute := range []dwarf.Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification} {
		if offset, ok := entry.Val(attribute).(dwarf.Offset); ok {
			reader := d.data.Reader()
			reader.Seek(offset)
			return next(reader)
		}
	}
	return nil
}

func number(entry *dwarf.Entry, attribute dwarf.Attr) int {
	value, _ := entry.Val(attribute).(int64)
	return int(value)
}
