// Package procmaps reads a process's list of mappings, as proc_pid_maps(5) describes it.
package procmaps

import (
	"os"
	"sort"
	"strconv"
	"strings"
)

// Path is the calling process's list. That of /proc/self is empty once the main thread has exited.
const Path = "/proc/thread-self/maps"

// Mapping is one line of the list.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // in the file
	Device     string // as "08:01"
	Inode      uint64
	Path       string // a file, with " (deleted)" if it is; a name such as "[heap]"; or empty

	Readable, Writable, Executable, Shared bool
}

// IsFile reports whether a file is behind the mapping.
func (m *Mapping) IsFile() bool { return strings.HasPrefix(m.Path, "/") }

// List is mappings in the order of their addresses.
type List []Mapping

// Read returns the calling process's mappings, or none if /proc is not mounted.
// It asks the kernel, and not the dynamic linker, whose lock another thread may hold.
func Read() List {
	text, _ := os.ReadFile(Path)
	return Parse(string(text))
}

// Parse leaves out the lines that it cannot read.
func Parse(text string) List {
	var list List
	for line := range strings.Lines(text) {
		if m, ok := parseLine(strings.TrimSuffix(line, "\n")); ok {
			list = append(list, m)
		}
	}
	return list
}

// parseLine reads "start-end permissions offset device inode path".
func parseLine(line string) (Mapping, bool) {
	next := func(separator string) (field string) {
		field, line, _ = strings.Cut(line, separator)
		return field
	}
	valid := true
	number := func(separator string, base int) uint64 {
		value, err := strconv.ParseUint(next(separator), base, 64)
		valid = valid && err == nil
		return value
	}
	m := Mapping{Start: number("-", 16), End: number(" ", 16)}
	mode := next(" ")
	m.Offset, m.Device, m.Inode = number(" ", 16), next(" "), number(" ", 10)
	if !valid || len(mode) != len("rwxp") {
		return Mapping{}, false
	}
	m.Readable, m.Writable, m.Executable, m.Shared = mode[0] == 'r', mode[1] == 'w', mode[2] == 'x', mode[3] == 's'
	m.Path = strings.TrimLeft(line, " ")
	return m, true
}

// Find returns the mapping that holds an address.
func (l List) Find(address uint64) (Mapping, bool) {
	if i := l.index(address); i < len(l) && l[i].Start <= address {
		return l[i], true
	}
	return Mapping{}, false
}

// ReadableFrom is the number of bytes that can be read from an address on, across adjacent mappings.
func (l List) ReadableFrom(address uint64) uint64 {
	end := address
	for i := l.index(address); i < len(l) && l[i].Start <= end && l[i].Readable; i++ {
		end = l[i].End
	}
	return end - address
}

func (l List) index(address uint64) int {
	return sort.Search(len(l), func(i int) bool { return l[i].End > address })
}
