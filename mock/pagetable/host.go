package pagetable

import (
	"bytes"
	"errors"
	"os"
	"sort"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
)

// /proc/self would be empty once the main thread has exited.
const mapsPath = "/proc/thread-self/maps"

// area is one of the process's own mappings.
type area struct {
	start, end         uint64
	inode              uint64
	readable, writable bool
	shared             bool
}

// HostMemory finds the process's ordinary memory, which a GPU with XNACK may touch.
type HostMemory struct {
	isDevice func(inode uint64) bool

	mu       sync.Mutex
	maps     *os.File // nil when the kernel cannot be asked for single mappings
	snapshot []area
}

// NewHostMemory returns a finder that leaves out the files for which isDevice is true:
// device memory stays private to its GPU even when the CPU has it mapped.
func NewHostMemory(isDevice func(inode uint64) bool) (*HostMemory, error) {
	maps, err := os.Open(mapsPath)
	if err != nil {
		return nil, err
	}
	return &HostMemory{isDevice: isDevice, maps: maps}, nil
}

func (h *HostMemory) lookup(addr compute.Address) (compute.Mapping, bool) {
	a, ok := h.find(uint64(addr))
	if !ok || !a.readable || a.shared && h.isDevice(a.inode) {
		return compute.Mapping{}, false
	}
	return compute.Mapping{
		Start: compute.Address(a.start), End: compute.Address(a.end), Host: uintptr(a.start), Writable: a.writable,
	}, true
}

func (h *HostMemory) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.snapshot = nil
}

func (h *HostMemory) find(addr uint64) (area, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.maps != nil {
		a, err := queryArea(h.maps, addr)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return a, err == nil
		}
		_ = h.maps.Close()
		h.maps = nil
	}
	if a, ok := searchAreas(h.snapshot, addr); ok && a.readable {
		return a, true
	}
	text, _ := os.ReadFile(mapsPath) // without it no memory is found, and the access faults
	h.snapshot = parseAreas(text)
	return searchAreas(h.snapshot, addr)
}

// queryArea uses PROCMAP_QUERY, which Linux has from 6.11 and which is far faster than reading the file.
func queryArea(maps *os.File, addr uint64) (area, error) {
	const (
		request                    = 0xc0686611
		readable, writable, shared = 1, 2, 8
	)
	query := struct {
		size, flags, addr    uint64
		start, end, vmaFlags uint64
		_                    [2]uint64
		inode                uint64
		_                    [4]uint64
	}{addr: addr}
	query.size = uint64(unsafe.Sizeof(query))
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, maps.Fd(), request, uintptr(unsafe.Pointer(&query))); errno != 0 {
		return area{}, errno
	}
	return area{
		start: query.start, end: query.end, inode: query.inode,
		readable: query.vmaFlags&readable != 0, writable: query.vmaFlags&writable != 0, shared: query.vmaFlags&shared != 0,
	}, nil
}

// parseAreas reads lines such as "7f00-7f80 rw-p 00000000 00:00 0 [heap]".
func parseAreas(text []byte) []area {
	var areas []area
	for line := range bytes.Lines(text) {
		fields := bytes.Fields(line)
		if len(fields) < 5 || len(fields[1]) != 4 {
			continue
		}
		low, high, _ := bytes.Cut(fields[0], []byte("-"))
		start, startErr := strconv.ParseUint(string(low), 16, 64)
		end, endErr := strconv.ParseUint(string(high), 16, 64)
		inode, inodeErr := strconv.ParseUint(string(fields[4]), 10, 64)
		if mode := fields[1]; errors.Join(startErr, endErr, inodeErr) == nil {
			areas = append(areas, area{start, end, inode, mode[0] == 'r', mode[1] == 'w', mode[3] == 's'})
		}
	}
	return areas
}

func searchAreas(areas []area, addr uint64) (area, bool) {
	i := sort.Search(len(areas), func(i int) bool { return areas[i].end > addr })
	if i == len(areas) || areas[i].start > addr {
		return area{}, false
	}
	return areas[i], true
}
