package symbolize

import (
	"debug/dwarf"
	"path"
	"slices"

	"github.com/hsasan/hsasan/interposer/report"
)

// maxLookBack bounds the search for a line before code that has none.
const maxLookBack = 64

// lineTable maps a compilation unit's addresses to source positions.
type lineTable struct {
	directory string // the compiler's working directory
	source    string // the file that it was given
	files     []*dwarf.LineFile
	rows      []row
}

type row struct {
	start, end   uint64
	file         *dwarf.LineFile
	line, column int
}

func readLines(data *dwarf.Data, unit *dwarf.Entry) lineTable {
	var table lineTable
	reader, err := data.LineReader(unit)
	if err != nil || reader == nil {
		return table
	}
	table.directory, _ = unit.Val(dwarf.AttrCompDir).(string)
	table.source, _ = unit.Val(dwarf.AttrName).(string)
	previous := dwarf.LineEntry{EndSequence: true}
	var entry dwarf.LineEntry
	for discarded := false; reader.Next(&entry) == nil; previous = entry {
		if previous.EndSequence {
			discarded = isDiscarded(entry.Address)
		} else if !discarded && entry.Address > previous.Address {
			table.rows = append(table.rows, row{previous.Address, entry.Address, previous.File, previous.Line, previous.Column})
		}
	}
	table.files = reader.Files()
	return table
}

// find returns the position of an address. If that has no line, it takes the nearest earlier
// row whose address is acceptable.
func (t *lineTable) find(address uint64, acceptable func(uint64) bool) report.Frame {
	at := slices.IndexFunc(t.rows, func(r row) bool { return r.start <= address && address < r.end })
	if at < 0 {
		return report.Frame{}
	}
	if r := t.rows[at]; r.line > 0 {
		return report.Frame{File: t.path(r.file), Line: r.line, Column: r.column}
	}
	for _, r := range slices.Backward(t.rows[max(0, at-maxLookBack):at]) {
		if r.line > 0 && acceptable(r.start) {
			return report.Frame{File: t.path(r.file), Line: r.line}
		}
	}
	return report.Frame{File: t.path(t.rows[at].file)}
}

func (t *lineTable) file(index int) string {
	if index < 0 || index >= len(t.files) {
		return ""
	}
	return t.path(t.files[index])
}

func (t *lineTable) path(file *dwarf.LineFile) string {
	switch {
	case file == nil || file.Name == "":
		return ""
	case path.IsAbs(t.source) && file.Name == path.Join(t.directory, t.source):
		// In version 5 debug/dwarf puts the directory even before an absolute name, which clang writes here.
		return path.Clean(t.source)
	case !path.IsAbs(file.Name) && path.IsAbs(t.directory):
		// debug/dwarf does this for version 4 only.
		return path.Join(t.directory, file.Name)
	}
	return path.Clean(file.Name)
}
