package symbolize

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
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

// readMappings asks the kernel, not the loader, whose lock the reporting thread may be waiting for.
func readMappings() []mapping {
	file, err := os.Open("/proc/thread-self/maps") // /proc/self is empty once the main thread has exited
	if err != nil {
		return nil
	}
	defer file.Close()
	return parseMappings(file)
}

func parseMappings(input io.Reader) []mapping {
	var mappings []mapping
	var first mapping
	for lines := bufio.NewScanner(input); lines.Scan(); {
		m, executable := parseMapping(lines.Text())
		if !strings.HasPrefix(m.path, "/") {
			continue
		}
		if m.file != first.file {
			first = m
		}
		if m.base = first.start - first.offset; executable {
			mappings = append(mappings, m)
		}
	}
	return mappings
}

// parseMapping reads "start-end perms offset device inode path".
func parseMapping(line string) (m mapping, executable bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 6 {
		return m, false
	}
	start, end, _ := strings.Cut(fields[0], "-")
	m.start, _ = strconv.ParseUint(start, 16, 64)
	m.end, _ = strconv.ParseUint(end, 16, 64)
	m.offset, _ = strconv.ParseUint(fields[2], 16, 64)
	m.file, m.path = fields[3]+" "+fields[4], strings.TrimLeft(fields[5], " ")
	return m, strings.Contains(fields[1], "x")
}
