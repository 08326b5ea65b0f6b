package symbolize

import (
	"fmt"

	"github.com/hsasan/hsasan/internal/procmaps"
)

// mapping is an executable line of /proc/self/maps that has a file.
type mapping struct {
	start, end uint64
	offset     uint64
	base       uint64 // where the file's first byte is mapped
	file       string // device and inode
	path       string // as the kernel gives it, with " (deleted)" if it is
}

func (m *mapping) contains(address uint64) bool { return m.start <= address && address < m.end }

func (m *mapping) link() string { return fmt.Sprintf("/proc/self/map_files/%x-%x", m.start, m.end) }

func readMappings() []mapping { return executableMappings(procmaps.Read()) }

func executableMappings(all procmaps.List) (mappings []mapping) {
	var first mapping
	for _, line := range all {
		if !line.IsFile() {
			continue
		}
		m := mapping{start: line.Start, end: line.End, offset: line.Offset, file: fmt.Sprint(line.Device, " ", line.Inode), path: line.Path}
		if m.file != first.file {
			first = m
		}
		if m.base = first.start - first.offset; line.Executable {
			mappings = append(mappings, m)
		}
	}
	return mappings
}
